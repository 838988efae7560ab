#!/usr/bin/env python3
"""Checks that a build for another processor gives the same bits as this one's, and the golden draws.

compare_builds.py target/release/methwave 'qemu-aarch64 -L /usr/aarch64-linux-gnu /path/to/methwave'
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ARCHIVES = Path(__file__).resolve().parents[1] / "formats/samples"
RUN = "run --samples data/samples.csv --test group --out run --draws 70 --variances --design"
BETAS = "--matrix data/betas.tsv"
# The commands of each case. The last one leaves a run in `run`.
CASES = {
    "the demo": ["demo --out run"],
    "sparse counts": ["simulate --out data --loci 6000 --contigs 9 --coverage 2", f"{RUN} ~group+age"],
    "crossed levels": [
        "simulate --out data --loci 3000 --data betas --design paired --samples 20",
        f"{RUN} ~group+(1|patient)+(1|batch) {BETAS} --archive compact",
    ],
    "many covariates": ["simulate --out data --loci 2000 --samples 30", f"{RUN} ~group+ns(age,9)"],
    "as published": [
        "simulate --out data --loci 3000 --data betas",
        f"{RUN} ~group {BETAS} --as-published --prior spike-slab",
    ],
}


def output(command: list[str], line: str, folder: Path) -> bytes:
    return subprocess.check_output([*command, "--quiet", *line.split()], cwd=folder)


def results(command: list[str], lines: list[str]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for line in lines:
            output(command, line, folder)
        tables = [*folder.glob("run/*.parquet"), *folder.glob("run/*.tsv")]
        draws = output(command, "draws run --region chr1:1-50000", folder)
        return {"draws": draws} | {table.name: table.read_bytes() for table in tables}


def lacks_golden_draws(command: list[str], golden: Path) -> bool:
    found = b"".join(
        output(command, f"draws . --region {contig}", golden.parent) for contig in ["chr1", "chr2"]
    )
    return not set(golden.read_bytes().splitlines()) <= set(found.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("other", type=shlex.split, help="the other build's command, with absolute paths")
    args = parser.parse_args()
    faults = [str(path) for path in ARCHIVES.glob("*/*/draws.tsv") if lacks_golden_draws(args.other, path)]
    print("golden draws:", ", ".join(faults) or "the same", flush=True)
    for case, lines in CASES.items():
        own, other = results([str(args.binary.resolve())], lines), results(args.other, lines)
        differing = [name for name in own if own[name] != other.get(name)]
        print(f"{case}:", ", ".join(differing) or "the same", flush=True)
        faults += differing
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
