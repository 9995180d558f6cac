"""Runs that take turns, their medians, and the targets that they are held to."""

import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.process import Finished

# A trial prepares its own state, does the timed work, checks it and removes what it wrote.
Trial = Callable[[], Finished]


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Series:
    """One contender's runs of one piece of work."""

    work: str
    contender: str
    seconds: list[float] = field(default_factory=list)
    # These are 0 or empty where they were not measured. The stages and requests are the last run's.
    cpu_seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    stages: dict[str, float] = field(default_factory=dict)
    requests: dict[str, int] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def median_cpu(self) -> float:
        return statistics.median(self.cpu_seconds)

    def add(self, done: Finished) -> None:
        self.seconds.append(done.seconds)
        self.cpu_seconds.append(done.cpu_seconds)
        self.peak_bytes = max(self.peak_bytes, done.peak_bytes)
        self.stages = done.stages
        self.requests = done.requests
        log(f"{self.work}: {self.contender} {done.seconds:.2f} s")


@dataclass(frozen=True)
class Target:
    """A ratio, and its bound. One with no bound is only reported."""

    work: str
    measure: str
    ratio: float
    sense: Literal["at least", "at most"]
    bound: float | None

    @property
    def met(self) -> bool | None:
        if self.bound is None:
            return None
        return self.ratio >= self.bound if self.sense == "at least" else self.ratio <= self.bound


@dataclass
class Outcome:
    series: list[Series] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def extend(self, other: "Outcome") -> None:
        self.series += other.series
        self.targets += other.targets
        self.notes += other.notes

    def race(self, work: str, trials: Mapping[str, tuple[Trial, int]]) -> dict[str, Series]:
        """Runs each trial so many times. They take turns, and each round starts with another."""
        names = list(trials)
        results = {name: Series(work, name) for name in names}
        try:
            for turn in range(max(runs for _, runs in trials.values())):
                first = turn % len(names)
                for name in names[first:] + names[:first]:
                    trial, runs = trials[name]
                    if turn < runs:
                        results[name].add(trial())
        finally:
            self.series.extend(series for series in results.values() if series.seconds)
        return results

    def faster(self, ours: Series, other: Series, bound: float | None) -> None:
        ratio = other.median / ours.median
        self.targets.append(Target(ours.work, f"speed against {other.contender}", ratio, "at least", bound))

    def within(self, ours: Series, other: Series, bound: float | None) -> None:
        self.at_most(ours.work, f"time against {other.contender}", ours.median / other.median, bound)

    def at_most(self, work: str, measure: str, ratio: float, bound: float | None) -> None:
        self.targets.append(Target(work, measure, ratio, "at most", bound))
