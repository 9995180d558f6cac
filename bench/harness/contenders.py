"""What each contender does in a trial. bucketlake and the floor are timed as whole processes, and sync."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.data import COPY_OPTIONS, Input, check_rows, quote, quote_all
from harness.measure import Trial
from harness.process import BUCKETLAKE, FLOOR, BenchError, Finished, ask, run
from harness.tables import data_files, fresh, hudi_files, read_through

REFERENCE_LAYOUT = ("--key", "key", "--ordering", "ts", "--partition", "partition", "--buckets", "12")
ONE_GROUP_LAYOUT = ("--key", "key", "--ordering", "ts", "--buckets", "1")


class Contender:
    """One way to keep a table of the base's rows."""

    name: str

    def __init__(self, scratch: Path, base: Input) -> None:
        self.scratch = scratch
        self.base = base
        self._loaded: Path | None = None

    def load(self, table: Path) -> tuple[Finished, list[Path]]:
        """Makes a table, and returns its data files."""
        raise NotImplementedError

    def upsert(self, table: Path, changes: Input) -> tuple[Finished, list[Path]]:
        """Changes a table, and returns the data files that it then has."""
        raise NotImplementedError

    def loaded(self) -> Path:
        """A table that holds the base, and that nothing may change."""
        if self._loaded is None:
            self._loaded = Path(tempfile.mkdtemp(dir=self.scratch), "table")
            self.load(self._loaded)
        return self._loaded

    def load_trial(self) -> Trial:
        """The first table that it makes is kept, as the loaded one."""

        def trial() -> Finished:
            read_through(self.base.path)
            with fresh(self.scratch) as table:
                done, files = self.load(table)
                check_rows(self.name, files, self.base.rows, 0)
                if self._loaded is None:
                    self._loaded = table.rename(Path(tempfile.mkdtemp(dir=self.scratch), "table"))
            return done

        return trial

    def upsert_trial(self, changes: Input) -> Trial:
        def trial() -> Finished:
            read_through(changes.path, *data_files(self.loaded()))
            with fresh(self.scratch, self.loaded()) as table:
                done, files = self.upsert(table, changes)
                check_rows(self.name, files, self.base.rows, changes.rows)
            return done

        return trial


class Bucketlake(Contender):
    name = "bucketlake"

    def __init__(self, scratch: Path, base: Input, layout: Sequence[str] = REFERENCE_LAYOUT) -> None:
        super().__init__(scratch, base)
        self.layout = layout
        self.memory = 1 << 30
        self.cores: Sequence[int] = ()

    def _run(self, table: Path, source: Input) -> tuple[Finished, list[Path]]:
        pinned = ["taskset", "--cpu-list", ",".join(map(str, self.cores))] if self.cores else []
        done = run([*pinned, BUCKETLAKE, "load", table, source.path, *self.layout, "--memory", str(self.memory)])
        return done, hudi_files(table)

    def load(self, table: Path) -> tuple[Finished, list[Path]]:
        return self._run(table, self.base)

    def upsert(self, table: Path, changes: Input) -> tuple[Finished, list[Path]]:
        return self._run(table, changes)

    def floor_trial(self) -> Trial:
        """The floor works on this table's own files."""

        def trial() -> Finished:
            files = hudi_files(self.loaded())
            read_through(*files)
            with fresh(self.scratch) as folder:
                done = run([FLOOR, folder, *files])
            if int(done.output) != self.base.rows:
                raise BenchError(f"the floor went through {int(done.output)} rows, not {self.base.rows}")
            return done

        return trial


class DuckDB(Contender):
    """Bare Parquet files: no transaction, fsync, ordering check, de-duplication or meta columns."""

    name = "DuckDB"

    def _copy(self, query: str, folder: Path) -> tuple[Finished, list[Path]]:
        options = COPY_OPTIONS["parquet"] + ', PARTITION_BY ("partition")'
        done, _ = ask("duckdb", f"COPY ({query}) TO {quote(folder)} ({options})")
        return done, data_files(folder)

    def load(self, table: Path) -> tuple[Finished, list[Path]]:
        return self._copy(f"SELECT * FROM {quote(self.base.path)}", table)

    def upsert(self, table: Path, changes: Input) -> tuple[Finished, list[Path]]:
        query = f"""
            SELECT stored.* FROM read_parquet({quote_all(data_files(table))}, hive_partitioning = true) stored
            ANTI JOIN {quote(changes.path)} changes
                ON stored."partition" = changes."partition" AND stored."key" = changes."key"
            UNION ALL BY NAME
            SELECT * FROM {quote(changes.path)}"""
        return self._copy(query, table.with_name("rewritten"))


class DeltaRs(Contender):
    name = "delta-rs"

    def load(self, table: Path) -> tuple[Finished, list[Path]]:
        done, files = ask("delta", "load", table, self.base.path)
        return done, [Path(file) for file in files]

    def upsert(self, table: Path, changes: Input) -> tuple[Finished, list[Path]]:
        done, files = ask("delta", "merge", table, changes.path)
        return done, [Path(file) for file in files]
