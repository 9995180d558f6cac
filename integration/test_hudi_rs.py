"""hudi-rs, the Rust reader, returns what scan does, and both return what was loaded."""

import pyarrow as pa
import pytest
from hudi import HudiReadOptions, HudiTable

from support.rows import canonical
from support.samples import LAYOUTS, Model, all_types, decimals


def read(table, *filters):
    batches = HudiTable(table.location, {"aws_allow_http": "true"}).read(HudiReadOptions(filters=list(filters)))
    return [row for batch in batches for row in batch.to_pylist()]


def assert_both_read(table, expected):
    assert canonical(table.scan()) == canonical(expected)
    assert canonical(read(table)) == canonical(expected)


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip"])
def test_all_types(table, codec):
    first, second = all_types(range(60)), all_types(range(40, 80), 1)
    table.load(first, "--key", "id", "--compression", codec)
    assert_both_read(table, first)

    table.load(second)
    table.load(first[:10].select(["id"]), "--op", "delete")
    assert_both_read(table, pa.concat_tables([first[10:40], second]))


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(table, name):
    model = Model(LAYOUTS[name])
    everyone = model.everyone
    model.load(table, model.put(everyone[:-2], 5, "first"))
    assert_both_read(table, model.rows)

    model.load(table, pa.concat_tables([model.put([0], 4, "late"), model.put(everyone[3:], 5, "tied or new")]))
    model.load(table, model.delete([1, 4], 6), "--op", "delete")
    assert_both_read(table, model.rows)

    model = Model(LAYOUTS[name])
    model.load(table, model.put([2, 3], 1, "all that is left"), "--op", "overwrite-table")
    assert_both_read(table, model.rows)


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_overwrite_of_one_partition(table):
    table.load(pa.table({"id": [1, 2, 3], "p": ["a", "a", "b"]}), "--key", "id", "--partition", "p")
    table.load(pa.table({"id": [2, 4], "p": ["a", "a"]}), "--op", "overwrite")
    table.load(pa.table({"id": [5], "p": ["a"]}))
    assert_both_read(table, pa.table({"id": [2, 4, 5, 3], "p": ["a", "a", "a", "b"]}))


def test_new_and_emptied_tables(table):
    table.run("create", "--schema", "id BIGINT, version BIGINT", "--key", "id", "--ordering", "version")
    assert_both_read(table, [])

    rows = pa.table({"id": range(20), "version": [1] * 20})
    table.load(rows)
    table.load(rows, "--op", "delete")
    assert_both_read(table, [])


def test_filter_on_a_negative_decimal(table):
    rows = pa.table({"id": [1, 2], "amount": decimals(30, 2, "-2.50", "7.00")})
    table.load(rows, "--key", "id", "--buckets", "1")
    assert canonical(read(table, ("amount", "<", "0"))) == canonical(rows[:1])


@pytest.mark.parametrize("value", ["a b", "a/b", "100%", "é日本", "x=y"])
def test_filter_on_a_partition(table, value):
    model = Model(LAYOUTS["odd_partition_values"])
    model.load(table, model.put(model.everyone, 1, ""))
    assert canonical(read(table, ("p", "=", value))) == canonical(row for row in model.rows if row["p"] == value)


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_delete_and_purge(table):
    first, second = all_types(range(60)), all_types(range(40, 80), 1)
    instant = table.load(first, "--key", "id", "--buckets", "4")["instant"]
    table.load(second)
    table.run("delete", "--where", "id<10")
    table.run("delete", "--where", "id>=50", "--purge")
    assert_both_read(table, pa.concat_tables([first[10:40], second[:10]]))
    assert canonical(table.scan("--as-of", instant)) == canonical(first[:50])
    table.run("verify")
