"""Table folders: the files in them, and putting them in the same state for each run."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# It has a process of its own, or every later child would inherit its peak memory.
_TOUCH = """
import mmap, os
memory = mmap.mmap(-1, min(4 << 30, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE // 2), mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_HUGEPAGE)
for offset in range(0, len(memory), mmap.PAGESIZE):
    memory[offset] = 1
"""


@contextmanager
def fresh(scratch: Path, loaded: Path | None = None) -> Iterator[Path]:
    """Gives a path that is unused or a copy of a loaded table, with no dirty pages left from before."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = Path(folder, "table")
        if loaded:
            shutil.copytree(loaded, table, copy_function=_link_or_copy)
        os.sync()
        back_memory()
        yield table


def back_memory() -> None:
    """Touches and frees the memory that a run will be given.

    Some virtual machines hand free memory back to their host, and the first touch of it then costs more than the
    work that is timed, by an amount that varies from run to run and grows with the memory that a contender uses.
    """
    subprocess.run([sys.executable, "-c", _TOUCH], check=True)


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
