"""Cell types and latent factors against EpiDISH and sva, and a seeded part of the options' accuracy."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy
import pandas
import pytest

BINARY, SHARED = os.environ["METHWAVE_BIN"], Path(os.environ["METHWAVE_SHARED"])
PANELS, ARTHRITIS = SHARED / "reference/cell-types", SHARED / "data/arthritis-blood-450k"
SVA = """
arguments <- commandArgs(TRUE)
sheet <- read.csv(file.path(arguments[1], "samples.csv"))
values <- asin(2 * as.matrix(read.delim(file.path(arguments[1], "betas.tsv.gz"))[sheet$sample]) - 1)
found <- sva::sva(values, model.matrix(~ group, sheet), model.matrix(~ 1, sheet), n.sv = 6)
write.csv(found$sv, arguments[2], row.names = FALSE)
"""


def run(sheet, matrix, out, *options):
    command = [
        BINARY,
        "run",
        "--samples",
        sheet,
        "--matrix",
        matrix,
        "--design",
        "~ group",
        "--test",
        "group",
    ]
    subprocess.run([*command, "--out", out, "--draws", "20", "--quiet", *options], check=True)
    return json.loads((out / "summary.json").read_text())


def run_arthritis(out, *options):
    return run(ARTHRITIS / "samples.csv", ARTHRITIS / "betas.tsv.gz", out, *options)


def fractions(folder, betas, panel, suffix=""):
    """Those that a panel gives a table of probes by samples."""
    places = pandas.DataFrame({"chrom": "chr1", "pos": 1000 * numpy.arange(1, len(betas) + 1)})
    table = pandas.concat([places.assign(probe=betas.index + suffix), betas.reset_index(drop=True)], axis=1)
    table.to_csv(folder / "betas.csv", index=False)
    sheet = pandas.DataFrame({"sample": betas.columns, "group": numpy.arange(betas.shape[1]) % 2})
    sheet.to_csv(folder / "samples.csv", index=False)
    run(folder / "samples.csv", folder / "betas.csv", folder / "run", "--cell-types", panel)
    return pandas.read_csv(folder / "run/cell_types.tsv", sep="\t", index_col="sample")


def test_fractions_are_those_of_epidish(tmp_path):
    betas = pandas.read_csv(PANELS / "LiuDataSub.csv.gz", index_col=0)
    found = fractions(tmp_path, betas, PANELS / "centDHSbloodDMC.csv")
    expected = pandas.read_csv(PANELS / "expected_Liu_RPC.csv", index_col=0)
    assert list(found) == list(expected) and numpy.abs((found - expected).to_numpy()).max() < 0.01


@pytest.mark.parametrize(("name", "separator"), [("Salas.txt", " "), ("EPIC_salas_18_reference.csv", ",")])
def test_mixtures_of_a_published_panel_are_recovered_from_epic_v2_ids(tmp_path, name, separator):
    panel, rng = pandas.read_csv(PANELS / name, sep=separator, index_col=0), numpy.random.default_rng(1)
    truth = rng.dirichlet([8, 1, 1, 2, 2, 1], 30)
    betas = (panel @ truth.T + rng.normal(0, 0.03, (len(panel), 30))).clip(0, 1).add_prefix("s")
    found = fractions(tmp_path, betas.mask(rng.random(betas.shape) < 0.1), PANELS / name, "_TC21")
    errors = numpy.abs(found.to_numpy() - truth)
    assert errors.mean() < 0.006 and numpy.quantile(errors, 0.98) < 0.02


def test_the_cell_mixture_explains_most_of_the_arthritis_study(tmp_path):
    plain = run_arthritis(tmp_path / "plain")
    adjusted = run_arthritis(tmp_path / "adjusted", "--cell-types", ARTHRITIS / "cell_types.csv.gz")
    assert plain["calls"]["bh"] >= 20 and adjusted["calls"]["bh"] <= 6


def test_the_factors_span_those_of_sva(tmp_path):
    run_arthritis(tmp_path / "run", "--latent-factors", "6")
    subprocess.run(["Rscript", "-e", SVA, ARTHRITIS, tmp_path / "sva.csv"], check=True)
    ours = pandas.read_csv(tmp_path / "run/factors.tsv", sep="\t", index_col="sample")
    bases = [numpy.linalg.qr(own - own.mean())[0] for own in [ours, pandas.read_csv(tmp_path / "sva.csv")]]
    correlations = numpy.linalg.svd(bases[0].T @ bases[1], compute_uv=False)
    assert correlations[:3].min() > 0.95


def accuracy(only, seeds):
    script = Path(__file__).parents[2] / "scripts/option_accuracy.py"
    command = [sys.executable, script, BINARY, SHARED, "--only", only, "--seeds", seeds]
    return pandas.read_csv(
        io.StringIO(subprocess.check_output(command, text=True)), sep="\t", index_col=[0, 1]
    )


def test_adjusting_holds_the_fdr_and_keeps_the_recall():
    table = accuracy("batch-wide,mixture-spiked", "0:3").groupby("method").mean()
    adjusted = table.loc[["--cell-types", "--latent-factors"]]
    assert table.fdr["unadjusted"] > 0.3 and adjusted.fdr.max() <= 0.1
    assert adjusted.recall.min() >= 0.8 * table.recall["true covariates"]


def test_spread_and_single_samples_find_regions_and_rarely_false_ones():
    spiked = accuracy("spread-wider,single-split", "0:3").droplevel("scenario")
    assert spiked.recall["--variability"] > max(0.3, spiked.recall["Levene with BH"])
    assert spiked.recall["--no-replicates"] > 0.5 and spiked.fdr.drop("Levene with BH").max() <= 0.1
    nulls = accuracy("spread-unbalanced-null,spread-shallow-null,single-uneven-null,single-short-null", "0:6")
    assert nulls.any_call.mean() <= 0.13
