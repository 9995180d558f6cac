"""The Iceberg entry in moto's Glue and in Iceberg's own REST server, read by pyiceberg, ClickHouse and Trino."""

import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import StringType

from support.iceberg import MinIO, View
from support.iceberg_engines import PyIceberg
from support.iceberg_trino import TrinoError
from support.rows import canonical
from support.samples import all_types
from support.table import CommandError, Table

LAYOUT = ["--key", "id", "--partition", "p", "--buckets", "2"]
MOR = [*LAYOUT, "--type", "mor"]


@pytest.fixture(params=["glue", "rest"])
def place(request):
    return request.getfixturevalue(request.param)


def rows(ids, note, **columns):
    return pa.table({"id": ids, "p": [f"p/{i % 2}" for i in ids], "note": [note] * len(ids), **columns})


def assert_current(place, table, name="events"):
    entry = place.open(name)
    assert entry.current_snapshot().snapshot_id == View(table).metadata["current-snapshot-id"]
    assert canonical(entry.scan().to_arrow()) == canonical(table.scan())
    return entry


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_the_entry_follows_every_command(place, table):
    first = table.load(rows(range(6), "first", n=pa.array(range(6), pa.int32())), *MOR, "--hash", "iceberg")["instant"]
    place.register(table, "--dry-run")
    assert (place.namespace.split(".")[0],) not in place.catalog.list_namespaces()
    place.register(table)
    assert place.names() == ["events"]
    assert_current(place, table)

    assert table.load(rows([1, 7], "second", n=[2**40, 0], more=[1.5, None]))["catalog"] == "synced"
    assert_current(place, table)
    for command in (
        ["delete", "--where", "id = 2"],
        ["compact"],
        ["rescale", "--buckets", "4"],
        ["alter", "--column-type", "n DOUBLE"],
        ["restore", "--to", first],
        ["delete", "--where", "id = 3", "--purge"],
    ):
        table.run(*command)
        entry = assert_current(place, table)
        assert {s.snapshot_id for s in entry.snapshots()} == set(View(table).snapshots.values()), command
    assert "events: up to date\n" in table.run("catalog").decode()
    table.run("verify")


def test_a_rest_entry_follows_by_commits_and_takes_no_file_of_the_views(rest, table):
    table.load(rows([0], "first", n=pa.array([0], pa.int32())), *MOR, "--hash", "iceberg")
    first = table.writes()[-1]
    rest.register(table)
    view = Path(View(table).location)
    [copy] = (view / "catalog").iterdir()
    wider = table.scratch / "wider.parquet"
    pq.write_table(rows([1], "wider", n=[2**40], tags=[["a"]], price=[Decimal("9.50")]), wider)
    for command in (
        ["load", wider],
        ["rescale", "--buckets", "4"],
        ["alter", "--column-type", "n DOUBLE"],
        ["restore", "--to", first],
    ):
        table.run(*command)
        assert rest.metadata()["metadata-log"][0]["metadata-file"].endswith(copy.name), command
        assert_current(rest, table)

    versions = set((view / "metadata").iterdir())
    for i in range(12):
        table.load(rows([i], "more", n=[i]))
    assert_current(rest, table)
    assert len(list((view / "catalog").iterdir())) == 11
    assert versions < set((view / "metadata").iterdir())


def test_racing_writers_never_hide_the_entry_or_move_it_back(rest, table):
    """moto ignores the condition of an update, so Glue's race is tested in package glue."""
    table.load(rows([0], "first"), *MOR)
    rest.register(table)
    done = threading.Event()

    def watch():
        seen = []
        while not done.wait(0.02):
            seen.append(rest.open().current_snapshot().sequence_number)
        return seen

    def write(writer):
        return [table.load(rows([writer], f"load {i}"))["catalog"] for i in range(6)]

    with ThreadPoolExecutor(4) as pool:
        watcher = pool.submit(watch)
        try:
            assert list(pool.map(write, range(3))) == [["synced"] * 6] * 3
        finally:
            done.set()
        seen = watcher.result()
    assert seen == sorted(seen)
    assert len(set(seen)) > 1
    assert_current(rest, table)


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_the_entry_goes_with_the_view_and_with_the_registration(place, table):
    table.load(rows([0, 1], "first"), *MOR)
    place.register(table)
    table.run("alter", "--iceberg", "off")
    assert place.names() == []
    assert table.load(rows([1], "second"))["catalog"] == "synced"
    table.run("alter", "--iceberg", "on")
    assert_current(place, table)

    assert table.report("catalog", "--forget") == {"dry_run": False, "forgotten": True, "entry_left": False}
    assert place.names() == []
    assert table.scan().num_rows == 2
    table.run("verify")


@pytest.mark.parametrize("table", ["disk", "s3"], indirect=True)
def test_a_rest_entry_that_missed_the_views_end_fails_and_is_then_replaced(rest, table, monkeypatch):
    table.load(rows([0], "first"), *MOR)
    rest.register(table)
    with monkeypatch.context() as patch:  # two ways to sign in, which a writer refuses
        for name, value in {"URL": rest.url, "TOKEN": "a", "CREDENTIAL": "b:c"}.items():
            patch.setenv(f"BUCKETLAKE_REST_{name}", value)
        table.run("alter", "--iceberg", "off")
        table.run("alter", "--iceberg", "on")
        assert table.load(rows([0], "second"))["catalog"] == "failed"
    with pytest.raises(Exception, match=r"metadata\.json"):
        rest.open()
    assert table.load(rows([1], "third"))["catalog"] == "synced"
    assert_current(rest, table)


def test_another_engines_write_fails_and_a_forced_one_is_undone(place, table):
    table.load(rows([0], "first"), *MOR)
    place.register(table)
    entry = place.open()
    with pytest.raises(Exception, match="ThisViewIsReadOnly"):
        entry.append(entry.scan().to_arrow())
    entry.transaction().remove_properties("write.py-location-provider.impl").commit_transaction()
    place.open().append(entry.scan().to_arrow())
    with place.open().update_schema() as change:
        change.add_column("theirs", StringType())
    table.load(rows([1], "second", ours=[5]))
    assert_current(place, table)
    table.run("verify")


def test_a_copy_gets_no_hold_on_the_originals_entry(place, table, tmp_path):
    table.load(rows([0], "first"), *MOR)
    place.register(table)
    copy = Table(str(shutil.copytree(table.location, tmp_path / "copy")), tmp_path)
    with pytest.raises(CommandError, match=r"still has the paths.*bucketlake publish"):
        place.register(copy)
    assert copy.load(rows([1], "second"))["catalog"] == "failed"
    with pytest.raises(CommandError, match="points to"):
        place.register(copy)
    copy.run("alter", "--iceberg", "off")
    assert copy.report("catalog", "--forget")["forgotten"]
    assert_current(place, table)


def test_both_catalogs_at_once_and_glues_columns_are_pyicebergs(glue, rest, table):
    table.load(all_types(range(2)), "--key", "id")
    report = table.report("catalog", *glue.flags, *rest.flags)
    assert report["iceberg"]["name"] == f"{glue.database}.events_iceberg"
    assert report["rest"]["iceberg"]["metadata_location"] == f"file://{View(table).metadata_file}"
    table.load(all_types(range(3)))
    entry = glue.open("events_iceberg")
    for found in (entry, rest.open()):
        assert canonical(found.scan().to_arrow()) == canonical(PyIceberg().read(table))

    glue.catalog.register_table(f"{glue.database}.theirs", entry.metadata_location)
    ours, theirs = (glue.entry(name)["StorageDescriptor"] for name in ("events_iceberg", "theirs"))
    assert (ours["Columns"], ours["Location"]) == (theirs["Columns"], theirs["Location"])


def test_a_registration_of_the_first_release_keeps_its_entries_until_it_is_told(glue, table):
    table.load(rows([0], "first"), *MOR, "--iceberg", "off")
    with pytest.raises(CommandError, match=f"stale rows.*bucketlake alter {table.location} --iceberg on"):
        glue.register(table)
    glue.register(table, "--hudi-entries", "on")
    stored = json.loads(Path(table.location, ".hoodie/.bucketlake/catalog.json").read_text())
    assert list(stored) == ["glue", "region", "location"]

    [warning] = glue.register(table)["warnings"]
    assert "--iceberg on" in warning
    table.run("alter", "--iceberg", "on")
    assert table.report("catalog")["iceberg"]["created"]
    assert_current(glue, table, "events_iceberg")
    removed = table.report("catalog", "--hudi-entries", "off")["removed"]
    assert removed == [f"{glue.database}.events{suffix}" for suffix in ("", "_ro", "_rt", "_iceberg")]
    assert_current(glue, table)


def test_a_stream_keeps_the_entry_current_while_it_runs(place, table):
    table.load(rows([0], "first"), *MOR)
    place.register(table)
    events = table.scratch / "events.jsonl"
    argv = [os.environ["BUCKETLAKE"], "stream", table.location, "--from", events, "--interval", "100ms"]
    with events.open("w") as source, subprocess.Popen([*argv, "--listen", "off"]) as stream:
        try:
            for i in range(1, 4):
                print(json.dumps({"op": "c", "after": {"id": i, "p": "p/0", "note": "new"}}), file=source, flush=True)
                deadline = time.monotonic() + 60
                while place.open().scan().to_arrow().num_rows <= i:
                    assert stream.poll() is None
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
        finally:
            stream.terminate()
    assert_current(place, table)


def test_catalog_warns_of_a_view_that_lags_and_publish_moves_the_entry(place, table, tmp_path):
    table.load(rows([0], "first"), *MOR)
    place.register(table)
    view = Path(View(table).location)
    saved = shutil.copytree(view, tmp_path / "saved")
    registration = Path(table.location, ".hoodie/.bucketlake/catalog.json").rename(tmp_path / "catalog.json")
    table.load(rows([0], "second"))
    shutil.rmtree(view)  # as if the load had died right after its commit
    saved.rename(view)
    registration.rename(Path(table.location, ".hoodie/.bucketlake/catalog.json"))

    report = table.report("catalog")
    [warning] = report.get("rest", report)["warnings"]
    assert "bucketlake publish" in warning
    table.run("publish")
    assert_current(place, table)


@pytest.mark.parametrize("table", ["s3"], indirect=True)
def test_clickhouse_reads_through_both_catalogs(glue, rest, table):
    from chdb.session import Session

    table.load(rows([0, 1], "first"), *MOR)
    table.run("catalog", *glue.flags, *rest.flags)
    table.load(rows([1, 2], "second"))
    minio = MinIO()
    store = f"storage_endpoint = '{minio.endpoint}/{os.environ['BUCKETLAKE_TEST_BUCKET']}'"
    keys = f"aws_access_key_id = '{minio.key}', aws_secret_access_key = '{minio.secret}', region = '{minio.region}'"
    engines = {
        glue: f"('{glue.endpoint}') SETTINGS catalog_type = 'glue', {keys}",
        rest: f"('{rest.url}/v1', '{minio.key}', '{minio.secret}') SETTINGS catalog_type = 'rest', warehouse = 'w'",
    }
    with Session() as clickhouse:
        clickhouse.query("SET allow_experimental_database_glue_catalog = 1, allow_experimental_database_iceberg = 1")
        for place, engine in engines.items():
            clickhouse.query(f"CREATE DATABASE lake ENGINE = DataLakeCatalog{engine}, {store}")
            found = clickhouse.query(f"SELECT * FROM lake.`{place.namespace}.events`", "JSONEachRow").bytes()
            clickhouse.query("DROP DATABASE lake")
            assert canonical(map(json.loads, found.splitlines())) == canonical(table.scan())


def statements(table, dialect):
    [script] = table.report("catalog", "--ddl", dialect)["scripts"]
    return script["statements"]


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_the_sql_for_duckdb_and_clickhouse_follows_commits(duckdb_iceberg, store, tmp_path):
    from chdb.session import Session

    minio = MinIO()
    on_s3 = f"s3://{os.environ['BUCKETLAKE_TEST_BUCKET']}/{tmp_path.name}"
    table = Table(f"{tmp_path}/it's; $HOME" if store == "disk" else on_s3, tmp_path)
    table.load(rows([0, 1], "first"), *MOR)
    name = ["--glue", "shop.order"]
    for statement in table.report("catalog", "--ddl", "duckdb", *name)["scripts"][0]["statements"]:
        duckdb_iceberg.execute(statement)
    with chdir(tmp_path), Session() as clickhouse:
        for statement in table.report("catalog", "--ddl", "clickhouse", *name)["scripts"][0]["statements"]:
            on_minio = f"'{minio.endpoint}/{table.location[5:]}/.hoodie/iceberg', '{minio.key}', '{minio.secret}'"
            local = statement.replace(f"'{View(table).location}'", on_minio) if store == "s3" else statement
            assert "s3://" not in local
            clickhouse.query(local)
        table.load(rows([1, 2], "second", more=[5, 6]))
        found = clickhouse.query("SELECT * FROM shop.order", "JSONEachRow").bytes().splitlines()
    want = canonical(table.scan())
    assert canonical(map(json.loads, found)) == want
    assert canonical(duckdb_iceberg.query('FROM shop."order"')) == want


@pytest.mark.parametrize("table", ["s3"], indirect=True)
def test_trino_gets_every_commit_of_merge_on_read_or_an_error(trino, place, table):
    table.load(rows(range(4), "first"), *MOR)
    place.register(table)
    if hasattr(place, "url"):
        rest = {"iceberg.rest-catalog.uri": place.url, "iceberg.rest-catalog.nested-namespace-enabled": "true"}
        properties = {"iceberg.catalog.type": "rest", **rest}
    else:
        properties = {"iceberg.catalog.type": "glue", **place.trino_properties()}
    trino.query("DROP CATALOG IF EXISTS iceberg")
    trino.add_catalog("iceberg", "iceberg", properties)
    [query] = statements(table, "trino")
    assert canonical(trino.query(query)) == canonical(table.scan())
    table.load(rows([1, 5], "second", more=[1, 2]))
    table.run("delete", "--where", "id = 2")
    assert canonical(trino.query(query)) == canonical(table.scan())

    name = f'iceberg."{place.namespace}".events'
    with pytest.raises(TrinoError, match="ThisViewIsReadOnly"):
        trino.query(f"INSERT INTO {name} SELECT * FROM {name}")
    if not hasattr(place, "url"):
        for connector in ("hudi", "hive"):
            trino.add_catalog(f"mor_{connector}", connector, {"hive.metastore": "glue", **place.trino_properties()})
            with pytest.raises(TrinoError, match=r"Not a Hudi table|Cannot query Iceberg table"):
                trino.query(f"SELECT * FROM mor_{connector}.{place.namespace}.events")

    want = canonical(table.scan())
    trino.query(f"DROP TABLE {name}")
    assert canonical(table.scan()) == want
    assert table.load(rows([0], "third", more=[3]))["catalog"] == "synced"
    assert canonical(trino.query(query)) == canonical(table.scan())
    table.run("verify")


@pytest.mark.parametrize("table", ["s3"], indirect=True)
@pytest.mark.parametrize("table_version", ["6", "9"])
def test_trino_reads_both_glue_entries_of_copy_on_write(trino, glue, table, table_version):
    table.load(rows(range(4), "first"), *LAYOUT, "--table-version", table_version)
    glue.register(table)
    table.load(rows([1, 5], "second", more=[1, 2]))
    table.run("delete", "--where", "id = 2")
    for connector, name, kind in [
        ("iceberg", "events_iceberg", "iceberg.catalog.type"),
        ("hudi", "events", "hive.metastore"),
    ]:
        catalog = f"{connector}_{table_version}"
        trino.add_catalog(catalog, connector, {kind: "glue", **glue.trino_properties()})
        assert canonical(trino.query(f"SELECT * FROM {catalog}.{glue.database}.{name}")) == canonical(table.scan())
