#!/usr/bin/env python3
"""How often each list makes a call when nothing differs, in designs beyond two equal groups.

The noise is that of real samples, and the tested variable is random. Where a design has a
covariate, that covariate has true effects.

    null_designs.py BINARY SHARED [--seeds 0:100] [--only DESIGN,...] [--most SHARE]
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

LISTS = ["regions", "simbas", "bfdr", "lis"]
SOURCES = {
    "arrays": "alzheimer-pfc-450k-chr22",
    "ratios": "saliva-bsseq-ratios-chr22",
    "counts": "cpgtools-rrbs-chr10",
}
MOST_LOCI = 10_000


@dataclass
class Pool:
    """Real samples in random order, from which one case is made."""

    cases: ModuleType
    source: tuple[Any, ...]
    rng: np.random.Generator

    def take(self, count: int, shared: Any = None, **columns: Any) -> Any:
        """A case of `count` samples. Those with the same code in `shared` are mixed with one more."""
        loci, sheet, values, depth = self.source
        order = self.rng.permutation(len(sheet))

        def rows(table: Any) -> Any:
            own = table[order[:count], :MOST_LOCI]
            if shared is None:
                return own
            summed = own + table[order[count + shared], :MOST_LOCI]
            return summed / 2 if depth is None else summed

        samples = pd.DataFrame({"sample": [f"s{i}" for i in range(count)], **columns})
        truth = pd.DataFrame(columns=["chrom", "start", "end", "first", "last", "effect"])
        depths = None if depth is None else rows(depth)
        return self.cases.Case(loci[:MOST_LOCI], samples, rows(values), depths, truth)

    def affect(self, case: Any, column: str) -> Any:
        """Gives level B of a column strong true effects in 6% of the loci."""
        case.samples["label"] = case.samples[column]
        self.cases.spike(case, self.cases.Scenario("", 0, (0.1, 0.4), (3, 20)), self.rng)
        return case


def levels(*sizes: int) -> Any:
    return np.repeat(list("ABC"[: len(sizes)]), sizes)


def correlated_trait(pool: Pool) -> Any:
    trait = 2.0 * (levels(10, 10) == "B") + pool.rng.normal(size=20)
    return pool.affect(
        pool.take(20, x=trait, batch=levels(10, 10), age=trait + pool.rng.normal(size=20)), "batch"
    )


def between_subjects(pool: Pool) -> Any:
    subject = np.array([0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 5, 5])
    return pool.take(14, subject, x=levels(7, 7), subject=subject)


def repeated_interaction(pool: Pool) -> Any:
    subject = np.arange(12) // 2
    case = pool.take(12, subject, x=levels(6, 6), time=np.resize(["A", "B"], 12), subject=subject)
    return pool.affect(case, "time")


def crossed_batch(pool: Pool) -> Any:
    subject = np.arange(12) // 2
    batch = pool.rng.permutation(np.arange(12) % 3)
    return pool.take(12, subject, x=np.resize(["A", "B"], 12), subject=subject, batch=batch)


def noisier_group(pool: Pool) -> Any:
    """15 samples against 5 that have twice the spread about the same means, or a seventh of the reads."""
    case = pool.take(20, x=levels(15, 5))
    if case.depth is None:
        mean = np.nanmean(pool.source[2][:, :MOST_LOCI], axis=0)
        case.values[:15] = (case.values[:15] + mean) / 2
    else:
        unmethylated = pool.rng.binomial(case.depth[15:] - case.values[15:], 1 / 7)
        case.values[15:] = pool.rng.binomial(case.values[15:], 1 / 7)
        case.depth[15:] = case.values[15:] + unmethylated
    return case


def patchy_noise(pool: Pool, *sizes: int, ratio: float = 1) -> Any:
    """Normal noise. The second group's sd is the first's times a lognormal factor for each locus."""
    case = pool.take(sum(sizes), x=levels(*sizes))
    noise = 0.01 * pool.rng.normal(size=case.values.shape)
    noise[sizes[0] :] *= ratio * pool.rng.lognormal(0, 0.5, noise.shape[1])
    case.values, case.depth = (0.5 + noise).clip(0, 1), None
    return case


# Each design's formula, tested term and maker.
DESIGNS: dict[str, tuple[str, str, Callable[[Pool], Any]]] = {
    "skewed-trait": ("~ x", "x", lambda pool: pool.take(20, x=pool.rng.lognormal(0, 1.2, 20))),
    "correlated-groups": (
        "~ x + batch",
        "x",
        lambda pool: pool.affect(
            pool.take(20, x=np.r_[levels(8, 2), levels(2, 8)], batch=levels(10, 10)), "batch"
        ),
    ),
    "correlated-trait": ("~ x + batch + age", "x", correlated_trait),
    "between-subjects": ("~ x + (1|subject)", "x", between_subjects),
    "interaction": (
        "~ x * sex",
        "x:sex",
        lambda pool: pool.affect(pool.take(20, x=levels(8, 12), sex=np.r_[levels(3, 5), levels(7, 5)]), "x"),
    ),
    "repeated-interaction": ("~ x * time + (1|subject)", "x:time", repeated_interaction),
    "unequal-groups": ("~ x", "x", lambda pool: pool.take(19, x=levels(16, 3))),
    "two-against-two": ("~ x", "x", lambda pool: pool.take(4, x=levels(2, 2))),
    "three-small-groups": ("~ x", "x", lambda pool: pool.take(9, x=levels(3, 3, 3))),
    "three-groups": ("~ x", "x", lambda pool: pool.take(15, x=levels(4, 5, 6))),
    "crossed-batch": ("~ x + (1|subject) + (1|batch)", "x", crossed_batch),
}
# These samples are not exchangeable, so they run only when they are named.
LIMITS: dict[str, tuple[str, str, Callable[[Pool], Any]]] = {
    "noisier-group": ("~ x", "x", noisier_group),
    "patchy-15-5": ("~ x", "x", lambda pool: patchy_noise(pool, 15, 5)),
    "patchy-10-10": ("~ x", "x", lambda pool: patchy_noise(pool, 10, 10)),
    "patchy-noisier-5-5": ("~ x", "x", lambda pool: patchy_noise(pool, 5, 5, ratio=2)),
}


def any_calls(binary: str, design: str, pool: Pool) -> dict[str, bool]:
    formula, term, make = (DESIGNS | LIMITS)[design]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pool.cases.write(make(pool), folder)
        command = [binary, "run", "--samples", str(folder / "samples.csv"), "--design", formula]
        command += ["--test", term, "--out", str(folder / "run"), "--quiet"]
        if (folder / "betas.tsv").exists():
            command += ["--matrix", str(folder / "betas.tsv")]
        subprocess.run(command, check=True)
        calls = json.loads((folder / "run" / "summary.json").read_text())["calls"]
    return {name: calls[name] > 0 for name in LISTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("shared", type=Path, help="the folder that holds accuracy/ and data/")
    parser.add_argument("--seeds", type=lambda text: range(*map(int, text.split(":"))), default=range(100))
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(DESIGNS))
    parser.add_argument("--most", type=float, default=1.0, help="fail if a list's mean exceeds this")
    args = parser.parse_args()
    sys.path.insert(0, str(args.shared / "accuracy"))
    cases = importlib.import_module("cases")
    sources = [cases.load(args.shared / "data" / name) for name in SOURCES.values()]
    rows = []
    for design in args.only:
        for seed in args.seeds:
            # The seeds take the kinds of data in turn.
            pool = Pool(cases, sources[seed % 3], np.random.default_rng([seed, *design.encode()]))
            rows.append(
                {"design": design, "data": list(SOURCES)[seed % 3], **any_calls(args.binary, design, pool)}
            )
    table = pd.DataFrame(rows)
    for key in ["design", "data"]:
        print(table.groupby(key, sort=False)[LISTS].mean().round(3).to_string())
    print("mean", table[LISTS].mean().round(3).to_dict())
    if table[LISTS].mean().max() > args.most:
        sys.exit(f"a list made a call in more than {args.most} of the null runs")


if __name__ == "__main__":
    main()
