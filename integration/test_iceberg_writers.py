"""The view disturbs none of Hudi's readers and writers, and Iceberg's writers cannot harm the table through it."""

from contextlib import chdir, closing

import pytest
from py4j.protocol import Py4JJavaError

import test_hudi_rs
from support.iceberg import View
from support.iceberg_checks import assert_reads
from support.iceberg_engines import ClickHouse, PyIceberg
from support.iceberg_trino import TrinoError
from support.rows import canonical
from support.story import Story
from support.table import CommandError
from test_spark import VERSIONS, assert_both_read, on
from test_table_types import daft_reads


def begin(table, kind):
    story = Story(table, kind)
    story.put(range(10), 5, "first")
    story.put([0, 1, 10], 6, "second")
    story.delete([2], 6)
    assert_reads(PyIceberg(), table, story.rows)
    return story


@pytest.mark.parametrize("kind", ["cow6", "mor6", "mor9"])
def test_hudi_rs_and_daft_read_beside_the_view(table, kind):
    story = begin(table, kind)
    test_hudi_rs.assert_both_read(table, story.rows)
    if kind == "cow6":
        assert daft_reads(table) == [canonical(story.rows)]


@on(*VERSIONS)
@pytest.mark.parametrize("kind", ["cow6", "mor6"])
def test_the_view_catches_up_with_hudi(hudi, table, kind):
    story = begin(table, kind)
    assert_both_read(hudi, table, story.rows)
    before = story.rows
    hudi.write(table, story.batch([1, 3, 11], 7, "Hudi's"))
    assert canonical(PyIceberg().read(table)) == canonical(before)
    table.run("publish")
    assert_reads(PyIceberg(), table, story.rows)
    table.run("verify")


def hudis_files(table):
    view = table.folder / ".hoodie/iceberg"
    return {file: file.read_bytes() for file in table.folder.rglob("*") if file.is_file() and view not in file.parents}


def assert_publish_mends(story, engine):
    with pytest.raises(CommandError, match="finding"):
        story.table.run("verify")
    story.table.run("publish")
    assert_reads(engine, story.table, story.rows)
    story.table.run("verify")


def test_spark_cannot_write_or_delete_files(spark_iceberg, table):
    story = begin(table, "cow6")
    files, location, spark = hudis_files(table), View(table).location, spark_iceberg.spark
    iceberg = spark._jvm.org.apache.iceberg
    tables = iceberg.hadoop.HadoopTables(spark._jsc.hadoopConfiguration())
    view, actions = tables.load(location), iceberg.spark.actions.SparkActions.get()
    with pytest.raises(Py4JJavaError, match="ThisViewIsReadOnly"):
        spark_iceberg.frame(table).write.format("iceberg").mode("append").save(location)
    with pytest.raises(Py4JJavaError, match="ThisViewIsReadOnly"):
        actions.rewriteDataFiles(view).option("rewrite-all", "true").execute()
    for clean in (actions.expireSnapshots, actions.deleteOrphanFiles):
        with pytest.raises(Py4JJavaError, match="GC is disabled"):
            clean(view).execute()

    # A delete of whole files writes only metadata, which no property forbids.
    view.newDelete().deleteFromRowFilter(iceberg.expressions.Expressions.alwaysTrue()).commit()
    assert hudis_files(table) == files
    assert_publish_mends(story, spark_iceberg)

    files = hudis_files(table)
    tables.dropTable(location, True)
    assert hudis_files(table) == files
    table.run("publish")
    assert_reads(spark_iceberg, table, story.rows)


def test_trino_cannot_write_or_delete_files(trino, table):
    story = begin(table, "cow6")
    files, name = hudis_files(table), trino.register(table)
    procedures = ("optimize", "expire_snapshots", "remove_orphan_files")
    for sql in (f"INSERT INTO {name} SELECT * FROM {name}", *(f"ALTER TABLE {name} EXECUTE {p}" for p in procedures)):
        with pytest.raises(TrinoError, match="ThisViewIsReadOnly"):
            trino.query(sql)
    trino.query(f"DROP TABLE {name}")
    assert hudis_files(table) == files
    table.run("publish")
    assert_reads(trino, table, story.rows)


def in_clickhouse(table, sql):
    """Runs a statement on the view as `t`, with the settings that ClickHouse asks for before it writes."""
    import chdb

    with chdir(table.scratch), closing(chdb.connect(":memory:")) as session:
        session.query(f"CREATE TABLE t ENGINE = IcebergLocal('{View(table).location}')")
        try:
            session.query("SET allow_insert_into_iceberg = 1, allow_experimental_expire_snapshots = 1")
            session.query(sql)
        finally:
            session.query("DROP TABLE t")


@pytest.mark.parametrize("sql", ["INSERT INTO t (id, part) VALUES (99, 'a')", "ALTER TABLE t DELETE WHERE id = 3"])
def test_what_clickhouse_writes_is_undone(table, sql):
    story = begin(table, "cow6")
    files = hudis_files(table)
    in_clickhouse(table, sql)
    assert ClickHouse().count(table) != len(story.rows)
    assert hudis_files(table) == files
    assert_publish_mends(story, ClickHouse())


def test_clickhouse_expires_none_of_hudis_files(table):
    begin(table, "cow6")
    files = hudis_files(table)
    in_clickhouse(table, "ALTER TABLE t EXECUTE expire_snapshots(retention_period = '1ms', retain_last = 1)")
    assert hudis_files(table).keys() == files.keys()


@pytest.mark.xfail(raises=AssertionError, reason="pyiceberg ignores gc.enabled")
def test_pyicebergs_purge_deletes_none_of_hudis_files(glue, table):
    begin(table, "cow6")
    glue.register(table, "--hudi-entries", "off")
    files = hudis_files(table)
    glue.catalog.purge_table(f"{glue.namespace}.events")
    assert hudis_files(table).keys() == files.keys()
