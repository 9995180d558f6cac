"""A table's Iceberg view, and what every engine that reads it has in common."""

import json
import math
import os
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, Protocol

import pyarrow as pa
from pyarrow import fs

from support.table import Table

Value = bool | int | float | Decimal | str | bytes | date | datetime
Operator = Literal["=", "!=", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NULL", "IS NOT NULL", "IS NAN", "IS NOT NAN"]


@dataclass(frozen=True)
class Where:
    """A filter that each engine spells in its own way. A dot in the column leads into a struct."""

    column: str
    operator: Operator
    values: tuple[Value, ...] = ()


class Engine(Protocol):
    """A reader of Iceberg tables. Its rows compare through support.rows.canonical."""

    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        """Returns the rows of the newest snapshot, or of the given one."""

    def count(self, table: Table) -> int:
        """Counts the rows, which most engines do from the metadata alone."""

    def ids(self, table: Table, where: Where) -> list[int]:
        """Returns the column `id` of the rows that meet a filter."""
        return list(self.read(table, where)["id"].to_pylist())


class View:
    """The view's metadata, as the files have it."""

    def __init__(self, table: Table) -> None:
        self.location = f"{table.location}/.hoodie/iceberg"

    @property
    def metadata_file(self) -> str:
        return (
            f"{self.location}/metadata/v{int(self._read(f'{self.location}/metadata/version-hint.text'))}.metadata.json"
        )

    @property
    def metadata(self) -> Any:
        return json.loads(self._read(self.metadata_file))

    @property
    def snapshots(self) -> dict[str, int]:
        """The id of each snapshot, by the instant of its commit."""
        return {s["summary"]["bucketlake.commit"]: s["snapshot-id"] for s in self.metadata.get("snapshots", [])}

    def _read(self, path: str) -> bytes:
        store = fs.LocalFileSystem()
        if path.startswith("s3://"):
            store = fs.S3FileSystem(endpoint_override=MinIO().endpoint, region=MinIO().region)
        with store.open_input_stream(path.removeprefix("s3://")) as file:
            return bytes(file.read())


class MinIO:
    """The server that run.sh started."""

    def __init__(self) -> None:
        self.endpoint = os.environ["AWS_ENDPOINT_URL"]
        self.region = os.environ["AWS_REGION"]
        self.key = os.environ["AWS_ACCESS_KEY_ID"]
        self.secret = os.environ["AWS_SECRET_ACCESS_KEY"]


class Dialect:
    """Spells a filter in standard SQL. An engine overrides what it spells otherwise."""

    def clause(self, where: Where | None) -> str:
        if where is None:
            return "true"
        column = ".".join(map(self.name, where.column.split(".")))
        literals = ", ".join(map(self.literal, where.values))
        match where.operator:
            case "IS NAN":
                return self.is_nan(column)
            case "IS NOT NAN":
                return f"NOT {self.is_nan(column)}"
            case "IN" | "NOT IN":
                return f"{column} {where.operator} ({literals})"
            case _:
                return f"{column} {where.operator} {literals}"

    def literal(self, value: Value) -> str:
        match value:
            case bool() | int():
                return str(value)
            case float():
                return self.double(repr(value) if math.isfinite(value) else json.dumps(value))
            case Decimal():
                return self.decimal(value)
            case str():
                return self.text(value)
            case bytes():
                return self.binary(value)
            case datetime():
                return self.timestamp(value.replace(tzinfo=None).isoformat(" ", "microseconds"))
            case date():
                return self.date(value.isoformat())

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def is_nan(self, column: str) -> str:
        return f"isnan({column})"

    def double(self, digits: str) -> str:
        return f"CAST('{digits}' AS DOUBLE)"

    def decimal(self, value: Decimal) -> str:
        whole, _, fraction = f"{value.copy_abs():f}".partition(".")
        return f"CAST('{value:f}' AS DECIMAL({len(whole.lstrip('0') + fraction) or 1}, {len(fraction)}))"

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def timestamp(self, utc: str) -> str:
        return f"TIMESTAMP '{utc} UTC'"

    def date(self, day: str) -> str:
        return f"DATE '{day}'"


class BackslashDialect(Dialect):
    """SQL in which a backslash escapes, and names are in backticks."""

    def name(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, value: str) -> str:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
