"""bucketlake with its table on a throwaway MinIO, and its input on disk."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.checks import Digest, check, digest_query
from harness.contenders import Bucketlake
from harness.data import Input, quote
from harness.process import DELAYED, ROOT, BenchError, Finished, ask
from harness.state import prepare

# Run by integration/run.sh, it tells how to reach the server, which then lives until its input is closed.
_HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
PREFIX = "table"


@contextmanager
def server() -> Iterator[str]:
    """Points this process's children at an empty MinIO, and at nothing else. It gives the bucket's name."""
    before, pipe = dict(os.environ), subprocess.PIPE
    with subprocess.Popen([ROOT / "integration/run.sh", sys.executable, "-c", _HOLD], stdin=pipe, stdout=pipe) as child:
        assert child.stdout
        if not (line := child.stdout.readline()):
            raise BenchError("MinIO did not start")
        try:
            _set_environment(json.loads(line))
            yield os.environ["BUCKETLAKE_TEST_BUCKET"]
        finally:
            _set_environment(before)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def load_and_upsert(ours: Bucketlake, changes: Input, delay: str) -> tuple[Finished, Finished]:
    """Each pair has a server of its own, so that no run meets another's objects."""
    ours.command = [DELAYED, delay]
    with server() as bucket:

        def write(source: Input, changed: Input | None) -> Finished:
            prepare(ours.scratch, [source.path])
            done = ours.write(f"s3://{bucket}/{PREFIX}", source)
            check(ours.name, _digest(ours, bucket), ours.work, changed, ours.judge)
            return done

        return write(ours.work.source, None), write(changes, changes)


def _digest(ours: Bucketlake, bucket: str) -> Digest:
    with tempfile.TemporaryDirectory(dir=ours.scratch) as folder:
        copy = Path(folder, "file.parquet")
        _, parts = ask("minio", bucket, PREFIX, copy, digest_query(ours.work, quote(copy)))
    return Digest(sum(rows for rows, _ in parts), sum(checksum for _, checksum in parts))
