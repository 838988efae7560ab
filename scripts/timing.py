"""Measures a command's time and memory, for the benchmarks."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    system: float
    mebibytes: float


def measure(label: str, command: list[str], folder: Path, units: int, unit: str, repeats: int = 1) -> Cost:
    """Prints and returns the least cost of some repeats. Peak memory includes mapped pages."""
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{label} failed")
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        costs.append(
            Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_stime, mebibytes)
        )
    cost = min(costs, key=lambda cost: cost.cpu)
    print(
        f"{label:46}{cost.seconds:8.2f} s{cost.cpu:8.2f} s CPU ({cost.system:.2f} system)"
        f"{1e9 * cost.cpu / units:9.1f} ns a {unit}{cost.mebibytes:6.0f} MiB",
        flush=True,
    )
    return cost
