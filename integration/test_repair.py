"""verify finds what a bulk insert by Spark leaves, and other readers agree with the repair."""

import json
import os
import subprocess

import pyarrow as pa
import pytest
from hudi import HudiReadOptions, HudiTable

from support.rows import canonical

BULK_INSERT = {"hoodie.datasource.write.operation": "bulk_insert"}


def rows(*values):
    columns = ("id", "region", "version", "note")
    return pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in values])


def kinds_found(table):
    argv = [os.environ["BUCKETLAKE"], "verify", table.location, "--json"]
    done = subprocess.run(argv, capture_output=True, timeout=120, check=False)
    kinds = {finding["kind"] for finding in json.loads(done.stdout)["findings"]}
    assert done.returncode == (1 if kinds else 0)
    return kinds


@pytest.mark.parametrize("version", ["1.1.1"])
def test_repair_after_a_bulk_insert(hudi, table):
    layout = ("--key", "id", "--partition", "region", "--ordering", "version", "--buckets", "2")
    apart = (1, "us", 5, "apart")
    table.load(rows(*((n, "eu", 5, "ours") for n in range(4)), apart), *layout)
    hudi.write(table, rows((1, "us", 5, "apart")))
    assert kinds_found(table) == set()

    winners = [(1, "eu", 5, "tied"), (2, "eu", 6, "newer"), (4, "eu", 1, "new")]
    hudi.write(table, rows((0, "eu", 4, "late"), *winners), BULK_INSERT)
    assert {"twin-groups", "doubled-key"} <= kinds_found(table)
    assert table.report("verify", "--repair")["repair"]["rewritten"] == ["region=eu"]

    expected = canonical(rows((0, "eu", 5, "ours"), (3, "eu", 5, "ours"), *winners, apart))
    assert canonical(table.scan()) == expected
    assert canonical(hudi.read(table)) == expected
    batches = HudiTable(table.location).read(HudiReadOptions())
    assert canonical([row for batch in batches for row in batch.to_pylist()]) == expected

    hudi.write(table, rows((0, "eu", 9, "again")))
    assert kinds_found(table) == set()
    assert table.scan().num_rows == 6
