"""Makes the stored samples under formats/samples from simulated data.

    python3 scripts/make_format_samples.py target/release/methwave run         # or: posterior, store

Do not make the samples of a released format version again: they are what later releases must read.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "formats/samples"

VERSIONS = {"posterior": 2, "run": 1, "store": 1}

# The options of `simulate` and of `run`. The compact archive spans two row groups, its 20 samples are folded
# into sixteen residuals, and 70 draws span two blocks of the generator and two trees.
ARCHIVES = {
    "bytes": ("--samples 6 --loci 300 --coverage 5", "--archive bytes"),
    "compact": ("--samples 20 --loci 2102 --data betas", "--matrix data/betas.tsv --archive compact"),
}
RUN = ("--samples 8 --loci 500 --design paired", "--archive compact")
GOLDEN_ROWS = 16
# What the stores are imported from.
STORE_INPUTS = {
    "a.cov": "chr1\t10\t10\t75\t3\t1\nchr1\t25\t25\t0\t0\t2\nchrX\t7\t7\t100\t1\t0\n",
    "b.cov": "chr1\t25\t25\t50\t5\t5\nchrX\t7\t7\t25\t2\t6\n",
    "betas.csv": "chrom,pos,probe,b,a\nchr2,100000,cg1,0.25,NA\nchr1,7,cg2,1,0.75\n",
    "counts.csv": "sample,file\na,a.cov\nb,b.cov\n",
    "proportions.csv": "sample\na\nb\n",
}


def methwave(binary: Path, folder: Path, line: str) -> str:
    command = [str(binary), "--quiet", *line.split()]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def analyse(binary: Path, folder: Path, design: str, options: tuple[str, str]) -> Path:
    """Relative paths keep the temporary folder's name out of the run."""
    methwave(binary, folder, f"simulate --out data --overwrite --contigs 2 --share 0.2 {options[0]}")
    run = f"run --samples data/samples.csv --design {design} --test group --draws 70 --out run --overwrite"
    methwave(binary, folder, f"{run} {options[1]}")
    return folder / "run"


def farthest(row: str) -> float:
    """How far a row's most extreme draw lies from the rest."""
    draws = [float(cell) for cell in row.split("\t")[2:]]
    low, middle, high = statistics.quantiles(draws)
    return max(abs(draw - middle) for draw in draws) / max(high - low, 1e-9)


def make_archives(binary: Path, folder: Path, target: Path) -> None:
    for name, options in ARCHIVES.items():
        shutil.copytree(analyse(binary, folder, "~group", options) / "posterior", target / name / "posterior")
        golden = []
        for contig in ["chr1", "chr2"]:
            header, *rows = methwave(binary, folder, f"draws run --region {contig}").splitlines(keepends=True)
            chosen = {*rows[:: 2 * len(rows) // GOLDEN_ROWS], rows[-1], max(rows, key=farthest)}
            golden += [row for row in rows if row in chosen]
        (target / name / "draws.tsv").write_text("".join([header, *golden]), newline="\n")


def make_run(binary: Path, folder: Path, target: Path) -> None:
    """A later release repeats the scan and the report, so they are left out."""
    run = analyse(binary, folder, "~group+(1|patient)", RUN)
    shutil.copytree(
        run, target, ignore=shutil.ignore_patterns(".lock", "scan-*", "report.html", "*_mqc.json")
    )
    summary = json.loads((target / "summary.json").read_text()) | {"seconds": {}}
    (target / "summary.json").write_text(json.dumps(summary) + "\n", newline="\n")


def make_stores(binary: Path, folder: Path, target: Path) -> None:
    for name, text in STORE_INPUTS.items():
        (folder / name).write_text(text, newline="\n")
    for name, options in {"counts": "", "proportions": "--matrix betas.csv"}.items():
        methwave(binary, folder, f"import --samples {name}.csv {options} --out {name}")
        shutil.copytree(folder / name, target / name, ignore=shutil.ignore_patterns(".lock"))


def main() -> None:
    makers = {"posterior": make_archives, "run": make_run, "store": make_stores}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("sample", choices=makers)
    arguments = parser.parse_args()
    target = SAMPLES / f"{arguments.sample}-v{VERSIONS[arguments.sample]}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        makers[arguments.sample](arguments.binary.resolve(), folder, folder / "sample")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder / "sample", target)


if __name__ == "__main__":
    main()
