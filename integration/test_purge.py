"""Hudi's readers find a purged merge-on-read table as scan does, now and as it was."""

from pathlib import Path

import pyarrow as pa
import pytest
from hudi import HudiReadOptions, HudiTable

import test_hudi_rs
from support.rows import canonical
from support.table import CommandError
from test_adopt import unpack
from test_spark import NEWEST, on

SECRET, SECRET_KEY = "Jh4Tn8Rb3YcD", "zQ7xW2kP9vLm"


def rows(*people):
    return pa.Table.from_pylist([dict(zip(["id", "ts", "email"], person, strict=True)) for person in people])


def holding(table, text):
    return [file for file in Path(table.location).rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def purged(table, table_version):
    """Purges from a base file, a log's rows and its deletes. Returns the rows that each commit is left with."""
    a, b = ("a", 1, "a@"), ("b", 1, "b@")
    layout = ["--key", "id", "--ordering", "ts", "--buckets", "1", "--type", "mor", "--table-version", table_version]
    history = {
        table.load(rows(a, b, ("c", 1, "c@"), (SECRET_KEY, 1, "old")), *layout)["instant"]: rows(a, b, ("c", 1, "c@")),
        table.load(rows(("c", 2, SECRET), (SECRET_KEY, 2, SECRET)))["instant"]: rows(a, b),
        table.load(rows(b, (SECRET_KEY, 3, "")), "--op", "delete")["instant"]: rows(a),
        table.load(rows(("c", 3, "new")))["instant"]: rows(a, ("c", 3, "new")),
    }
    assert len([file for file in holding(table, SECRET_KEY) if ".hoodie" not in file.parts]) == 3
    table.run("delete", "--where", f"email={SECRET}", "--purge")
    assert holding(table, SECRET) + holding(table, SECRET_KEY) == []
    history[table.load(rows(("d", 1, "d@")))["instant"]] = rows(a, ("c", 3, "new"), ("d", 1, "d@"))
    table.run("verify")
    return history


@pytest.mark.parametrize("table_version", ["6", "9"])
def test_hudi_rs_reads_purged_logs(table, table_version):
    history = purged(table, table_version)
    test_hudi_rs.assert_both_read(table, history[max(history)])
    for instant, expected in history.items():
        batches = HudiTable(table.location).read(HudiReadOptions().with_as_of_timestamp(instant))
        assert canonical(row for batch in batches for row in batch.to_pylist()) == canonical(expected)


@on(NEWEST)
@pytest.mark.parametrize("table_version", ["6", "9"])
def test_spark_reads_purged_logs(hudi, table, table_version):
    history = purged(table, table_version)
    assert canonical(hudi.read(table)) == canonical(history[max(history)])
    for instant, expected in list(history.items())[1:3]:
        assert canonical(hudi.read(table, options={"as.of.instant": instant})) == canonical(expected)


@pytest.mark.parametrize("name", ["mor_v6_trips_8i1u", "mor_v6_trips_8i3d", "mor_v8_trips_8i3u1d"])
def test_logs_that_hudi_wrote_are_searched_and_reported(name, tmp_path):
    table = unpack(name, tmp_path)
    table.run("verify")
    logs = [file.read_bytes() for file in Path(table.location).rglob(".*.log.*") if file.suffix != ".crc"]
    key = next(key for key in table.scan("--base-only")["uuid"].to_pylist() if any(key.encode() in log for log in logs))
    others = [row for row in table.scan().to_pylist() if row["uuid"] != key]
    table.run("adopt", "--per-partition")
    with pytest.raises(CommandError):
        table.run("delete", "--where", f"uuid={key}", "--purge")
    test_hudi_rs.assert_both_read(table, others)

    table.run("alter", "--keep-history", "0")
    table.run("clean")
    table.run("delete", "--where", f"uuid={key}", "--purge")
    assert [file for file in holding(table, key) if ".hoodie" not in file.parts] == []
