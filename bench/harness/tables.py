"""Table folders: the files in them, and putting them in the same state for each run."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def fresh(scratch: Path, loaded: Path | None = None) -> Iterator[Path]:
    """Gives a path that is unused or a copy of a loaded table, with no dirty pages left from before."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = Path(folder, "table")
        if loaded:
            shutil.copytree(loaded, table, copy_function=_link_or_copy)
        os.sync()
        yield table


def _link_or_copy(source: str, target: str) -> None:
    """No contender changes a data file in place, so those can be shared."""
    if source.endswith(".parquet"):
        os.link(source, target)
    else:
        shutil.copy(source, target)


def read_through(*paths: Path) -> None:
    """Brings files into the page cache, so that whoever goes first is not the one to read the disk."""
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 18):
                pass


def data_files(table: Path) -> list[Path]:
    return sorted(path for path in table.glob("**/*.parquet") if ".hoodie" not in path.relative_to(table).parts)


def hudi_files(table: Path) -> list[Path]:
    """The newest file of each group. They are named FILE-ID_TOKEN_INSTANT.parquet."""
    by_instant = sorted(data_files(table), key=lambda path: path.stem.rpartition("_")[2])
    return list({(path.parent, path.name.partition("_")[0]): path for path in by_instant}.values())
