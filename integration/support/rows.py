"""Rows in a form that compares exactly, whoever read them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

Row = dict[str, Any]


def spell(value: Any) -> str:
    """Spells a value so that NaN equals NaN, -0.0 differs from 0.0, and the order of fields and map entries is lost."""
    match value:
        case dict():
            return "{" + ", ".join(f"{name}: {spell(value[name])}" for name in sorted(value)) + "}"
        case list() if value and isinstance(value[0], tuple):
            return "map" + spell(dict(value))
        case list():
            return "[" + ", ".join(map(spell, value)) + "]"
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat()
        case _:
            return repr(value)


def canonical(rows: pa.Table | Iterable[Row]) -> list[str]:
    """Returns one sorted line for each row, without Hudi's meta columns."""
    listed = rows.to_pylist() if isinstance(rows, pa.Table) else rows
    return sorted(spell({name: v for name, v in row.items() if not name.startswith("_hoodie_")}) for row in listed)
