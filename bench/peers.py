#!/usr/bin/env python3
"""Times bucketlake beside its peers on the same files, and holds it to its targets.

    make bench
    make bench BENCH_ARGS='--only wide,narrow --scale 0.1'
    make bench BENCH_ARGS='--only inputs'

Every run starts from the same state, and every result's rows are checked by a checksum of their values. Each section's
figures are printed when it ends, and all targets again at the end. Inputs and Spark's loaded tables are kept in --dir,
so the first run takes longer. At full scale it needs about 50 GB of disk.
"""

import argparse
import math
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import chart, report
from harness.data import Inputs
from harness.measure import Outcome, log
from harness.process import TOOLS, BenchError
from harness.sections import DEFAULT_SECTIONS, SECTIONS, Session


def section_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in SECTIONS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(SECTIONS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    sections = f"from {', '.join(SECTIONS)} (default all but inputs and join)"
    add("--only", type=section_names, default=DEFAULT_SECTIONS, metavar="A,B", help=sections)
    add("--scale", type=float, default=1.0, help="multiplies every size; the targets are set for 1")
    add("--runs", type=int, default=3, help="runs of each contender (default 3)")
    add(
        "--long-runs",
        type=int,
        default=1,
        help="runs at full size, on MinIO, on a small budget and of Spark (default 1)",
    )
    add("--dir", type=Path, default=TOOLS / "bench", help="the work folder (default .tools/bench)")
    add("--json", action="store_true", help="print JSON, not Markdown")
    add("--svg", type=Path, metavar="FILE", help="also draw the upserts against the peers")
    args = parser.parse_args()
    if not 0 < args.scale < math.inf or min(args.runs, args.long_runs) < 1:
        parser.error("--scale, --runs and --long-runs must be above 0")
    if args.svg and not {"wide", "narrow", "tpch", "full", "spark"} & set(args.only):
        parser.error("--svg needs the wide, narrow, tpch, full or spark section")
    if args.svg and not args.svg.parent.is_dir():
        parser.error(f"--svg: there is no folder {args.svg.parent}")
    return args


def run_section(name: str, args: argparse.Namespace, earlier: Outcome) -> tuple[Outcome, bool]:
    """Gives what the section found, also if it failed part of the way, and whether it did."""
    folder, outcome, started = args.dir.resolve(), Outcome(), time.monotonic()
    inputs = Inputs(folder / "inputs")
    scratch = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=folder))
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)  # every contender spills to the same disk
    try:
        SECTIONS[name](Session(inputs, scratch, args.scale, args.runs, args.long_runs, earlier, outcome))
    except Exception as error:
        log(f"{name}: {error if isinstance(error, BenchError) else traceback.format_exc()}")
        reason = str(error).partition("\n")[0]
        outcome.notes.append(f"**The {name} section failed:** {reason}")
        return outcome, True
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        log(f"{name}: the section took {time.monotonic() - started:.0f} s")
    return outcome, False


def main() -> int:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    conditions, everything, failures = report.conditions(args.scale), Outcome(), []
    # With --json, standard output holds only the JSON.
    markdown = sys.stderr if args.json else sys.stdout
    print(conditions, file=markdown, flush=True)
    for name in (name for name in SECTIONS if name in args.only):
        outcome, failed = run_section(name, args, everything)
        print(f"\n## {name}\n\n{report.as_markdown(outcome)}", file=markdown, flush=True)
        everything.extend(outcome)
        if failed:
            failures.append(outcome.notes[-1])
    if args.json:
        print(report.as_json(conditions, everything))
    elif len(args.only) > 1:
        bounded = [target for target in everything.targets if target.bound is not None]
        print(f"\n## All targets\n\n{report.as_markdown(Outcome(targets=bounded, notes=failures))}")
    if args.svg:
        args.svg.write_text(chart.draw(conditions, everything))
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
