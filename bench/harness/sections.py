"""The experiments, and the targets of each."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import hudi, joins
from harness.contenders import ONE_GROUP_LAYOUT, REFERENCE_LAYOUT, Bucketlake, DeltaRs, DuckDB
from harness.data import REFERENCE_ROWS, Format, Inputs, Shape, meta_bytes
from harness.measure import Outcome, Series, Target, Trial, log
from harness.process import BUCKETLAKE, ROOT, BenchError, Finished, idle_bytes, run
from harness.tables import data_files, hudi_files

MIB = 1 << 20
LEAST_BUDGET = 16 * MIB
LEAST_ROWS = 1000
FLOOR = "the floor"
UPSERTS: dict[Shape, str] = {"wide": "Wide 50% upsert", "narrow": "Narrow 50% upsert"}


@dataclass(frozen=True)
class Session:
    inputs: Inputs
    scratch: Path
    scale: float
    runs: int
    long_runs: int
    with_spark: bool
    outcome: Outcome

    def rows(self, shape: Shape, times: float = 1) -> int:
        return max(round(REFERENCE_ROWS[shape] * self.scale * times), LEAST_ROWS)


def upsert_trials(s: Session, shape: Shape) -> dict[str, tuple[Trial, int]]:
    base, changes = s.inputs.base(shape, s.rows(shape)), s.inputs.half(shape, s.rows(shape))
    ours = Bucketlake(s.scratch, base)
    contenders = [ours, DuckDB(s.scratch, base), DeltaRs(s.scratch, base)]
    return {c.name: (c.upsert_trial(changes), s.runs) for c in contenders} | {FLOOR: (ours.floor_trial(), s.runs)}


def race_wide(s: Session, trials: dict[str, tuple[Trial, int]]) -> dict[str, Series]:
    """Races the trials, with Spark among them if it was asked for."""
    rivals: dict[str, tuple[Trial, int]] = {}
    with ExitStack() as stack:
        if s.with_spark:
            jvm, rows, few = stack.enter_context(hudi.start(s.scratch)), s.rows("wide"), s.rows("wide", 0.1)
            for index in ("bucket", "bloom"):
                log(f"warming Spark with the {index} index")
                hudi.Hudi(s.scratch, s.inputs.base("wide", few), jvm, index).upsert_trial(s.inputs.half("wide", few))()
                rival = hudi.Hudi(s.scratch, s.inputs.base("wide", rows), jvm, index)
                rivals[rival.name] = (rival.upsert_trial(s.inputs.half("wide", rows)), s.long_runs)
        results = s.outcome.race(UPSERTS["wide"], trials | rivals)
    for name in rivals:
        s.outcome.faster(results[Bucketlake.name], results[name], 10)
    return results


def wide(s: Session) -> None:
    results = race_wide(s, upsert_trials(s, "wide"))
    ours = results[Bucketlake.name]
    s.outcome.faster(ours, results[DuckDB.name], 1.5)
    s.outcome.faster(ours, results[DeltaRs.name], 2.5)
    s.outcome.within(ours, results[FLOOR], 2)


def spark(s: Session) -> None:
    race_wide(s, {Bucketlake.name: upsert_trials(s, "wide")[Bucketlake.name]})


def narrow(s: Session) -> None:
    results = s.outcome.race(UPSERTS["narrow"], upsert_trials(s, "narrow"))
    s.outcome.faster(results[Bucketlake.name], results[DuckDB.name], 1)
    s.outcome.faster(results[Bucketlake.name], results[DeltaRs.name], 2)


def race_loads(s: Session, shape: Shape, form: Format, title: str) -> tuple[Series, Series]:
    base = s.inputs.base(shape, s.rows(shape), form)
    trials = {c.name: (c.load_trial(), s.runs) for c in (Bucketlake(s.scratch, base), DuckDB(s.scratch, base))}
    results = s.outcome.race(f"First load from {title}, {shape}", trials)
    return results[Bucketlake.name], results[DuckDB.name]


def load(s: Session) -> None:
    for shape in REFERENCE_ROWS:
        s.outcome.faster(*race_loads(s, shape, "parquet", "Parquet"), 1)


def text(s: Session) -> None:
    """Both infer the schema. The narrow shape has the most values to parse in each byte."""
    s.outcome.within(*race_loads(s, "narrow", "csv", "CSV"), 1.5)
    s.outcome.within(*race_loads(s, "narrow", "jsonl", "JSON Lines"), 1.5)


def cores(s: Session) -> None:
    allowed, rows = sorted(os.sched_getaffinity(0)), s.rows("wide")
    if len(allowed) < 2:
        raise BenchError("it needs two cores")
    ours = Bucketlake(s.scratch, s.inputs.base("wide", rows))
    ours.loaded()
    upsert = ours.upsert_trial(s.inputs.half("wide", rows))

    def on(chosen: Sequence[int]) -> Trial:
        def trial() -> Finished:
            ours.cores = chosen
            return upsert()

        return trial

    trials = {"two cores": (on(allowed[:2]), s.runs), "one core": (on(allowed[:1]), s.runs)}
    results = s.outcome.race("Wide 50% upsert on two cores", trials)
    s.outcome.faster(results["two cores"], results["one core"], 1.7)


def full(s: Session) -> None:
    """A tenth is quick, so it has the usual number of runs."""
    loads: dict[str, tuple[Trial, int]] = {}
    upserts: dict[str, tuple[Trial, int]] = {}
    for name, rows, runs in (("a tenth", s.rows("wide"), s.runs), ("all", 10 * s.rows("wide"), s.long_runs)):
        ours = Bucketlake(s.scratch, s.inputs.base("wide", rows))
        loads[name], upserts[name] = (ours.load_trial(), runs), (ours.upsert_trial(s.inputs.half("wide", rows)), runs)
    for work, trials in (("First load", loads), ("50% upsert", upserts)):
        results = s.outcome.race(f"{work} of {10 * s.rows('wide'):,} wide rows under 1 GiB", trials)
        s.outcome.within(results["all"], results["a tenth"], 12)


def minio(s: Session) -> None:
    """`bucketlake bench` adds the delay, as a proxy would take time from the same cores. It checks its own rows."""
    script = 'exec "$0" bench --location "s3://$BUCKETLAKE_TEST_BUCKET" "$@"'
    arguments = ["--index", "bucket", "--rows", str(s.rows("wide")), "--runs", "1", "--json"]

    def delayed(delay: str) -> Trial:
        def trial() -> Finished:
            os.sync()
            done = run([ROOT / "integration/run.sh", "sh", "-c", script, BUCKETLAKE, *arguments, "--delay", delay])
            return Finished(done.output, json.loads(done.output)["results"][0]["upsert"]["seconds"]["total"], 0)

        return trial

    trials = {"30 ms": (delayed("30ms"), s.runs), "no delay": (delayed("0s"), s.runs)}
    results = s.outcome.race("Wide 50% upsert on MinIO, 30 ms added to each request", trials)
    s.outcome.within(results["30 ms"], results["no delay"], 1.5)


def logs(s: Session) -> None:
    """`bucketlake bench` has the contenders take turns, and checks their rows."""
    for rows in (s.rows("wide"), s.rows("wide", 10)):
        arguments = ["--type", "mor", "--index", "bucket,bloom", "--rows", str(rows), "--runs", str(s.runs), "--json"]
        for result in json.loads(run([BUCKETLAKE, "bench", *arguments]).output)["results"]:
            upsert, scan = result["upsert_to_batch_alone"], result["scan_to_compacted"]
            if result["index"] == "bloom":
                s.outcome.notes.append(
                    f"With the bloom index, at {rows:,} rows: upsert {upsert:.2f}x, scan {scan:.2f}x."
                )
                continue
            work = f"Merge-on-read, {rows:,} wide rows"
            s.outcome.targets.append(Target(work, "1% upsert against a load of it alone", upsert, "at most", 2))
            s.outcome.targets.append(Target(work, "scan with ten logs against compacted", scan, "at most", 1.5))


def size(s: Session) -> None:
    for shape in REFERENCE_ROWS:
        base = s.inputs.base(shape, s.rows(shape))
        ours, theirs = Bucketlake(s.scratch, base), DuckDB(s.scratch, base)
        ours.load_trial()()
        theirs.load_trial()()
        files = hudi_files(ours.loaded())
        whole, meta = sum(f.stat().st_size for f in files), meta_bytes(files)
        other = sum(f.stat().st_size for f in data_files(theirs.loaded()))
        measure = "bytes against DuckDB, meta columns aside"
        s.outcome.targets.append(Target(f"Table size, {shape}", measure, (whole - meta) / other, "at most", 1.15))
        s.outcome.notes.append(
            f"The {shape} table takes {whole / MIB:.1f} MiB, of which {meta / MIB:.1f} MiB are meta columns;"
            f" DuckDB's files take {other / MIB:.1f} MiB."
        )


def memory(s: Session) -> None:
    idle = idle_bytes(s.scratch)
    s.outcome.notes.append(f"An idle bucketlake process holds {idle / MIB:.1f} MiB.")
    base = s.inputs.base("wide", s.rows("wide"))
    stored = base.path.stat().st_size
    for groups, layout in (("120 file groups", REFERENCE_LAYOUT), ("one file group", ONE_GROUP_LAYOUT)):
        ours = Bucketlake(s.scratch, base, layout)
        ours.memory = max(stored // 10 // MIB * MIB, LEAST_BUDGET)
        work = f"Load of {stored / MIB:.0f} MiB under {ours.memory // MIB} MiB, into {groups}"
        peak = s.outcome.race(work, {ours.name: (ours.load_trial(), s.long_runs)})[ours.name].peak_bytes
        measure = "peak memory above idle, against the budget"
        s.outcome.targets.append(Target(work, measure, (peak - idle) / ours.memory, "at most", 1.25))

    ours = Bucketlake(s.scratch, s.inputs.base("wide", s.rows("wide", 3)), ONE_GROUP_LAYOUT)
    bucket = sum(f.stat().st_size for f in hudi_files(ours.loaded()))
    ours.memory = 256 * MIB
    work = f"One update to a bucket of {bucket / 1e9:.2f} GB under 256 MiB"
    peak = s.outcome.race(work, {ours.name: (ours.upsert_trial(s.inputs.one("wide")), s.long_runs)})[
        ours.name
    ].peak_bytes
    s.outcome.targets.append(Target(work, "peak memory against the budget", peak / ours.memory, "at most", 1))


def join(s: Session) -> None:
    """Only the smaller join is raced for speed; the larger shows whether memory follows the size."""
    peaks = []
    for times, runs in ((1, s.runs), (10, s.long_runs)):
        shop = joins.Shop(s.inputs, s.scratch, max(round(joins.REFERENCE_ORDERS * s.scale * times), LEAST_ROWS))
        trials = {Bucketlake.name: (shop.join_by_bucketlake, runs), DuckDB.name: (shop.join_by_duckdb, runs)}
        results = s.outcome.race(f"Join of {shop.orders:,} orders", trials)
        ours = results[Bucketlake.name]
        if times == 1:
            s.outcome.faster(ours, results[DuckDB.name], 1)
        peaks.append(ours.peak_bytes)
        share = ours.peak_bytes / joins.BUDGET
        s.outcome.targets.append(Target(ours.work, "peak memory against 256 MiB", share, "at most", 1))
    s.outcome.targets.append(Target(ours.work, "peak memory against a tenth", peaks[1] / peaks[0], "at most", 1.25))


SECTIONS: dict[str, Callable[[Session], None]] = {
    section.__name__: section
    for section in (wide, spark, narrow, load, text, cores, full, minio, logs, size, memory, join)
}
