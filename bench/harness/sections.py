"""The experiments, and the targets of each."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import hudi, joins
from harness.contenders import BUDGET, Bucketlake, Contender, DeltaRs, DuckDB, DuckLake, MergeOnRead, WithoutView
from harness.data import REFERENCE_ROWS, Format, Inputs, Shape, Workload, meta_bytes
from harness.measure import Outcome, Series, Trial, log
from harness.minio import load_and_upsert
from harness.process import BUCKETLAKE, BenchError, Finished, idle_bytes, run
from harness.state import prepare
from harness.tables import data_files, hudi_files

MIB = 1 << 20
LEAST_BUDGET = 16 * MIB
LEAST_ROWS = 1000
OURS, FLOOR = Bucketlake.name, "the floor"
DELAY = "30ms"
TEXT: dict[Format, str] = {"csv": "CSV", "jsonl": "JSON Lines"}


def titles(subject: str) -> tuple[str, str]:
    return f"First load, {subject}", f"50% upsert, {subject}"


# The works that the chart draws.
UPSERTS = [titles(subject)[1] for subject in ("full size", "wide", "narrow", "lineitem")]


@dataclass(frozen=True)
class Session:
    inputs: Inputs
    scratch: Path
    scale: float
    runs: int
    long_runs: int
    # What the sections before this one found, and what this one finds.
    earlier: Outcome
    outcome: Outcome

    def orders(self, shape: Shape, times: float = 1, form: Format = "parquet") -> Workload:
        return self.inputs.orders(shape, self.rows(shape, times), form)

    def rows(self, shape: Shape, times: float = 1) -> int:
        return max(round(REFERENCE_ROWS[shape] * self.scale * times), LEAST_ROWS)

    def alone(self, subject: str, contender: Contender, runs: int) -> list[Series]:
        """Times one contender's first load and upsert."""
        trials = contender.load_trial(), contender.upsert_trial(self.inputs.half(contender.work))
        pairs = zip(titles(subject), trials, strict=True)
        return [self.outcome.race(work, {contender.name: (trial, runs)})[contender.name] for work, trial in pairs]

    def ours(self, subject: str, work: Workload, runs: int) -> list[Series]:
        """bucketlake's first load and upsert, which are timed only if no earlier section did so."""
        found = [
            series for series in self.earlier.series if series.contender == OURS and series.work in titles(subject)
        ]
        if len(found) == 2:
            return found
        contender = Bucketlake(self.scratch, work)
        found = self.alone(subject, contender, runs)
        contender.discard()
        return found

    def within_budget(self, ours: Series) -> None:
        self.outcome.at_most(ours.work, f"peak memory of {ours.contender} against 1 GiB", ours.peak_bytes / BUDGET, 1)


@dataclass(frozen=True)
class Bounds:
    """The least speeds against DuckDB and delta-rs, and the most time and bytes against the floor and DuckDB."""

    load: float
    upsert: float
    delta: float | None = None
    floor: float | None = None
    size: float | None = None


def against_peers(s: Session, subject: str, work: Workload, bounds: Bounds) -> None:
    ours, duckdb = Bucketlake(s.scratch, work), DuckDB(s.scratch, work)
    load, upsert = titles(subject)
    results = s.outcome.race(load, {c.name: (c.load_trial(), s.runs) for c in (ours, duckdb)})
    s.outcome.faster(results[OURS], results[DuckDB.name], bounds.load)
    s.within_budget(results[OURS])
    compare_sizes(s, subject, ours, duckdb, bounds.size)

    peers: list[tuple[Contender, float | None]] = [(duckdb, bounds.upsert), (DuckLake(s.scratch, work), None)]
    if bounds.delta:
        peers.append((DeltaRs(s.scratch, work), bounds.delta))
    half = s.inputs.half(work)
    trials = {c.name: (c.upsert_trial(half), s.runs) for c in (ours, *(peer for peer, _ in peers))}
    results = s.outcome.race(upsert, trials | {FLOOR: (ours.floor_trial(), s.runs)})
    for peer, bound in peers:
        s.outcome.faster(results[OURS], results[peer.name], bound)
    s.outcome.within(results[OURS], results[FLOOR], bounds.floor)
    s.within_budget(results[OURS])


def compare_sizes(s: Session, subject: str, ours: Bucketlake, duckdb: DuckDB, bound: float | None) -> None:
    files = hudi_files(ours.loaded())
    whole, meta = sum(f.stat().st_size for f in files), meta_bytes(files)
    other = sum(f.stat().st_size for f in data_files(duckdb.loaded()))
    measure = "bytes against DuckDB, meta columns aside"
    s.outcome.at_most(f"Table size, {subject}", measure, (whole - meta) / other, bound)
    s.outcome.notes.append(
        f"The {subject} table takes {whole / MIB:.1f} MiB, of which {meta / MIB:.1f} MiB are meta columns;"
        f" DuckDB's files take {other / MIB:.1f} MiB."
    )


def wide(s: Session) -> None:
    against_peers(s, "wide", s.orders("wide"), Bounds(load=1, upsert=2.5, delta=2.5, floor=2, size=1.15))


def narrow(s: Session) -> None:
    against_peers(s, "narrow", s.orders("narrow"), Bounds(load=1, upsert=2, delta=2, size=1.15))


def tpch(s: Session) -> None:
    against_peers(s, "lineitem", s.inputs.lineitem(s.scale), Bounds(load=1.25, upsert=2))


def text(s: Session) -> None:
    """Both infer the schema. The narrow shape has the most values to parse in each byte."""
    for form, name in TEXT.items():
        work = s.orders("narrow", form=form)
        trials = {c.name: (c.load_trial(), s.runs) for c in (Bucketlake(s.scratch, work), DuckDB(s.scratch, work))}
        results = s.outcome.race(titles(f"narrow {name}")[0], trials)
        s.outcome.faster(results[OURS], results[DuckDB.name], 1)
        s.within_budget(results[OURS])


def cores(s: Session) -> None:
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        raise BenchError("it needs two cores")
    ours = Bucketlake(s.scratch, s.orders("wide"))

    def on(chosen: Sequence[int], unpinned: Trial) -> Trial:
        def trial() -> Finished:
            ours.cores = chosen
            return unpinned()

        return trial

    trials = ours.load_trial(), ours.upsert_trial(s.inputs.half(ours.work))
    for work, trial in zip(titles("wide, by cores"), trials, strict=True):
        pinned = {"two cores": (on(allowed[:2], trial), s.runs), "one core": (on(allowed[:1], trial), s.runs)}
        results = s.outcome.race(work, pinned)
        s.outcome.faster(results["two cores"], results["one core"], 1.7)


def full(s: Session) -> None:
    """One contender does all its runs before the next, so that the disk holds the tables of only one."""
    work = s.orders("wide", 10)
    contender, duckdb = Bucketlake(s.scratch, work), DuckDB(s.scratch, work)
    ours = s.alone("full size", contender, s.long_runs)
    floor = s.outcome.race(ours[1].work, {FLOOR: (contender.floor_trial(), s.long_runs)})[FLOOR]
    contender.discard()
    s.outcome.within(ours[1], floor, None)
    for whole, tenth in zip(ours, s.ours("wide", s.orders("wide"), s.runs), strict=True):
        s.outcome.at_most(whole.work, "CPU time against a tenth", whole.median_cpu / tenth.median_cpu, 12)
        s.within_budget(whole)
    for mine, theirs, bound in zip(ours, s.alone("full size", duckdb, s.long_runs), (1.25, 2), strict=True):
        s.outcome.faster(mine, theirs, bound)


def bloom(s: Session) -> None:
    work = s.orders("wide", 10)
    buckets = s.ours("full size", work, s.long_runs)
    blooms = s.alone("full size", Bucketlake(s.scratch, work, "bloom"), s.long_runs)
    for ours, other in zip(buckets, blooms, strict=True):
        s.outcome.faster(ours, other, None)
        s.within_budget(other)


def on_minio(s: Session, subject: str, name: str, ours: Bucketlake, delay: str) -> list[Series]:
    half = s.inputs.half(ours.work)
    results = [Series(work, name) for work in titles(subject)]
    for _ in range(s.long_runs):
        for series, done in zip(results, load_and_upsert(ours, half, delay), strict=True):
            series.add(done)
    s.outcome.series.extend(results)
    return results


def minio(s: Session) -> None:
    subject, work = "full size on MinIO, 30 ms added", s.orders("wide", 10)
    contenders = Bucketlake(s.scratch, work), Bucketlake(s.scratch, work, "bloom")
    for ours, other in zip(*(on_minio(s, subject, c.name, c, DELAY) for c in contenders), strict=True):
        s.outcome.faster(ours, other, None)
        s.within_budget(ours)
        s.within_budget(other)


def delay(s: Session) -> None:
    ours = Bucketlake(s.scratch, s.orders("wide"))
    _, far = on_minio(s, "wide on MinIO", "30 ms added", ours, DELAY)
    _, near = on_minio(s, "wide on MinIO", "no delay", ours, "0s")
    s.outcome.within(far, near, 1.5)


def logs(s: Session) -> None:
    """DuckDB reads no logs, so `bucketlake bench` checks the rows, against a checksum of those that it made up."""
    sizes: list[tuple[Shape, int, float | None]] = [("wide", 1, 1.3), ("narrow", 1, None), ("wide", 10, 1.3)]
    for shape, times, bound in sizes:
        rows = s.rows(shape, times)
        prepare(s.scratch, [])
        flags = ["--type", "mor", "--index", "bucket", "--shape", shape, "--rows", str(rows), "--runs", str(s.runs)]
        (result,) = json.loads(run([BUCKETLAKE, "bench", *flags, "--json"]).output)["results"]
        work = f"Merge-on-read, {rows:,} {shape} rows"
        s.outcome.at_most(work, "1% upsert against a load of it alone", result["upsert_to_batch_alone"], 2)
        s.outcome.at_most(work, "scan with ten logs against compacted", result["scan_to_compacted"], bound)
        s.outcome.notes.append(
            f"{work}: the upsert took {result['upsert']['seconds']['total']:.2f} s, the scan with {result['logs']:,}"
            f" logs {result['scan_seconds']:.2f} s, the compaction {result['compact_seconds']:.2f} s,"
            f" and the scan after it {result['compacted_scan_seconds']:.2f} s."
        )


def view(s: Session) -> None:
    """Runs differ by more than the view costs, so the time that a load reports for it is what is judged."""
    wide = s.orders("wide")
    changes = s.inputs.hundredth("wide", s.rows("wide"))
    peers = MergeOnRead(s.scratch, wide), DuckLake(s.scratch, wide)
    results = s.outcome.race("1% upsert, wide, published", {c.name: (c.upsert_trial(changes), s.runs) for c in peers})
    s.outcome.faster(results[OURS], results[DuckLake.name], 1)
    for peer in peers:
        peer.discard()
    for name, work in (("wide", wide), ("narrow", s.orders("narrow")), ("lineitem", s.inputs.lineitem(s.scale))):
        pair = Bucketlake(s.scratch, work), WithoutView(s.scratch, work)
        trials = {c.name: (c.upsert_trial(s.inputs.half(work)), s.runs) for c in pair}
        results = s.outcome.race(f"50% upsert, {name}, published", trials)
        ours = results[OURS]
        s.outcome.within(ours, results[WithoutView.name], None)
        without = ours.seconds[-1] - ours.stages["publish"]
        s.outcome.at_most(ours.work, "last run's time against that less publishing", ours.seconds[-1] / without, 1.03)
        for contender in pair:
            contender.discard()


def memory(s: Session) -> None:
    idle = idle_bytes(s.scratch)
    s.outcome.notes.append(f"An idle bucketlake process holds {idle / MIB:.1f} MiB.")
    work = s.orders("wide")
    stored = work.base.path.stat().st_size
    for groups, layout in (("120 file groups", work), ("one file group", in_one_group(work))):
        ours = Bucketlake(s.scratch, layout)
        ours.memory = max(stored // 10 // MIB * MIB, LEAST_BUDGET)
        title = f"Load of {stored / MIB:.0f} MiB under {ours.memory // MIB} MiB, into {groups}"
        peak = s.outcome.race(title, {OURS: (ours.load_trial(), s.long_runs)})[OURS].peak_bytes
        s.outcome.at_most(title, "peak memory above idle, against the budget", (peak - idle) / ours.memory, 1.25)

    ours = Bucketlake(s.scratch, in_one_group(s.orders("wide", 3)))
    bucket = sum(f.stat().st_size for f in hudi_files(ours.loaded()))
    ours.memory = 256 * MIB
    title = f"One update to a bucket of {bucket / 1e9:.2f} GB under 256 MiB"
    peak = s.outcome.race(title, {OURS: (ours.upsert_trial(s.inputs.one("wide")), s.long_runs)})[OURS].peak_bytes
    s.outcome.at_most(title, "peak memory against the budget", peak / ours.memory, 1)


def in_one_group(work: Workload) -> Workload:
    return replace(work, partition="", buckets=1)


def join(s: Session) -> None:
    """Only the smaller join is raced for speed; the larger shows whether memory follows the size."""
    peaks = []
    for times, runs in ((1, s.runs), (10, s.long_runs)):
        shop = joins.Shop(s.inputs, s.scratch, max(round(joins.REFERENCE_ORDERS * s.scale * times), LEAST_ROWS))
        trials = {OURS: (shop.join_by_bucketlake, runs), DuckDB.name: (shop.join_by_duckdb, runs)}
        results = s.outcome.race(f"Join of {shop.orders:,} orders", trials)
        ours = results[OURS]
        if times == 1:
            s.outcome.faster(ours, results[DuckDB.name], 1)
        peaks.append(ours.peak_bytes)
        s.outcome.at_most(ours.work, "peak memory against 256 MiB", ours.peak_bytes / joins.BUDGET, 1)
    s.outcome.at_most(ours.work, "peak memory against a tenth", peaks[1] / peaks[0], 1.25)


def spark(s: Session) -> None:
    work, few = s.orders("wide"), s.orders("wide", 0.1)
    _, ours = s.ours("wide", work, s.runs)
    with hudi.start(s.scratch) as jvm:
        for index in ("bucket", "bloom"):
            log(f"warming Spark with the {index} index")
            hudi.Hudi(s.scratch, few, jvm, index).upsert_trial(s.inputs.half(few))()
            rival = hudi.Hudi(s.scratch, work, jvm, index)
            results = s.outcome.race(ours.work, {rival.name: (rival.upsert_trial(s.inputs.half(work)), s.long_runs)})
            s.outcome.faster(ours, results[rival.name], 10)


def inputs(s: Session) -> None:
    """Times nothing, but writes the inputs of the default sections, which would otherwise do so themselves."""
    for work in (s.orders("wide"), s.orders("narrow"), s.inputs.lineitem(s.scale), s.orders("wide", 10)):
        s.inputs.half(work)
    for form in TEXT:
        s.orders("narrow", form=form)
    s.orders("wide", 3)


# In the order in which they run: those with targets against DuckDB first, and the slowest peer last.
SECTIONS: dict[str, Callable[[Session], None]] = {
    section.__name__: section
    for section in (inputs, wide, narrow, tpch, text, full, cores, bloom, logs, view, memory, delay, minio, join, spark)
}
DEFAULT_SECTIONS = [name for name in SECTIONS if name not in ("inputs", "join")]
