"""Measures the workflow's steps on small simulated studies, and prints the tables of docs/cluster.md.

    python3 scripts/sizing.py target/release/methwave

It needs Linux or macOS, about two minutes of CPU and 2 GB in the temporary folder.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Samples and loci.
MEASURED = [(10, 1_000_000), (100, 300_000), (1_000, 50_000), (5_000, 20_000)]
PROJECTED = [
    (100, 28_000_000),
    (1_000, 900_000),
    (1_000, 28_000_000),
    (10_000, 900_000),
    (10_000, 28_000_000),
]
# The wall time that a job should take, and its threads.
JOB_SECONDS, THREADS = 300, 4

DESIGN = "--design ~group+age+sex --test group --archive compact"
STEPS = {
    "parse": "import --samples data/samples.csv --out store --shard 1/1",
    "merge": "import --samples data/samples.csv --out store",
    "plan": f"run --samples data/samples.csv {DESIGN} --store store --out run --plan-only",
    "fit": "fit run",
    "call": "call run",
}


@dataclass
class Cost:
    """A study's CPU seconds for each step, its largest resident set, and its folders, in bytes."""

    samples: int
    loci: int
    seconds: dict[str, float]
    memory: float
    store: float
    run: float


def execute(binary: Path, folder: Path, line: str) -> tuple[float, int]:
    """The CPU seconds and peak bytes of a command on one thread."""
    with subprocess.Popen([str(binary), "--quiet", "--threads=1", *line.split()], cwd=folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"methwave {line} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(binary: Path, samples: int, loci: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        execute(binary, folder, f"simulate --out data --samples {samples} --loci {loci} --gzip")
        usage = {step: execute(binary, folder, line) for step, line in STEPS.items()}
        store, run = (
            sum(path.stat().st_size for path in (folder / name).rglob("*")) for name in ["store", "run"]
        )
    seconds = {step: own for step, (own, _) in usage.items()}
    return Cost(samples, loci, seconds, max(memory for _, memory in usage.values()), store, run)


def project(measured: list[Cost], samples: int, loci: int) -> Cost:
    """Scales the nearest measured study. Only the run's folder does not grow with the samples."""
    base = min(measured, key=lambda cost: abs(math.log(cost.samples / samples)))
    longer, wider = loci / base.loci, samples / base.samples
    seconds = {step: base.seconds[step] * longer * wider for step in STEPS}
    return Cost(samples, loci, seconds, base.memory * wider, base.store * longer * wider, base.run * longer)


def duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 3600 else ("min", 60) if seconds >= 100 else ("s", 1)
    return f"{float(f'{seconds / size:.2g}'):g} {unit}"


def space(size: float) -> str:
    return f"{float(f'{size / 1e9:.2g}'):,g} GB"


def print_table(costs: list[Cost], with_shards: bool) -> None:
    header = ["Samples", "Loci", *(f"`{step}`" for step in STEPS), "Memory a thread", "Store", "Run folder"]
    rows = [header + ["`import_shards`", "`fit_shards`"] * with_shards]
    for cost in costs:
        sizes = map(space, [cost.memory, cost.store, cost.run])
        shards = [
            str(math.ceil(cost.seconds[step] / THREADS / JOB_SECONDS))
            for step in ["parse", "fit"] * with_shards
        ]
        rows.append(
            [f"{cost.samples:,}", f"{cost.loci:,}", *map(duration, cost.seconds.values()), *sizes, *shards]
        )
    rows.insert(1, ["--:"] * len(rows[0]))
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    measured = [measure(binary, samples, loci) for samples, loci in MEASURED]
    print_table(measured, with_shards=False)
    print_table([project(measured, samples, loci) for samples, loci in PROJECTED], with_shards=True)


if __name__ == "__main__":
    main()
