"""Hudi's entries in Glue, read back from moto's server with boto3, and the SQL, run in Spark."""

import json
import os
import shutil
import subprocess
import uuid
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.types import StructType

from support.rows import canonical
from support.samples import all_types
from support.table import CommandError, Table

NULL = "__HIVE_DEFAULT_PARTITION__"
BASE = "org.apache.hudi.hadoop.HoodieParquetInputFormat"
REALTIME = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
META = [f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")]
SCHEMA = "spark.sql.sources.schema"
LAYOUT = ["--key", "id", "--partition", "p", "--buckets", "1"]


def rows(*partitions, **columns):
    return pa.table({"id": range(len(partitions)), "p": partitions, **columns})


def types(columns):
    return {c["Name"]: c["Type"] for c in columns}


def spark_schema(entry):
    parameters = entry["Parameters"]
    parts = [parameters[f"{SCHEMA}.part.{i}"] for i in range(int(parameters[f"{SCHEMA}.numParts"]))]
    assert max(map(len, parts)) <= 4000
    return StructType.fromJson(json.loads("".join(parts)))


def load_and_warn(table, batch):
    """Returns the report and the standard error of a load that must succeed."""
    pq.write_table(batch, source := table.scratch / "batch.parquet")
    argv = [os.environ["BUCKETLAKE"], "load", table.location, source, "--json"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=True)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("table", ["s3"], indirect=True)
def test_the_entry_is_hudis(glue, table):
    values, days = ["a/b=c", "50% é+", None], [date(2024, 1, 15), None, date(1969, 12, 31)]
    batch = all_types(range(3)).append_column("Region", pa.array(values)).append_column("day", pa.array(days))
    instant = table.load(batch, "--key", "id", "--partition", "Region,day", "--buckets", "1")["instant"]

    planned = glue.register(table, "--dry-run")
    assert glue.database not in [d["Name"] for d in glue.client.get_databases()["DatabaseList"]]
    assert "catalog" not in table.load(batch)
    done = glue.register(table)
    assert (done["tables"], done["database_created"]) == (planned["tables"], planned["database_created"])
    assert done["tables"][0]["partitions_added"] == 3
    assert done["instant"] > instant

    entry = glue.entry()
    storage = entry["StorageDescriptor"]
    assert (entry["TableType"], storage["Location"], storage["InputFormat"]) == ("EXTERNAL_TABLE", table.location, BASE)
    assert storage["NumberOfBuckets"] == 0
    assert storage["OutputFormat"] == "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
    assert storage["SerdeInfo"] == {
        "SerializationLibrary": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
        "Parameters": {"path": table.location, "hoodie.query.as.ro.table": "false", "serialization.format": "1"},
    }
    assert {name: value for name, value in entry["Parameters"].items() if ".part." not in name} == {
        "EXTERNAL": "TRUE",
        "hudi.metadata-listing-enabled": "FALSE",
        "last_commit_time_sync": done["instant"],
        "bucketlake.synced.commit": done["instant"],
        "spark.sql.sources.provider": "hudi",
        f"{SCHEMA}.numParts": "1",
        f"{SCHEMA}.numPartCols": "2",
        f"{SCHEMA}.partCol.0": "Region",
        f"{SCHEMA}.partCol.1": "day",
    }
    fields = spark_schema(entry).fields
    assert [f.name for f in fields] == META + batch.column_names
    spelled = [(f.name.lower(), f.dataType.simpleString()) for f in fields]
    assert list(types(storage["Columns"] + entry["PartitionKeys"]).items()) == spelled
    assert types(entry["PartitionKeys"]) == {"region": "string", "day": "date"}

    partitions = glue.partitions()
    assert {key: p.pop("Location").removeprefix(table.location) for key, p in partitions.items()} == {
        ("a/b=c", "2024-01-15"): "/Region=a%2Fb%3Dc/day=2024-01-15",
        ("50% é+", NULL): f"/Region=50%25 é+/day={NULL}",
        (NULL, "1969-12-31"): f"/Region={NULL}/day=1969-12-31",
    }
    assert all(p | {"Location": table.location} == storage for p in partitions.values())
    assert table.run("catalog").decode().startswith(f"{glue.database}.events: up to date\n")
    assert glue.entry() == entry


def test_loads_keep_it_current_and_keep_what_others_set(glue, table):
    table.load(rows("a", "b", n=pa.array([1, 2], pa.int32())), *LAYOUT)
    glue.register(table)

    def annotate(entry):
        entry["Description"] = "What happened"
        entry["Parameters"]["team"] = "billing"
        entry["Parameters"][f"{SCHEMA}.part.0"] = entry["Parameters"][f"{SCHEMA}.part.0"].replace(
            '"integer","nullable":true,"metadata":{}', '"integer","nullable":true,"metadata":{"comment":"from Spark"}'
        )
        entry["StorageDescriptor"]["Columns"][-1]["Comment"] = "a count"
        entry["PartitionKeys"][0]["Comment"] = "a place"

    glue.edit(annotate)
    wide = {f"column_{i}": [True] for i in range(100)}
    assert table.load(rows("c", n=[2**40], **wide))["catalog"] == "synced"
    entry = glue.entry()
    columns = entry["StorageDescriptor"]["Columns"]
    assert [c["Name"] for c in columns] == [*META, "id", "n", *wide]
    assert columns[6] == {"Name": "n", "Type": "bigint", "Comment": "a count"}
    assert (entry["Description"], entry["Parameters"]["team"]) == ("What happened", "billing")
    assert entry["PartitionKeys"][0]["Comment"] == "a place"
    assert spark_schema(entry).names == [*META, "id", "n", *wide, "p"]
    assert spark_schema(entry)["n"].metadata == {"comment": "from Spark"}
    assert {key: p["Columns"] for key, p in glue.partitions().items()} == {(p,): columns for p in "abc"}

    table.load(rows("c", "d"), "--op", "overwrite-table", "--clear-missing")
    assert set(glue.partitions()) == {("c",), ("d",)}


def test_catalog_mends_partitions(glue, table):
    table.load(rows("a", "b", "c/d"), *LAYOUT)
    glue.register(table)
    right, where = glue.partitions(), {"DatabaseName": glue.database, "TableName": "events"}
    elsewhere = right[("a",)] | {"Location": "s3://other/place"}
    moved = {"Values": ["a"], "StorageDescriptor": elsewhere}
    glue.client.update_partition(**where, PartitionValueList=["a"], PartitionInput=moved)
    glue.client.delete_partition(**where, PartitionValues=["b"])
    for value, storage in {"c%2Fd": right[("c/d",)], "theirs": elsewhere}.items():
        glue.client.create_partition(**where, PartitionInput={"Values": [value], "StorageDescriptor": storage})

    before = glue.partitions()
    for flags, after in [(["--dry-run"], before), ([], right | {("theirs",): elsewhere})]:
        [done] = table.report("catalog", *flags)["tables"]
        assert [done[f"partitions_{change}"] for change in ("added", "updated", "dropped")] == [1, 1, 1]
        assert glue.partitions() == after


def test_a_failed_sync_warns_and_is_made_up(glue, table, monkeypatch):
    table.load(rows("a"), *LAYOUT)
    glue.register(table)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL_GLUE", os.environ["AWS_ENDPOINT_URL"])  # MinIO, which is no Glue
        report, warning = load_and_warn(table, rows("b"))
    assert (report["catalog"], report["inserted"]) == ("failed", 1)
    assert f"run bucketlake catalog {table.location}" in warning
    assert set(glue.partitions()) == {("a",)}

    monkeypatch.setenv("AWS_REGION", "eu-north-1")  # the registration knows its region
    table.load(rows("c"))
    assert set(glue.partitions()) == {("a",), ("b",), ("c",)}

    glue.client.delete_table(DatabaseName=glue.database, Name="events")
    assert "is not in this account's Glue catalog" in load_and_warn(table, rows("d"))[1]
    assert table.report("catalog")["tables"][0]["partitions_added"] == 4
    assert table.report("catalog", "--forget")["forgotten"]
    assert "catalog" not in table.load(rows("e"))
    assert len(glue.partitions()) == 4


def test_a_copy_leaves_the_entry_alone_and_a_link_does_not(glue, table, tmp_path):
    table.load(rows("a"), *LAYOUT)
    glue.register(table)
    entry = glue.entry()
    copy = Table(str(shutil.copytree(table.location, tmp_path / "copy")), tmp_path)
    assert "copied or moved" in load_and_warn(copy, rows("b", note=["x"]))[1]
    with pytest.raises(CommandError, match="copied or moved"):
        copy.run("catalog")
    with pytest.raises(CommandError, match=f'points to "file://{table.location}'):
        glue.register(copy)
    assert (glue.entry(), set(glue.partitions())) == (entry, {("a",)})

    (tmp_path / "link").symlink_to(table.location)
    assert Table(str(tmp_path / "link"), tmp_path).load(rows("b"))["catalog"] == "synced"


def test_another_kind_of_entry_is_not_taken_over(glue, table):
    table.load(rows("a"), *LAYOUT)
    glue.register(table)

    def plain_parquet(entry):
        entry["Parameters"] = {}
        entry["StorageDescriptor"]["InputFormat"] = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"

    for change, cause in [(lambda e: e["PartitionKeys"].clear(), "is partitioned by"), (plain_parquet, "not a Hudi")]:
        glue.edit(change)
        entry = glue.entry()
        with pytest.raises(CommandError, match=cause):
            glue.register(table)
        assert glue.entry() == entry


@pytest.mark.parametrize("table_version", ["6", "9"])
def test_merge_on_read_has_three_entries_on_request(glue, table, table_version):
    table.load(rows("a"), *LAYOUT, "--type", "mor", "--table-version", table_version)
    glue.register(table, "--hudi-entries", "on")
    table.load(rows("a", "b", note=["x", "y"]))
    table.load(rows("c"))
    for name, reader in {"events": REALTIME, "events_rt": REALTIME, "events_ro": BASE}.items():
        storage = glue.entry(name)["StorageDescriptor"]
        assert (storage["InputFormat"], storage["Columns"][-1]["Name"]) == (reader, "note")
        assert storage["SerdeInfo"]["Parameters"]["hoodie.query.as.ro.table"] == str(reader == BASE).lower()
        assert {key: p["InputFormat"] for key, p in glue.partitions(name).items()} == {(p,): reader for p in "abc"}


def statements(table, dialect, name):
    [script] = table.report("catalog", "--ddl", dialect, "--glue", name)["scripts"]
    return script["statements"]


@pytest.mark.parametrize("version", ["0.15.0", "1.0.2", "1.1.1"])
def test_sparks_sql_reads_the_table_and_leaves_its_properties(hudi, glue, tmp_path):
    table = Table(str(tmp_path / "it's; $HOME"), tmp_path)
    table.load(all_types(range(2)).append_column("p", pa.array(["a/b", None])), *LAYOUT)
    properties = Path(table.location, ".hoodie/hoodie.properties")
    before, name = properties.read_bytes(), f"{glue.database}.order"
    for statement in statements(table, "spark", name):
        hudi.spark.sql(statement)
    table.load(pa.table({"id": [0, 7], "p": ["a/b", "c"], "c_int": pa.array([5, 6], pa.int32())}), "--clear-missing")
    found = hudi.spark.sql(f"SELECT id, p, c_int FROM {name}").collect()
    assert canonical(row.asDict() for row in found) == canonical(table.scan("--columns", "id,p,c_int"))

    glue.register(table)
    ours, sparks = spark_schema(glue.entry()), hudi.spark.table(name).schema
    assert {f.name: f.dataType for f in ours} == {f.name: f.dataType for f in sparks}
    hudi.spark.sql(f"DROP TABLE {name}")
    assert properties.read_bytes() == before


@pytest.mark.parametrize("version", ["1.1.1"])
def test_sparks_sql_for_merge_on_read(hudi, table):
    table.load(rows("a", note=["base"]), *LAYOUT, "--type", "mor")
    table.load(rows("a", note=["log"]))
    for statement in statements(table, "spark", "merged.events"):
        hudi.spark.sql(statement)
    notes = [hudi.spark.sql(f"SELECT note FROM merged.events{view}").first().note for view in ("", "_rt", "_ro")]
    assert notes == ["log", "log", "base"]


@pytest.mark.parametrize("version", ["1.1.1"])
@pytest.mark.parametrize("table", ["s3"], indirect=True)
def test_spark_parses_the_sql_for_hive_and_athena(hudi, table):
    odd = "it's; ${env:HOME}\\n\n\u202e\U000e0001é') --"
    table.load(all_types(range(1)).append_column("p", pa.array([odd])), *LAYOUT)
    parser = hudi.spark._jsparkSession.sessionState().sqlParser()
    for dialect in ("hive", "athena"):
        _, create, add = map(parser.parsePlan, statements(table, dialect, "shop.order"))
        assert create.tableSpec().location().get() == table.location
        assert add.parts().head().spec().apply("p") == odd


def test_a_change_of_types_and_its_restore_reach_the_entry_and_its_partitions(glue, tmp_path):
    table = Table(f"s3://{os.environ['BUCKETLAKE_TEST_BUCKET']}/{uuid.uuid4().hex}/events", tmp_path)
    before = table.load(rows("a", "b", price=[1, 2]), *LAYOUT)["instant"]
    glue.register(table)
    for command, price in (
        (["alter", "--column-type", "price DOUBLE"], "double"),
        (["restore", "--to", before], "bigint"),
    ):
        table.run(*command)
        described = [glue.entry()["StorageDescriptor"], *glue.partitions().values()]
        assert [types(d["Columns"])["price"] for d in described] == [price] * 3
