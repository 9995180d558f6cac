#!/usr/bin/env python3
"""Times bucketlake beside its peers on the same files, and holds it to its targets.

    make bench
    make bench BENCH_ARGS='--only wide,narrow --scale 0.1'

Contenders take turns, every run starts from the same state, and every result's rows are counted.
Inputs and Spark's loaded tables are kept in --dir, so the first run takes longer. At full scale the
`full` section needs about 35 GB of disk.
"""

import argparse
import math
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from harness import chart, report
from harness.data import Inputs
from harness.measure import Outcome, log
from harness.process import TOOLS, BenchError
from harness.sections import SECTIONS, Session


def section_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in SECTIONS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(SECTIONS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--only", type=section_names, default=list(SECTIONS), metavar="A,B", help=f"from {', '.join(SECTIONS)}")
    add("--scale", type=float, default=1.0, help="multiplies every size; the targets are set for 1")
    add("--runs", type=int, default=3, help="runs of each contender (default 3)")
    add("--long-runs", type=int, default=1, help="runs of Spark, and in the full and memory sections (default 1)")
    add("--dir", type=Path, default=TOOLS / "bench", help="the work folder (default .tools/bench)")
    add("--json", action="store_true", help="print JSON, not Markdown")
    add("--svg", type=Path, metavar="FILE", help="also draw the wide and narrow upserts")
    args = parser.parse_args()
    if not 0 < args.scale < math.inf or min(args.runs, args.long_runs) < 1:
        parser.error("--scale, --runs and --long-runs must be above 0")
    if args.svg and not {"wide", "spark", "narrow"} & set(args.only):
        parser.error("--svg needs the wide, spark or narrow section")
    if args.svg and not args.svg.parent.is_dir():
        parser.error(f"--svg: there is no folder {args.svg.parent}")
    return args


def main() -> int:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    inputs = Inputs(args.dir.resolve() / "inputs")
    outcome = Outcome()
    failed = False
    for name, section in SECTIONS.items():
        # Spark takes its turns in the wide section if that runs.
        if name not in args.only or (name == "spark" and "wide" in args.only):
            continue
        started = time.monotonic()
        scratch = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=args.dir.resolve()))
        os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)  # every contender spills to the same disk
        try:
            section(Session(inputs, scratch, args.scale, args.runs, args.long_runs, "spark" in args.only, outcome))
        except BenchError as error:
            failed = True
            outcome.notes.append(f"**The {name} section failed:** {str(error).splitlines()[0]}")
            log(f"{name}: {error}")
        finally:
            shutil.rmtree(scratch)
        log(f"{name}: the section took {time.monotonic() - started:.0f} s")
    conditions = report.conditions(args.scale)
    print(report.as_json(conditions, outcome) if args.json else report.as_markdown(conditions, outcome))
    if args.svg:
        args.svg.write_text(chart.draw(conditions, outcome))
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
