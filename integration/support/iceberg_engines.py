"""pyiceberg, Polars, DuckDB, ClickHouse and Spark as readers of the view."""

import json
import operator
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import expressions
from pyiceberg.table import DataScan, StaticTable
from pyspark.sql import DataFrame, SparkSession

from support.iceberg import BackslashDialect, Dialect, Engine, MinIO, View, Where
from support.table import Table


def pyiceberg_options() -> dict[str, str]:
    minio = MinIO()
    return {
        "s3.endpoint": minio.endpoint,
        "s3.region": minio.region,
        "s3.access-key-id": minio.key,
        "s3.secret-access-key": minio.secret,
    }


class PyIceberg(Engine):
    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        return self.scan(table, where, snapshot).to_arrow()

    def count(self, table: Table) -> int:
        return self.scan(table).count()

    def open(self, table: Table) -> StaticTable:
        return StaticTable.from_metadata(View(table).location, pyiceberg_options())

    def scan(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> DataScan:
        return self.open(table).scan(self._filter(where) if where else expressions.AlwaysTrue(), snapshot_id=snapshot)

    def _filter(self, where: Where) -> Any:
        kinds: dict[str, Callable[..., object]] = {
            "=": expressions.EqualTo,
            "!=": expressions.NotEqualTo,
            "<": expressions.LessThan,
            "<=": expressions.LessThanOrEqual,
            ">": expressions.GreaterThan,
            ">=": expressions.GreaterThanOrEqual,
            "IN": expressions.In,
            "NOT IN": expressions.NotIn,
            "IS NULL": expressions.IsNull,
            "IS NOT NULL": expressions.NotNull,
            "IS NAN": expressions.IsNaN,
            "IS NOT NAN": expressions.NotNaN,
        }
        arguments = [where.values] if where.operator.endswith("IN") else where.values
        return kinds[where.operator](where.column, *arguments)


class Polars(Engine):
    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        frame = self.scan(table, snapshot)
        return (frame.filter(self._filter(where)) if where else frame).collect().to_arrow()

    def count(self, table: Table) -> int:
        return int(self.scan(table).select(pl.len()).collect().item())

    def scan(self, table: Table, snapshot: int | None = None) -> pl.LazyFrame:
        options = pyiceberg_options() if table.location.startswith("s3://") else None
        return pl.scan_iceberg(View(table).location, snapshot_id=snapshot, storage_options=options)

    def _filter(self, where: Where) -> pl.Expr:
        name, *fields = where.column.split(".")
        column = pl.col(name)
        for field in fields:
            column = column.struct.field(field)
        kinds: dict[str, Callable[..., pl.Expr]] = {
            "=": operator.eq,
            "!=": operator.ne,
            "<": operator.lt,
            "<=": operator.le,
            ">": operator.gt,
            ">=": operator.ge,
            "IN": lambda column, *values: column.is_in(list(values)),
            "NOT IN": lambda column, *values: ~column.is_in(list(values)),
            "IS NULL": pl.Expr.is_null,
            "IS NOT NULL": pl.Expr.is_not_null,
            "IS NAN": pl.Expr.is_nan,
            "IS NOT NAN": pl.Expr.is_not_nan,
        }
        return kinds[where.operator](column, *where.values)


class DuckDBError(Exception):
    """DuckDB failed a statement."""


class DuckDB(Dialect, Engine):
    """The DuckDB that has the extension, which is another release than the tests import."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        travel = "" if snapshot is None else f", snapshot_from_id = {snapshot}"
        return self.query(f"FROM iceberg_scan({self.text(View(table).location)}{travel}) WHERE {self.clause(where)}")

    def count(self, table: Table) -> int:
        return int(self.query(f"SELECT count(*) FROM iceberg_scan({self.text(View(table).location)})")[0][0].as_py())

    def query(self, sql: str) -> pa.Table:
        with TemporaryDirectory() as folder:
            # DuckDB's dictionaries would store 0.0 and -0.0 as one value.
            self.execute(f"COPY ({sql}) TO {self.text(folder + '/rows.parquet')} (DICTIONARY_SIZE_LIMIT 0)")
            return pq.read_table(folder)

    def execute(self, sql: str) -> None:
        assert self._process.stdout
        print(json.dumps(sql), file=self._process.stdin, flush=True)
        if error := json.loads(self._process.stdout.readline() or '"DuckDB has crashed"'):
            raise DuckDBError(error)

    def timestamp(self, utc: str) -> str:
        return f"TIMESTAMPTZ '{utc}+00'"


@contextmanager
def start_duckdb() -> Iterator[DuckDB]:
    argv = [os.environ["DUCKDB_PYTHON"], "-P", str(Path(__file__).with_name("iceberg_duckdb.py"))]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        duck, minio = DuckDB(process), MinIO()
        duck.execute(
            f"CREATE SECRET (TYPE s3, KEY_ID '{minio.key}', SECRET '{minio.secret}', REGION '{minio.region}',"
            f" ENDPOINT '{minio.endpoint.removeprefix('http://')}', USE_SSL false, URL_STYLE 'path')"
        )
        yield duck


class ClickHouse(BackslashDialect, Engine):
    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        travel = "" if snapshot is None else f" SETTINGS iceberg_snapshot_id = {snapshot}"
        rows = self.select(table, "*", f"WHERE {self.clause(where)}{travel}")
        # ClickHouse has one type for text and bytes.
        fields = [field for schema in View(table).metadata["schemas"] for field in schema["fields"]]
        binary = {field["name"] for field in fields if field["type"] == "binary"}
        return rows.cast(pa.schema(f.with_type(pa.binary()) if f.name in binary else f for f in rows.schema))

    def count(self, table: Table) -> int:
        return int(self.select(table, "count()")[0][0].as_py())

    def select(self, table: Table, columns: str, clauses: str = "") -> pa.Table:
        with chdir(table.scratch):  # An embedded ClickHouse opens only files below its working folder.
            return self.query(f"SELECT {columns} FROM {self.source(table)} {clauses}")

    def source(self, table: Table) -> str:
        location, minio = View(table).location, MinIO()
        if not location.startswith("s3://"):
            return f"icebergLocal({self.text(location)})"
        url = location.replace("s3:/", minio.endpoint, 1)
        return f"icebergS3({self.text(url)}, '{minio.key}', '{minio.secret}')"

    def query(self, sql: str) -> pa.Table:
        import chdb  # It takes seconds to load, which other tests need not wait for.

        return pq.read_table(pa.BufferReader(chdb.query(sql, "Parquet").bytes()))

    def is_nan(self, column: str) -> str:
        return f"isNaN({column})"

    def timestamp(self, utc: str) -> str:
        return f"toDateTime64('{utc}', 6, 'UTC')"

    def date(self, day: str) -> str:
        return f"toDate32('{day}')"


class Spark(BackslashDialect, Engine):
    """Iceberg's reader, in the session that support.spark starts."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark

    def read(self, table: Table, where: Where | None = None, snapshot: int | None = None) -> pa.Table:
        with TemporaryDirectory() as folder:
            self.frame(table, snapshot).where(self.clause(where)).coalesce(1).write.mode("overwrite").parquet(folder)
            return pq.read_table(folder)

    def count(self, table: Table) -> int:
        return self.frame(table).count()

    def ids(self, table: Table, where: Where) -> list[int]:
        return [row.id for row in self.frame(table).where(self.clause(where)).select("id").collect()]

    def frame(self, table: Table, snapshot: int | None = None) -> DataFrame:
        options = {} if snapshot is None else {"versionAsOf": str(snapshot)}
        return self.spark.read.format("iceberg").options(**options).load(View(table).location)
