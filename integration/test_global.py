"""Other readers see one row for each key of a global table, and Hudi cannot write to it."""

import pyarrow as pa
import pytest
from py4j.protocol import Py4JJavaError

from support.rows import canonical
from test_hudi_rs import assert_both_read


def rows(*values):
    return pa.Table.from_pylist([dict(zip(("id", "p", "v", "note"), row, strict=False)) for row in values])


def move_about(table, kind):
    """Returns the rows that are left. Every move ties with the row before."""
    first = rows(*((key, "red", 1, f"note {key}") for key in range(1, 5)), (5, "blue", 1, "stays"))
    table.load(
        first, "--key", "id", "--partition", "p", "--ordering", "v", "--global", "--buckets", "1", "--type", kind
    )
    table.load(rows((1, "green", 1), (2, "green", 1), (3, "blue", 1), (4, "blue", 0)), "--partial")
    table.load(rows((1, "blue", 1), (2, "red", 1)), "--partial")
    table.load(pa.table({"id": [3, 9], "v": [1, 1]}), "--op", "delete")
    return rows((1, "blue", 1, "note 1"), (2, "red", 1, "note 2"), (4, "red", 1, "note 4"), (5, "blue", 1, "stays"))


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_hudi_rs_reads_each_key_once(table, kind):
    assert_both_read(table, move_about(table, kind))


@pytest.mark.parametrize("version", ["0.15.0", "1.1.1"])
def test_hudi_reads_each_key_once_and_cannot_write(table, hudi):
    want = move_about(table, "mor")
    with pytest.raises(Py4JJavaError, match="OnlyBucketlakeCanWriteToAGlobalTable"):
        hudi.write(table, rows((1, "green", 2, "twice")))
    assert canonical(hudi.read(table).select(want.column_names)) == canonical(want)
    table.load(want)
    table.run("verify")
