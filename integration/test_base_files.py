"""pyarrow and DuckDB read the base files, and what the footers say of them is true."""

import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support.rows import canonical
from support.samples import LAYOUTS, SCALARS, Model, all_types, cycle, decimals

ONE_FILE = ["--key", "id", "--buckets", "1"]
LONGEST_BOUND = 512


def leaves(values):
    """Yields each Parquet leaf's values that are not null."""
    values = values.drop_null()
    if pa.types.is_map(values.type):
        entry = pa.struct([values.type.key_field, values.type.item_field])
        yield from leaves(values.cast(pa.list_(entry)))
    elif pa.types.is_list(values.type):
        yield from leaves(values.flatten())
    elif pa.types.is_struct(values.type):
        for child in values.flatten():
            yield from leaves(child)
    else:
        yield values


def check_statistics(chunk, values):
    statistics, where = chunk.statistics, chunk.path_in_schema
    assert statistics.null_count == chunk.num_values - len(values), where
    floating = pa.types.is_floating(values.type)
    if where == "_hoodie_commit_seqno" or len(values) == 0 or (floating and pc.any(pc.is_nan(values)).as_py()):
        assert not statistics.has_min_max, where
        return
    least, greatest = (bound.as_py() for bound in pc.min_max(values).values())
    if isinstance(least, str | bytes) and max(len(least), len(greatest)) > LONGEST_BOUND:
        assert not statistics.has_min_max, where
        return
    assert (statistics.min, statistics.max) == (least, greatest), where
    if floating:  # Parquet wants a zero bound to take in both zeros
        assert least != 0 or math.copysign(1, statistics.min) < 0, where
        assert greatest != 0 or math.copysign(1, statistics.max) > 0, where


def check_file(path, sorted_by):
    """Checks a file's checksums, encodings, statistics and order, and returns its rows."""
    file = pq.ParquetFile(path, page_checksum_verification=True)
    for number in range(file.num_row_groups):
        group, rows = file.metadata.row_group(number), file.read_row_group(number)
        assert [
            (file.schema.column(c.column_index).path, c.descending, c.nulls_first) for c in group.sorting_columns
        ] == [(name, False, True) for name in sorted_by]
        values = [leaf for column in rows.columns for leaf in leaves(column.combine_chunks())]
        for chunk, leaf in zip(map(group.column, range(group.num_columns)), values, strict=True):
            assert set(chunk.encodings) <= {"PLAIN", "RLE", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}
            check_statistics(chunk, leaf)
    rows = file.read()
    order = pc.sort_indices(rows, [(name, "ascending", "at_start") for name in sorted_by])
    assert order.to_pylist() == list(range(rows.num_rows))
    assert set(rows["_hoodie_file_name"].unique().to_pylist()) <= {path.name}
    return rows


def query(duck, table, select="*", where="true"):
    files = [str(file) for file in table.files()]
    return duck.read_parquet(files, hive_partitioning=False).filter(where).select(select).to_arrow_table()


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip"])
def test_all_types(table, duck, codec):
    first, second = all_types(range(300)), all_types(range(200, 400), 1)
    table.load(first, "--key", "id", "--compression", codec)
    table.load(second)
    expected = canonical(pa.concat_tables([first[:200], second]))
    assert canonical(pa.concat_tables(check_file(file, ["id"]) for file in table.files())) == expected
    assert canonical(query(duck, table)) == expected
    assert {pq.read_metadata(file).row_group(0).column(5).compression for file in table.files()} == {codec.upper()}


def test_statistics_of_single_values_and_pairs(table):
    """In a small file a zero, an empty string or a negative decimal is a bound, and a NaN is not always there."""
    rows = all_types(range(48))
    rows = rows.append_column("p", [[i * 2 // 3 for i in range(rows.num_rows)]])
    table.load(rows, *ONE_FILE, "--partition", "p")
    assert canonical(pa.concat_tables(check_file(file, ["id"]) for file in table.files())) == canonical(rows)


@pytest.mark.parametrize("name", LAYOUTS)
def test_files_are_sorted_by_bucket_columns_then_key(table, name):
    layout = LAYOUTS[name]
    model = Model(layout)
    for numbers in model.everyone[::2], model.everyone[1::2]:
        model.load(table, model.put(numbers, 1, ""), "--buckets", "1")
    sorted_by = sorted(layout.key, key=lambda column: column not in layout.bucket_by.split(","))
    assert canonical(pa.concat_tables(check_file(file, sorted_by) for file in table.files())) == canonical(model.rows)


def test_updates_that_copy_chunks(table, duck):
    """Untouched row groups and columns move as bytes, to other offsets, past tombstones and into another codec."""
    count = 300_000
    short = {name: SCALARS[name] for name in ["boolean", "decimal38", "date", "double"]}
    rows = pa.table({"id": pa.array(range(count)), **{name: cycle(v, count) for name, v in short.items()}})
    rows = rows.append_column("text", rows["id"].cast(pa.string())).append_column("version", [[1] * count])
    table.load(rows, *ONE_FILE, "--ordering", "version")
    assert pq.read_metadata(table.files()[0]).num_row_groups > 2

    def check(expected):
        (file,) = table.files()
        for found in check_file(file, ["id"]), query(duck, table):
            exact = [name for name in expected.column_names if name != "double"]
            assert found.select(exact).equals(expected.select(exact))
            assert found["double"].cast(pa.string()).equals(expected["double"].cast(pa.string()))

    update = rows[150_000:150_002].set_column(5, "text", [["", "~ the new greatest"]])
    table.load(update)
    table.load(rows[:5], "--op", "delete")
    expected = pa.concat_tables([rows[5:150_000], update, rows[150_002:]])
    check(expected)

    table.run("alter", "--compression", "zstd")
    table.load(rows[5:6], "--op", "delete")
    check(expected[1:])


def test_every_chunk_has_checksums(table):
    table.load(all_types(range(50)), *ONE_FILE)
    (file,) = table.files()
    intact, group = file.read_bytes(), pq.read_metadata(file).row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        damaged = bytearray(intact)
        damaged[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1] ^= 1
        with pytest.raises(OSError, match="checksum"):
            pq.ParquetFile(pa.BufferReader(damaged), page_checksum_verification=True).read()


@pytest.mark.parametrize("precision", [4, 9, 18, 38])
def test_filter_on_a_negative_decimal(table, duck, precision):
    table.load(pa.table({"id": [1, 2], "amount": decimals(precision, 2, "-2.50", "7.00")}), *ONE_FILE)
    assert query(duck, table, "id", "amount < 0")["id"].to_pylist() == [1]
    assert pq.read_table(table.files()[0], filters=[("amount", "<", Decimal(0))])["id"].to_pylist() == [1]


@pytest.mark.parametrize(("where", "ids"), [("x > 5", [3]), ("x = 0", [1]), ("x IS NULL", [4])])
def test_filters_on_floats(table, duck, where, ids):
    """DuckDB orders NaN above every number, so bounds that ignored it would lose a row."""
    table.load(pa.table({"id": [1, 2, 3, 4], "x": [-0.0, 1.0, math.nan, None]}), *ONE_FILE)
    assert query(duck, table, "id", where)["id"].to_pylist() == ids
