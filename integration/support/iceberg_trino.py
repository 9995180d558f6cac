"""A Trino server with the connectors for Iceberg, Hudi and Hive, and a client for it."""

import base64
import json
import os
import socket
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from support.iceberg import Dialect, Engine, MinIO, View, Where
from support.table import Table

START_SECONDS = 240
HEADERS = {"X-Trino-User": "test", "X-Trino-Time-Zone": "UTC", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
SCALARS = {
    "boolean": pa.bool_(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double": pa.float64(),
    "varchar": pa.string(),
    "varbinary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


class TrinoError(Exception):
    """Trino failed a statement."""


class Trino(Dialect, Engine):
    """To read a view, it registers it in the catalog `views`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._names: dict[str, str] = {}

    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        travel = "" if snapshot is None else f" FOR VERSION AS OF {snapshot}"
        rows = self.query(f"SELECT * FROM {self.register(table)}{travel} WHERE {self.clause(where)}")
        # Trino has its columns' names in lower case.
        names = {f["name"].lower(): f["name"] for schema in View(table).metadata["schemas"] for f in schema["fields"]}
        return rows.rename_columns([names[name] for name in rows.column_names])

    def count(self, table: Table) -> int:
        return int(self.query(f"SELECT count(*) FROM {self.register(table)}")[0][0].as_py())

    def register(self, table: Table) -> str:
        """Returns the name of an entry for the view's current metadata file."""
        view = View(table)
        file = view.metadata_file
        state = f"{file} {view.metadata['last-updated-ms']}"
        if state not in self._names:
            name = f"t_{uuid.uuid4().hex}"
            arguments = ", ".join(map(self.text, ["lake", name, view.metadata["location"], file.rpartition("/")[2]]))
            self.query(f"CALL views.system.register_table({arguments})")
            self._names[state] = f"views.lake.{name}"
        return self._names[state]

    def add_catalog(self, name: str, connector: str, properties: dict[str, str]) -> None:
        """Adds a catalog that reads from disk and from MinIO."""
        minio = MinIO()
        stores = {
            "fs.hadoop.enabled": "true",
            "fs.native-s3.enabled": "true",
            "s3.endpoint": minio.endpoint,
            "s3.region": minio.region,
            "s3.path-style-access": "true",
            "s3.aws-access-key": minio.key,
            "s3.aws-secret-key": minio.secret,
        }
        pairs = ", ".join(f"{self.name(key)} = {self.text(value)}" for key, value in (stores | properties).items())
        self.query(f"CREATE CATALOG {self.name(name)} USING {connector} WITH ({pairs})")

    def query(self, sql: str) -> pa.Table:
        page = self._request(f"{self._url}/v1/statement", sql.encode())
        rows = page.get("data", [])
        while "nextUri" in page:
            page = self._request(page["nextUri"])
            rows += page.get("data", [])
        if "error" in page:
            raise TrinoError(page["error"]["message"])
        schema = pa.schema((column["name"], _type(column["typeSignature"])) for column in page.get("columns", []))
        return pa.Table.from_pylist([_value(row, pa.struct(schema)) for row in rows if schema], schema)

    def is_ready(self) -> bool:
        try:
            return not self._request(f"{self._url}/v1/info")["starting"]
        except OSError:
            return False

    def is_nan(self, column: str) -> str:
        return f"is_nan({column})"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def _request(self, url: str, body: bytes | None = None) -> Any:
        with self._http.open(urllib.request.Request(url, body, HEADERS), timeout=120) as reply:
            return json.load(reply)


def _type(signature: Any) -> pa.DataType:
    arguments = [argument["value"] for argument in signature["arguments"]]
    match signature["rawType"]:
        case "decimal":
            return pa.decimal128(*arguments)
        case "array":
            return pa.list_(*map(_type, arguments))
        case "map":
            return pa.map_(*map(_type, arguments))
        case "row":
            return pa.struct((field["fieldName"]["name"], _type(field["typeSignature"])) for field in arguments)
        case name:
            return SCALARS[name]


def _value(sent: Any, kind: pa.DataType) -> Any:
    """Turns a value of Trino's JSON into the one that pyarrow takes."""
    if sent is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: _value(part, field.type) for field, part in zip(kind, sent, strict=True)}
    if pa.types.is_map(kind):
        return [(key, _value(part, kind.item_type)) for key, part in sent.items()]
    if pa.types.is_list(kind):
        return [_value(part, kind.value_type) for part in sent]
    if pa.types.is_floating(kind):
        return float(sent)
    if pa.types.is_decimal(kind):
        return Decimal(sent)
    if pa.types.is_binary(kind):
        return base64.b64decode(sent)
    if pa.types.is_date(kind):
        return date.fromisoformat(sent)
    if pa.types.is_timestamp(kind):
        return datetime.fromisoformat(sent.removesuffix(" UTC")).replace(tzinfo=UTC if kind.tz else None)
    return sent


def _command(port: int, scratch: Path) -> list[str]:
    home = Path(os.environ["TRINO_HOME"])
    settings = {
        "catalog.management": "dynamic",
        "catalog.store": "memory",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "node.bind-ip": "127.0.0.1",
        "node.environment": "test",
        "node.internal-address": "127.0.0.1",
        "plugin.dir": home / "plugin",
        "web-ui.enabled": "false",
    }
    config = scratch / "config.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return [
        str(home / "java/bin/java"),
        *["-Xmx2g", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-XX:+EnableDynamicAgentLoading"],
        *["-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", f"-Dconfig={config}"],
        *["-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"],
    ]


@contextmanager
def start(scratch: Path) -> Iterator[Trino]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = scratch / "trino.log"
    environment = os.environ | {"LC_ALL": "C.UTF-8"}  # for file names
    with (
        log.open("wb") as output,
        subprocess.Popen(_command(port, scratch), cwd=scratch, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            trino, deadline = Trino(f"http://127.0.0.1:{port}"), time.monotonic() + START_SECONDS
            while not trino.is_ready():
                assert server.poll() is None, log.read_text()[-4000:]
                assert time.monotonic() < deadline, f"Trino has not started: see {log}"
                time.sleep(0.2)
            views = {
                "iceberg.catalog.type": "TESTING_FILE_METASTORE",
                "iceberg.register-table-procedure.enabled": "true",
                "hive.metastore.catalog.dir": f"file://{scratch}/metastore",
            }
            trino.add_catalog("views", "iceberg", views)
            trino.query("CREATE SCHEMA views.lake")
            yield trino
        finally:
            server.kill()
