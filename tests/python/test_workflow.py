"""scripts/Snakefile under the local executor gives the bytes of a single process."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
TABLES = ["sites.parquet", "regions.tsv", "regions.bed"]
DESIGN = "~ group + (1|patient)"
OPTIONS = ["--draws", "70", "--tile-loci", "4096"]

# Stands in for methwave. The first fit job of shard 1 is killed as it writes a tile: the limit on file
# sizes ends it by a signal, with no chance to tidy up. The first parse job of shard 2 likewise.
KILLER = """#!/bin/sh
case "$*" in
    *" fit --shard 1/"*) mkdir killed-fit 2>/dev/null && ulimit -c 0 && ulimit -f 200 ;;
    *" import "*"--shard 2/"*) mkdir killed-parse 2>/dev/null && ulimit -c 0 && ulimit -f 20 ;;
esac
{binary} "$@"
status=$?
[ $status -gt 128 ] && echo "$*" >> signalled
exit $status
"""


@pytest.fixture
def binary() -> str:
    return str(Path(os.environ["METHWAVE_BIN"]).resolve())


def methwave(binary: str, folder: Path, *arguments: str) -> None:
    subprocess.run([binary, "--quiet", *arguments], cwd=folder, check=True)


def snakemake(folder: Path, config: dict[str, object], *options: str) -> subprocess.CompletedProcess[str]:
    """Runs the workflow with the example config, changed by `config`."""
    (folder / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SCRIPTS / "Snakefile"), "--cores", "2"]
    command += ["--scheduler", "greedy", "--configfile", str(SCRIPTS / "workflow.yaml"), "config.json"]
    return subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True, check=False)


def assert_passes(result: subprocess.CompletedProcess[str]) -> None:
    assert result.returncode == 0, result.stderr


def tables(folder: Path) -> list[bytes]:
    return [(folder / name).read_bytes() for name in TABLES]


def test_killed_jobs_are_retried_and_changes_need_overwrite(binary: str, tmp_path: Path) -> None:
    simulate = ["simulate", "--out=study", "--design=paired", "--loci=20000", "--contigs=3", "--coverage=5"]
    run = ["run", "--samples=study/samples.csv", f"--design={DESIGN}", "--test=group", *OPTIONS]
    methwave(binary, tmp_path, *simulate)
    methwave(binary, tmp_path, *run, "--out=single")
    killer = tmp_path / "killer"
    killer.write_text(KILLER.format(binary=shlex.quote(binary)))
    killer.chmod(0o755)
    config = {
        "methwave": str(killer),
        "run_options": OPTIONS,
        "import_shards": 2,
        "fit_shards": 3,
        "threads": 1,
    }

    assert_passes(snakemake(tmp_path, config, "--retries", "1"))
    assert len((tmp_path / "signalled").read_text().splitlines()) == 2
    assert tables(tmp_path / "results/run") == tables(tmp_path / "single")
    assert not list((tmp_path / "results").rglob("*.partial"))

    data = tmp_path / "study/s1.cov"
    data.write_text("".join(data.read_text().splitlines(keepends=True)[::2]))
    refused = snakemake(tmp_path, config)
    assert refused.returncode != 0
    assert "have changed" in refused.stderr
    assert tables(tmp_path / "results/run") == tables(tmp_path / "single")

    assert_passes(snakemake(tmp_path, config, "--config", "overwrite=true"))
    methwave(binary, tmp_path, *run, "--out=changed")
    assert tables(tmp_path / "results/run") == tables(tmp_path / "changed") != tables(tmp_path / "single")


@pytest.mark.parametrize(
    "options",
    [
        "--cell-types=panel.csv --latent-factors=2 --drop=s3 --archive=compact",
        "--variability --drop-incomplete",
        "--no-replicates --keep=sample=s1,s2",
    ],
)
def test_the_options_of_a_run_are_carried(options: str, binary: str, tmp_path: Path) -> None:
    methwave(binary, tmp_path, "simulate", "--out=study", "--samples=14", "--loci=9000", "--contigs=2")
    rows = [line.split("\t") for line in (tmp_path / "study/s1.cov").read_text().splitlines()[::20]]
    panel = [f"{row[0]},{row[1]},{row[3]},{index % 100}\n" for index, row in enumerate(rows)]
    (tmp_path / "panel.csv").write_text("".join(["chrom,pos,one,other\n", *panel]))
    words = [*OPTIONS, *options.split()]
    run = ["run", "--samples=study/samples.csv", "--design=~group", "--test=group", *words]
    methwave(binary, tmp_path, *run, "--out=single")
    config = {"methwave": binary, "design": "~group", "run_options": words}
    assert_passes(snakemake(tmp_path, {**config, "import_shards": 2, "fit_shards": 2}))
    assert tables(tmp_path / "results/run") == tables(tmp_path / "single")


def test_text_in_the_config_stays_text(binary: str, tmp_path: Path) -> None:
    odd = 'it\'s $(touch ran) `touch ran`; & "more"'
    contrast = "{threads} $(touch ran) = -normal + tumour"
    methwave(binary, tmp_path, "simulate", f"--out={odd}", "--design=paired", "--data=betas", "--loci=6000")
    program = shutil.copy(binary, tmp_path / odd)
    inputs = {"samples": f"{odd}/samples.csv", "matrix": f"{odd}/betas.tsv", "contrast": contrast}
    run = [f"--{name}={value}" for name, value in inputs.items()]
    methwave(
        binary, tmp_path, "run", *run, f"--design={DESIGN}", "--test=group", "--min-loci=2", "--out=single"
    )

    config = {"methwave": program, "out": f"{odd} out", "call_options": ["--min-loci", 2], "fit_shards": 2}
    assert_passes(snakemake(tmp_path, {**inputs, **config}))
    for test in ["group", "threads_touch_ran"]:
        assert tables(tmp_path / f"{odd} out/run" / test) == tables(tmp_path / "single" / test)
    assert not list(tmp_path.rglob("ran"))


def test_the_files_of_any_sheet_and_of_the_options_are_watched(binary: str, tmp_path: Path) -> None:
    (tmp_path / "sheet.csv").write_text("Cohort 1\nID;Path\na;a.cov\n#b;b.cov\n")
    config = {"methwave": binary, "samples": "sheet.csv", "import_options": ["--exclude", "snps.bed"]}
    for name in ["a.cov", "snps.bed"]:
        refused = snakemake(tmp_path, config, "--dry-run")
        assert refused.returncode != 0
        assert name in refused.stdout + refused.stderr
        (tmp_path / name).touch()
    assert_passes(snakemake(tmp_path, config, "--dry-run"))


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"fit_shard": 2}, "no setting fit_shard"),
        ({"design": ""}, "needs design"),
        ({"out": "{x}"}, "braces"),
    ],
)
def test_a_bad_config_is_refused(config: dict[str, object], words: str, tmp_path: Path) -> None:
    result = snakemake(tmp_path, config, "--dry-run")
    assert result.returncode != 0
    assert words in result.stdout + result.stderr
