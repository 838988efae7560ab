#!/usr/bin/env python3
"""Error rates and power of --cell-types, --latent-factors, --variability and --no-replicates.

The noise is that of real samples with random labels, but for the simulated reads of --no-replicates.

    option_accuracy.py BINARY SHARED [--seeds 0:30] [--only SCENARIO,...] [--by-data]

A name that ends in a hyphen stands for every scenario that starts with it.
"""

import argparse
import dataclasses
import functools
import importlib
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

# Each kind of data's source, its samples in a case, and the size and loci of its true regions.
SOURCES = {
    "arrays": ("alzheimer-pfc-450k-chr22", 20, (0.01, 0.10), (3, 12)),
    "ratios": ("saliva-bsseq-ratios-chr22", 30, (0.02, 0.15), (5, 40)),
    "counts": ("cpgtools-rrbs-chr10", 24, (0.02, 0.25), (5, 40)),
}
SINGLE_SOURCES = ["cpgtools-rrbs-chr10", "lister-wgbs-chr21", "arabidopsis-wgbs"]
MOST_LOCI = 8000
LEVEL = 0.05
TYPES = ["w", "x", "y", "z"]

Rows = Iterator[tuple[str, dict[str, float]]]


@dataclasses.dataclass
class Trial:
    """One seed of a scenario. The seeds take the kinds of data in turn."""

    binary: str
    shared: Path
    seed: int
    folder: Path

    def __post_init__(self) -> None:
        self.cases, self.score = (importlib.import_module(name) for name in ["cases", "score"])
        self.rng = np.random.default_rng([self.seed, 2])
        self.scenario = self.cases.Scenario(*list(SOURCES.values())[self.seed % 3])

    def build(self, kind: str, **changes: Any) -> Any:
        scenario = dataclasses.replace(self.scenario, **changes)
        return self.cases.build(scenario, kind, self.seed, load(self.shared, scenario.source))

    def run(self, case: Any, design: str, *options: str) -> dict[str, float]:
        """The regions against the truth."""
        if not (self.folder / "samples.csv").exists():
            self.cases.write(case, self.folder)
        command = [self.binary, "run", "--samples", "samples.csv", "--design", design, "--test", "label"]
        command += ["--out", "run", "--overwrite", "--quiet", "--draws", "20", "--archive", "compact"]
        command += ["--matrix", "betas.tsv"] if case.depth is None else []
        subprocess.run([*command, *options], check=True, cwd=self.folder)
        spans = self.score.locus_spans(case.loci, self.score.read_bed(self.folder / "run/regions.bed"))
        return dict(self.score.measure(case, spans))


@functools.cache
def load(shared: Path, name: str) -> tuple[Any, ...]:
    loci, sheet, values, depth = importlib.import_module("cases").load(shared / "data" / name)
    return loci[:MOST_LOCI], sheet, values[:, :MOST_LOCI], None if depth is None else depth[:, :MOST_LOCI]


def in_b(case: Any) -> Any:
    return (case.samples.label == "B").to_numpy()


def proportions(case: Any) -> Any:
    return case.values if case.depth is None else case.values / np.where(case.depth > 0, case.depth, np.nan)


def switch(case: Any, share: Any, level: Any, rng: np.random.Generator) -> None:
    """Replaces a share of each sample's molecules at each locus by ones of another level."""
    if case.depth is None:
        case.values += share * (level - case.values)
    else:
        gained = rng.binomial(case.depth - case.values, share * level)
        case.values += gained - rng.binomial(case.values, share * (1 - level))


def in_runs(case: Any, values: Any) -> Any:
    """Gives each eight neighbouring loci the same one of some values."""
    return values[..., np.arange(len(case.loci)) // 8]


def add_batch(case: Any, rng: np.random.Generator, share: float, size: float) -> None:
    """A batch that holds 80% of group B and 20% of group A, and acts at a share of the loci."""
    batch, loci = in_b(case).copy(), len(case.loci)
    for group in [in_b(case), ~in_b(case)]:
        batch[rng.permutation(np.flatnonzero(group))[: round(0.2 * group.sum())]] ^= True
    sizes = np.minimum(np.abs(rng.normal(0, size, loci)), 0.9) * (rng.random(loci) < share)
    switch(case, batch[:, None] * in_runs(case, sizes), in_runs(case, rng.integers(2, size=loci)), rng)
    case.samples["batch"] = np.where(batch, "late", "early")


def batch(trial: Trial, kind: str, reach: float, size: float, **changes: Any) -> Rows:
    case = trial.build(kind, **changes)
    add_batch(case, trial.rng, reach, size)
    if kind == "spiked":
        yield "unadjusted", trial.run(case, "~ label")
        yield "true covariates", trial.run(case, "~ label + batch")
    yield "--latent-factors", trial.run(case, "~ label", "--latent-factors")


def mixture(trial: Trial, kind: str) -> Rows:
    """Four cell types differ at a tenth of the loci, and group B has more of the first."""
    case, rng = trial.build(kind), trial.rng
    fractions = np.array([rng.dirichlet([24 if own else 10, 6, 5, 3]) for own in in_b(case)])
    profiles = in_runs(case, rng.beta(0.4, 0.4, (len(TYPES), len(case.loci))))
    share = 0.8 * in_runs(case, rng.random(len(case.loci)) < 0.1)
    switch(case, share, fractions @ profiles, rng)
    case.samples[["true_" + name for name in TYPES]] = fractions
    panel = case.loci.assign(**dict(zip(TYPES, share * profiles + (1 - share) * case.level, strict=True)))
    panel[share > 0][::2].to_csv(trial.folder / "panel.csv", index=False)
    if kind == "spiked":
        yield "unadjusted", trial.run(case, "~ label")
        yield "true covariates", trial.run(case, "~ label + true_x + true_y + true_z")
    yield "--latent-factors", trial.run(case, "~ label", "--latent-factors")
    figures = trial.run(case, "~ label", "--cell-types", "panel.csv")
    found = pd.read_csv(trial.folder / "run/cell_types.tsv", sep="\t")[TYPES].to_numpy()
    yield "--cell-types", figures | {"fraction_error": np.abs(found - fractions).mean()}


def levene(case: Any) -> list[tuple[Any, Any]]:
    """The loci that Brown and Forsythe's test flags, by Benjamini and Hochberg's rule."""
    groups = [proportions(case)[group] for group in [in_b(case), ~in_b(case)]]
    deviations = [np.ma.masked_invalid(np.abs(own - np.nanmedian(own, axis=0))) for own in groups]
    p = np.ma.filled(stats.mstats.ttest_ind(deviations[0], deviations[1]).pvalue, 1)
    return [
        (own, own + 1)
        for own in np.flatnonzero(stats.false_discovery_control(np.nan_to_num(p, nan=1)) <= LEVEL)
    ]


def spread(trial: Trial, change: str, **changes: Any) -> Rows:
    """Changes group B in some regions. Only a `shift` leaves its spread as it was, on the logit scale."""
    case, rng = trial.build("null", **changes), trial.rng
    b, old = in_b(case), proportions(case)
    new, spans = old.copy(), trial.cases.pick_regions(case.loci, ~np.isnan(old).any(0), trial.scenario, rng)
    for span in spans:
        own, level = old[b, span], case.level[span]
        if change == "wider":
            new[b, span] = level + (own - level) * rng.uniform(2, 4)
        elif change == "outliers":
            carries = rng.random((len(own), 1)) < 0.35
            new[b, span] = own + carries * rng.uniform(0.2, 0.5) * ((level.mean() < 0.5) - own)
        else:
            odds = np.exp(1.2 if level.mean() < 0.5 else -1.2)
            new[b, span] = own * odds / (own * odds + 1 - own)
    new = new.clip(0, 1)
    case.values = new if case.depth is None else np.rint(np.nan_to_num(new) * case.depth).astype(int)
    if change != "shift":
        case.truth = pd.DataFrame([(own.start, own.stop - 1) for own in spans], columns=["first", "last"])
    yield "--variability", trial.run(case, "~ label", "--variability")
    yield "Levene with BH", trial.score.measure(case, levene(case))


def spread_null(trial: Trial, design: str = "~ label", **changes: Any) -> Rows:
    case = trial.build("null", **changes)
    if "batch" in design:
        add_batch(case, trial.rng, 0.1, 0.15)
    yield "--variability", trial.run(case, design, "--variability")


def spread_trait(trial: Trial) -> Rows:
    case = trial.build("null")
    case.samples["label"] = trial.rng.lognormal(0, 0.5, len(case.samples))
    yield "--variability", trial.run(case, "~ label", "--variability")


def spread_shallow(trial: Trial) -> Rows:
    trial.scenario = trial.cases.Scenario(*SOURCES["counts"])
    yield from spread_null(trial, depth_b=0.2, in_b=[0, 8, 16][trial.seed % 3])


def two_samples(trial: Trial, loci: Any, values: Any, depth: Any, kind: str) -> Rows:
    samples = pd.DataFrame({"sample": ["a", "b"], "label": ["A", "B"]})
    case = trial.cases.Case(
        loci, samples, np.array(values), np.array(depth), pd.DataFrame(columns=["first", "last"])
    )
    if kind == "spiked":
        scenario = dataclasses.replace(trial.scenario, width=(5, 40), share=0.03)
        spans = trial.cases.pick_regions(loci, (case.depth > 0).all(0), scenario, trial.rng)
        share, level = np.zeros(case.values.shape), np.zeros(len(loci))
        for span in spans:
            share[1, span] = trial.rng.uniform(0.2, 0.8)
            level[span] = np.nanmean(proportions(case)[:, span]) < 0.5
        switch(case, share, level, trial.rng)
        case.truth = pd.DataFrame([(own.start, own.stop - 1) for own in spans], columns=["first", "last"])
    yield "--no-replicates", trial.run(case, "~ label", "--no-replicates")


def split(trial: Trial, kind: str, share: float) -> Rows:
    """One real sample's reads, dealt to two at each locus."""
    loci, _, values, depth = load(trial.shared, SINGLE_SOURCES[trial.seed % 3])
    sample = trial.rng.integers(len(values))
    methylated, other = values[sample], depth[sample] - values[sample]
    first = [trial.rng.binomial(own, share) for own in [methylated, other]]
    depths = [sum(first), depth[sample] - sum(first)]
    yield from two_samples(trial, loci, [first[0], methylated - first[0]], depths, kind)


def reads(trial: Trial, kind: str, length: int) -> Rows:
    """Reads whose CpGs agree: in most stretches to some degree, and in a tenth wholly."""
    loci, _, values, depth = load(trial.shared, SINGLE_SOURCES[1])
    rng, positions = trial.rng, loci.pos.to_numpy()
    level, stretch = (values[:2].sum(0) + 0.5) / (depth[:2].sum(0) + 1), np.arange(len(loci)) // 40
    agreement = np.where(rng.random(len(loci)) < 0.1, 1, rng.uniform(0, 0.7, len(loci)))[stretch]
    counts = []
    for _ in range(2):
        span = positions[0] - length, positions[-1]
        starts = rng.integers(*span, 20 * (span[1] - span[0]) // length)
        first, stop = np.searchsorted(positions, [starts, starts + length])
        read = np.repeat(np.arange(len(starts)), stop - first)
        locus = first[read] + np.arange(len(read)) - np.searchsorted(read, read)
        agrees = rng.random(len(read)) < agreement[locus]
        chance = np.where(agrees, rng.random(len(starts))[read], rng.random(len(read)))
        counts.append(
            [np.bincount(own, minlength=len(loci)) for own in [locus[chance < level[locus]], locus]]
        )
    yield from two_samples(trial, loci, [own[0] for own in counts], [own[1] for own in counts], kind)


SCENARIOS: dict[str, Callable[[Trial], Rows]] = {
    "batch-narrow": lambda trial: batch(trial, "spiked", 0.1, 0.15),
    "batch-wide": lambda trial: batch(trial, "spiked", 0.4, 0.08),
    "batch-dense-signal": lambda trial: batch(trial, "spiked", 0.2, 0.15, share=0.3),
    "batch-null": lambda trial: batch(trial, "null", 0.2, 0.15),
    "batch-absent-null": lambda trial: batch(trial, "null", 0, 0),
    "mixture-spiked": lambda trial: mixture(trial, "spiked"),
    "mixture-null": lambda trial: mixture(trial, "null"),
    "spread-wider": lambda trial: spread(trial, "wider"),
    "spread-outliers": lambda trial: spread(trial, "outliers"),
    "spread-shift-null": lambda trial: spread(trial, "shift"),
    "spread-null": spread_null,
    "spread-unbalanced-null": lambda trial: spread_null(trial, in_b=6),
    "spread-covariate-null": lambda trial: spread_null(trial, "~ label + batch"),
    "spread-trait-null": spread_trait,
    "spread-shallow-null": spread_shallow,
    "single-split-null": lambda trial: split(trial, "null", 0.5),
    "single-uneven-null": lambda trial: split(trial, "null", 0.15),
    "single-short-null": lambda trial: reads(trial, "null", 150),
    "single-long-null": lambda trial: reads(trial, "null", 8000),
    "single-split": lambda trial: split(trial, "spiked", 0.5),
    "single-short": lambda trial: reads(trial, "spiked", 150),
    "single-long": lambda trial: reads(trial, "spiked", 8000),
}


def chosen(text: str) -> list[str]:
    words = text.split(",")
    prefixes = tuple(word for word in words if word.endswith("-"))
    return [name for name in SCENARIOS if name in words or name.startswith(prefixes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=lambda text: str(Path(text).resolve()))
    parser.add_argument("shared", type=Path, help="the folder that holds accuracy/ and data/")
    parser.add_argument("--seeds", type=lambda text: range(*map(int, text.split(":"))), default=range(30))
    parser.add_argument("--only", type=chosen, default=list(SCENARIOS))
    parser.add_argument("--by-data", action="store_true", help="a row for each of the three sources")
    args = parser.parse_args()
    sys.path.insert(0, str(args.shared / "accuracy"))
    # Some loci have no value in a group.
    warnings.simplefilter("ignore", RuntimeWarning)
    rows = []
    for name in args.only:
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                for method, figures in SCENARIOS[name](Trial(args.binary, args.shared, seed, Path(scratch))):
                    rows.append({"scenario": name, "method": method, "data": seed % 3, **figures})
    keys = ["scenario", "method", "data"][: 2 + args.by_data]
    table = pd.DataFrame(rows).groupby(keys, sort=False).mean()
    shown = table.filter(["any_call", "calls", "fdr", "recall", "locus_recall", "fraction_error"])
    shown.round(3).to_csv(sys.stdout, sep="\t")


if __name__ == "__main__":
    main()
