"""Measures a command's time and memory, for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    system: float
    mebibytes: float
    megabytes_read: float


def measure(
    label: str,
    command: list[str],
    folder: Path,
    units: int,
    unit: str,
    repeats: int = 1,
    before: Callable[[], None] = lambda: None,
) -> Cost:
    """Prints and returns the least cost of some repeats. Peak memory includes mapped pages."""
    costs = []
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{label} failed")
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu, read = usage.ru_utime + usage.ru_stime, usage.ru_inblock * 512 / 1e6
        costs.append(Cost(time.perf_counter() - start, cpu, usage.ru_stime, mebibytes, read))
    cost = min(costs, key=lambda cost: cost.cpu)
    print(
        f"{label:46}{cost.seconds:8.2f} s{cost.cpu:8.2f} s CPU ({cost.system:.2f} system)"
        f"{1e9 * cost.cpu / units:9.1f} ns a {unit}{cost.mebibytes:6.0f} MiB"
        f"{cost.megabytes_read:8.1f} MB from disk",
        flush=True,
    )
    return cost
