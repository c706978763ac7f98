"""Timing, memory and the record of results, shared by the benchmarks."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
RESULTS = ROOT / "out" / "benchmarks"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_process(command: Sequence[object], **environment: str) -> Cost:
    """Wall time, and the peak resident memory of a process and its workers together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [str(word) for word in command], env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, peak / 1e6)


def measure_command(*arguments: object, **environment: str) -> Cost:
    """The cost of `sketchcomm ARGUMENTS`, start-up included."""
    return measure_process([sys.executable, "-m", "sketchcomm", *arguments], **environment)


def record(name: str, **figures: Any) -> None:
    """Print a benchmark's figures, and keep them in out/benchmarks."""
    figures["machine"] = f"{platform.machine()}, {psutil.cpu_count()} cores"
    text = json.dumps(figures, indent=1, default=float)
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(text)
    print(f"{name}: {text}", flush=True)
