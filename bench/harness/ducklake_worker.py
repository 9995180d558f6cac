"""Runs SQL in a DuckDB that has loaded DuckLake and Iceberg. Only the last argument is timed and answered."""

import sys
import sysconfig
from pathlib import Path

from harness.duckdb_worker import answer, connect


def main(*statements: str) -> None:
    connection = connect()
    for name in ("ducklake", "avro", "iceberg"):
        (extension,) = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}").glob("**/*.duckdb_extension")
        connection.load_extension(str(extension))
    for statement in statements[:-1]:
        connection.execute(statement)
    answer(connection, statements[-1])
    connection.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
