"""The data files of a table."""

from collections.abc import Iterable
from pathlib import Path


def data_files(table: Path) -> list[Path]:
    return parquet_among(table.glob("**/*"))


def hudi_files(table: Path) -> list[Path]:
    return newest(data_files(table))


def parquet_among(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if path.suffix == ".parquet" and ".hoodie" not in path.parts)


def newest(files: Iterable[Path]) -> list[Path]:
    """The newest file of each of Hudi's file groups. They are named FILE-ID_TOKEN_INSTANT.parquet."""
    by_instant = sorted(files, key=lambda path: path.stem.rpartition("_")[2])
    return list({(path.parent, path.name.partition("_")[0]): path for path in by_instant}.values())
