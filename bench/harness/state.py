"""Puts the table, the page cache and the machine's memory in the same state for each run."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

# It has a process of its own, or every later child would inherit its peak memory.
_TOUCH = """
import mmap, os, sys
free = os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE
memory = mmap.mmap(-1, min(int(sys.argv[1]), free * 9 // 10), mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_HUGEPAGE)
for offset in range(0, len(memory), mmap.PAGESIZE):
    memory[offset] = 1
"""


@contextmanager
def fresh(scratch: Path, reads: Sequence[Path], loaded: Path | None = None) -> Iterator[Path]:
    """Gives a path that is unused or a copy of a loaded table, for a run that reads the given files."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        table = Path(folder, "table")
        if loaded:
            shutil.copytree(loaded, table, copy_function=_link_or_copy)
        prepare(scratch, reads)
        yield table


def prepare(scratch: Path, reads: Sequence[Path]) -> None:
    """Leaves no page dirty, and of the large inputs and tables only the given files in the page cache, whole."""
    os.sync()
    for folder in (scratch, scratch.with_name("inputs")):
        _evict_all_but(folder, reads)
    for path in reads:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 18):
                pass
    _touch_memory((1 << 30) + 5 * sum(path.stat().st_size for path in reads))


def _evict_all_but(folder: Path, kept: Sequence[Path]) -> None:
    inodes = {path.stat().st_ino for path in kept}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a server may remove its own files meanwhile
                status = os.lstat(os.path.join(parent, name))
                if status.st_size >= 1 << 20 and status.st_ino not in inodes:
                    with open(os.path.join(parent, name), "rb") as file:
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _touch_memory(size: int) -> None:
    """Touches and frees more memory than any contender will take, for its heap and for the files that it writes.

    Some virtual machines hand free memory back to their host, and the first touch of it then costs more than the
    work that is timed, by an amount that varies from run to run and grows with the memory that a contender uses.
    """
    subprocess.run([sys.executable, "-c", _TOUCH, str(size)], check=True)


def _link_or_copy(source: str, target: str) -> None:
    """No contender changes a data file in place, so those can be shared."""
    if source.endswith(".parquet"):
        os.link(source, target)
    else:
        shutil.copy(source, target)
