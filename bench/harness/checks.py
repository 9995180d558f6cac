"""DuckDB's verdict on a result: the number of its rows, and a checksum of all their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.data import Input, Workload, quote, quote_all
from harness.process import BenchError, ask


@dataclass(frozen=True)
class Digest:
    """Stands for rows in any order. It is a sum of their hashes, so a doubled row shows, and parts add up."""

    rows: int
    checksum: int


@cache
def _hash_of_row(base: Input) -> str:
    """Each value is hashed as the input's type, as contenders may infer others from text."""
    _, (columns,) = ask("duckdb", f"SELECT list([column_name, column_type]) FROM (DESCRIBE FROM {quote(base.path)})")
    return "hash(" + ", ".join(f'"{name}"::{kind}' for name, kind in columns) + ")"


def digest_query(work: Workload, relation: str) -> str:
    return f"SELECT count(*), coalesce(sum({_hash_of_row(work.base)}), 0) FROM {relation}"


def digest_of_files(work: Workload, files: Sequence[Path], *, partition_in_path: bool = False) -> Digest:
    if not files:
        return Digest(0, 0)
    relation = f"read_parquet({quote_all(files)}, hive_partitioning = {partition_in_path})"
    return Digest(*ask("duckdb", digest_query(work, relation))[1])


def check(who: str, found: Digest, work: Workload, changes: Input | None, judge: str) -> None:
    """The judge is the worker that found the digest, as DuckDB's hash may differ between its versions."""
    relation = quote(work.base.path)
    if changes:
        relation = f"({work.upserted(relation, changes)})"
    expected = _expected(judge, digest_query(work, relation))
    if found.rows != expected.rows:
        raise BenchError(f"{who} left {found.rows:,} rows, not {expected.rows:,}")
    if found != expected:
        raise BenchError(f"{who} left the right number of rows, but not their values")


@cache
def _expected(judge: str, query: str) -> Digest:
    return Digest(*ask(judge, query)[1])
