"""The manual's commands and snippets run as written, and its reference and links are current."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pandas
import pytest

ROOT = Path(__file__).parents[2]
RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"], "r": ["Rscript", "-e"]}


def follow(page, folder):
    """Runs a page's code blocks in order."""
    path = f"{Path(os.environ['METHWAVE_BIN']).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = re.findall(r"```(sh|python|r)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        subprocess.run([*RUNNERS[language], code], cwd=folder, env={**os.environ, "PATH": path}, check=True)


@pytest.mark.parametrize(
    "page",
    [
        "adjustments.md",
        "designs.md",
        "enrichment.md",
        "no-replicates.md",
        "qc.md",
        "report.md",
        "results.md",
        "variability.md",
    ],
)
def test_a_page_runs_in_an_empty_folder(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.parametrize("page", ["python.md", "r.md"])
def test_a_package_finds_a_true_region_and_draws_it(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "bindings/python/src"))
    monkeypatch.setenv("R_LIBS", str(tmp_path))
    subprocess.run(["R", "CMD", "INSTALL", ROOT / "bindings/r"], check=True)
    (folder := tmp_path / "work").mkdir()
    follow(page, folder)
    best = pandas.read_csv(folder / "results/regions.tsv", sep="\t").iloc[0]
    truth = pandas.read_csv(folder / "study/truth.bed", sep="\t", header=None)
    assert ((truth[0] == best.chrom) & (truth[1] < best.end) & (truth[2] > best.start)).any()
    assert (folder / "best.png").read_bytes().startswith(b"\x89PNG")


def test_the_packages_have_the_commands_version():
    version = subprocess.check_output([os.environ["METHWAVE_BIN"], "--version"], text=True).split()[1]
    assert f"Version: {version}\n" in (ROOT / "bindings/r/DESCRIPTION").read_text()
    assert f'set version = "{version}"' in (ROOT / "bindings/conda/meta.yaml").read_text()


def test_the_walkthroughs_find_the_planted_regions(tmp_path):
    sheets = re.findall(
        r"`(\S+\.csv)`:\n\n```csv\n(.*?)```", (ROOT / "docs/walkthroughs.md").read_text(), re.DOTALL
    )
    for name, text in sheets:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    wgbs, nanopore, arrays = (pandas.read_csv(tmp_path / name) for name, _ in sheets)
    rng = numpy.random.default_rng(1)
    positions = 21 + 40 * numpy.arange(3000)
    planted = numpy.arange(3000) % 300 < 15
    (tmp_path / "genome.fa").write_text(">chr1\n" + ("A" * 20 + "CG" + "T" * 18 + "\n") * 3000)
    (tmp_path / "islands.bed").write_text("chr1\t5000\t7000\n")

    def levels(dose):
        return (0.3 + 0.4 * dose * planted + rng.normal(0, 0.03, 3000)).clip(0, 1)

    for path, group in zip(wgbs.path, wgbs.group, strict=True):
        with gzip.open(tmp_path / "wgbs" / path, "wt") as file:
            for position, level in zip(positions, levels(group == "tumour"), strict=True):
                for at, m in zip([position, position + 1], rng.binomial(10, level, 2), strict=True):
                    print("chr1", at, at, 10 * m, m, 10 - m, sep="\t", file=file)
    for path, condition in zip(nanopore.path, nanopore.condition, strict=True):
        with gzip.open(tmp_path / "nanopore" / path, "wt") as file:
            for at, m in zip(positions, rng.binomial(19, levels(condition == "knockout")), strict=True):
                for code, own, other in [("h", 1, m), ("m", m, 1)]:
                    bed = ["chr1", at - 1, at, code, 20, ".", at - 1, at, "255,0,0"]
                    print(*bed, 20, f"{5 * own:.2f}", own, 19 - m, other, 0, 0, 0, 0, sep="\t", file=file)
    probes = [f"cg{index:08}" for index in range(3000)]
    betas = {
        sample: levels((age - 29) / 50) for sample, age in zip(arrays["sample"], arrays.age, strict=True)
    }
    pandas.DataFrame(betas, index=probes).to_csv(tmp_path / "arrays/betas.csv")
    manifest = pandas.DataFrame({"IlmnID": probes, "Name": probes, "CHR": 1, "MAPINFO": positions})
    manifest.to_csv(tmp_path / "arrays/manifest.csv", index=False)

    follow("walkthroughs.md", tmp_path)
    for run in ["wgbs-results", "nanopore-results", "array-results"]:
        assert len(pandas.read_parquet(tmp_path / run / "sites.parquet")) == 3000
        best = pandas.read_csv(tmp_path / run / "regions.tsv", sep="\t").head(10)
        assert (best.q <= 0.05).all() and (best["diff"] > 0.1).all()
        assert sorted((best.start + best.end) // 2 // 12000) == list(range(10))


def test_the_reference_is_the_help():
    command = [sys.executable, ROOT / "scripts/make_reference.py", os.environ["METHWAVE_BIN"]]
    assert subprocess.check_output(command, text=True) == (ROOT / "docs/reference.md").read_text()


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("formats/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"
