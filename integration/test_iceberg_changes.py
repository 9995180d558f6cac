"""Every engine finds the right rows in the view after each kind of change, and in its earlier snapshots."""

import shutil
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import test_adopt
import test_column_types
import test_purge
from support.iceberg import View, Where
from support.iceberg_checks import assert_filters, assert_reads
from support.rows import canonical
from support.samples import all_types
from support.story import Story
from support.table import Table
from test_spark import NEWEST, OPERATION, on

RELEASED = Path(__file__).parents[1] / "internal/tests/promises/testdata/tables/format-1"

both_types = pytest.mark.parametrize("kind", ["cow6", "mor9"])


@pytest.mark.parametrize(("kind", "ordered"), [("cow6", True), ("mor6", True), ("mor9", True), ("mor9", False)])
def test_every_step_and_then_the_last_snapshots(engine, table, kind, ordered):
    story, history = Story(table, kind, ordered), {}
    for steps in (story.changes(), story.late_rows(), story.overwrite_and_restore()):
        for step in steps:
            print(step)
            assert_reads(engine, table, story.rows)
            history[table.writes()[-1]] = story.rows
    listed = history.keys() & View(table).snapshots.keys()
    assert len(listed) >= 3
    for commit in listed:
        assert_reads(engine, table, history[commit], commit)
    table.run("verify")


@both_types
@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_upkeep(engine, table, kind):
    story = Story(table, kind)
    story.put(range(24), 5, "first")
    commands = ["rescale --buckets 3", "rescale --buckets 2 --partitions =a$", "alter --keep-history 0", "clean"]
    for step, command in enumerate([*commands, *(["compact", "clean"] if story.mor else [])]):
        story.put([step, 20], 6 + step, command)
        story.delete([10 + step], 9)
        table.run(*command.split())
        assert_reads(engine, table, story.rows)
    table.run("verify")


def test_more_logs_than_a_rollup_takes(engine, table):
    story = Story(table, "mor9")
    story.put(range(0, 200, 2), 5, "first")
    for step in range(40):
        story.put([step * 4 % 30, 200 + step * 2], 6 + step % 7, f"step {step}")
        if step % 5 == 0:
            story.delete([step * 2, 200 + step], 12)
    assert_reads(engine, table, story.rows)


def test_positions_in_later_row_groups(engine, table):
    """An engine that skips row groups and pages must still count their rows."""
    size = 300_000
    table.load(
        pa.table({"n": pa.repeat(0, size), "id": pa.arange(0, size)}), "--key", "id", "--buckets", "1", "--type", "mor"
    )
    assert pq.read_metadata(table.files()[0]).num_row_groups > 1
    table.load(pa.table({"n": [1] * 4, "id": [0, 150_000, size - 7, size - 1]}))
    table.load(pa.table({"id": [1, size - 3]}), "--op", "delete")
    expected = [{"id": size - i, "n": int(i in (1, 7))} for i in range(1, 11) if i != 3]
    assert canonical(engine.read(table, Where("id", ">=", (size - 10,)))) == canonical(expected)
    assert engine.count(table) == size - 2


@both_types
def test_new_and_emptied_tables(engine, table, kind):
    table.run(
        "create", "--schema", "id BIGINT, version BIGINT", "--key", "id", "--ordering", "version", "--type", kind[:3]
    )
    assert_reads(engine, table, [])
    rows = pa.table({"id": range(20), "version": [1] * 20})
    table.load(rows)
    table.load(rows, "--op", "delete")
    assert_reads(engine, table, [])


@both_types
def test_rows_that_move_between_partitions(engine, table, kind):
    flags = ["--key", "id", "--partition", "p", "--global", "--buckets", "2", "--type", kind[:3]]
    table.load(pa.table({"id": [1, 2, 3, 4], "p": ["a", "a", "b", None]}), *flags)
    moved = pa.table({"id": [1, 3, 4], "p": ["b", None, "c"]})
    table.load(moved)
    table.load(pa.table({"id": [2]}), "--op", "delete")
    assert_reads(engine, table, moved)


@both_types
def test_changed_types_and_their_restore(engine, table, kind):
    before = test_column_types.begin(table, kind)
    assert_reads(engine, table, test_column_types.new_rows(range(12)))
    written = test_column_types.new_rows(range(6, 14), price=0.125, tags=[7])
    table.load(pa.Table.from_pylist(written, test_column_types.NEW))
    rows = test_column_types.new_rows(range(6)) + written
    assert_reads(engine, table, rows)
    filters = [Where("id", ">", ("10",)), Where("part", "=", ("1",)), Where("price", "<", (0.125,))]
    assert_filters(engine, table, rows, filters)

    table.run("restore", "--to", before)
    rows = test_column_types.old_rows(range(12))
    assert_reads(engine, table, rows)
    assert_filters(engine, table, rows, [Where("id", ">", (9,)), Where("part", "=", (1,))])


def test_snapshots_from_before_a_new_column(engine, table):
    first = pa.table({"id": [1, 2], "n": [1, 2]})
    commit = table.load(first, "--key", "id", "--type", "mor")["instant"]
    table.load(pa.table({"id": [2], "n": [3], "added": ["x"]}))
    assert_reads(engine, table, first, commit)


@pytest.mark.parametrize("table_version", ["6", "9"])
def test_a_purge_of_logs(engine, table, table_version):
    history = test_purge.purged(table, table_version)
    assert_reads(engine, table, history[max(history)])
    for commit in View(table).snapshots.keys() & history.keys():
        assert_reads(engine, table, history[commit], commit)


@both_types
@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_a_purge_that_shifts_rows(engine, table, kind):
    first, second = all_types(range(60)), all_types(range(40, 80), 1)
    table.load(first, "--key", "id", "--buckets", "2", "--type", kind[:3])
    table.load(second)
    assert_reads(engine, table, pa.concat_tables([first[:40], second]))
    table.run("delete", "--where", "id<10", "--purge")
    assert_reads(engine, table, pa.concat_tables([first[10:40], second]))


@both_types
def test_a_moved_table(engine, table, kind):
    story = Story(table, kind)
    story.put(range(10), 5, "first")
    story.put([0, 1], 6, "second")
    story.table = Table(str(table.scratch / "moved"), table.scratch)
    shutil.move(table.folder, story.table.folder)
    story.put([2], 7, "in another place")
    assert_reads(engine, story.table, story.rows)
    story.table.run("verify")


@both_types
def test_the_view_is_turned_off_and_on(engine, table, kind):
    story = Story(table, kind)
    story.put(range(10), 5, "first")
    assert_reads(engine, table, story.rows)
    table.run("alter", "--iceberg", "off")
    assert not Path(View(table).location, "metadata/version-hint.text").exists()
    story.put([0, 1], 6, "unseen")
    story.delete([2], 6)
    table.run("alter", "--iceberg", "on")
    assert_reads(engine, table, story.rows)


def test_a_table_that_is_made_anew(engine, table):
    """Trino keeps what it has read of a metadata file by the file's name alone."""
    for rows in (pa.table({"id": [1, 2]}), pa.table({"id": ["a"], "note": ["other"]})):
        table.load(rows, "--key", "id")
        assert_reads(engine, table, rows)
        shutil.rmtree(table.folder)


@pytest.mark.parametrize("name", sorted(file.stem for file in RELEASED.glob("*.zip")))
def test_tables_of_the_first_release(engine, tmp_path, name):
    """Their files have no field ids."""
    with zipfile.ZipFile(RELEASED / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    table = Table(str(tmp_path / "table"), tmp_path)
    rows = table.scan()
    table.run("alter", "--iceberg", "on")
    assert_reads(engine, table, rows)
    table.load(rows[:1])
    assert_reads(engine, table, rows)


@pytest.mark.parametrize("name", test_adopt.ADOPTED)
def test_adopted_tables(engine, tmp_path, name):
    table, (key, values) = test_adopt.unpack(name, tmp_path), test_adopt.ADOPTED[name]
    found = table.scan()
    table.run("adopt", "--per-partition", "--iceberg", "on")
    assert_reads(engine, table, found)

    first, *others = found.to_pylist()
    table.load(pa.Table.from_pylist([first | values, first | key], found.schema))
    assert_reads(engine, table, [first | values, first | key, *others])


def trips(ids, note):
    columns = {
        "id": ids,
        "p": [i % 2 for i in ids],
        "ts": [1] * len(ids),
        "note": [note] * len(ids),
        "fare": pa.array([-i for i in ids], pa.int32()).cast(pa.decimal128(12, 2)),
        "tags": [[note, str(i)] for i in ids],
        "stops": [[{"x": i, "near": [i]}] for i in ids],
        "notes": pa.array([{"k": i} for i in ids], pa.map_(pa.string(), pa.int64())),
    }
    return pa.table(columns)


@on(NEWEST)
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_hudis_own_files(engine, hudi, table, kind):
    """They are unsorted, and have two-level lists and no field ids. Its logs hold Avro."""
    hudi.write(table, trips([5, 4, 3, 2, 1, 0], "first"), test_adopt.job("BUCKET", kind))
    hudi.write(table, trips([3, 2], "second"), test_adopt.job("BUCKET", kind))
    table.run("adopt", "--buckets", "3", "--iceberg", "on")
    assert_reads(engine, table, pa.concat_tables([trips([0, 1, 4, 5], "first"), trips([2, 3], "second")]))

    hudi.write(table, trips([4, 6, 7], "third"))
    hudi.write(table, trips([0, 3], ""), {OPERATION: "delete"})
    table.load(trips([5], "ours"))
    expected = [trips([1], "first"), trips([2], "second"), trips([4, 6, 7], "third"), trips([5], "ours")]
    assert_reads(engine, table, pa.concat_tables(expected))
    table.run("verify")
