"""The inputs, which DuckDB and tpchgen-cli write, and how a table of each is laid out."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.measure import log
from harness.process import TPCHGEN, ask, run

Shape = Literal["wide", "narrow"]
Format = Literal["parquet", "csv", "jsonl"]

REFERENCE_ROWS: dict[Shape, int] = {"wide": 1_300_000, "narrow": 5_000_000}
FIRST_TS, UPDATED_TS = 1000, 1001
COPY_OPTIONS = {"parquet": "FORMAT parquet, COMPRESSION snappy", "csv": "FORMAT csv, HEADER", "jsonl": "FORMAT json"}


@dataclass(frozen=True)
class Input:
    path: Path
    rows: int


@dataclass(frozen=True)
class Workload:
    """A table's first rows, and its layout."""

    name: str
    base: Input
    # The file that is loaded: the base, or the same rows as text.
    source: Input
    # A query for the changes to a random half of the rows.
    half: str
    key: tuple[str, ...]
    partition: str
    buckets: int
    ordering: str = ""

    def layout(self) -> list[str]:
        """The flags of `bucketlake load`."""
        flags = ["--key", ",".join(self.key), "--buckets", str(self.buckets)]
        if self.partition:
            flags += ["--partition", self.partition]
        if self.ordering:
            flags += ["--ordering", self.ordering]
        return flags

    def same_row(self) -> str:
        """The condition that joins `stored` to `changes`."""
        return " AND ".join(f'stored."{name}" = changes."{name}"' for name in (self.partition, *self.key) if name)

    def upserted(self, stored: str, changes: Input) -> str:
        """A query for the rows of a relation after an upsert."""
        return f"""
            SELECT stored.* FROM {stored} stored ANTI JOIN {quote(changes.path)} changes ON {self.same_row()}
            UNION ALL BY NAME
            SELECT * FROM {quote(changes.path)}"""


def quote(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def quote_all(paths: Sequence[Path]) -> str:
    return "[" + ", ".join(map(quote, paths)) + "]"


def select(shape: Shape, ts: int, numbers: str) -> str:
    """The rows with the given numbers `n`, as of `ts`. The key, partition, customer and place never change."""

    def lasting(name: str, values: int) -> str:
        return f"(hash('{name}' || n) % {values})::BIGINT"

    def changing(name: str, values: int) -> str:
        return lasting(f"{name}@{ts}:", values)

    columns = {
        "key": "md5('key' || n)::UUID::VARCHAR",
        "partition": "'p' || " + lasting("partition", 10),
        "ts": f"{ts}::BIGINT",
        "customer": lasting("customer", 1_000_000),
        "quantity": changing("quantity", 50) + "::INTEGER",
        "amount": changing("amount", 100_000) + "::DOUBLE / 100",
        "status": f"list_element(['new', 'paid', 'sent', 'done'], 1 + {changing('status', 4)})",
        "city": "'city-' || " + lasting("city", 500),
        "lat": lasting("lat", 1_000_000) + "::DOUBLE / 10000",
        "lon": lasting("lon", 1_000_000) + "::DOUBLE / 10000",
        "flag": changing("flag", 2) + " = 1",
    }
    for i in range(6 if shape == "wide" else 0):
        a, b, c = (f"md5('{i}{part}@{ts}:' || n)" for part in "abc")
        columns[f"text{i}"] = f"concat({a}, {b}, ' ', {c}[:8])"
    listed = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    return f"SELECT {listed} FROM {numbers}"


class Inputs:
    """Makes each file once. Its name holds a hash of its query, so a changed query never meets an old file."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def orders(self, shape: Shape, rows: int, form: Format = "parquet") -> Workload:
        """Made-up rows with random keys, in 10 partitions of about one size."""
        name, numbers = f"{shape}-{rows}", f"range({rows}) t(n)"
        query = select(shape, FIRST_TS, numbers)
        half = select(shape, UPDATED_TS, f"{numbers} WHERE hash('updated' || n) % 2 = 0")
        base, source = self.make(f"{name}-base", query, "parquet"), self.make(f"{name}-base", query, form)
        return Workload(name, base, source, half, key=("key",), partition="partition", buckets=12, ordering="ts")

    def lineitem(self, scale: float) -> Workload:
        """TPC-H's largest table, in the file that tpchgen-cli writes."""
        name = f"lineitem-{scale:g}"
        path = self.folder / f"{name}-base.parquet"
        if not path.exists():
            log(f"writing {path.name}")
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                run([TPCHGEN, "parquet", "--scale-factor", str(scale), "--tables", "lineitem", "--output-dir", folder])
                Path(folder, "lineitem.parquet").rename(path)
        _, (rows,) = ask("duckdb", f"SELECT count(*) FROM {quote(path)}")
        half = f"""
            SELECT * REPLACE (reverse(l_comment) AS l_comment) FROM {quote(path)}
            WHERE hash(l_orderkey, l_linenumber) % 2 = 0"""
        base = Input(path, rows)
        return Workload(name, base, base, half, key=("l_orderkey", "l_linenumber"), partition="l_shipmode", buckets=4)

    def half(self, work: Workload) -> Input:
        return self.make(f"{work.name}-half", work.half, "parquet")

    def hundredth(self, shape: Shape, rows: int) -> Input:
        """Changes to a random 1% of the made-up rows."""
        query = select(shape, UPDATED_TS, f"range({rows}) t(n) WHERE hash('updated' || n) % 100 = 0")
        return self.make(f"{shape}-{rows}-hundredth", query, "parquet")

    def one(self, shape: Shape) -> Input:
        """A change to one row."""
        return self.make(f"{shape}-one", select(shape, UPDATED_TS, "range(1) t(n)"), "parquet")

    def make(self, name: str, query: str, form: Format) -> Input:
        path = self.folder / f"{name}-{hashlib.sha256(query.encode()).hexdigest()[:8]}.{form}"
        count = path.with_name(path.name + ".rows")  # written last, so that an interrupted file is made again
        if not (path.exists() and count.exists()):
            log(f"writing {path.name}")
            count.unlink(missing_ok=True)
            _, (rows,) = ask("duckdb", f"COPY ({query}) TO {quote(path)} ({COPY_OPTIONS[form]})")
            count.write_text(str(rows))
        return Input(path, int(count.read_text()))


def meta_bytes(files: Sequence[Path]) -> int:
    """What Hudi's meta columns take, according to the footers."""
    chunks = f"parquet_metadata({quote_all(files)}) WHERE starts_with(path_in_schema, '_hoodie_')"
    _, (size,) = ask("duckdb", f"SELECT coalesce(sum(total_compressed_size), 0) FROM {chunks}")
    return int(size)
