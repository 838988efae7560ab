#!/usr/bin/env python3
"""Times whole runs on simulated studies, beside DSS, limma and lme4 on the same files.

    bench_run.py BINARY [CASE ...] [--scratch DIR]

`genome` needs 16 GB of free disk and `cohort` 25 GB. Everything is removed afterwards.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from timing import Cost, measure

DSS = """
suppressMessages(library(DSS)); sheet <- read.csv('data/samples.csv')
read <- function(path) { x <- data.table::fread(file.path('data', path), nThread = 1)
  data.frame(chr = x$V1, pos = x$V2, N = x$V5 + x$V6, X = x$V5) }
study <- makeBSseqData(lapply(sheet$path, read), sheet$sample); groups <- split(sheet$sample, sheet$group)
invisible(callDMR(DMLtest(study, groups$tumour, groups$normal, smoothing = TRUE, ncores = 1)))
"""
LIMMA = """
sheet <- read.csv('data/samples.csv'); x <- data.table::fread('data/betas.tsv', nThread = 1)
y <- qlogis(as.matrix(x[, sheet$sample, with = FALSE]))
invisible(limma::eBayes(limma::lmFit(y, model.matrix(~ age + batch, sheet))))
"""
LME4 = """
sheet <- read.csv('data/samples.csv'); y <- as.matrix(read.delim('data/betas.tsv', nrows = {loci})[-(1:2)])
for (i in seq_len({loci})) suppressMessages(lme4::lmer(asin(2 * y[i, ] - 1) {design}, sheet))
"""


@dataclass
class Bench:
    binary: str
    folder: Path
    loci: int = 0

    def simulate(self, loci: int, options: str = "", gigabytes: float = 1) -> None:
        for old in self.folder.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        if shutil.disk_usage(self.folder).free < gigabytes * 1e9:
            sys.exit(f"this case needs {gigabytes} GB of free disk; choose another --scratch")
        command = [self.binary, "simulate", "--out", "data", "--quiet", "--loci", str(loci), *options.split()]
        subprocess.run(command, cwd=self.folder, check=True)
        self.loci = loci
        print(f"\n{loci:,} loci {options}")

    def time(self, label: str, *words: str, repeats: int = 1) -> Cost:
        return measure(label, [self.binary, *words, "--quiet"], self.folder, self.loci, "locus", repeats)

    def run(self, design: str = "~ group", options: str = "", repeats: int = 1) -> Cost:
        words = ["run", "--samples", "data/samples.csv", "--design", design, "--test", design.split()[1]]
        words += [f"--matrix=data/{path.name}" for path in (self.folder / "data").glob("betas*")]
        command = [self.binary, *words, "--out", "run", "--quiet", *options.split()]
        clear = partial(shutil.rmtree, self.folder / "run", ignore_errors=True)
        label = f"run {design[:36]} {options}"
        return measure(label, command, self.folder, self.loci, "locus", repeats, clear)

    def cold_draws(self) -> None:
        """Times a query of an archive that is in no cache."""
        os.sync()
        for path in (self.folder / "run" / "posterior").iterdir():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.time("draws of 10 kb", "draws", "run", "--region", "chr2:5000000-5010000")

    def stages(self) -> None:
        seconds = json.loads((self.folder / "run" / "summary.json").read_text())["seconds"]
        print(
            "   ",
            ", ".join(f"{stage} {1e6 * own / self.loci:.2f}" for stage, own in seconds.items()),
            "µs a locus",
        )

    def sizes(self) -> None:
        archive = sum(path.stat().st_size for path in (self.folder / "run" / "posterior").iterdir())
        report = (self.folder / "run" / "report.html").stat().st_size
        whole = sum(path.stat().st_size for path in (self.folder / "run").rglob("*"))
        print(
            f"    bytes a locus: folder {whole / self.loci:.0f}, archive {archive / self.loci:.1f}", end="; "
        )
        print(f"report {report / 1e6:.1f} MB")

    def r(self, label: str, script: str, loci: int = 0, repeats: int = 1) -> Cost:
        return measure(label, ["Rscript", "-e", script], self.folder, loci or self.loci, "locus", repeats)


def dss(bench: Bench) -> None:
    bench.simulate(300_000)
    ours = bench.run(options="--threads 1", repeats=5)
    print(f"DSS takes {bench.r('DSS', DSS).cpu / ours.cpu:.0f} times the CPU")


def limma(bench: Bench) -> None:
    bench.simulate(134_386, "--samples 141 --data betas --design continuous")
    ours = bench.run("~ age + batch", "--threads 1", repeats=5)
    bench.stages()
    print(f"limma takes {bench.r('fread and limma', LIMMA, repeats=3).cpu / ours.cpu:.1f} times the CPU")


def mixed(bench: Bench) -> None:
    bench.simulate(200_000, "--samples 26 --data betas --design paired")
    fixed = bench.run(repeats=3)
    for design in ["~ group + (1|patient)", "~ group + (1|patient) + (1|batch)"]:
        ours = bench.run(design, repeats=3)
        few, many = (
            bench.r(f"lme4, {loci} loci", LME4.format(loci=loci, design=design), loci) for loci in (1, 301)
        )
        lme4 = (many.cpu - few.cpu) / 300 * bench.loci
        print(f"{ours.cpu / fixed.cpu:.2f} times the fixed-effects CPU; lme4 takes {lme4 / ours.cpu:.0f}")


def wide(bench: Bench) -> None:
    def cost(samples: int, data: str, *designs: str) -> list[float]:
        """Families of three lie at random on chips of eight, and x0 to x99 are noise."""
        bench.simulate(5000, f"--samples {samples} --data {data}")
        sheet, noise = bench.folder / "data/samples.csv", random.Random(1)
        header, *rows = sheet.read_text().splitlines()
        lines = [[header, "family", "chip", *names]]
        for sample, (row, place) in enumerate(zip(rows, noise.sample(range(samples), samples), strict=True)):
            lines.append([row, f"f{sample // 3}", f"c{place // 8}", *(f"{noise.gauss():.4f}" for _ in names)])
        sheet.write_text("".join(",".join(line) + "\n" for line in lines))
        return [bench.run(f"~ group + {design}", "--threads 1", repeats=3).cpu for design in designs]

    names = [f"x{index}" for index in range(100)]
    two, many, crossed = "x0 + x1", " + ".join(names), "(1|family) + (1|chip)"
    betas, counts = cost(300, "betas", two, many, crossed), cost(300, "counts", two, many)
    ratios = {
        "3,000 samples against 300": cost(3000, "betas", two)[0] / betas[0],
        "100 covariates against 2": betas[1] / betas[0],
        "the same, for counts": counts[1] / counts[0],
        "crossed levels, 1,000 samples against 300": cost(1000, "betas", crossed)[0] / betas[2],
    }
    print(*(f"{label}: {ratio:.1f} times the CPU" for label, ratio in ratios.items()), sep="\n")


def contigs(bench: Bench) -> None:
    bench.simulate(2_000_000, "--contigs 1", 4)
    one = bench.run()
    bench.simulate(2_000_000, "--contigs 200000", 4)
    print(f"200,000 contigs take {bench.run().cpu / one.cpu:.2f} times the CPU")
    bench.stages()


def commands(bench: Bench) -> None:
    bench.simulate(2_800_000, gigabytes=6)
    bench.run(options="--threads 1 --archive compact")
    bench.stages()
    bench.sizes()
    bench.time("call of a compact run", "call", "run", "--min-loci", "3")
    bench.run(options="--threads 1 --as-published")
    bench.run(options="--threads 1")
    bench.stages()
    bench.sizes()
    bench.time("import", "import", "--samples", "data/samples.csv", "--out", "store")
    bench.time("qc", "qc", "--samples", "data/samples.csv", "--store", "store", "--out", "checks")
    bench.time("call", "call", "run", "--min-loci", "3")
    bench.time("call with another delta", "call", "run", "--delta", "0.1")
    bench.time("report", "report", "run")
    bench.time("export of the loci as text", "export", "run", "--tsv")
    bench.time("export of the tracks", "export", "run", "--tracks")
    bench.time("plot as PNG", "plot", "run", "--rank", "1", "--out", "best.png")
    bench.time("enrich", "enrich", "run", "--features", "data/truth.bed")
    bench.time("lis", "lis", "run/sites.tsv.gz", "--out", "lis")
    bench.time("query of the called regions", "query", "run", "--regions", "run/regions.bed")
    bench.cold_draws()


def options(bench: Bench) -> None:
    """Each option's CPU over a plain run's. The panel's two types are the first two samples."""
    for loci in (20_000, 500_000):
        bench.simulate(loci, "--samples 20")
        files = [(bench.folder / f"data/s{sample}.cov").open().readlines(1 << 18) for sample in (1, 2)]
        one, other = ({",".join(row[:2]): row[3] for row in map(str.split, lines)} for lines in files)
        places = [place for place in one if place in other][::10]
        rows = [f"{place},{one[place]},{other[place]}\n" for place in places]
        (bench.folder / "panel.csv").write_text("".join(["chrom,pos,one,other\n", *rows]))
        plain, two = bench.run(options="--threads 1", repeats=2), "--keep sample=s1,s2 --no-replicates"
        for option in ["--cell-types panel.csv", "--latent-factors 3", "--variability", two]:
            print(
                f"{bench.run(options=f'--threads 1 {option}', repeats=2).cpu / plain.cpu:.2f} times the CPU"
            )


def genome(bench: Bench) -> None:
    bench.simulate(2_800_000, gigabytes=6)
    tenth = bench.run(options="--threads 2 --archive compact", repeats=2)
    bench.simulate(28_000_000, gigabytes=16)
    one = bench.run(options="--threads 1")
    bench.stages()
    two = bench.run(options="--threads 2")
    print(f"{two.cpu / tenth.cpu:.1f} times a tenth's CPU; two threads gain {one.seconds / two.seconds:.2f}")
    bench.time("report", "report", "run")
    bench.sizes()
    bench.cold_draws()


def cohort(bench: Bench) -> None:
    for samples in (250, 1000):
        bench.simulate(900_000, f"--samples {samples} --data betas", 15)
        bench.run()
    bench.stages()
    bench.simulate(3_000_000, "--samples 100 --gzip", 25)
    bench.run()


CASES: dict[str, Callable[[Bench], None]] = {
    case.__name__: case for case in [dss, limma, mixed, wide, contigs, commands, options, genome, cohort]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: the first three)")
    parser.add_argument("--scratch", type=Path, help="where to put the files")
    args = parser.parse_args()
    for case in args.cases or list(CASES)[:3]:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            CASES[case](Bench(str(args.binary.resolve()), Path(folder)))


if __name__ == "__main__":
    main()
