#!/usr/bin/env python3
"""Rebuilds the simulation of Lee and Morris (2016, section 4.1) and prints its Table 1.

13 pairs are measured at 75,069 probes, of which 1,901 differ. The paper took its means and its
correlation from CHARM arrays; here the noise is autoregressive along the probes.

    wavelet_paper.py BINARY [--seed N]
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import signal, special

PAIRS, PROBES, DIFFERING = 13, 75_069, 1_901
NEIGHBOUR_CORRELATION = 0.9  # CHARM's probes lie some 37 bases apart
NOISE_SD = {0.1: np.sqrt(0.1), 0.2: np.sqrt(0.2)}  # the paper's s, read as a variance on the logit scale
LISTS = {"δ = 0.05": 0.05, "δ = 0.1": 0.1, "SimBaS < 0.1": None}

Floats = NDArray[np.float64]


def smooth_noise(rng: np.random.Generator, rows: int, link: float = NEIGHBOUR_CORRELATION) -> Floats:
    shocks = rng.normal(size=(rows, PROBES)) * np.sqrt(1 - link**2)
    return np.asarray(signal.lfilter([1], [1, -link], shocks, axis=1))


def true_effect(rng: np.random.Generator) -> Floats:
    """Bumps of 8 to 30 probes on the logit scale."""
    effect = np.zeros(PROBES)
    for first in rng.permutation(PROBES // 100) * 100:
        width = min(int(rng.integers(8, 31)), DIFFERING - int(np.count_nonzero(effect)))
        height = rng.choice([-1, 1]) * rng.uniform(0.4, 1.4)
        effect[first : first + width] = height * (1 - 0.6 * np.linspace(-1, 1, width) ** 2)
    return effect


def write_study(folder: Path, rng: np.random.Generator, noise_sd: float) -> Floats:
    """Writes the sheet and the matrix, and returns the true difference on the 0-1 scale."""
    mean, effect = 1.2 * smooth_noise(rng, 1, 0.98)[0], true_effect(rng)
    tumour = np.arange(2 * PAIRS) % 2
    noise = smooth_noise(rng, 2 * PAIRS) + np.repeat(smooth_noise(rng, PAIRS), 2, axis=0)
    betas = special.expit(mean + np.outer(tumour - 0.5, effect) + noise_sd * noise)
    names = [f"s{index}" for index in range(2 * PAIRS)]
    sheet = {
        "sample": names,
        "group": np.array(["normal", "tumour"])[tumour],
        "pair": np.arange(2 * PAIRS) // 2,
    }
    pd.DataFrame(sheet).to_csv(folder / "samples.csv", index=False)
    loci = pd.DataFrame({"chrom": "chr3", "pos": 37 * np.arange(1, PROBES + 1)})
    loci.join(pd.DataFrame(betas.T.round(5), columns=names)).to_csv(
        folder / "betas.tsv", sep="\t", index=False
    )
    return np.asarray(special.expit(mean + effect / 2) - special.expit(mean - effect / 2))


def analyse(binary: str, folder: Path, options: list[str], truth: Floats) -> dict[str, str | float]:
    """For each list: the probes flagged, the false share of them, and the missed share of those
    that differ by 0.1 or more."""
    out = folder / "run"
    command: list[str | Path] = [
        binary,
        "run",
        "--samples",
        folder / "samples.csv",
        "--matrix",
        folder / "betas.tsv",
        "--quiet",
    ]
    command += ["--design", "~ group + (1|pair)", "--test", "group", "--out", out, "--overwrite", *options]
    subprocess.run(command, check=True)
    sites = pd.read_parquet(out / "sites.parquet")
    row: dict[str, str | float] = {"band": float((sites.band_high - sites.band_low).mean())}
    for name, delta in LISTS.items():
        flagged = sites.simbas < 0.1
        if delta:
            subprocess.run(
                [binary, "call", out, "--fdr", "0.01", "--delta", str(delta), "--quiet"], check=True
            )
            flagged = pd.read_parquet(out / "sites.parquet").bfdr_q <= 0.01
        false = (flagged & (truth == 0)).sum() / max(flagged.sum(), 1)
        row[name] = f"{flagged.sum()} / {false:.3f} / {1 - flagged[np.abs(truth) >= 0.1].mean():.3f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("Each cell is: probes flagged / FPR / FNR at 0.1.\n")
    print("| s | Estimator | Model |", " | ".join(LISTS), "| Band width over the independent model's |")
    print("|---" * 7 + "|")
    for level, noise_sd in NOISE_SD.items():
        with tempfile.TemporaryDirectory() as scratch:
            truth = write_study(Path(scratch), np.random.default_rng(args.seed), noise_sd)
            for estimator, pairs in itertools.product(["published", "default"], ["mixed", "paired"]):
                options = ["--as-published"] * (estimator == "published")
                options += ["--paired-differences"] * (pairs == "paired")
                rows = {
                    model: analyse(args.binary, Path(scratch), [*options, "--wavelet", wavelet], truth)
                    for model, wavelet in [("Indep", "none"), ("Wave", "adaptive")]
                }
                for model, row in rows.items():
                    cells = " | ".join(str(row[name]) for name in LISTS)
                    ratio = float(row["band"]) / float(rows["Indep"]["band"])
                    print(f"| {level} | {estimator} | {model}-{pairs} | {cells} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
