"""Loads or merges a Parquet file with delta-rs, and prints the seconds and the table's files."""

import sys

import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from harness.stopwatch import Stopwatch


def main(operation: str, table: str, source: str) -> None:
    watch = Stopwatch()
    rows = pq.read_table(source)
    if operation == "load":
        write_deltalake(table, rows, partition_by="partition")
    else:
        same_row = "old.partition = new.partition AND old.key = new.key"
        (
            DeltaTable(table)
            .merge(rows, predicate=same_row, source_alias="new", target_alias="old")
            .when_matched_update_all(predicate="new.ts >= old.ts")
            .when_not_matched_insert_all()
            .execute()
        )
    watch.stop()
    watch.report(DeltaTable(table).file_uris())


if __name__ == "__main__":
    main(*sys.argv[1:])
