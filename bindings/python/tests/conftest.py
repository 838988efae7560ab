"""Simulated studies, each with the run that the command makes of its files."""

import subprocess
from types import SimpleNamespace

import methwave
import pandas
import pytest


def simulated(folder, data):
    methwave.command("simulate", out=folder, data=data, loci=9000, contigs=2, share=0.05, quiet=True)
    words = "run --samples samples.csv --design ~group --test group --out run --quiet"
    matrix = ["--matrix", "betas.tsv"] if data == "betas" else []
    subprocess.run([methwave.executable(), *words.split(), *matrix], cwd=folder, check=True)

    def is_same(result):
        names = ["regions.tsv", "region_means.tsv", "sites.parquet"]
        return all(
            (result.folder / name).read_bytes() == (folder / "run" / name).read_bytes() for name in names
        )

    return SimpleNamespace(folder=folder, sheet=pandas.read_csv(folder / "samples.csv"), is_same=is_same)


@pytest.fixture(scope="session")
def arrays(tmp_path_factory):
    study = simulated(tmp_path_factory.mktemp("arrays"), "betas")
    study.table = pandas.read_csv(study.folder / "betas.tsv", sep="\t")
    return study


@pytest.fixture(scope="session")
def reads(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("reads"), "counts")


@pytest.fixture
def run(tmp_path_factory):
    def run(*data, **options):
        defaults = {
            "design": "~ group",
            "test": "group",
            "out": tmp_path_factory.mktemp("run"),
            "quiet": True,
        }
        return methwave.run(*data, **defaults | options)

    return run
