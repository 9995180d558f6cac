"""Catalogs on loopback: moto's Glue, and Iceberg's own REST server. pyiceberg reads through both."""

import json
import os
import subprocess
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
from moto.server import ThreadedMotoServer
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.table import Table as IcebergTable

from support.iceberg import MinIO
from support.iceberg_engines import pyiceberg_options
from support.table import Table


class Place:
    """A namespace of one test's own in a catalog."""

    namespace: str
    catalog: Catalog
    flags: list[str]

    def register(self, table: Table, *flags: str) -> Any:
        return table.report("catalog", *self.flags, *flags)

    def open(self, name: str = "events") -> IcebergTable:
        return self.catalog.load_table(f"{self.namespace}.{name}")

    def names(self) -> list[str]:
        """Returns those of the Iceberg entries."""
        return sorted(name[-1] for name in self.catalog.list_tables(self.namespace))


class Glue(Place):
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.client = boto3.client("glue", endpoint_url=endpoint, region_name=MinIO().region)
        self.namespace = self.database = "db_" + uuid.uuid4().hex
        self.flags = ["--glue", f"{self.database}.events"]
        options = {"glue.endpoint": endpoint, "glue.region": MinIO().region} | pyiceberg_options()
        self.catalog = load_catalog("glue", type="glue", **options)

    def entry(self, name: str = "events") -> Any:
        return self.client.get_table(DatabaseName=self.database, Name=name)["Table"]

    def partitions(self, name: str = "events") -> dict[tuple[str, ...], Any]:
        found = self.client.get_partitions(DatabaseName=self.database, TableName=name)["Partitions"]
        return {tuple(p["Values"]): p["StorageDescriptor"] for p in found}

    def edit(self, change: Callable[[Any], None]) -> None:
        fields = ["Name", "TableType", "Parameters", "PartitionKeys", "StorageDescriptor"]
        entry = {field: self.entry()[field] for field in fields}
        change(entry)
        self.client.update_table(DatabaseName=self.database, TableInput=entry)

    def trino_properties(self) -> dict[str, str]:
        minio = MinIO()
        return {
            "hive.metastore.glue.endpoint-url": self.endpoint,
            "hive.metastore.glue.region": minio.region,
            "hive.metastore.glue.aws-access-key": minio.key,
            "hive.metastore.glue.aws-secret-key": minio.secret,
        }


class Rest(Place):
    def __init__(self, url: str) -> None:
        self.url = url
        self.namespace = f"db_{uuid.uuid4().hex}.nested"
        self.flags = ["--rest", f"{self.namespace}.events", "--rest-url", url]
        self.catalog = load_catalog("rest", type="rest", uri=url, **pyiceberg_options())

    def metadata(self) -> Any:
        """Returns the entry's, as the server sends it."""
        address = f"{self.url}/v1/namespaces/{self.namespace.replace('.', '%1F')}/tables/events"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as reply:
            return json.load(reply)["metadata"]


@contextmanager
def start_glue() -> Iterator[str]:
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


@contextmanager
def start_rest(scratch: Path) -> Iterator[str]:
    home = os.environ["REST_CATALOG"]
    argv = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{home}/classes:{home}/jars/*", "Server"]
    with subprocess.Popen([*argv, str(scratch)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        assert url, "the REST catalog has not started"
        yield url
