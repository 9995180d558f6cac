"""Awkward values of every type, and a table of every layout with a model of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan
from typing import Any

import pyarrow as pa

from support.rows import Row
from support.table import Table

TIMESTAMP = pa.timestamp("us", "UTC")


def decimals(precision: int, scale: int, *texts: str | None) -> pa.Array:
    return pa.array([None if text is None else Decimal(text) for text in texts], pa.decimal128(precision, scale))


def timestamps(*texts: str | None) -> pa.Array:
    return pa.array([datetime.fromisoformat(t).replace(tzinfo=UTC) if t else None for t in texts], TIMESTAMP)


def cycle(values: pa.Array, length: int, start: int = 0) -> pa.Array:
    return values.take([(start + i) % len(values) for i in range(length)])


POINT = pa.struct([("x", pa.int32()), ("price", pa.decimal128(5, 2)), ("tags", pa.list_(pa.string()))])
POINTS = [
    {"x": 1, "price": Decimal("-1.25"), "tags": ["a", None]},
    None,
    {"x": None, "price": None, "tags": None},
    {"x": -1, "price": Decimal("0.00"), "tags": []},
]
SCALARS = {
    "boolean": pa.array([True, False, None]),
    "int": pa.array([-(2**31), 2**31 - 1, 0, None, -1], pa.int32()),
    "bigint": pa.array([-(2**63), 2**63 - 1, 2**53 + 1, None, 0]),
    "float": pa.array([nan, -0.0, 0.0, 1.5, None, -inf, 3.4e38], pa.float32()),
    "double": pa.array([0.1, nan, -0.0, 0.0, None, inf, 5e-324, -1e308]),
    "decimal9": decimals(9, 2, "-2.50", "7.00", None, "0", "-9999999.99"),
    "decimal18": decimals(18, 0, "9" * 18, "-" + "9" * 18, "128", None),
    "decimal38": decimals(38, 10, "9" * 28 + "." + "9" * 10, "-" + "9" * 28, "-1e-10", None, "0"),
    "string": pa.array(["", "plain", None, "é😀", 'a\0\n"b', "long " * 2000]),
    "bytes": pa.array([b"", b"\x00\xff", None, b"\x80", b"\xff" * 5000]),
    "date": pa.array([date(1969, 12, 31), date(1970, 1, 1), None, date(9999, 12, 31), date(1600, 2, 29)]),
    "timestamp": timestamps("1969-12-31 23:59:59.999999", "2024-03-10 10:30:00.000001", None, "9999-12-30 23:59:59"),
    "nothing": pa.array([None], pa.string()),
}
NESTED = {
    "list": pa.array([[4, None], [], None, [None], [1, 2, 3]], pa.list_(pa.int32())),
    "lists": pa.array([[["a"], [], None, [None]], [], None, [[]]]),
    "map": pa.array([{"b": 1, "a": None}, {}, None, {"": -1}], pa.map_(pa.string(), pa.int64())),
    "struct": pa.array(POINTS, POINT),
    "structs": pa.array([POINTS, [], None], pa.list_(POINT)),
    "one_field": pa.array([[{"x": 1}, None, {"x": None}], None]),
    "struct_map": pa.array([{"p": POINTS[0], "q": None, "r": POINTS[2]}, None, {}], pa.map_(pa.string(), POINT)),
}


def all_types(ids: range, version: int = 0) -> pa.Table:
    """Returns rows keyed by id. Another version gives each id other values."""
    columns = {f"c_{name}": cycle(v, len(ids), ids.start + version) for name, v in (SCALARS | NESTED).items()}
    return pa.table({"id": pa.array(ids, pa.int64()), **columns})


@dataclass(frozen=True)
class Layout:
    """A table's design. Row i of its key and partition columns is identity number i."""

    key: dict[str, Any]
    partition: dict[str, Any] = field(default_factory=dict)
    derived: dict[str, str] = field(default_factory=dict)
    bucket_by: str = ""
    ordered: bool = True

    @property
    def identities(self) -> pa.Table:
        return pa.table(self.key | self.partition)

    @property
    def flags(self) -> list[str]:
        # Not 2, 3, 5 or 6 buckets: as 31 leaves a remainder of 1, those hide hashing in the wrong order.
        flags = ["--key", ",".join(self.key), "--buckets", "7"]
        if self.partition:
            specs = [f"{name}={self.derived[name]}" if name in self.derived else name for name in self.partition]
            flags += ["--partition", ",".join(specs)]
        if self.bucket_by:
            flags += ["--bucket-by", self.bucket_by]
        if self.ordered:
            flags += ["--ordering", "version"]
        return flags


IDS = [0, 1, -1, 42, 2**63 - 1, -(2**63), 1000, 77]
NAMES = ["a", "TXN-001", "é😀", " padded ", "日本語", "x" * 300, "0", "a/b"]
DAYS = [date(2024, 1, 15), date(1969, 12, 31), date(2000, 2, 29), date(9999, 12, 31)] * 2
TIMES = timestamps(*["2024-01-31 23:59:59.999999", "2024-02-01", "1969-12-31 23:00:00.5", "2024-02-01 00:59"] * 2)

LAYOUTS = {
    "string_key": Layout({"name": NAMES}, {"region": ["eu", "eu", "us", "us"] * 2}),
    "integer_key_unpartitioned": Layout({"id": IDS}),
    "no_ordering": Layout({"id": IDS}, {"shard": pa.array([1, -1] * 4, pa.int32())}, ordered=False),
    "composite_key": Layout({"id": IDS, "name": NAMES}),
    "composite_key_no_ordering": Layout({"id": IDS, "name": NAMES}, ordered=False),
    "bucketed_by_part_of_key": Layout(
        {"tenant": ["a", "b"] * 4, "line": IDS, "site": ["n", "n", "s", "s"] * 2},
        {"region": ["eu"] * 8},
        bucket_by="site,tenant",
    ),
    "typed_key_parts": Layout(
        {
            "day": DAYS,
            "amount": decimals(12, 8, "0", "1e-7", "-12.5", "1e-6", "9999.99999999", "-1e-8", "1", "100"),
            "at": TIMES,
            "flag": [True, False] * 4,
        }
    ),
    "null_and_empty_key_parts": Layout(
        {"a": ["n", "n", "n", None, "", "m", None, "null"], "b": [None, "", "x", "x", "x", None, "y", "null"]}
    ),
    "separators_in_composite_key": Layout(
        {
            "a": ["x,y", "08:30:00", "x,", ",", ":", "a:b,c", "p", "q"],
            "b": ["1", "2", "3", "4", "5", "6", "10:30", "1,2,"],
        }
    ),
    "separators_in_simple_key": Layout({"id": ["a:b", "a,b", "id:1", "a:b,c", "a,b:c", ":", ",", "08:30:00"]}),
    "one_key_two_partitions": Layout({"id": IDS}, {"flag": [True, False] * 4, "day": DAYS}),
    "odd_partition_values": Layout(
        {"id": [1] * 10}, {"p": ["a/b", "100%", "a b", "é日本", None, "a%2Fb", "x=y", "..", "a+b", "10:30"]}
    ),
    "derived_partitions": Layout(
        {"id": IDS, "at": TIMES},
        {
            "month": ["2024-01", "2024-02", "1969-12", "2024-02"] * 2,
            "day": [date(2024, 1, 31), date(2024, 2, 1), date(1969, 12, 31), date(2024, 2, 1)] * 2,
        },
        derived={"month": "month(at)", "day": "day(at)"},
    ),
}


class Model:
    """What a table of some layout should hold, as a dictionary by identity number."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.everyone = range(layout.identities.num_rows)
        self._rows: dict[int, Row] = {}

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def put(self, numbers: Iterable[int], version: int, note: str) -> pa.Table:
        """Applies an upsert to the model, and returns its rows for some writer to write."""
        numbers = list(numbers)
        batch = self.layout.identities.take(numbers)
        batch = batch.append_column("version", [[version] * len(numbers)]).append_column(
            "note", [[note] * len(numbers)]
        )
        for number, row in zip(numbers, batch.to_pylist(), strict=True):
            if not self.layout.ordered or version >= self._rows.get(number, row)["version"]:
                self._rows[number] = row
        return batch

    def delete(self, numbers: Iterable[int], version: int) -> pa.Table:
        """Is like put, for deletes that are not late."""
        numbers = list(numbers)
        batch = self.put(numbers, version, "deleted")
        for number in numbers:
            del self._rows[number]
        return batch

    def load(self, table: Table, batch: pa.Table, *flags: str) -> None:
        """Loads a batch with bucketlake, which is left to work out the derived columns."""
        table.load(batch.drop_columns(list(self.layout.derived)), *self.layout.flags, *flags)
