"""Other readers and writers on tables that mix files of an old and a new schema."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError

import test_hudi_rs
from support.rows import canonical
from support.table import CommandError
from test_spark import NEWEST, VERSIONS, assert_both_read, on

INT, BIGINT, FLOAT, DOUBLE = pa.int32(), pa.int64(), pa.float32(), pa.float64()
POINT, LABELLED = pa.struct({"x": INT}), pa.struct({"x": INT, "label": pa.string()})
LABEL = {"x": 2, "label": "new"}

# By column: the old type and value, then the new.
ADDITIONS = {
    "scalar": (None, None, pa.string(), "new"),
    "list": (None, None, pa.list_(INT), [1]),
    "struct": (None, None, LABELLED, LABEL),
    "struct_field": (POINT, {"x": 1}, LABELLED, LABEL),
    "list_field": (pa.list_(POINT), [{"x": 1}], pa.list_(LABELLED), [LABEL]),
    "map_field": (pa.map_(pa.string(), POINT), {"k": {"x": 1}}, pa.map_(pa.string(), LABELLED), {"k": LABEL}),
}
WIDENINGS = {
    "int": (INT, -(2**31), BIGINT, 2**40),
    "decimal": (pa.decimal128(5, 2), Decimal("-1.25"), pa.decimal128(6, 2), Decimal("-9999.99")),
}
REFUSED = {
    "float": (FLOAT, 0.1, DOUBLE, 1e300),
    "decimal_width": (pa.decimal128(5, 2), Decimal("-1.25"), pa.decimal128(30, 2), Decimal("-1e20")),
    "in_struct": (POINT, {"x": 1}, pa.struct({"x": BIGINT}), {"x": 2**40}),
    "in_list": (pa.list_(INT), [1], pa.list_(BIGINT), [2**40]),
    "in_map": (pa.map_(pa.string(), INT), {"k": 1}, pa.map_(pa.string(), BIGINT), {"k": 2**40}),
}
ALLOWED = ADDITIONS | WIDENINGS


def rows(changes, partitions, version, *, evolved, key=1):
    """Returns a row for each partition. The key and the ordering column are widened too."""
    n, integer = len(partitions), BIGINT if evolved else INT
    columns = {"id": pa.array([key] * n, integer), "p": list(partitions), "version": pa.array([version] * n, integer)}
    for name, change in changes.items():
        kind, value = change[2:] if evolved else change[:2]
        if kind:
            columns[f"c_{name}"] = pa.array([value] * n, kind)
    return pa.table(columns)


def merged(*batches):
    return pa.concat_tables(batches, promote_options="permissive")


def create(table, changes):
    old = rows(changes, "abcd", 1, evolved=False)
    table.load(old, "--key", "id", "--partition", "p", "--ordering", "version", "--buckets", "1")
    return old


def evolve(table, changes):
    """Leaves the files of partitions a, b and c with the old schema, and returns the table's rows."""
    old, new = create(table, changes), rows(changes, "d", 2, evolved=True)
    table.load(new)
    assert len({pq.read_schema(file).remove_metadata() for file in table.files()}) == 2
    return merged(old[:3], new)


@pytest.mark.parametrize("name", ALLOWED)
def test_hudi_rs_reads(table, name):
    test_hudi_rs.assert_both_read(table, evolve(table, {name: ALLOWED[name]}))


@on(*VERSIONS)
def test_taking_turns(hudi, table):
    first = evolve(table, ALLOWED)
    assert_both_read(hudi, table, first)
    for where in ["c_int > 3000000000", "c_decimal < -1000", "c_scalar = 'new'", "c_struct_field.label IS NOT NULL"]:
        assert canonical(hudi.read(table, where)) == canonical(first[3:]), where
    assert canonical(hudi.read(table, "id = 1 AND c_int < 0")) == canonical(first[:3])

    # Each carries an old row into a file of the new schema, and replaces one. Partition c stays old.
    theirs = [rows(ALLOWED, "a", 3, evolved=True, key=2**40), rows(ALLOWED, "d", 3, evolved=True)]
    hudi.write(table, merged(*theirs))
    assert canonical(table.scan()) == canonical(merged(first[:3], *theirs))
    ours = rows(ALLOWED, "ab", 4, evolved=True, key=2**40)
    table.load(ours)
    expected = merged(first[:3], theirs[1], ours)
    assert_both_read(hudi, table, expected)
    assert canonical(test_hudi_rs.read(table)) == canonical(expected)


@pytest.mark.parametrize("name", REFUSED)
def test_other_widenings_are_refused(table, name):
    changes = {name: REFUSED[name]}
    old = create(table, changes)
    with pytest.raises(CommandError, match=f"c_{name}"):
        table.load(rows(changes, "d", 2, evolved=True))
    assert canonical(table.scan()) == canonical(old)


def widen_with_hudi(hudi, table, name):
    changes = {name: REFUSED[name]}
    create(table, changes)
    hudi.write(table, rows(changes, "d", 2, evolved=True))


@on(NEWEST)
def test_hudi_cannot_read_its_own_nested_widening(hudi, table):
    widen_with_hudi(hudi, table, "in_struct")
    assert table.scan("--where", "p=a")["c_in_struct"].to_pylist() == [{"x": 1}]
    with pytest.raises(Py4JJavaError, match="Nested types with type changes"):
        hudi.read(table)


@on(NEWEST)
def test_hudi_refuses_a_decimal_of_another_width(hudi, table):
    with pytest.raises(Py4JJavaError, match="SchemaBackwardsCompatibilityException"):
        widen_with_hudi(hudi, table, "decimal_width")


@on(NEWEST)
def test_hudi_changes_the_floats_that_it_widens(hudi, table):
    widen_with_hudi(hudi, table, "float")
    stored = pa.scalar(0.1, FLOAT).as_py()
    assert table.scan("--where", "p=a")["c_float"].to_pylist() == [stored]
    assert hudi.read(table, "p = 'a'")["c_float"].to_pylist() == [0.1] != [stored]
