"""Drives the built command line."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


class CommandError(Exception):
    """A command exited with 1. The message is what it wrote to standard error."""


class Table:
    """A table on disk or S3. Rows pass in and out as Parquet files in a scratch folder."""

    def __init__(self, location: str, scratch: Path) -> None:
        self.location = location
        self.scratch = scratch

    def run(self, command: str, *args: str | Path) -> bytes:
        argv = [os.environ["BUCKETLAKE"], command, self.location, *args]
        done = subprocess.run(argv, capture_output=True, timeout=120, check=False)
        if done.returncode == 1:
            raise CommandError(done.stderr.decode())
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def report(self, command: str, *args: str | Path) -> Any:
        return json.loads(self.run(command, *args, "--json"))

    def load(self, rows: pa.Table, *flags: str) -> Any:
        source = self.scratch / "input.parquet"
        pq.write_table(rows, source)
        return self.report("load", source, *flags)

    def scan(self, *flags: str) -> pa.Table:
        return pq.read_table(pa.BufferReader(self.run("scan", "--format", "parquet", *flags)))

    def files(self) -> list[Path]:
        """Returns the current base files of a table on disk."""
        return [Path(self.location, entry["path"]) for entry in self.report("files")["files"]]
