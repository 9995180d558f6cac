"""Joins, exports and other engines' hashes, judged by DuckDB, Spark and hudi-rs."""

import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hudi import HudiTable
from py4j.protocol import Py4JJavaError

from support.rows import canonical
from support.table import Table

LATEST = pytest.mark.parametrize("version", ["1.1.1"])


def side(seed, rows, prefix):
    """Rows whose customers repeat, are null, or are one hot customer."""
    rng = random.Random(seed)
    customers = [rng.choice([None, 7, *(rng.randrange(-200, 400) for _ in range(8))]) for _ in range(rows)]
    return pa.table(
        {
            "customer": pa.array(customers, pa.int64()),
            f"{prefix}_id": pa.array(range(rows), pa.int64()),
            f"{prefix}_part": [f"p{i % 3}" for i in range(rows)],
            f"{prefix}_amount": pa.array(
                [Decimal(rng.randrange(9999)) / 100 for _ in range(rows)], pa.decimal128(9, 2)
            ),
        }
    )


def loaded(folder, prefix, rows, *flags):
    """Loads in two commits, so that a merge-on-read table has logs."""
    table = Table(str(folder / prefix), folder)
    layout = ["--key", f"customer,{prefix}_id", "--bucket-by", "customer", "--partition", f"{prefix}_part"]
    table.load(rows.slice(0, len(rows) * 2 // 3), *layout, *flags)
    table.load(rows.slice(len(rows) // 2))
    return table


@pytest.mark.parametrize(
    ("hashes", "counts", "flags"),
    [
        (("hudi", "hudi"), ("8", "2"), []),
        (("spark", "spark"), ("3", "12"), []),
        (("hive2", "hive1"), ("4", "5"), ["--allow-shuffle"]),
    ],
)
def test_joins_equal_duckdbs(tmp_path, duck, hashes, counts, flags):
    lefts, rights = side(1, 1500, "l"), side(2, 400, "r")
    left = loaded(tmp_path, "l", lefts, "--hash", hashes[0], "--buckets", counts[0], "--type", "mor")
    right = loaded(tmp_path, "r", rights, "--hash", hashes[1], "--buckets", counts[1])
    duck.register("lefts", lefts)
    duck.register("rights", rights)
    for how in ("inner", "left", "full"):
        query = ["--on", "customer", "--how", how, "--left-where", "l_amount>=20", "--format", "parquet", *flags]
        got = pq.read_table(pa.BufferReader(left.run("join", right.location, *query)))
        want = duck.sql(f"from (from lefts where l_amount >= 20) {how} join rights using (customer)").to_arrow_table()
        assert len(want) > 5000
        assert canonical(got) == canonical(want)


@LATEST
def test_spark_joins_exports_with_no_exchange(tmp_path, hudi):
    spark = hudi.spark
    for prefix, rows in (("l", side(1, 600, "l")), ("r", side(2, 200, "r"))):
        export = loaded(tmp_path, prefix, rows).report(
            "export", tmp_path / f"export_{prefix}", "--layout", "spark", "--buckets", "8"
        )
        spark.sql(export["ddl"].rstrip(";\n"))
        pq.write_table(rows, tmp_path / f"{prefix}.parquet")
    plain = "parquet.`{}`".format

    def join(left, right):
        frame = spark.sql(f"select /*+ merge(l) */ l_id, r_id from {left} l full join {right} r using (customer)")
        return frame._jdf.queryExecution().executedPlan().toString(), sorted(map(str, frame.collect()))

    plan, got = join("export_l", "export_r")
    plain_plan, want = join(plain(tmp_path / "l.parquet"), plain(tmp_path / "r.parquet"))
    assert "Exchange" in plain_plan
    assert "Exchange" not in plan
    assert got == want

    # Spark's own bucketed files pass the check that ours do.
    own = Table(str(tmp_path / "own"), tmp_path)
    writer = spark.table("export_l").coalesce(1).write.bucketBy(5, "l_amount", "l_part").sortBy("l_amount", "l_part")
    writer.saveAsTable("own_buckets", path=own.location)
    assert own.report("verify", "--layout", "spark", "--bucket-by", "l_amount,l_part", "--buckets", "5")["rows"] == 600


@pytest.mark.parametrize("version", ["0.15.0", "1.1.1"])
@pytest.mark.parametrize("hash_name", ["spark", "iceberg"])
def test_hudi_reads_a_table_of_another_hash_and_cannot_write_it(table, hudi, hash_name):
    rows = pa.table({"id": pa.array(range(50), pa.int64()), "n": pa.array([1] * 50, pa.int64())})
    table.load(rows, "--key", "id", "--ordering", "n", "--hash", hash_name, "--buckets", "8")
    assert canonical(pa.Table.from_batches(HudiTable(table.location).read())) == canonical(rows)
    for key in range(4):  # Hudi must not look for it by its own hash
        assert hudi.read(table, f"id = {key}")["id"].to_pylist() == [key]
    with pytest.raises(Py4JJavaError, match="OnlyBucketlakeCanWrite"):
        hudi.write(table, rows)
    table.load(rows)
    table.run("verify")
    assert canonical(table.scan()) == canonical(rows)
