#!/usr/bin/env python3
"""Times the wide upsert on one and two one-core workers, beside one process on as many cores.

    make cluster-bench
    make cluster-bench BENCH_ARGS='--scale 4 --tables /dev/shm'

The table is in a folder that all share. Temporal's development server and the client run beside the workers, on
any core. Contenders take turns, every run starts from the same table, and every result's rows are checked.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import report
from harness.contenders import Bucketlake
from harness.data import REFERENCE_ROWS, Input, Inputs
from harness.measure import Outcome, log
from harness.process import BUCKETLAKE, TOOLS, BenchError, Command, Finished, run

CLUSTER = BUCKETLAKE.with_name("bucketlake-cluster")
TEMPORAL = TOOLS / "temporal" / "bin" / "temporal"


@contextmanager
def serving(command: Command, ready: str) -> Iterator[None]:
    """Keeps a process running, from when it has said that it is ready."""
    with tempfile.NamedTemporaryFile() as said, subprocess.Popen(command, stdout=said, stderr=said) as child:
        try:
            deadline = time.monotonic() + 60
            while ready not in (text := Path(said.name).read_text()):
                if child.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command} did not start\n{text}")
                time.sleep(0.1)
            yield
        finally:
            child.terminate()


def start_temporal(stack: ExitStack) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]
    os.environ.update(TEMPORAL_CONFIG_FILE=os.devnull, TEMPORAL_VERSION_CHECK_DISABLED="1")
    settings = ["--headless", "--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    address = f"127.0.0.1:{port}"
    command: Command = [TEMPORAL, "server", "start-dev", "--ip", "127.0.0.1", "--port", port, *settings]
    stack.enter_context(serving(command, f":{port}"))
    return address


class Workers(Bucketlake):
    """A worker on each of some cores, with a task queue of their own."""

    def __init__(self, stack: ExitStack, address: str, cores: Sequence[int], like: Bucketlake) -> None:
        super().__init__(like.scratch, like.work)
        self._loaded = like.loaded()
        self.connection = ["--address", address, "--task-queue", f"workers-{len(cores)}"]
        for core in cores:
            command: Command = ["taskset", "--cpu-list", str(core), CLUSTER, "worker", *self.connection]
            stack.enter_context(serving([*command, "--memory", str(self.memory)], "waiting for work"))

    def upsert(self, table: Path, changes: Input) -> Finished:
        done = run([CLUSTER, "load", table, changes.path, *self.work.layout(), *self.connection, "--json"])
        said = json.loads(done.output)
        log(f"seconds {said['seconds']}, requests {said['requests']}")
        return Finished(done.output, done.seconds)


def race(stack: ExitStack, args: argparse.Namespace) -> Outcome:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise BenchError("this needs two cores")
    inputs, rows = Inputs(args.dir.resolve() / "inputs"), round(REFERENCE_ROWS["wide"] * args.scale)
    work = inputs.orders("wide", rows)
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=(args.tables or args.dir).resolve())))
    one_core, two_cores = Bucketlake(scratch, work), Bucketlake(scratch, work)
    one_core.cores, two_cores.cores, one_core._loaded = cores[:1], cores, two_cores.loaded()
    address = start_temporal(stack)
    contenders = {
        "one worker": Workers(stack, address, cores[:1], two_cores),
        "two workers": Workers(stack, address, cores, two_cores),
        "one process on one core": one_core,
        "one process on two cores": two_cores,
    }
    outcome = Outcome()
    trials = {name: (contender.upsert_trial(inputs.half(work)), args.runs) for name, contender in contenders.items()}
    one, two, alone_on_one, alone_on_two = outcome.race("Wide 50% upsert", trials).values()
    outcome.faster(two, one, 1.4)
    for shared, alone in (one, alone_on_one), (two, alone_on_two):
        outcome.notes.append(f"{shared.contender}: {shared.median / alone.median:.2f}x the time of {alone.contender}")
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--dir", type=Path, default=TOOLS / "bench", help="the work folder (default .tools/bench)")
    parser.add_argument("--tables", type=Path, help="the folder for the tables (default the work folder)")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        print(report.conditions(args.scale), report.as_markdown(race(stack, args)), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
