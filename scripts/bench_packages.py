#!/usr/bin/env python3
"""Times a call through each package, beside the command on files, and beside DSS and limma in memory.

    bench_packages.py BINARY [STUDY ...]

It needs Linux, both packages, bsseq, DSS and limma. A call's cost is the CPU time of the session and of the
command, from data in memory to the table of regions, and what it adds to the session's peak memory.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import measure

STUDIES = {
    "small-betas": "--data betas --samples 12 --loci 50000",
    "large-betas": "--data betas --samples 141 --loci 134386",
    "small-counts": "--samples 10 --loci 50000",
    "large-counts": "--samples 10 --loci 1000000",
}
REPEATS = 5

PYTHON = """
import os, re, shutil, sys, methwave, pandas
def memory(kind):
    return int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
sheet, total = pandas.read_csv("samples.csv"), None
if "path" in sheet:
    read = lambda path: pandas.read_csv(path, sep="\\t", names=["chrom", "pos", 2, 3, 4, 5], index_col=[0, 1])
    files = pandas.concat(map(read, sheet.path), axis=1, keys=sheet["sample"]).fillna(0)
    data = files.xs(4, axis=1, level=1).reset_index()
    total = (files.xs(4, axis=1, level=1) + files.xs(5, axis=1, level=1)).reset_index()
else:
    data = pandas.read_csv("betas.tsv", sep="\\t")
size = sum(own.memory_usage().sum() for own in [data, total] if own is not None) / 2**20
open("/proc/self/clear_refs", "w").write("5")
before, seconds = memory("VmRSS"), []
for _ in range(int(sys.argv[1])):
    shutil.rmtree("run", ignore_errors=True)
    start = sum(os.times()[:4])
    options = dict(design="~group", test="group", out="run", threads=1, quiet=True)
    methwave.run(data, sheet, coverage=total, **options).regions
    seconds.append(sum(os.times()[:4]) - start)
print("Python", min(seconds), memory("VmHWM") - before, size)
"""

R = """
memory <- function(kind) as.numeric(sub("kB", "", read.dcf("/proc/self/status", kind))) / 1024
cost <- function(name, repeats, work) {
  invisible(gc()); cat(5, file = "/proc/self/clear_refs"); before <- memory("VmRSS")
  once <- function() { unlink("run", TRUE); sum(system.time(capture.output(invisible(work())))[-3]) }
  cat(name, min(replicate(repeats, once())), memory("VmHWM") - before, object.size(x) / 2^20, "\\n")
}
sheet <- read.csv("samples.csv"); repeats <- as.integer(commandArgs(TRUE)[1]); positions <- NULL
if (is.null(sheet$path)) {
  table <- data.table::fread("betas.tsv", data.table = FALSE); x <- as.matrix(table[sheet$sample])
  positions <- GenomicRanges::GRanges(table$chrom, IRanges::IRanges(table$pos, width = 1))
} else {
  x <- bsseq::read.bismark(sheet$path, colData = data.frame(row.names = sheet$sample), strandCollapse = FALSE,
    BPPARAM = BiocParallel::SerialParam(), verbose = FALSE)
}
cost("R", repeats, function() methwave::regions(methwave::run(
  x, ~group, "group", "run", samples = sheet, positions = positions, threads = 1, quiet = TRUE)))
if (is.matrix(x)) {
  design <- model.matrix(~group, sheet)
  cost("limma", repeats, function() limma::eBayes(limma::lmFit(qlogis(x), design)))
} else if (nrow(x) <= 1e5) {
  suppressMessages(library(DSS)); groups <- split(sheet$sample, sheet$group)
  cost("DSS", 1, function() callDMR(DMLtest(x, groups$tumour, groups$normal, smoothing = TRUE, ncores = 1)))
}
"""


def compare(binary: str, study: str, folder: Path) -> None:
    subprocess.run([binary, "simulate", "--out", folder, "--quiet", *STUDIES[study].split()], check=True)
    words = "run --samples samples.csv --design ~group --test group --out run --threads 1 --quiet"
    command = [binary, *words.split(), *(f"--matrix={path.name}" for path in folder.glob("betas*"))]
    clear = partial(shutil.rmtree, folder / "run", ignore_errors=True)
    files = measure(study, command, folder, int(STUDIES[study].split()[-1]), "locus", REPEATS, clear)
    for session in [[sys.executable, "-c", PYTHON], ["Rscript", "-e", R]]:
        lines = subprocess.check_output([*session, str(REPEATS)], cwd=folder, text=True).splitlines()
        for name, *numbers in map(str.split, lines):
            cpu, added, size = map(float, numbers)
            print(
                f"    {name:8}{cpu:7.2f} s CPU,{cpu / files.cpu:6.2f} times the command;"
                f"{added:5.0f} MiB beside{size:5.0f} of data",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)} (default: all)")
    args = parser.parse_args()
    binary = os.environ["METHWAVE_BIN"] = str(args.binary.resolve())
    for study in args.studies or STUDIES:
        with tempfile.TemporaryDirectory() as folder:
            compare(binary, study, Path(folder))


if __name__ == "__main__":
    main()
