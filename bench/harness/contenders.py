"""What each contender does in a trial. bucketlake and the floor are timed as whole processes, and sync."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.checks import Digest, check, digest_of_files, digest_query
from harness.data import COPY_OPTIONS, Input, Workload, quote, quote_all
from harness.measure import Trial
from harness.process import BUCKETLAKE, FLOOR, BenchError, Command, Finished, ask, run
from harness.state import fresh
from harness.tables import data_files, hudi_files

BUDGET = 1 << 30
VIEW = ".hoodie/iceberg"


class Contender:
    """One way to keep a table of a workload's rows."""

    name: str
    # The worker that digests its tables.
    judge = "duckdb"

    def __init__(self, scratch: Path, work: Workload) -> None:
        self.scratch = scratch
        self.work = work
        self._loaded: Path | None = None

    def load(self, table: Path) -> Finished:
        raise NotImplementedError

    def upsert(self, table: Path, changes: Input) -> Finished:
        raise NotImplementedError

    def digest(self, table: Path) -> Digest:
        """The rows that the table holds now."""
        raise NotImplementedError

    def loaded(self) -> Path:
        """A table that holds the base, and that nothing may change."""
        if self._loaded is None:
            self._loaded = Path(tempfile.mkdtemp(dir=self.scratch), "table")
            self.load(self._loaded)
        return self._loaded

    def discard(self) -> None:
        """Gives back the disk space of the loaded table."""
        if self._loaded:
            shutil.rmtree(self._loaded)
        self._loaded = None

    def load_trial(self) -> Trial:
        """The first table that it makes is kept, as the loaded one."""

        def trial() -> Finished:
            with fresh(self.scratch, [self.work.source.path]) as table:
                done = self.load(table)
                check(self.name, self.digest(table), self.work, None, self.judge)
                if self._loaded is None:
                    self._loaded = table.rename(Path(tempfile.mkdtemp(dir=self.scratch), "table"))
            return done

        return trial

    def upsert_trial(self, changes: Input) -> Trial:
        def trial() -> Finished:
            with fresh(self.scratch, [changes.path, *data_files(self.loaded())], self.loaded()) as table:
                done = self.upsert(table, changes)
                check(self.name, self.digest(table), self.work, changes, self.judge)
            return done

        return trial


class Bucketlake(Contender):
    name = "bucketlake"

    def __init__(self, scratch: Path, work: Workload, index: str = "bucket") -> None:
        super().__init__(scratch, work)
        self.index = index
        self.memory = BUDGET
        self.cores: Sequence[int] = ()
        self.flags: list[str] = []
        self.command: Command = [BUCKETLAKE]
        if index != "bucket":
            self.name = f"bucketlake, {index} index"

    def write(self, location: str | Path, source: Input) -> Finished:
        pinned = ["taskset", "--cpu-list", ",".join(map(str, self.cores))] if self.cores else []
        flags = [*self.work.layout(), "--index", self.index, *self.flags, "--memory", str(self.memory), "--json"]
        done = run([*pinned, *self.command, "load", location, source.path, *flags])
        said = json.loads(done.output)
        return replace(done, stages=said["seconds"], requests=said["requests"])

    def load(self, table: Path) -> Finished:
        return self.write(table, self.work.source)

    def upsert(self, table: Path, changes: Input) -> Finished:
        """The table is a copy, so its Iceberg view is first given the new paths, as DuckLake's catalog is."""
        if (table / VIEW).exists():
            run([BUCKETLAKE, "publish", table])
        return self.write(table, changes)

    def digest(self, table: Path) -> Digest:
        return digest_of_files(self.work, hudi_files(table))

    def floor_trial(self) -> Trial:
        """The floor works on this table's own files."""

        def trial() -> Finished:
            files = hudi_files(self.loaded())
            with fresh(self.scratch, files) as folder:
                done = run([FLOOR, folder, *files])
            rows, how = done.output.split()
            if int(rows) != self.work.base.rows:
                raise BenchError(f"the floor went through {rows} rows, not {self.work.base.rows}")
            if how != "direct":
                raise BenchError("the floor needs direct I/O, which this file system refuses: give another --dir")
            return done

        return trial


class WithoutView(Bucketlake):
    name = "bucketlake, --iceberg off"

    def __init__(self, scratch: Path, work: Workload) -> None:
        super().__init__(scratch, work)
        self.flags = ["--iceberg", "off"]


class MergeOnRead(Bucketlake):
    """Its rows are checked as DuckDB reads them through the Iceberg view."""

    judge = "ducklake"

    def __init__(self, scratch: Path, work: Workload) -> None:
        super().__init__(scratch, work)
        self.flags = ["--type", "mor"]

    def digest(self, table: Path) -> Digest:
        return Digest(*ask(self.judge, digest_query(self.work, f"iceberg_scan({quote(table / VIEW)})"))[1])


class DuckDB(Contender):
    """Bare Parquet files: no transaction, fsync, ordering check, de-duplication or meta columns."""

    name = "DuckDB"

    def _copy(self, query: str, folder: Path) -> Finished:
        options = f'{COPY_OPTIONS["parquet"]}, PARTITION_BY ("{self.work.partition}")'
        return ask("duckdb", f"COPY ({query}) TO {quote(folder)} ({options})")[0]

    def load(self, table: Path) -> Finished:
        return self._copy(f"SELECT * FROM {quote(self.work.source.path)}", table)

    def upsert(self, table: Path, changes: Input) -> Finished:
        stored = f"read_parquet({quote_all(data_files(table))}, hive_partitioning = true)"
        rewritten = table.with_name("rewritten")
        done = self._copy(self.work.upserted(stored, changes), rewritten)
        shutil.rmtree(table)
        rewritten.rename(table)
        return done

    def digest(self, table: Path) -> Digest:
        return digest_of_files(self.work, data_files(table), partition_in_path=True)


class DuckLake(Contender):
    """Its MERGE rewrites nothing: it adds the new rows, and files that say which of the old ones are gone."""

    name = "DuckLake"
    judge = "ducklake"

    def _ask(self, table: Path, *statements: str) -> tuple[Finished, list[int]]:
        """Attaching the catalog is not timed. The data path is overridden, as tables are copied and moved."""
        catalog = quote(Path(f"ducklake:{table}/catalog.ducklake"))
        attach = f"ATTACH {catalog} AS lake (DATA_PATH {quote(table / 'data')}, OVERRIDE_DATA_PATH true)"
        return ask("ducklake", attach, *statements)

    def load(self, table: Path) -> Finished:
        table.mkdir()
        source = quote(self.work.source.path)
        create = f"CREATE TABLE lake.t AS FROM {source} LIMIT 0"
        partition = f'ALTER TABLE lake.t SET PARTITIONED BY ("{self.work.partition}")'
        return self._ask(table, create, partition, f"INSERT INTO lake.t FROM {source}")[0]

    def upsert(self, table: Path, changes: Input) -> Finished:
        ordering = self.work.ordering
        newer = f'AND changes."{ordering}" >= stored."{ordering}"' if ordering else ""
        merge = f"""
            MERGE INTO lake.t stored USING {quote(changes.path)} changes ON {self.work.same_row()}
            WHEN MATCHED {newer} THEN UPDATE
            WHEN NOT MATCHED THEN INSERT"""
        return self._ask(table, merge)[0]

    def digest(self, table: Path) -> Digest:
        return Digest(*self._ask(table, digest_query(self.work, "lake.t"))[1])


class DeltaRs(Contender):
    """Its worker knows only the made-up tables."""

    name = "delta-rs"

    def __init__(self, scratch: Path, work: Workload) -> None:
        super().__init__(scratch, work)
        self._files: list[str] = []

    def load(self, table: Path) -> Finished:
        done, self._files = ask("delta", "load", table, self.work.source.path)
        return done

    def upsert(self, table: Path, changes: Input) -> Finished:
        done, self._files = ask("delta", "merge", table, changes.path)
        return done

    def digest(self, table: Path) -> Digest:
        return digest_of_files(self.work, [Path(file) for file in self._files], partition_in_path=True)
