"""Hive 4 on Tez joins exports by their buckets, and runs the SQL that is printed for it."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import hive as hive_jvm
from support.samples import all_types
from support.table import Table

pytestmark = pytest.mark.hive

ON_TEZ = {"hive.fetch.task.conversion": "none"}  # Hive would run a plain SELECT in its client.
TRUST_BUCKETS = {"hive.disable.unsafe.external.table.operations": "false"}
JOINS = {
    "bucket map": TRUST_BUCKETS,
    "sort-merge-bucket": TRUST_BUCKETS | {"hive.auto.convert.join": "false"},
    "shuffle": {"hive.auto.convert.join": "false"},
}
# Hive extends the signs of a text's last bytes, so the texts have every length, and end outside ASCII.
KEYS = {
    "int": lambda n: n * 7_000_003,
    "bigint": lambda n: n * 30_000_000_007,
    "string": lambda n: "x" * (n % 4) + str(n) + ["", "é", "日", "😀", "\uffee"][n % 5],
    "date": lambda n: date(1970, 1, 1) + timedelta(n * 90),
    "boolean": lambda n: n % 3 == 0,
    "decimal": lambda n: Decimal(n * 25) / 100,
}


@pytest.fixture(scope="module")
def hive(tmp_path_factory):
    with hive_jvm.start(tmp_path_factory.mktemp("hive")) as session:
        yield session


@pytest.fixture(autouse=True)
def own_database(hive, tmp_path):
    hive.sql(f"create database {tmp_path.name}")
    hive.sql(f"use {tmp_path.name}")


def side(seed, count):
    """Rows whose keys repeat, or are null."""
    rng = random.Random(seed)
    numbers = [rng.randrange(-200, 200) for _ in range(count)]
    types = {"int": pa.int32(), "decimal": pa.decimal128(9, 2)}
    keys = {
        f"k_{kind}": pa.array([None if rng.random() < 0.05 else value(n) for n in numbers], types.get(kind))
        for kind, value in KEYS.items()
    }
    return pa.table({"id": range(count), **keys})


LEFT, RIGHT = side(1, 900), side(2, 300)


def export(hive, folder, name, rows, *flags):
    """Defines a table of Hive's by the statement that the export prints, and returns its files."""
    table = Table(str(folder / f"{name}_source"), folder)
    table.load(rows, "--key", "id")
    hive.sql(table.report("export", folder / name, "--layout", "hive", *flags)["ddl"])
    return sorted((folder / name).glob("0*"))


def planned_join(plan):
    if "BucketMapJoin:true" in plan and "CUSTOM_EDGE" in plan:
        return "bucket map"
    if "Merge Join Operator" in plan:
        return "shuffle" if "_EDGE" in plan else "sort-merge-bucket"
    return plan


def join(hive, kind, on):
    """Returns the pairs of ids, having checked that Hive plans that kind of join."""
    query = "select l.id, r.id from l join r on " + " and ".join(f"l.{c} = r.{c}" for c in on.split(","))
    assert planned_join("\n".join(hive.sql(f"explain {query}", JOINS[kind]))) == kind
    return sorted(hive.sql(query, JOINS[kind]))


def plain_join(on):
    pairs = LEFT.join(RIGHT, on.split(","), join_type="inner", right_suffix="_r").select(["id", "id_r"])
    assert len(pairs) > 300
    return sorted(f"{pair['id']}\t{pair['id_r']}" for pair in pairs.to_pylist())


@pytest.mark.parametrize(
    ("hash_name", "on", "counts"),
    [
        ("hive2", "k_bigint", ("7", "7")),
        ("hive2", "k_string", ("8", "4")),
        ("hive2", "k_string,k_boolean,k_date,k_int", ("7", "7")),
        ("hive1", "k_bigint", ("7", "7")),
        ("hive1", "k_string,k_boolean,k_date,k_int", ("7", "7")),
        ("hive1", "k_decimal", ("7", "7")),
    ],
)
def test_joins_of_exports_have_the_rows_of_a_plain_join(hive, tmp_path, hash_name, on, counts):
    """Several bucket columns are given in another order than the table has them."""
    for name, rows, count in zip("lr", (LEFT, RIGHT), counts, strict=True):
        export(hive, tmp_path, name, rows, "--hash", hash_name, "--bucket-by", on, "--buckets", count)
    for kind in ("bucket map", "sort-merge-bucket"):
        assert join(hive, kind, on) == plain_join(on), kind


def test_these_joins_miss_rows_that_are_out_of_place(hive, tmp_path):
    """The test above therefore judges the buckets and their order."""
    on, flags = "k_bigint", ["--bucket-by", "k_bigint", "--buckets", "7"]
    files = export(hive, tmp_path, "l", LEFT, *flags)
    export(hive, tmp_path, "r", RIGHT, *flags)
    buckets = [pq.read_table(file) for file in files]
    assert "BucketMapJoin" not in str(hive.sql(f"explain select 1 from l join r using ({on})")), "no setting is needed"

    for file, rows in zip(files, buckets, strict=True):
        pq.write_table(rows.sort_by([(on, "descending")]), file)
    assert join(hive, "bucket map", on) == plain_join(on)
    assert set(join(hive, "sort-merge-bucket", on)) < set(plain_join(on))

    pq.write_table(buckets[0], files[1])
    for file, rows in zip([files[0], *files[2:]], buckets[1:], strict=True):
        pq.write_table(rows, file)
    assert join(hive, "shuffle", on) == plain_join(on)
    assert set(join(hive, "bucket map", on)) < set(plain_join(on))
    assert set(join(hive, "sort-merge-bucket", on)) < set(plain_join(on))


def test_an_export_has_every_type(hive, tmp_path):
    rows = all_types(range(8))
    files = export(hive, tmp_path, "t", rows, "--buckets", "20")
    assert any(pq.read_metadata(file).num_rows == 0 for file in files)
    query = "select c_decimal38, c_date, c_timestamp, c_list, c_map from t where id = 0"
    values = ["9" * 28 + "." + "9" * 10, "1969-12-31", "1969-12-31 23:59:59.999999", "[4,null]", '{"b":1,"a":null}']
    assert hive.sql(query) == ["\t".join(values)]

    # Hive's vectorized reader has faults of its own in lists, so pyarrow's file shows what Hive can give.
    pq.write_to_dataset(rows, tmp_path / "plain")
    hive.sql(f"create external table plain like t stored as parquet location '{tmp_path / 'plain'}'")
    for vectorized in ("true", "false"):
        settings = ON_TEZ | {"hive.vectorized.execution.enabled": vectorized}
        got = sorted(hive.sql("select * from t", settings))
        assert len(got) == 8
        assert got == sorted(hive.sql("select * from plain", settings))


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_the_sql_of_catalog_defines_the_hudi_table(hive, tmp_path, kind):
    table = Table(str(tmp_path / kind), tmp_path)
    regions = ["a/b=c", "50% é+", "it's; ${x}", "plain", "plain"]
    rows = pa.table({"id": range(5), "Region": regions, "day": [date(2024, 1, 15)] * 4 + [None], "n": [1] * 5})
    table.load(rows, "--key", "id", "--partition", "Region,day", "--type", kind, "--buckets", "2")
    table.load(rows.slice(0, 2).set_column(3, "n", [[2, 2]]))
    (script,) = table.report("catalog", "--ddl", "hive")["scripts"]
    for statement in script["statements"] * 2:
        hive.sql(statement)

    def lines(*versions):
        days = ["2024-01-15"] * 4 + ["NULL"]
        return ["\t".join(map(str, row)) for row in zip(range(5), regions, days, versions, strict=True)]

    query = "select id, region, day, n from default.{}".format
    assert sorted(hive.sql(query(kind))) == lines(2, 2, 1, 1, 1)
    old_reader = ON_TEZ | {"hoodie.file.group.reader.enabled": "false"}
    if kind == "cow":
        assert sorted(hive.sql(query("cow"), old_reader)) == lines(2, 2, 1, 1, 1)
    else:
        assert sorted(hive.sql(query("mor_ro"), old_reader)) == lines(1, 1, 1, 1, 1)
        with pytest.raises(hive_jvm.HiveError, match="RealtimeCompactedRecordReader"):
            hive.sql(query("mor"), old_reader)
