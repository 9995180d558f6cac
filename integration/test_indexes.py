"""Tables with the bloom and simple indexes, judged by Hudi and hudi-rs."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import test_hudi_rs
from support.rows import canonical
from test_spark import NEWEST, assert_both_read, on

# Murmur hashes four bytes at a time, and Java's bytes are signed, so each length of tail matters. The last
# two characters sort one way in UTF-8 and the other in Java's UTF-16, which the key ranges must follow.
CHARACTERS = ["a", "é", "日", "\uff5e", "😀"]
NAMES = [first + "x" * padding + last for padding in range(4) for first in CHARACTERS for last in CHARACTERS]
KEYS = {"text": "name", "composite": "id,name", "integer": "id"}


def rows(numbers, version):
    return pa.table(
        {
            "id": [n * n - 50 for n in numbers],
            "name": [NAMES[n] for n in numbers],
            "p": [f"p{n % 2}" for n in numbers],
            "version": [version] * len(numbers),
        }
    )


def create(table, index, key, batch):
    flags = ["--key", KEYS[key], "--partition", "p", "--ordering", "version", "--index", index, "--buckets", "3"]
    table.load(batch, *flags)


def hudis_last_counts(table):
    commit = json.loads(max(Path(table.location, ".hoodie").glob("*.commit")).read_text())
    stats = [stat for partition in commit["partitionToWriteStats"].values() for stat in partition]
    return sum(stat["numUpdateWrites"] for stat in stats), sum(stat["numInserts"] for stat in stats)


@pytest.mark.parametrize("index", ["bloom", "simple"])
@pytest.mark.parametrize("key", KEYS)
def test_hudi_rs_reads(table, index, key):
    create(table, index, key, rows(range(60), 1))
    table.load(rows(range(40, 100), 2))
    table.load(rows(range(10), 3), "--op", "delete")
    expected = pa.concat_tables([rows(range(10, 40), 1), rows(range(40, 100), 2)])
    test_hudi_rs.assert_both_read(table, expected)
    assert canonical(test_hudi_rs.read(table, ("name", "=", NAMES[44]))) == canonical(rows([44], 2))


@on(NEWEST)
@pytest.mark.parametrize(("index", "key"), [*(("bloom", key) for key in KEYS), ("simple", "composite")])
def test_each_finds_the_keys_in_the_others_files(hudi, table, index, key):
    """A filter or key range that wrongly ruled a key out would make its update an insert."""
    create(table, index, key, rows(range(50), 1))
    table.load(rows(range(40, 80), 1))
    ours = set(table.files())

    # Hudi refuses this option if the table names another index.
    hudi.write(table, rows(range(90), 2), {"hoodie.index.type": index.upper()})
    assert hudis_last_counts(table) == (80, 10)
    assert not ours & set(table.files())
    if index == "bloom":
        assert all(b"org.apache.hudi.bloomfilter" in pq.read_metadata(file).metadata for file in table.files())

    report = table.load(rows(range(100), 3))
    assert (report["updated"], report["inserted"]) == (90, 10)
    assert_both_read(hudi, table, rows(range(100), 3))
    assert canonical(hudi.read(table, f"name = '{NAMES[44]}' AND id = 1886")) == canonical(rows([44], 3))
