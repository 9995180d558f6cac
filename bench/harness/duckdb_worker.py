"""Runs SQL, and prints its seconds and its first row."""

import os
import sys
import tempfile

import duckdb

from harness.stopwatch import Stopwatch


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "allow_unsigned_extensions": False,
            "threads": len(os.sched_getaffinity(0)),
            "temp_directory": os.path.join(tempfile.gettempdir(), "duckdb"),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def answer(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    watch = Stopwatch()
    row = connection.execute(sql).fetchone()
    watch.stop()
    watch.report(row)


if __name__ == "__main__":
    answer(connect(), sys.argv[1])
