"""Iceberg's hash: engines find the rows in our buckets, skip the other buckets, and join without a shuffle."""

import random
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg import types
from pyiceberg.transforms import BucketTransform

from support.iceberg import Where
from support.iceberg_engines import ClickHouse, Polars, PyIceberg
from support.rows import canonical
from support.table import Table

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def signed(rng, bits):
    """A number of any length up to that of the type, as a decimal's hash depends on its length."""
    return rng.choice([-1, 1]) * rng.getrandbits(rng.randint(1, bits))


def decimal_key(precision, scale, bits):
    def draw(rng):
        return Decimal(f"{signed(rng, bits)}e-{scale}")

    return pa.decimal128(precision, scale), types.DecimalType(precision, scale), draw


# Arrow's type, Iceberg's, and a random value. Dates stay within ClickHouse's years, 1900 to 2299.
KEYS = {
    "int": (pa.int32(), types.IntegerType(), lambda rng: signed(rng, 31)),
    "bigint": (pa.int64(), types.LongType(), lambda rng: signed(rng, 63)),
    "decimal9": decimal_key(9, 2, 29),
    "decimal18": decimal_key(18, 0, 59),
    "decimal38": decimal_key(38, 10, 126),
    "string": (pa.string(), types.StringType(), lambda rng: "".join(rng.choices("ab é日😀", k=rng.randrange(9)))),
    "date": (pa.date32(), types.DateType(), lambda rng: date(1970, 1, 1) + timedelta(signed(rng, 14))),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        types.TimestamptzType(),
        lambda rng: EPOCH + timedelta(microseconds=signed(rng, 50)),
    ),
}
LAYOUT = ["--key", "k,id", "--bucket-by", "k", "--hash", "iceberg"]


def keyed_rows(kind, count):
    arrow_type, _, draw = KEYS[kind]
    rng = random.Random(kind)
    keys = pa.array([draw(rng) for _ in range(count)], arrow_type)
    return pa.table({"k": keys, "id": range(count), "p": [f"p{i % 2}" for i in range(count)], "n": [0] * count})


def bucket_of(kind, count):
    return BucketTransform(count).transform(KEYS[kind][1])


@pytest.mark.parametrize("kind", KEYS)
def test_rows_are_in_pyicebergs_buckets(table, kind):
    rows = keyed_rows(kind, 5000)
    table.load(rows, *LAYOUT, "--buckets", "61")
    stored = []
    for file in table.files():
        keys = pq.read_table(file)["k"].to_pylist()
        assert set(map(bucket_of(kind, 61), keys)) == {int(file.name[:8])}
        stored += keys
    assert sorted(stored) == sorted(rows["k"].to_pylist())


def with_changes(table, rows):
    """Updates and deletes some rows, which gives a merge-on-read table logs. Returns the rows that are left."""
    third = len(rows) // 3
    updates = rows.slice(0, third).set_column(3, "n", [[1] * third])
    table.load(updates)
    table.load(rows.slice(third, third // 2), "--op", "delete")
    return pa.concat_tables([updates, rows.slice(third + third // 2)])


@contextmanager
def without(files):
    """Takes files away for a while, so that an engine that opens one fails."""
    for file in files:
        file.rename(f"{file}.away")
    try:
        yield
    finally:
        for file in files:
            Path(f"{file}.away").rename(file)


@pytest.fixture(params=["embedded", pytest.param("trino", marks=pytest.mark.trino)])
def engines(request):
    if request.param == "trino":
        return [request.getfixturevalue("trino")]
    return [PyIceberg(), Polars(), ClickHouse(), *map(request.getfixturevalue, ["duckdb_iceberg", "spark_iceberg"])]


def check_skipping(table, engines, rows, kind, declared):
    """Looks for keys while the base files of other buckets are away. declared is the count that the view has."""
    bucket = bucket_of(kind, declared)
    keys = sorted(set(rows["k"].to_pylist()))
    low, high = keys[len(keys) // 3], keys[len(keys) * 2 // 3]
    base_files = [file for file in table.files() if file.suffix == ".parquet"]
    for where in (Where("k", "=", (low,)), Where("k", "IN", (low, high))):
        want = canonical(row for row in rows.to_pylist() if row["k"] in where.values)
        others = [file for file in base_files if int(file.name[:8]) % declared not in map(bucket, where.values)]
        bounds = [pc.min_max(pq.read_table(file)["k"]).as_py() for file in others]
        assert any(b["min"] < low < b["max"] for b in bounds), "the files' bounds would be enough to skip them"
        for engine in engines:
            # Polars hands pyiceberg's planner no decimal, and only some strings.
            skips = not (isinstance(engine, Polars) and kind.startswith(("decimal", "string")))
            with without(others if skips else []):
                assert canonical(engine.read(table, where)) == want, (engine, where)


@pytest.mark.parametrize("kind", KEYS)
def test_engines_skip_other_buckets_where_partitions_differ_in_count(table, engines, kind):
    rows = keyed_rows(kind, 400)
    table.load(rows, *LAYOUT, "--buckets", "10", "--partition", "p", "--type", "mor")
    table.run("rescale", "--buckets", "15", "--partitions", "p=p1")
    check_skipping(table, engines, with_changes(table, rows), kind, 5)


def test_engines_skip_other_buckets_after_the_key_changes_its_type(table, engines):
    narrow = keyed_rows("int", 400)
    table.load(narrow, *LAYOUT, "--buckets", "7")
    wide = pa.table({"k": [2**40], "id": [-1], "p": ["p0"], "n": [0]})
    table.load(wide)
    rows = pa.concat_tables([narrow.cast(wide.schema), wide])
    check_skipping(table, engines, rows, "bigint", 7)

    table.run("alter", "--column-type", "k STRING")
    check_skipping(table, engines, rows.set_column(0, "k", rows["k"].cast(pa.string())), "string", 7)


def test_engines_lose_no_row_where_counts_have_no_common_divisor(table, engines):
    rows = keyed_rows("bigint", 400)
    table.load(rows, *LAYOUT, "--buckets", "4", "--partition", "p")
    table.run("rescale", "--buckets", "7", "--partitions", "p=p1")
    keys = tuple(rows["k"].to_pylist()[:2])  # one in each partition
    want = canonical(row for row in rows.to_pylist() if row["k"] in keys)
    home = bucket_of("bigint", 7)(keys[0])
    others = [file for file in table.files() if file.parent.name == "p=p1" and int(file.name[:8]) != home]
    for engine in engines:
        # No bucket is skipped, which shows that the tests above notice an opened file.
        # This comes first, as Trino caches the files that it has read.
        with without(others), pytest.raises(Exception, match="parquet"):
            engine.read(table, Where("k", "=", keys[:1]))
        assert canonical(engine.read(table, Where("k", "IN", keys))) == want, engine


# All but the last are those of docs/guides/joins.md. That keeps Spark from broadcasting such small tables.
JOIN_SETTINGS = {
    "spark.sql.sources.v2.bucketing.enabled": "true",
    "spark.sql.sources.v2.bucketing.pushPartValues.enabled": "true",
    "spark.sql.iceberg.planning.preserve-data-grouping": "true",
    "spark.sql.requireAllClusterKeysForCoPartition": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
}


class Pair:
    """Two tables whose keys partly match, each after updates and deletes."""

    def __init__(self, engine, duck, folder, *flags):
        self._engine, self._duck = engine, duck
        self.tables = {name: Table(str(folder / name), folder) for name in "lr"}
        rows = keyed_rows("int", 400)
        for name, own in (("l", rows.slice(0, 300)), ("r", rows.slice(60))):
            self.tables[name].load(own, "--key", "k,id", "--bucket-by", "k", "--buckets", "4", *flags)
            duck.register(name, with_changes(self.tables[name], own))

    def shuffles(self, join="l full join r on l.k = r.k"):
        """Checks the rows of Spark's join against those of DuckDB's, and returns whether its plan has an Exchange."""
        for name, table in self.tables.items():
            self._engine.frame(table).createOrReplaceTempView(name)
        query = f"select l.id, l.n, r.id, r.n from {join}"
        frame = self._engine.spark.sql(query)
        want = self._duck.sql(query).fetchall()
        assert sum(None not in row for row in want) > 100
        assert Counter(map(tuple, frame.collect())) == Counter(want)
        return "Exchange" in frame._jdf.queryExecution().executedPlan().toString()


@pytest.fixture
def pair(spark_iceberg, duck, tmp_path):
    spark = spark_iceberg.spark
    for name, value in JOIN_SETTINGS.items():
        spark.conf.set(name, value)
    yield partial(Pair, spark_iceberg, duck, tmp_path)
    for name in JOIN_SETTINGS:
        spark.conf.unset(name)
    for name in "lr":
        spark.catalog.dropTempView(name)


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_spark_joins_with_no_exchange(pair, kind):
    joined = pair("--hash", "iceberg", "--type", kind)
    assert not joined.shuffles()
    joined.tables["l"].run("rescale", "--buckets", "6")
    assert joined.shuffles()
    joined.tables["r"].run("rescale", "--buckets", "6")
    assert not joined.shuffles()


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_spark_joins_partitioned_tables_with_no_exchange(pair, kind):
    joined = pair("--hash", "iceberg", "--type", kind, "--partition", "p")
    assert not joined.shuffles()
    assert not joined.shuffles("l join r on l.k = r.k and l.p = r.p and l.id = r.id")
    joined.tables["l"].run("rescale", "--buckets", "12", "--partitions", "p=p1")
    assert not joined.shuffles()


def test_spark_shuffles_tables_of_the_default_hash(pair):
    assert pair().shuffles()
