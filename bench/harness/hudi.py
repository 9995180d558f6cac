"""Hudi on Spark as a contender, timed in a warm JVM."""

import hashlib
import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.checks import Digest, digest_of_files
from harness.contenders import Contender
from harness.data import Input, Workload
from harness.measure import log
from harness.process import ROOT, TOOLS, BenchError, Finished, worker
from harness.tables import hudi_files

VERSION = "1.1.1"
BUNDLE = TOOLS / "hudi" / f"hudi-spark3.5-bundle_2.12-{VERSION}.jar"


class Spark:
    def __init__(self, child: subprocess.Popen[str], errors: Path) -> None:
        self._child = child
        self._errors = errors

    def write(self, index: str, operation: str, table: Path, source: Path) -> Finished:
        assert self._child.stdin
        assert self._child.stdout
        print(json.dumps([index, operation, str(table), str(source)]), file=self._child.stdin, flush=True)
        if not (answer := self._child.stdout.readline()):
            raise BenchError(f"Spark stopped\n{self._errors.read_text()[-8000:]}")
        return Finished("", float(answer))


@contextmanager
def start(scratch: Path) -> Iterator[Spark]:
    if not BUNDLE.exists() or not shutil.which("java"):
        raise BenchError(f"Spark needs Java and {BUNDLE.name}: run `make tools`, or leave it out with --only")
    errors, pipe = scratch / "spark.log", subprocess.PIPE
    with (
        errors.open("w") as stderr,
        subprocess.Popen(
            [*worker("spark"), BUNDLE], stdin=pipe, stdout=pipe, stderr=stderr, text=True, cwd=ROOT / "bench"
        ) as child,
    ):
        try:
            yield Spark(child, errors)
        except BaseException:
            child.terminate()  # the JVM exits with it
            raise


class Hudi(Contender):
    """With the bloom index, Hudi sizes its file groups itself."""

    def __init__(self, scratch: Path, work: Workload, spark: Spark, index: str) -> None:
        super().__init__(scratch, work)
        self.name = f"Hudi on Spark, {index} index"
        self._spark = spark
        self._index = index

    def load(self, table: Path) -> Finished:
        # An insert needs no lookup, but the bucket index places rows by an upsert.
        operation = "upsert" if self._index == "bucket" else "insert"
        return self._spark.write(self._index, operation, table, self.work.source.path)

    def upsert(self, table: Path, changes: Input) -> Finished:
        return self._spark.write(self._index, "upsert", table, changes.path)

    def digest(self, table: Path) -> Digest:
        return digest_of_files(self.work, hudi_files(table))

    def loaded(self) -> Path:
        """The load is slow and not timed, so its table is kept beside its input."""
        settings = hashlib.sha256(Path(__file__).with_name("spark_worker.py").read_bytes()).hexdigest()[:8]
        kept = self.work.source.path.with_suffix(f".hudi-{VERSION}-{self._index}-{settings}")
        if not kept.exists():
            log(f"loading {kept.name}")
            super().loaded().rename(kept)
        return kept
