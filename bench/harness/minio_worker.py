"""Answers a query for each current file of a Hudi table on MinIO. It fetches one file at a time, to a given path."""

import os
import sys
from pathlib import Path

import boto3

from harness.duckdb_worker import connect
from harness.stopwatch import Stopwatch
from harness.tables import newest, parquet_among


def main(bucket: str, prefix: str, copy: str, sql: str) -> None:
    watch = Stopwatch()
    client, connection = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"]), connect()
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix + "/")
    rows = []
    for key in newest(parquet_among(Path(entry["Key"]) for page in pages for entry in page.get("Contents", []))):
        Path(copy).write_bytes(client.get_object(Bucket=bucket, Key=str(key))["Body"].read())
        rows.append(connection.execute(f"SET enable_external_file_cache = false; {sql}").fetchone())
        Path(copy).unlink()
    watch.stop()
    watch.report(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
