"""Child processes, timed and weighed."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
BUCKETLAKE = TOOLS / "bin" / "bench" / "bucketlake"
DELAYED = BUCKETLAKE.with_name("delayed")
FLOOR = BUCKETLAKE.with_name("floor")
TPCHGEN = TOOLS / "tpchgen" / "bin" / "tpchgen-cli"
# DuckLake's extension needs an older DuckDB, so it has an interpreter of its own.
DUCKLAKE_PYTHON = TOOLS / "duckdb" / "bin" / "python"

Command = list[str | Path]


class BenchError(Exception):
    """A contender failed, or gave a wrong result."""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    # These are 0 or empty where they were not measured.
    peak_bytes: int = 0
    cpu_seconds: float = 0
    stages: dict[str, float] = field(default_factory=dict)
    requests: dict[str, int] = field(default_factory=dict)


def run(command: Command) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, cwd=ROOT / "bench")
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            child.terminate()
            child.wait()
            raise
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            name = " ".join(Path(word).name for word in command[:3])
            raise BenchError(f"{name} exited with {child.returncode}\n{errors.read()}")
        return Finished(output.read(), seconds, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)


def worker(name: str) -> Command:
    return [DUCKLAKE_PYTHON if name == "ducklake" else sys.executable, "-m", f"harness.{name}_worker"]


def ask(name: str, *arguments: str | Path) -> tuple[Finished, Any]:
    """Runs a worker. The times are the worker's own, without the interpreter's start-up and imports."""
    done = run([*worker(name), *arguments])
    seconds, cpu_seconds, answer = json.loads(done.output)
    return Finished(done.output, seconds, done.peak_bytes, cpu_seconds), answer


def idle_bytes(scratch: Path) -> int:
    """The resident memory of a load that is still waiting for its input."""
    command: Command = [BUCKETLAKE, "load", scratch / "idle", "-", "--format", "csv", "--key", "key"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        time.sleep(0.5)
        status = Path(f"/proc/{child.pid}/status").read_text()
        child.kill()
    if "VmHWM:" not in status:
        raise BenchError("an idle load did not wait for its input")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024
