"""Parquet as pyarrow and DuckDB write it loads to the values that they wrote."""

import struct
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.rows import canonical
from support.samples import all_types, timestamps
from support.table import CommandError

SPLIT = ["id", "c_int", "c_float", "c_double", "c_decimal38", "c_date", "c_timestamp"]
DELTA = {
    **dict.fromkeys(["id", "c_int", "c_bigint", "c_date", "c_timestamp", "c_list.list.element"], "DELTA_BINARY_PACKED"),
    "c_string": "DELTA_LENGTH_BYTE_ARRAY",
    "c_bytes": "DELTA_BYTE_ARRAY",
    "c_decimal38": "DELTA_BYTE_ARRAY",
    "c_boolean": "RLE",
}
OPTIONS = {
    **{codec: {"compression": codec} for codec in ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]},
    "plain": {"use_dictionary": False},
    "delta": {"use_dictionary": False, "column_encoding": DELTA},
    "split": {"use_dictionary": False, "use_byte_stream_split": SPLIT},
    "format_1.0": {"version": "1.0"},
    "int96": {"use_deprecated_int96_timestamps": True},
    "integer_decimals": {"store_decimal_as_integer": True},
    "item_lists": {"use_compliant_nested_type": False},
    "tiny_pages": {"data_page_size": 1, "write_batch_size": 3, "row_group_size": 70, "dictionary_pagesize_limit": 40},
    "checksums_and_index": {"write_page_checksum": True, "write_page_index": True},
    "no_statistics": {"write_statistics": False, "store_schema": False},
}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.parquet"


def load(table, source, *flags):
    table.run("load", source, "--key", "id", *flags)
    return table.scan().sort_by("id")


def column(values):
    return pa.table({"id": range(len(values)), "v": values})


@pytest.mark.parametrize("pages", ["1.0", "2.0"])
@pytest.mark.parametrize("name", OPTIONS)
def test_pyarrow_options(table, source, name, pages):
    rows = all_types(range(200))
    pq.write_table(rows, source, data_page_version=pages, **OPTIONS[name])
    assert canonical(load(table, source)) == canonical(rows)


@pytest.mark.parametrize("pages", ["V1", "V2"])
@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "brotli", "zstd", "lz4"])
@pytest.mark.parametrize("dictionary", [0, 10_000])
def test_duckdb_options(table, source, duck, pages, codec, dictionary):
    rows = all_types(range(200))
    duck.register("sample", rows)
    duck.sql(f"COPY sample TO '{source}' (PARQUET_VERSION {pages}, CODEC {codec}, DICTIONARY_SIZE_LIMIT {dictionary})")
    assert canonical(load(table, source)) == canonical(rows)


WIDE = ["-" + "9" * 66 + "." + "9" * 10, "0.0000000001", "0.0000000000"]
MOMENTS = timestamps("1969-12-31 23:59:59", "2024-03-10 10:30:00")
PYARROW_TYPES = {
    "int8": (pa.array([-128, 127], pa.int8()), [-128, 127]),
    "uint8": (pa.array([255], pa.uint8()), [255]),
    "uint16": (pa.array([2**16 - 1], pa.uint16()), [2**16 - 1]),
    "uint32": (pa.array([2**32 - 1], pa.uint32()), [2**32 - 1]),
    "uint64": (pa.array([2**64 - 1, 0], pa.uint64()), [Decimal(2**64 - 1), Decimal(0)]),
    "decimal256": (pa.array(map(Decimal, WIDE), pa.decimal256(76, 10)), WIDE),
    "narrow_decimal256": (pa.array([Decimal("-1.5")], pa.decimal256(9, 1)), [Decimal("-1.5")]),
    "fixed_bytes": (pa.array([b"\0\xff\x80"], pa.binary(3)), [b"\0\xff\x80"]),
    "time_ms": (pa.array([time(0), time(23, 59, 59, 120_000)], pa.time32("ms")), ["00:00:00", "23:59:59.12"]),
    "time_us": (pa.array([time(1, 2, 3, 4)], pa.time64("us")), ["01:02:03.000004"]),
    "time_ns": (pa.array([1], pa.time64("ns")), ["00:00:00.000000001"]),
    **{
        f"timestamp_{unit}_{zone}": (MOMENTS.cast(pa.timestamp(unit, zone)), MOMENTS.to_pylist())
        for unit in ["s", "ms", "us", "ns"]
        for zone in [None, "+09:00"]
    },
    "categories": (pa.array(["a", "b", "a"]).dictionary_encode(), ["a", "b", "a"]),
    "fixed_list": (pa.array([[1, 2]], pa.list_(pa.int32(), 2)), [[1, 2]]),
    "integer_keys": (
        pa.array([{-1: "a", 2: None}, {}], pa.map_(pa.int64(), pa.string())),
        [[("-1", "a"), ("2", None)], []],
    ),
    "timestamp_keys": (pa.array([{1: 1}], pa.map_(pa.timestamp("ms"), pa.int8())), [[("1970-01-01T00:00:00.001Z", 1)]]),
}


@pytest.mark.parametrize("name", PYARROW_TYPES)
def test_pyarrow_types(table, source, name):
    values, expected = PYARROW_TYPES[name]
    pq.write_table(column(pa.concat_arrays([values, pa.nulls(1, values.type)])), source)
    assert load(table, source)["v"].to_pylist() == [*expected, None]


def test_every_float16(table, source):
    data = struct.pack("<65536H", *range(2**16))
    pq.write_table(column(pa.Array.from_buffers(pa.float16(), 2**16, [None, pa.py_buffer(data)])), source)
    got = load(table, source)["v"]
    assert got.type == pa.float32()
    assert list(map(repr, got.to_pylist())) == list(map(repr, struct.unpack("<65536e", data)))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("INTERVAL '14 months 3 days 4.05 seconds'", "P14M3DT4.05S"),
        ("INTERVAL 0 SECONDS", "P0M0DT0S"),
        ("TIME '24:00:00'", "24:00:00"),
        ("UUID 'ab000000-0000-0000-0000-000000000001'", "ab000000-0000-0000-0000-000000000001"),
        ("'b'::ENUM('a', 'b')", "b"),
        ("18446744073709551615::UBIGINT", Decimal(2**64 - 1)),
        ("-1.25::DECIMAL(4,2)", Decimal("-1.25")),
        ("TIMESTAMP_NS '2024-03-10 10:30:00'", MOMENTS[1].as_py()),
        ("MAP {DATE '2024-01-15': 1}", [("2024-01-15", 1)]),
        ("MAP {-1.50: 1}", [("-1.50", 1)]),
        ("MAP {[1, 2]: 3}", [{"key": [1, 2], "value": 3}]),
    ],
)
def test_duckdb_types(table, source, duck, sql, expected):
    duck.sql(f"COPY (SELECT 1 AS id, {sql} AS v UNION ALL SELECT 2, NULL) TO '{source}'")
    assert load(table, source)["v"].to_pylist() == [expected, None]


@pytest.mark.parametrize("int96", [False, True])
def test_nanoseconds_are_named_and_not_rounded(table, source, int96):
    pq.write_table(column(pa.array([1000, -1], pa.timestamp("ns"))), source, use_deprecated_int96_timestamps=int96)
    with pytest.raises(CommandError, match=r"row 2, column v: 1969-12-31T23:59:59\.999999999Z does not fit"):
        load(table, source)


@pytest.mark.parametrize("dictionary", [False, True])
def test_bomb_is_refused(table, source, dictionary):
    pq.write_table(
        column([bytes(300 << 20)]), source, compression="zstd", use_dictionary=dictionary, write_statistics=False
    )
    assert source.stat().st_size < 1 << 20
    with pytest.raises(CommandError, match=r"source\.parquet, column v: .* 256 MiB"):
        load(table, source, "--memory", "64MiB")
