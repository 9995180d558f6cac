"""What an engine must return: filters as Python applies them, and the nulls that two engines cannot return."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from support.iceberg import Engine, View, Where
from support.iceberg_engines import ClickHouse, PyIceberg
from support.rows import Row, canonical
from support.table import Table

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def meets(row: Row, where: Where) -> bool | None:
    """Returns None where engines differ by design: on whether NaN is great, and whether a negation lets a null pass."""
    value: Any = row
    for name in where.column.split("."):
        value = None if value is None else value[name]
    if where.operator in ("IS NULL", "IS NOT NULL"):
        return (value is None) == (where.operator == "IS NULL")
    if value is None:
        return None if where.operator in ("NOT IN", "IS NOT NAN") else False
    is_nan = isinstance(value, float) and math.isnan(value)
    if where.operator in ("IS NAN", "IS NOT NAN"):
        return is_nan == (where.operator == "IS NAN")
    if is_nan and where.operator in (">", ">="):
        return None
    if where.operator in ("IN", "NOT IN"):
        return (value in where.values) == (where.operator == "IN")
    return bool(COMPARISONS[where.operator](value, *where.values))


def as_returned(engine: Engine, value: Any, kind: pa.DataType) -> Any:
    """Returns a value as the engine reads it from any Iceberg table, even one that Spark wrote."""
    if pa.types.is_struct(kind):
        if value is None and not isinstance(engine, ClickHouse):
            return None
        return {field.name: as_returned(engine, value and value[field.name], field.type) for field in kind}
    if not pa.types.is_nested(kind):
        return value
    part = kind.item_type if pa.types.is_map(kind) else kind.value_type
    if value is None:
        has_no_null = isinstance(engine, ClickHouse) or (isinstance(engine, PyIceberg) and pa.types.is_struct(part))
        return [] if has_no_null else None
    if pa.types.is_map(kind):
        return [(key, as_returned(engine, item, part)) for key, item in value]
    return [as_returned(engine, item, part) for item in value]


def assert_reads(engine: Engine, table: Table, expected: pa.Table | list[Row], commit: str | None = None) -> None:
    """Holds scan and the engine to the expected rows, now or as of a commit."""
    scanned = table.scan("--as-of", commit) if commit else table.scan()
    assert canonical(scanned) == canonical(expected)
    found = engine.read(table, snapshot=View(table).snapshots[commit] if commit else None)
    assert not [name for name in found.column_names if name.startswith("_hoodie_")]
    kind = pa.struct(scanned.schema)
    assert canonical(found) == canonical(as_returned(engine, row, kind) for row in scanned.to_pylist())
    if not commit:
        assert engine.count(table) == len(scanned)


def assert_filters(engine: Engine, table: Table, rows: list[Row], filters: Iterable[Where]) -> None:
    """Holds the engine to the ids that meet each filter, and reports all that fail."""
    faults = []
    for where in filters:
        either = {row["id"] for row in rows if meets(row, where) is None}
        expected = sorted(row["id"] for row in rows if meets(row, where))
        try:
            found = sorted(key for key in engine.ids(table, where) if key not in either)
        except Exception as error:
            faults.append(f"{where!r:.150}: {error!r:.300}")
            continue
        if found != expected:
            faults.append(f"{where!r:.150}: {found}, not {expected}")
    assert not faults, "\n".join(faults)
