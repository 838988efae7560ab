#!/usr/bin/env python3
"""Sets the error of `smooth` beside BSmooth's and that of DSS's moving average, on the cases with counts.

Each figure is a squared error over the plain difference's: everywhere, and inside the true regions.

    compare_curves.py BINARY SHARED_FOLDER [--seeds 0:5]
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

SCENARIOS = ["counts-6", "counts-36", "counts-uneven-12", "counts-sparse-10", "wgbs-6", "blocks-wgbs-6"]

# Both with their defaults. It writes each one's difference of the groups' smoothed means.
PEERS = """
suppressMessages(library(DSS))
sheet <- read.csv("samples.csv")
tables <- lapply(sheet$path, function(path) {
  calls <- read.delim(path, header = FALSE)
  data.frame(chr = calls$V1, pos = calls$V2, N = calls$V5 + calls$V6, X = calls$V5)
})
data <- sort(makeBSseqData(tables, as.character(sheet$sample)))
places <- data.frame(chrom = as.character(seqnames(data)), pos = start(data))
in_b <- sheet$label == "B"
smoothed <- as.matrix(getMeth(BSmooth(data, BPPARAM = BiocParallel::SerialParam(), verbose = FALSE)))
moving <- function(group) {
  counts <- lapply(c("M", "Cov"), function(type) as.matrix(getCoverage(data[, group], type = type)))
  DSS:::compute.mean.Smooth(counts[[1]], counts[[2]], places$chrom, places$pos, 500)[, 1]
}
places$BSmooth <- rowMeans(smoothed[, in_b], na.rm = TRUE) - rowMeans(smoothed[, !in_b], na.rm = TRUE)
places$DSS <- moving(in_b) - moving(!in_b)
write.csv(places, "peers.csv", row.names = FALSE)
"""


def curves(binary: Path, folder: Path) -> pd.DataFrame:
    """Each method's estimate, at the loci where all have one."""
    run = ["run", "--samples=samples.csv", "--design=~label", "--test=label", "--out=run", "--quiet"]
    subprocess.run([binary.resolve(), *run], cwd=folder, check=True)
    subprocess.run(["Rscript", "-e", PEERS], cwd=folder, check=True, stdout=sys.stderr)
    ours = pd.read_parquet(folder / "run/sites.parquet", columns=["chrom", "pos", "smooth"])
    return ours.merge(pd.read_csv(folder / "peers.csv", dtype={"chrom": str})).dropna()


def errors(case: Any, plain: Any, estimates: pd.DataFrame) -> dict[tuple[str, str], float]:
    table = case.loci.astype({"chrom": str}).assign(truth=case.effect, plain=plain).merge(estimates)
    squares = table[["plain", "smooth", "BSmooth", "DSS"]].sub(table.truth, axis=0) ** 2
    parts = {"everywhere": squares.mean(), "inside": squares[table.truth != 0].mean()}
    return {(part, name): own[name] / own.plain for part, own in parts.items() for name in own.index[1:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seeds", type=lambda text: range(*map(int, text.split(":"))), default=range(5))
    args = parser.parse_args()
    sys.path.insert(0, str(args.shared / "accuracy"))
    cases, score = (importlib.import_module(name) for name in ["cases", "score"])
    rows = {}
    for name, scenario in cases.select(",".join(SCENARIOS)).items():
        source, runs = cases.load(cases.DATA / scenario.source), []
        for seed in args.seeds:
            case = cases.build(scenario, "spiked", seed, source)
            with tempfile.TemporaryDirectory() as scratch:
                cases.write(case, Path(scratch))
                runs.append(errors(case, score.plain_difference(case), curves(args.binary, Path(scratch))))
        rows[name] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
