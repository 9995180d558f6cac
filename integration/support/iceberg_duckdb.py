"""Runs in DuckDB's own environment. For each statement on standard input it prints the error or null, all as JSON."""

import json
import sys
import sysconfig
from pathlib import Path

import duckdb


def main() -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("avro", "httpfs", "iceberg"):
        (file,) = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}").glob("**/*.duckdb_extension")
        db.load_extension(str(file))
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    for line in sys.stdin:
        try:
            db.execute(json.loads(line))
        except duckdb.Error as error:
            print(json.dumps(str(error)), flush=True)
        else:
            print("null", flush=True)


if __name__ == "__main__":
    main()
