"""A quick, seeded part of the accuracy figures, on real noise."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pandas

SCRIPTS = Path(__file__).parents[2] / "scripts"
ACCURACY = Path(os.environ["METHWAVE_SHARED"]) / "accuracy"


def score(caller, kind, seeds, only=None):
    binary = os.environ["METHWAVE_BIN"] if caller == "methwave" else ""
    run = f"{sys.executable} {ACCURACY}/{caller}.py {binary} {{case}} {{out}}"
    command = [sys.executable, ACCURACY / "score.py", "--run", run, "--kind", kind, "--seeds", seeds]
    command += ["--only", only] if only else []
    return pandas.read_csv(
        io.StringIO(subprocess.check_output(command, text=True)), sep="\t", index_col=[0, 1]
    )


def test_null_cases_rarely_give_a_call():
    any_call = score("methwave", "null", "0:6").any_call.groupby("list").mean()
    assert len(any_call) == 4 and any_call.max() <= 0.1


def test_spiked_cases_hold_the_fdr_and_beat_the_baseline():
    ours, baseline = (
        score(caller, "spiked", "0:8").groupby("list").mean() for caller in ["methwave", "baseline"]
    )
    assert ours.fdr["regions"] <= 0.075 and ours.fdr["lis"] <= 0.075
    assert ours.recall["regions"] >= baseline.recall["baseline"]
    assert ours.locus_recall["regions"] >= 0.6 and ours.locus_fdr["regions"] <= 0.12
    sizes = ours.loc["sizes"]
    assert sizes.error <= 0.15 and sizes.error_inside <= 0.8
    assert sizes.locus_cover >= 0.85 and sizes.region_cover >= 0.85
    assert ours.beyond_recall["bfdr"] >= 0.55 and ours.beyond_fdr["bfdr"] <= 0.1


def test_other_designs_rarely_give_a_call():
    inputs = [os.environ["METHWAVE_BIN"], os.environ["METHWAVE_SHARED"]]
    subprocess.run(
        [sys.executable, SCRIPTS / "null_designs.py", *inputs, "--seeds=0:9", "--most=0.1"], check=True
    )


def test_hard_null_cases_rarely_give_a_call():
    any_call = score("methwave", "null", "0:4", "hard").any_call.groupby("list").mean()
    assert len(any_call) == 4 and any_call.max() <= 0.1


def test_hard_spiked_cases_hold_the_fdr_and_find_blocks():
    ours = score("methwave", "spiked", "0:6", "hard")
    fdr, regions = ours.fdr.groupby("list").mean(), ours.xs("regions", level="list")
    assert fdr["regions"] <= 0.075 and fdr["lis"] <= 0.075
    assert regions.recall["sparse-counts-10"] >= 0.55
    blocks = regions.filter(like="blocks-", axis=0)
    assert len(blocks) == 3 and blocks.pieces.max() <= 2 and blocks.locus_recall.mean() >= 0.7


def test_real_studies_give_consistent_regions():
    command = [sys.executable, ACCURACY / "studies.py", os.environ["METHWAVE_BIN"]]
    studies = pandas.read_csv(io.StringIO(subprocess.check_output(command, text=True)), sep="\t", index_col=0)
    assert studies.loci.min() > 0
    assert (
        studies.held_out_error.max() <= 1 and studies.held_out_error[["leukaemia", "b-cells"]].max() <= 0.75
    )
    assert studies.bh_inside.min() >= 0.85 and studies.simbas_inside.min() >= 0.98
    assert studies.seeds_agree.min() >= 0.95 and studies.sparse_keeps.drop("leukaemia").min() >= 0.85
    # Most of this study's loci lie in two faint blocks, whose edges move with one sample.
    assert studies.sparse_keeps["leukaemia"] >= 0.7
