"""Hudi and bucketlake take turns on one table."""

import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError

from support.rows import canonical
from support.samples import LAYOUTS, Model, all_types, decimals, timestamps
from support.table import CommandError

OLDEST, MIDDLE, NEWEST = VERSIONS = ["0.15.0", "1.0.2", "1.1.1"]
OPERATION = "hoodie.datasource.write.operation"


def on(*versions):
    return pytest.mark.parametrize("version", versions)


@pytest.fixture
def model(table):
    """The model of a small table that bucketlake has loaded."""
    model = Model(LAYOUTS["integer_key_unpartitioned"])
    model.load(table, model.put(range(6), 1, "first"))
    return model


def assert_both_read(hudi, table, expected):
    assert canonical(table.scan()) == canonical(expected)
    assert canonical(hudi.read(table)) == canonical(expected)


def assert_one_group_per_bucket(table):
    groups = {(file.parent, file.name.split("_")[0]) for file in Path(table.location).glob("**/0*_*.parquet")}
    assert len(groups) == len({(folder, file_id[:8]) for folder, file_id in groups}) > 0


def drop_properties(table, *names):
    file = Path(table.location, ".hoodie/hoodie.properties")
    file.write_text("".join(line for line in file.read_text().splitlines(True) if line.split("=")[0] not in names))


CORE = ["string_key", "no_ordering", "bucketed_by_part_of_key", "typed_key_parts", "one_key_two_partitions"]
TURNS = {
    OLDEST: [*CORE, "composite_key_no_ordering", "null_and_empty_key_parts", "odd_partition_values"],
    MIDDLE: [*CORE, "separators_in_composite_key", "separators_in_simple_key"],
    NEWEST: LAYOUTS,
}


@pytest.mark.parametrize(("version", "name"), [(version, name) for version in TURNS for name in TURNS[version]])
def test_taking_turns(hudi, table, name):
    model = Model(LAYOUTS[name])
    everyone = model.everyone
    options = {}
    if (hudi.version, name) == (OLDEST, "composite_key_no_ordering"):
        options["hoodie.datasource.write.precombine.field"] = "id"

    model.load(table, model.put(everyone[:-2], 5, "ours"))
    late, tied, newer = model.put([0], 4, "late"), model.put([1], 5, "tied"), model.put(everyone[2:], 6, "Hudi's")
    hudi.write(table, pa.concat_tables([late, tied, newer]), options)
    assert canonical(table.scan()) == canonical(model.rows)

    model.load(table, pa.concat_tables([model.put([2], 3, "late"), model.put(everyone[3:], 6, "ours again")]))
    assert_both_read(hudi, table, model.rows)
    assert_one_group_per_bucket(table)


@on(MIDDLE, NEWEST)
@pytest.mark.parametrize("name", LAYOUTS)
def test_buckets_are_hudis(hudi, table, name):
    layout, buckets = LAYOUTS[name], 9973
    rows = Model(layout).put(range(layout.identities.num_rows), 1, "")
    table.load(rows, *layout.flags, "--buckets", str(buckets))
    stored = table.scan("--meta").to_pylist()
    hashed = layout.bucket_by or ",".join(layout.key)
    assert len(stored) == rows.num_rows
    for row in stored:
        assert int(row["_hoodie_file_name"][:8]) == hudi.bucket(row["_hoodie_record_key"], hashed, buckets), row


@on(*VERSIONS)
def test_locate_names_hudis_bucket(hudi, table):
    table.run(
        "create", "--schema", "a STRING, b INT, c DATE", "--key", "a,b,c", "--bucket-by", "c,a", "--buckets", "251"
    )
    for a in ["plain", "é😀", "08:30:00", "a longer value than eight bytes"]:
        located = table.report("locate", f"a={a}", "c=2024-01-15")
        assert located["bucket"] == hudi.bucket(f"a:{a},b:1,c:2024-01-15", "a,c", 251)


@on(NEWEST)
@pytest.mark.parametrize(("a", "b"), [("p,b:q", "r"), ("p", "q,b:r")])
def test_keys_that_share_a_text_are_refused(hudi, table, a, b):
    table.load(pa.table({"a": ["x,y"], "b": ["1"]}), "--key", "a,b")
    with pytest.raises(CommandError, match="cannot be in a key"):
        table.load(pa.table({"a": [a], "b": [b]}))
    assert_both_read(hudi, table, [{"a": "x,y", "b": "1"}])


@on(*VERSIONS)
def test_all_types(hudi, table):
    first, second, third = all_types(range(24)), all_types(range(12, 30), 1), all_types(range(20, 36), 2)
    table.load(first, "--key", "id", "--buckets", "2", "--compression", "zstd")
    assert_both_read(hudi, table, first)
    with hudi.three_level_lists():
        hudi.write(table, second)
    table.load(third)
    assert_both_read(hudi, table, pa.concat_tables([first[:12], second[:8], third]))


@on(NEWEST)
@pytest.mark.parametrize("codec", ["snappy", "gzip"])
def test_filter_on_a_negative_decimal(hudi, table, codec):
    rows = pa.table({"id": [1, 2], "amount": decimals(30, 2, "-2.50", "7.00")})
    table.load(rows, "--key", "id", "--buckets", "1", "--compression", codec)
    assert canonical(hudi.read(table, "amount < 0")) == canonical([{"id": 1, "amount": Decimal("-2.50")}])


@on(*VERSIONS)
def test_filter_on_the_key(hudi, table, model):
    """Hudi 1.x opens only the bucket that it hashes the key to."""
    assert canonical(hudi.read(table, "id in (42, -1)")) == canonical(r for r in model.rows if r["id"] in (42, -1))


@on(*VERSIONS)
def test_filter_on_odd_partition_values(hudi, table):
    model = Model(LAYOUTS["odd_partition_values"])
    model.load(table, model.put(model.everyone, 1, ""))
    wanted = ["a/b", "100%", "é日本", "a+b", "x=y", None]
    found = hudi.read(table, "p IN ('a/b', '100%', 'é日本', 'a+b', 'x=y') OR p IS NULL")
    assert canonical(found) == canonical(row for row in model.rows if row["p"] in wanted)


@on(*VERSIONS)
def test_empty_and_decimal_partition_values(hudi, table):
    rows = pa.table({"id": [1, 2, 3], "p": ["", None, "a"], "q": decimals(12, 8, "-2.5", "0", "1e-7")})
    table.load(rows, "--key", "id", "--partition", "p,q")
    hudi.write(table, rows)
    assert canonical(table.scan()) == canonical(rows)
    assert canonical(hudi.read(table).drop_columns("p")) == canonical(rows.drop_columns("p"))


@on(NEWEST)
@pytest.mark.xfail(raises=AssertionError, reason="Hudi reads an empty partition value as null, in its own tables too")
def test_hudi_reads_its_own_empty_partition_value(hudi, table):
    rows = pa.table({"id": [1], "p": [""], "q": ["a"]})
    options = {
        "hoodie.table.name": "events",
        "hoodie.metadata.enable": "false",
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.partitionpath.field": "p,q",
        "hoodie.datasource.write.hive_style_partitioning": "true",
    }
    hudi.write(table, rows, options)
    assert canonical(hudi.read(table)) == canonical(rows)


@on(*VERSIONS)
def test_dates_before_the_gregorian_calendar(hudi, table):
    """Spark reads these only with datetimeRebaseModeInRead, which the session sets."""
    rows = pa.table({"id": [1, 2], "day": [date(1, 1, 1), date(1582, 10, 10)], "at": timestamps("1000-01-01", None)})
    table.load(rows, "--key", "id")
    assert_both_read(hudi, table, rows)


@on(*VERSIONS)
def test_merge_into_an_unsorted_file_with_two_level_lists(hudi, table):
    def rows(lists):
        return pa.table({"id": list(lists), "items": pa.array(lists.values(), pa.list_(pa.int32()))})

    theirs = {i: [i, i + 1] for i in range(100, 80, -1)} | {7: [], 8: None}
    table.run("create", "--schema", "id BIGINT, items ARRAY<INT>", "--key", "id", "--buckets", "1")
    hudi.write(table, rows(theirs))
    (file,) = table.files()
    assert pq.read_metadata(file).schema.column(6).path == "items.array"
    assert pq.read_table(file)["id"].to_pylist() != sorted(theirs)

    ours = {1: [4, None], 90: [], 200: None}
    table.load(rows(ours))
    assert_both_read(hudi, table, rows(theirs | ours))


@on(*VERSIONS)
def test_overwrites(hudi, table):
    def rows(partition, *ids):
        return pa.table({"id": ids, "p": [partition] * len(ids)})

    table.load(pa.concat_tables([rows("a", 1, 2, 3), rows("b", 4)]), "--key", "id", "--partition", "p")
    table.load(rows("a", 2, 5), "--op", "overwrite")
    hudi.write(table, rows("a", 1, 5))
    assert_both_read(hudi, table, pa.concat_tables([rows("a", 1, 2, 5), rows("b", 4)]))

    hudi.write(table, rows("b", 6), {OPERATION: "insert_overwrite"})
    table.load(rows("b", 6, 8))
    assert_both_read(hudi, table, pa.concat_tables([rows("a", 1, 2, 5), rows("b", 6, 8)]))

    table.load(rows("c", 9), "--op", "overwrite-table")
    assert_both_read(hudi, table, rows("c", 9))


@on(*VERSIONS)
def test_groups_emptied_by_deletes(hudi, table, model):
    model.load(table, model.delete(range(6), 2), "--op", "delete")
    assert {pq.read_metadata(file).num_rows for file in table.files()} == {0}
    assert_both_read(hudi, table, [])

    hudi.write(table, model.put(range(3), 3, "back"))
    hudi.write(table, model.delete([0], 4), {OPERATION: "delete"})
    assert_both_read(hudi, table, model.rows)
    assert_one_group_per_bucket(table)


@on(NEWEST)
def test_tombstones_are_hidden_from_hudi_and_lost_in_its_rewrite(hudi, table):
    def row(key, version):
        return pa.table({"id": [key], "version": [version]})

    table.load(pa.concat_tables([row(1, 1), row(2, 1)]), "--key", "id", "--ordering", "version", "--buckets", "1")
    table.load(row(1, 9), "--op", "delete")
    assert table.load(row(1, 5))["stale"] == 1
    assert_both_read(hudi, table, row(2, 1))

    hudi.write(table, row(2, 2))
    table.load(row(1, 5))
    assert_both_read(hudi, table, pa.concat_tables([row(1, 5), row(2, 2)]))


@on(*VERSIONS)
def test_hudis_insert_doubles_no_key(hudi, table, model):
    batch = pa.concat_tables([model.put([0, 7], 2, "inserted"), model.put([7], 3, "twice")])
    hudi.write(table, batch, {OPERATION: "insert"})
    assert canonical(table.scan()) == canonical(model.rows)


@on(NEWEST)
def test_time_travel_and_incremental_reads(hudi, table, model):
    before, instant = model.rows, table.load(model.put([0], 1, "first"))["instant"]
    changed = model.put([1, 7], 2, "changed")
    model.load(table, changed)
    assert canonical(hudi.read(table, options={"as.of.instant": instant})) == canonical(before)
    since = {"hoodie.datasource.query.type": "incremental", "hoodie.datasource.read.begin.instanttime": instant}
    assert canonical(hudi.read(table, options=since)) == canonical(changed)


@on(NEWEST)
def test_purge_of_files_that_hudi_wrote(hudi, table):
    first, second = all_types(range(20)), all_types(range(10, 20), 1)
    columns = ["id", "c_string", "c_map"]
    table.load(first[:1].select(columns), "--key", "id", "--buckets", "1")
    hudi.write(table, first.select(columns))
    instant = table.report("describe")["instant"]
    hudi.write(table, second.select(columns))

    assert table.report("delete", "--where", "id>=15", "--purge")["purged"]["files"] == 2
    assert_both_read(hudi, table, pa.concat_tables([first[:10], second[:5]]).select(columns))
    assert canonical(hudi.read(table, options={"as.of.instant": instant})) == canonical(first[:15].select(columns))


@on(*VERSIONS)
def test_hudi_cleans_and_archives_our_commits(hudi, table, model):
    first = min(Path(table.location, ".hoodie").glob("*.commit"))
    model.load(table, model.put(range(6), 2, "replaced"), "--op", "overwrite")
    for version in range(3, 9):
        model.load(table, model.put([0], version, "again"))
    short = {"hoodie.cleaner.commits.retained": "1", "hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
    hudi.write(table, model.put([1], 9, "Hudi's"), short)
    assert not first.exists()

    model.load(table, model.put([2, 7], 9, "after"))
    assert_both_read(hudi, table, model.rows)
    assert_one_group_per_bucket(table)


@on(NEWEST)
def test_spark_sql(hudi, table, model):
    hudi.spark.sql(f"CREATE TABLE events USING hudi LOCATION '{table.location}'")
    hudi.spark.sql("INSERT INTO events VALUES (0, 2, 'inserted'), (77, 2, 'inserted')")
    hudi.spark.sql("UPDATE events SET note = 'updated' WHERE id = 1")
    hudi.spark.sql("DELETE FROM events WHERE id = -1")
    hudi.spark.sql("""MERGE INTO events USING (SELECT 42L id, 2L version, 'merged' note) s ON events.id = s.id
                      WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    model.put([0, 7], 2, "inserted")
    model.put([1], 1, "updated")
    model.delete([2], 1)
    model.put([3], 2, "merged")
    model.load(table, model.put([4, 7], 3, "ours"))
    assert_both_read(hudi, table, model.rows)


@on(OLDEST, MIDDLE)
def test_older_create_table_drops_the_index_settings(hudi, table, model):
    hudi.spark.sql(f"CREATE TABLE events USING hudi LOCATION '{table.location}'")
    with pytest.raises(CommandError, match="CREATE TABLE"):
        table.load(table.scan())
    assert_both_read(hudi, table, model.rows)


@on(*VERSIONS)
@pytest.mark.parametrize(
    ("option", "value"),
    [("hoodie.bucket.index.num.buckets", "3"), ("hoodie.index.type", "SIMPLE"), ("hoodie.metadata.enable", "true")],
)
def test_hudi_refuses_options_that_contradict_the_table(hudi, table, model, option, value):
    with pytest.raises(Py4JJavaError, match=f"Config conflict.*\n{re.escape(option)}"):
        hudi.write(table, table.scan(), {option: value})


@on(OLDEST, NEWEST)
def test_metadata_table_is_refused_until_hudi_removes_it(hudi, table, model):
    drop_properties(table, "hoodie.metadata.enable")
    hudi.write(table, model.put([0], 2, "with"))
    assert canonical(table.scan()) == canonical(model.rows)
    with pytest.raises(CommandError, match="metadata table"):
        table.load(table.scan())

    hudi.write(table, model.put([1], 2, "without"), {"hoodie.metadata.enable": "false"})
    table.run("alter", "--compression", "gzip")  # Hadoop now keeps a checksum of the file that this rewrites
    model.load(table, model.put([0, 7], 3, "ours"))
    assert_both_read(hudi, table, model.rows)


@on(NEWEST)
def test_second_group_from_a_bulk_insert_is_refused(hudi, table, model):
    batch = model.put([0], 2, "bulk")
    hudi.write(table, batch, {OPERATION: "bulk_insert"})
    with pytest.raises(CommandError, match="two file groups"):
        table.load(batch)
