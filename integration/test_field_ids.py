"""Each field has one id in all of bucketlake's files, and readers take tables in which only some files have ids."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import test_hudi_rs
from support.rows import canonical
from support.samples import all_types
from test_adopt import unpack
from test_spark import NEWEST, OLDEST, assert_both_read, on

GREATEST_ICEBERG_ID = 2**31 - 1 - 200
META = ["commit_time", "commit_seqno", "record_key", "partition_path", "file_name"]


def each_id(fields, prefix=""):
    for field in fields:
        yield prefix + field.name, int(field.metadata[b"PARQUET:field_id"])
        kind = field.type
        parts = [kind.field(i) for i in range(kind.num_fields)]
        yield from each_id(
            [kind.key_field, kind.item_field] if pa.types.is_map(kind) else parts, f"{prefix}{field.name}."
        )


def field_ids(table):
    """Returns the ids by path, as pyarrow finds them in all the base files and logs that bucketlake wrote."""
    pairs = set()
    for file in [*table.folder.glob("**/0*.parquet"), *table.folder.glob("**/.0*.log.*")]:
        data = file.read_bytes()
        if b"bucketlake version" in data and not file.name.endswith("-deletes.parquet"):  # Iceberg gives those ids
            block = data[data.index(b"PAR1") : data.rindex(b"PAR1") + 4]
            pairs.update(each_id(pq.read_schema(pa.BufferReader(block))))
    ids = dict(pairs)
    assert len(pairs) == len(ids) == len(set(ids.values()))
    assert [ids[f"_hoodie_{name}"] for name in META] == [1, 2, 3, 4, 5]
    assert max(ids.values()) < GREATEST_ICEBERG_ID - 10**9
    return ids


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_every_field_has_an_id(table, kind):
    table.load(all_types(range(24)), "--key", "id", "--buckets", "2", "--type", kind)
    first = field_ids(table)
    assert {"c_lists.element.element", "c_struct_map.key", "c_struct_map.value.tags.element"} <= first.keys()

    table.load(all_types(range(12, 30), 1))
    table.run("delete", "--where", "id=13", "--purge")
    table.run("alter", "--column-type", "c_int STRING")
    assert field_ids(table) == first


def rows(key, part, **more):
    columns = {"id": key, "p": part, "stops": [{"x": key, "y": 0}], "notes": {"k": key}} | more
    types = {"notes": pa.map_(pa.string(), pa.int64())}
    return pa.table({name: pa.array([value], types.get(name)) for name, value in columns.items()})


@on(OLDEST, NEWEST)
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_ids_outlast_hudis_commits(hudi, table, duck, kind):
    table.load(rows(1, "a"), "--key", "id", "--partition", "p", "--buckets", "1", "--type", kind)
    first = field_ids(table)

    # Hudi's files have no ids. It adds a column, and gives the others in another order.
    theirs = pa.concat_tables(
        [rows(2, "a", added="theirs"), rows(3, "b", added="theirs"), rows(4, "c", added="theirs")]
    )
    hudi.write(table, theirs.select(["added", "notes", "stops", "p", "id"]))
    ours = pa.concat_tables([rows(1, "a", added="ours"), rows(3, "b", added="ours")])
    table.load(ours)
    ids = field_ids(table)
    assert ids == first | {"added": ids["added"]}

    expected = pa.concat_tables([ours, theirs.take([0, 2])])
    assert_both_read(hudi, table, expected)
    if kind == "cow":
        assert canonical(test_hudi_rs.read(table)) == canonical(expected)
        files = duck.read_parquet([str(file) for file in table.files()], union_by_name=True, hive_partitioning=False)
        assert canonical(files.to_arrow_table()) == canonical(expected)


@pytest.mark.parametrize("name", ["cow_v6_nonpartitioned", "mor_v6_nonpartitioned_rollback"])
def test_an_adopted_table_gains_ids(name, tmp_path):
    table = unpack(name, tmp_path)
    found = table.scan()
    table.run("adopt")
    table.load(found[:1])
    assert set(found.column_names) < field_ids(table).keys()
    test_hudi_rs.assert_both_read(table, found)
