"""The inputs, which DuckDB writes, and the questions that it answers about results."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.measure import log
from harness.process import BenchError, ask

Shape = Literal["wide", "narrow"]
Format = Literal["parquet", "csv", "jsonl"]

REFERENCE_ROWS: dict[Shape, int] = {"wide": 1_300_000, "narrow": 5_000_000}
FIRST_TS, UPDATED_TS = 1000, 1001
COPY_OPTIONS = {"parquet": "FORMAT parquet, COMPRESSION snappy", "csv": "FORMAT csv, HEADER", "jsonl": "FORMAT json"}


@dataclass(frozen=True)
class Input:
    path: Path
    rows: int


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
        "partition": "'p' || (n % 10)",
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

    def base(self, shape: Shape, rows: int, form: Format = "parquet") -> Input:
        return self.make(f"{shape}-{rows}-base", select(shape, FIRST_TS, f"range({rows}) t(n)"), form)

    def half(self, shape: Shape, rows: int) -> Input:
        """Changes to a random half of the rows."""
        numbers = f"range({rows}) t(n) WHERE hash('updated' || n) % 2 = 0"
        return self.make(f"{shape}-{rows}-half", select(shape, UPDATED_TS, numbers), "parquet")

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


def check_rows(who: str, files: Sequence[Path], rows: int, updated: int) -> None:
    """Fails unless the files hold so many rows, of which so many are updates."""
    found = [0, 0]
    if files:
        counts = f"count(*), count(*) FILTER (ts = {UPDATED_TS})"
        _, found = ask("duckdb", f"SELECT {counts} FROM read_parquet({quote_all(files)})")
    if found != [rows, updated]:
        raise BenchError(f"{who} left {found[0]} rows with {found[1]} updated, not {rows} with {updated}")


def meta_bytes(files: Sequence[Path]) -> int:
    """What Hudi's meta columns take, according to the footers."""
    chunks = f"parquet_metadata({quote_all(files)}) WHERE starts_with(path_in_schema, '_hoodie_')"
    _, (size,) = ask("duckdb", f"SELECT coalesce(sum(total_compressed_size), 0) FROM {chunks}")
    return int(size)
