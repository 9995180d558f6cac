"""Every engine reads every type and kind of partition from the view, and its filters lose no row to a bound."""

from datetime import date
from decimal import Decimal
from math import inf, isnan, nan

import pyarrow as pa
import pytest

from support.iceberg import Where
from support.iceberg_checks import assert_filters, assert_reads
from support.iceberg_engines import ClickHouse, Polars, PyIceberg, Spark
from support.samples import LAYOUTS, SCALARS, Model, all_types, cycle, decimals, timestamps
from support.table import Table

NULL = "__HIVE_DEFAULT_PARTITION__"
TOP = "\U0010ffff"

both_types = pytest.mark.parametrize("kind", ["cow", "mor"])


@pytest.mark.every_engine
@both_types
@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_all_types(engine, table, kind):
    first, second = all_types(range(60)), all_types(range(40, 80), 1)
    table.load(first, "--key", "id", "--buckets", "2", "--type", kind)
    table.load(second)
    table.load(first[:10].select(["id"]), "--op", "delete")
    assert_reads(engine, table, pa.concat_tables([first[10:40], second]))


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_codecs_and_decimals_of_every_width(engine, table, codec):
    def rows(ids):
        columns = {
            f"d{p}": decimals(p, p // 2, f"{'9' * p}e-{p // 2}", f"-{'9' * p}e-{p // 2}", f"-1e-{p // 2}", None)
            for p in range(1, 39)
        }
        return pa.table({"id": ids} | columns)

    table.load(rows([0, 1, 2, 3]), "--key", "id", "--buckets", "1", "--type", "mor", "--compression", codec)
    table.load(rows([3, 4, 5, 6]))
    assert_reads(engine, table, pa.concat_tables([rows([0, 1, 2, 3])[:3], rows([3, 4, 5, 6])]))


# Long values are cut in bounds, and the upper one must then be raised, past characters and bytes that have no next one.
FILTERED = SCALARS | {
    "string": pa.array(["", "it's \\", None, "é😀", "\uffff", "long " * 900, "é" * 200, TOP * 70, "\ud7ff" * 90]),
    "bytes": pa.array([b"", b"\x00\xff", None, b"\x80", b"\xff" * 300, b"a" + b"\xff" * 300]),
    # pyiceberg finds no -inf in a FLOAT column of any table.
    "float": pa.array([nan, -0.0, 0.0, 1.5, None, -3.4e38], pa.float32()),
    "double": pa.array([0.1, nan, -0.0, 0.0, None, inf, 5e-324, -inf]),
    "decimal4": decimals(4, 1, "-12.8", "-12.9", "12.7", "12.8", None, "-0.1"),
    "date": pa.array(
        [date(1969, 12, 31), date(1970, 1, 1), None, date(9999, 12, 31), date(1, 1, 1), date(1582, 10, 10)]
    ),
    "timestamp": timestamps(
        "1969-12-31 23:59:59.999999", "2024-03-10 10:30:00.000001", None, "9999-12-31 23:59:59.999999", "0001-01-01"
    ),
}


def filters_on(column, values, more=()):
    """Equality tries both bounds of each value's file. The other operators are tried on the least and greatest."""
    known = [value for value in values if value is not None and not (isinstance(value, float) and isnan(value))]
    yield from (Where(column, "=", (value,)) for value in [*known, *more])
    yield from (Where(column, operator) for operator in ("IS NULL", "IS NOT NULL"))
    if known:
        least, greatest = min(known), max(known)
        yield from (Where(column, operator, (least,)) for operator in ("<=", ">", "!="))
        yield from (Where(column, operator, (greatest,)) for operator in (">=", "<"))
        yield from (Where(column, operator, (least, greatest)) for operator in ("IN", "NOT IN"))
    if known and isinstance(known[0], float):
        yield from (Where(column, operator) for operator in ("IS NAN", "IS NOT NAN"))


def spread(table, values, kind):
    """Loads files of one value, of two and of all, and then replaces rows of each sort. Returns the rows."""
    n = len(values)
    slots = [*range(n), *(n + i // 2 for i in range(n)), *[-1] * n]

    def rows(shift):
        column = cycle(values, 3 * n, shift)
        return pa.table(
            {"id": range(3 * n), "slot": slots, "c": column, "s": pa.StructArray.from_arrays([column], ["c"])}
        )

    final, replaced = rows(0), list(range(0, 3 * n, 2))
    first = pa.concat_tables([final, rows(1).take(replaced)])
    table.load(first, "--key", "id", "--partition", "slot", "--buckets", "1", "--type", kind)
    table.load(final.take(replaced))
    return final.to_pylist()


@both_types
@pytest.mark.parametrize("name", FILTERED)
def test_filters(engine, table, name, kind):
    values = FILTERED[name].to_pylist()
    rows = spread(table, FILTERED[name], kind)
    inner = list(filters_on("s.c", values))
    assert_filters(engine, table, rows, [*filters_on("c", values), inner[0], Where("s.c", "IS NULL")])


PARTITIONS = {
    "boolean": pa.array([True, False, None]),
    "int": SCALARS["int"],
    "bigint": SCALARS["bigint"],
    "decimal9": decimals(9, 8, "-2.5", "1e-8", "0", None, "1.28e-6"),
    "decimal38": SCALARS["decimal38"],
    "date": FILTERED["date"],
    "escaped": pa.array(
        ["a/b", "100%", "a b", "é日本😀", "a%2Fb", "x=y", "..", "a+b", "10:30", "null", "it's", "#?*[{"]
    ),
    "null": pa.array([None, "a"]),
    "empty": pa.array(["", "a"]),
    "shared_folder": pa.array([None, "", NULL, "a"]),
}


@both_types
@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
@pytest.mark.parametrize("name", PARTITIONS)
def test_partitions(engine, table, name, kind):
    values = PARTITIONS[name]
    n = len(values)
    first = pa.table({"id": range(3 * n), "p": cycle(values, 3 * n), "note": ["first"] * 3 * n})
    second = first[:n].set_column(2, "note", [["second"] * n])
    table.load(first, "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    table.load(second)
    table.load(first[2 * n :], "--op", "delete")
    expected = pa.concat_tables([second, first[n : 2 * n]])
    assert_reads(engine, table, expected)
    assert_filters(engine, table, expected.to_pylist(), filters_on("p", values.to_pylist()))


@both_types
@pytest.mark.parametrize("unit", ["hour", "day", "month", "year"])
def test_derived_partitions(engine, table, unit, kind):
    times = timestamps(
        "2023-12-31 23:59:59.999999", "2024-01-01", "1969-12-31 23:00:00.5", "1969-01-01", "1970-01-01", None
    )
    rows = pa.table({"id": range(len(times)), "at": times})
    table.load(rows, "--key", "id", "--partition", f"p={unit}(at)", "--buckets", "1", "--type", kind)
    table.load(rows[::2])
    derive = {
        "hour": lambda at: f"{at:%Y-%m-%d-%H}",
        "day": lambda at: at.date(),
        "month": lambda at: f"{at:%Y-%m}",
        "year": lambda at: at.year,
    }[unit]
    expected = [row | {"p": row["at"] and derive(row["at"])} for row in rows.to_pylist()]
    assert_reads(engine, table, expected)
    filters = [*filters_on("at", times.to_pylist()), Where("p", "=", (expected[2]["p"],)), Where("p", "IS NULL")]
    assert_filters(engine, table, expected, filters)


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(engine, table, name):
    model = Model(LAYOUTS[name])
    model.load(table, model.put(model.everyone[:-2], 5, "first"), "--type", "mor")
    model.load(table, pa.concat_tables([model.put([0], 4, "late"), model.put(model.everyone[3:], 5, "tied or new")]))
    model.load(table, model.delete([1, 4], 6), "--op", "delete")
    assert_reads(engine, table, model.rows)


@both_types
@pytest.mark.parametrize("folder", ["a b", "100%", "a%20b", "é日本", "a+b"])
def test_odd_paths(engine, tmp_path, folder, kind):
    table = Table(str(tmp_path / folder / "events"), tmp_path)
    rows = pa.table({"id": [1, 2, 3], "p": ["x y"] * 3})
    table.load(rows, "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    table.load(rows[:1], "--op", "delete")
    assert_reads(engine, table, rows[1:])


@pytest.mark.parametrize("folder", ["a#b", "a?b"])
def test_paths_that_some_engines_take_for_urls(engine, request, tmp_path, folder):
    failing = (PyIceberg, Polars, Spark if "#" in folder else ClickHouse)
    request.applymarker(pytest.mark.xfail(isinstance(engine, failing), reason="it parses the path that it is given"))
    test_odd_paths(engine, tmp_path, folder, "mor")


@both_types
def test_added_and_widened_columns(engine, table, kind):
    def rows(ids, integer, precision, **more):
        columns = {"id": ids, "p": [i // 2 for i in ids], "n": [-i for i in ids]}
        price = decimals(precision, 2, *(f"-{i}.50" for i in ids))
        return pa.table({name: pa.array(values, integer) for name, values in columns.items()} | {"price": price} | more)

    old = rows([0, 1, 2, 3], pa.int32(), 7, s=[{"a": 1}] * 4)
    table.load(old, "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    table.load(old[:1])
    wide = 2**40
    new = pa.table(
        {
            "id": [3, wide],
            "p": [1, wide],
            "n": [wide, -wide],
            "price": decimals(9, 2, "9999999.99", "-9999999.99"),
            "s": [{"a": 2, "b": "x"}, {"a": 3, "b": None}],
            "added": ["x", None],
        }
    )
    table.load(new)
    expected = [row | {"s": {"a": 1, "b": None}, "added": None} for row in old[:3].to_pylist()] + new.to_pylist()
    assert_reads(engine, table, expected)
    added = [where for where in filters_on("added", ["x"]) if where.operator != "!="]
    prices = ["-1.50"]
    if not isinstance(engine, PyIceberg):  # It lets a missing column pass !=, and casts a value to the file's type.
        added.append(Where("added", "!=", ("x",)))
        prices.append("9999999.99")
    filters = [
        *filters_on("n", [-1, wide, -wide]),
        *added,
        *(Where("p", "=", (value,)) for value in (0, 1, wide)),
        *(Where("price", "<=", (Decimal(value),)) for value in prices),
        Where("id", "<", (wide,)),
        Where("s.b", "IS NULL"),
        Where("s.b", "=", ("x",)),
    ]
    assert_filters(engine, table, expected, filters)


@both_types
def test_a_column_that_had_only_nulls_gets_a_type(engine, table, kind):
    source = table.scratch / "rows.jsonl"
    source.write_text('{"id": 1, "p": "a", "c": null}\n{"id": 2, "p": "b", "c": null}\n')
    table.run("load", source, "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    source.write_text('{"id": 3, "p": "b", "c": 7}\n')
    table.run("load", source)
    expected = [{"id": 1, "p": "a", "c": None}, {"id": 2, "p": "b", "c": None}, {"id": 3, "p": "b", "c": 7}]
    assert_reads(engine, table, expected)
    assert_filters(engine, table, expected, filters_on("c", [7]))


# The places of values that have bounds, where the first two have not.
ORDINARY = {"float": [3, 5], "double": [0, 6], "string": [1, 6], "bytes": [1, 5]}


@both_types
@pytest.mark.parametrize("name", [name for name in FILTERED if name != "nothing"])
def test_bounds_rule_out_files(table, name, kind):
    """Iceberg's planner is given two files of one value each, and must choose one."""
    values = FILTERED[name]
    rows = pa.table({"id": [0, 1], "p": [0, 1], "c": values.take(ORDINARY.get(name, [0, 1]))})
    table.load(rows, "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    if kind == "mor":
        table.load(rows)
    for row in rows.to_pylist():
        for where in (Where("c", "=", (row["c"],)), Where("p", "=", (row["p"],))):
            tasks = PyIceberg().scan(table, where).plan_files()
            assert {task.file.partition[0] for task in tasks} == {row["p"]}, where
    assert not list(PyIceberg().scan(table, Where("c", "IS NULL")).plan_files())


def test_spark_takes_true_extremes_from_the_bounds(spark_iceberg, table):
    """It answers min, max and count from the manifests where it trusts them, though long bounds are cut."""
    long = {"text": ["a" * 50, "z" * 50], "bytes": [b"a" * 50, b"z" * 50], "price": decimals(20, 2, "-1.28", "1.28")}
    rows = pa.table({"id": [1, 2], "x": [1.5, inf]} | long)
    table.load(rows, "--key", "id", "--buckets", "1")
    table.load(pa.table({"id": [3], "added": [7]}), "--partial")
    for name, values in (rows.to_pydict() | {"id": [1, 2, 3], "added": [7]}).items():
        found = spark_iceberg.frame(table).selectExpr(f"min({name})", f"max({name})", f"count({name})").first()
        assert tuple(found) == (values[0], values[-1], len(values))


def test_clickhouse_sorts_across_files(table):
    """It would take files that are each sorted by the key for a sorted table."""
    table.load(pa.table({"id": range(2000)}), "--key", "id", "--buckets", "16")
    assert ClickHouse().select(table, "id", "ORDER BY id LIMIT 50")["id"].to_pylist() == list(range(50))
