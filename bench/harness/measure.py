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
    # 0 if it was not measured.
    peak_bytes: int = 0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def add(self, seconds: float, peak_bytes: int = 0) -> None:
        self.seconds.append(seconds)
        self.peak_bytes = max(self.peak_bytes, peak_bytes)
        log(f"{self.work}: {self.contender} {seconds:.2f} s")


@dataclass(frozen=True)
class Target:
    work: str
    measure: str
    ratio: float
    sense: Literal["at least", "at most"]
    bound: float

    @property
    def met(self) -> bool:
        return self.ratio >= self.bound if self.sense == "at least" else self.ratio <= self.bound


@dataclass
class Outcome:
    series: list[Series] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def race(self, work: str, trials: Mapping[str, tuple[Trial, int]]) -> dict[str, Series]:
        """Runs each trial so many times. They take turns, and each round starts with another."""
        names = list(trials)
        results = {name: Series(work, name) for name in names}
        for turn in range(max(runs for _, runs in trials.values())):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                trial, runs = trials[name]
                if turn < runs:
                    done = trial()
                    results[name].add(done.seconds, done.peak_bytes)
        self.series.extend(results.values())
        return results

    def faster(self, ours: Series, other: Series, bound: float) -> None:
        ratio = other.median / ours.median
        self.targets.append(Target(ours.work, f"speed against {other.contender}", ratio, "at least", bound))

    def within(self, ours: Series, other: Series, bound: float) -> None:
        ratio = ours.median / other.median
        self.targets.append(Target(ours.work, f"time against {other.contender}", ratio, "at most", bound))
