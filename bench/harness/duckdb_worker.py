"""Runs one SQL statement, and prints its seconds and its first row."""

import json
import os
import sys
import tempfile
import time

import duckdb


def main(sql: str) -> None:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "threads": len(os.sched_getaffinity(0)),
            "temp_directory": os.path.join(tempfile.gettempdir(), "duckdb"),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    row = connection.execute(sql).fetchone()
    print(json.dumps([time.perf_counter() - start, row]))


if __name__ == "__main__":
    main(sys.argv[1])
