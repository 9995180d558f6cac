"""The outcome as Markdown or JSON."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import distributions, version
from pathlib import Path

from harness import hudi
from harness.measure import Outcome, Series, Target
from harness.process import TOOLS


@dataclass(frozen=True)
class Conditions:
    processor: str
    cores: int
    memory_bytes: int
    scale: float
    versions: dict[str, str]

    def hardware(self) -> str:
        scale = f", at {self.scale:g} times the reference sizes" if self.scale != 1 else ""
        return f"{self.processor}, {self.cores} cores, {self.memory_bytes / 2**30:.0f} GiB{scale}"

    def __str__(self) -> str:
        return f"{self.hardware()}. {', '.join(f'{name} {number}' for name, number in self.versions.items())}."


def conditions(scale: float) -> Conditions:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return Conditions(
        processor=next(models, platform.machine()),
        cores=len(os.sched_getaffinity(0)),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        scale=scale,
        versions={
            "DuckDB": version("duckdb"),
            "DuckLake in DuckDB": _version_in("ducklake", "duckdb"),
            "delta-rs": version("deltalake"),
            "Spark": version("pyspark"),
            "Hudi": hudi.VERSION,
        },
    )


def _version_in(environment: str, package: str) -> str:
    folders = [str(folder) for folder in (TOOLS / environment).glob("lib/*/site-packages")]
    return next((found.version for found in distributions(name=package, path=folders)), "not installed")


def as_json(conditions: Conditions, outcome: Outcome) -> str:
    return json.dumps(
        {
            "conditions": asdict(conditions),
            "targets": [asdict(t) | {"met": t.met} for t in outcome.targets],
            "series": [asdict(s) | {"median": s.median} for s in outcome.series],
            "notes": outcome.notes,
        }
    )


def as_markdown(outcome: Outcome) -> str:
    header = ["work", "contender", "median seconds", "spread", "runs", "CPU seconds", "peak MiB"]
    parts = [
        _table(["work", "measure", "target", "measured", "result"], map(_target_row, outcome.targets)),
        _table(header, map(_series_row, outcome.series)),
        _stages_and_requests(outcome.series),
        "\n".join(f"- {note}" for note in outcome.notes),
    ]
    return "\n\n".join(part for part in parts if part)


def _stages_and_requests(series: Iterable[Series]) -> str:
    """What bucketlake says of each series' last run."""
    stages, kinds = ("stage", "lookup", "merge", "commit", "publish"), ("get", "put", "list", "copy", "delete")
    rows = (
        [
            s.work,
            s.contender,
            *(f"{s.stages[stage]:.2f}" if stage in s.stages else "" for stage in stages),
            *(f"{s.requests[kind]:,}" for kind in kinds),
        ]
        for s in series
        if s.stages
    )
    return _table(["work", "contender", *stages, *kinds], rows)


def _target_row(t: Target) -> list[str]:
    if t.bound is None:
        return [t.work, t.measure, "", f"{t.ratio:.2f}x", ""]
    return [t.work, t.measure, f"{t.sense} {t.bound:g}x", f"{t.ratio:.2f}x", "met" if t.met else "**missed**"]


def _series_row(s: Series) -> list[str]:
    return [
        s.work,
        s.contender,
        f"{s.median:.2f}",
        f"{min(s.seconds):.2f} to {max(s.seconds):.2f}" if len(s.seconds) > 1 else "",
        str(len(s.seconds)),
        f"{s.median_cpu:.2f}" if s.median_cpu else "",
        f"{s.peak_bytes / 2**20:,.0f}" if s.peak_bytes else "",
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    if len(lines) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
