"""The outcome as Markdown or JSON."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from harness import hudi
from harness.measure import Outcome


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
            "delta-rs": version("deltalake"),
            "Spark": version("pyspark"),
            "Hudi": hudi.VERSION,
        },
    )


def as_json(conditions: Conditions, outcome: Outcome) -> str:
    return json.dumps(
        {
            "conditions": asdict(conditions),
            "targets": [asdict(t) | {"met": t.met} for t in outcome.targets],
            "series": [asdict(s) | {"median": s.median} for s in outcome.series],
            "notes": outcome.notes,
        }
    )


def as_markdown(conditions: Conditions, outcome: Outcome) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in conditions.versions.items())
    targets = (
        [t.work, t.measure, f"{t.sense} {t.bound:g}x", f"{t.ratio:.2f}x", "met" if t.met else "**missed**"]
        for t in outcome.targets
    )
    series = (
        [
            s.work,
            s.contender,
            f"{s.median:.2f}",
            f"{min(s.seconds):.2f} to {max(s.seconds):.2f}" if len(s.seconds) > 1 else "",
            str(len(s.seconds)),
            f"{s.peak_bytes / 2**20:,.0f}" if s.peak_bytes else "",
        ]
        for s in outcome.series
    )
    parts = [
        f"{conditions.hardware()}. {versions}.",
        _table(["work", "measure", "target", "measured", "result"], targets),
        _table(["work", "contender", "median seconds", "spread", "runs", "peak MiB"], series),
        "\n".join(f"- {note}" for note in outcome.notes),
    ]
    return "\n\n".join(part for part in parts if part)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    if len(lines) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
