"""The tables against R, and the sample checks and enrichment on real studies and real gene sets."""

import json
import os
import subprocess
from pathlib import Path

import numpy
import pandas
import pytest

DATA = Path(os.environ.get("METHWAVE_SHARED", "")) / "data"
needs_studies = pytest.mark.skipif("METHWAVE_SHARED" not in os.environ, reason="needs the public studies")

ONTOLOGY = """
suppressMessages(library(org.Hs.eg.db))
symbol <- with(toTable(org.Hs.egSYMBOL), setNames(symbol, gene_id))
spans <- merge(toTable(org.Hs.egCHRLOC), toTable(org.Hs.egCHRLOCEND), by = c("gene_id", "Chromosome"))
spans <- spans[!grepl("_", spans$Chromosome) & abs(spans$start_location) < abs(spans$end_location), ]
writeLines(with(spans[!duplicated(spans$gene_id), ], paste(
    Chromosome, "x", "gene", abs(start_location), abs(end_location), ".",
    ifelse(start_location < 0, "-", "+"), ".",
    paste0("ID=", symbol[gene_id]), sep = "\\t")), "genes.gff")
sets <- with(toTable(org.Hs.egGO2ALLEGS), lapply(split(symbol[gene_id], go_id), unique))
writeLines(paste(names(sets), "na", sapply(sets, paste, collapse = "\\t"), sep = "\\t"), "go.gmt")
"""


def methwave(*arguments: object) -> str:
    command = [os.environ["METHWAVE_BIN"], *map(str, arguments)]
    return subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr


def table(path: Path) -> pandas.DataFrame:
    return pandas.read_csv(path, sep="\t")


def test_bh_q_is_p_adjust_and_region_means_are_bsseqs(tmp_path: Path) -> None:
    methwave(
        "simulate",
        "--samples",
        6,
        "--loci",
        30000,
        "--coverage",
        3,
        "--share",
        0.1,
        "--out",
        tmp_path / "data",
    )
    design = ["--design", "~ group", "--test", "group", "--draws", 20]
    methwave("run", "--samples", tmp_path / "data/samples.csv", *design, "--out", tmp_path / "out")
    sites = pandas.read_parquet(tmp_path / "out/sites.parquet")
    sites[["p", "bh_q"]].to_numpy().T.copy().tofile(tmp_path / "p.bin")
    code = f"""
        both <- matrix(readBin("p.bin", "double", {2 * len(sites)}), ncol = 2)
        stopifnot(identical(p.adjust(both[, 1], "BH"), both[, 2]))
        suppressMessages(library(bsseq))
        sheet <- read.csv("data/samples.csv")
        counts <- read.bismark(file.path("data", sheet$path), strandCollapse = FALSE)
        ours <- read.delim("out/region_means.tsv")
        regions <- GRanges(ours$chrom, IRanges(ours$start + 1, ours$end))
        theirs <- as.matrix(getMeth(counts, regions, type = "raw", what = "perRegion"))
        ours <- as.matrix(ours[sheet$sample])
        stopifnot(nrow(ours) > 10, is.na(ours) == is.na(theirs), max(abs(ours - theirs), na.rm = TRUE) < 1e-5)
    """
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)


def named(folder: Path, study: str, sheet: pandas.DataFrame, design: str) -> list[tuple[str, list[str]]]:
    """The warnings about samples, which `qc` and `run` must agree on and print."""
    if "path" in sheet:
        sheet = sheet.assign(path=[DATA / study / path for path in sheet.path])
    sheet.to_csv(folder / "samples.csv", index=False)
    matrix = [] if "path" in sheet else ["--matrix", DATA / study / "betas.tsv.gz"]
    found = []
    for command in (["qc"], ["run", "--design", design, "--test", design.split()[1], "--draws", 20]):
        printed = methwave(
            *command, "--samples", folder / "samples.csv", *matrix, "--out", folder / command[0]
        )
        warnings = json.loads((folder / command[0] / "summary.json").read_text())["warnings"]
        assert all(own["text"] in printed for own in warnings)
        found.append([(own["kind"], sorted(own["samples"])) for own in warnings if own["samples"]])
    assert found[0] == found[1]
    return found[0]


@needs_studies
@pytest.mark.parametrize("patient", [None, 1, 2, 3, 4])
def test_a_swapped_prostate_pair_is_named(tmp_path: Path, patient: int | None) -> None:
    study = "prostate-paired-epic-chr7"
    sheet = pandas.read_csv(DATA / study / "samples.csv")
    is_swapped = sheet.patient == f"P{patient}"
    sheet.loc[is_swapped, "group"] = sheet.group[is_swapped].to_numpy()[::-1]
    expected = [("swapped_pair", [f"benign_{patient}", f"tumour_{patient}"])] if patient else []
    assert named(tmp_path, study, sheet, "~ group + (1|patient)") == expected


@needs_studies
@pytest.mark.parametrize(
    ("study", "design", "expected"),
    [("apl-rrbs", "~ group", []), ("blood-450k-chrx", "~ age", [("sex_mismatch", ["GSM1235845"])])],
)
def test_only_the_mislabelled_male_is_named(tmp_path: Path, study: str, design: str, expected: list) -> None:
    assert named(tmp_path, study, pandas.read_csv(DATA / study / "samples.csv"), design) == expected


@needs_studies
def test_go_sets_hold_their_level_on_the_450k_and_a_planted_one_is_found(tmp_path: Path) -> None:
    subprocess.run(["Rscript", "-e", ONTOLOGY], cwd=tmp_path, check=True)
    probes = table(DATA / "annotation-450k/annotation.tsv.gz")[["chrom_hg38", "pos_hg38"]].dropna()
    probes = probes.set_axis(["chrom", "pos"], axis=1).astype({"pos": int}).drop_duplicates()
    probes = probes.sort_values(["chrom", "pos"], ignore_index=True)
    genes = pandas.read_csv(tmp_path / "genes.gff", sep="\t", header=None, dtype={0: str})
    places = probes.groupby(probes.chrom.str[3:]).pos
    inside = {}
    for chrom, own in genes[genes[0].isin(places.groups)].groupby(0):
        positions = places.get_group(chrom)
        ends = positions.index[0] + positions.searchsorted(own[[3, 4]].to_numpy().ravel()).reshape(-1, 2)
        inside.update(zip(own[8].str[3:], ends, strict=True))
    sets = {line.split()[0]: line.split()[2:] for line in (tmp_path / "go.gmt").read_text().splitlines()}
    sets = {name: [inside[gene] for gene in own if gene in inside] for name, own in sets.items()}

    # Gains lie at random probes, and losses in a third of the genes for the WNT pathway too.
    random, shift = numpy.random.default_rng(1), numpy.zeros((len(probes), 1))
    for sign, planted in [(1, []), (-1, sets["GO:0016055"][::3])]:
        for first in [*random.integers(0, len(probes), 2500), *(ends[0] for ends in planted)]:
            shift[first : first + 3] = 0.3 * sign
    values = 0.5 + random.normal(0, 0.02, (len(probes), 8)) + shift * (numpy.arange(8) >= 4)
    probes.join(pandas.DataFrame(values.round(3)).add_prefix("s")).to_csv(tmp_path / "betas.csv", index=False)
    (tmp_path / "samples.csv").write_text(
        "sample,group\n" + "".join(f"s{own},g{own // 4}\n" for own in range(8))
    )
    inputs = [
        "--samples",
        tmp_path / "samples.csv",
        "--matrix",
        tmp_path / "betas.csv",
        "--genes",
        tmp_path / "genes.gff",
    ]
    methwave(
        "run", *inputs, "--design", "~ group", "--test", "group", "--draws", 20, "--out", tmp_path / "out"
    )
    methwave("enrich", tmp_path / "out", "--sets", tmp_path / "go.gmt")

    results = table(tmp_path / "out/enrichment.tsv").set_index("set")
    assert results[results.direction == "loss"].q["GO:0016055"] < 1e-10
    chance = results[results.direction == "gain"]
    large = chance[chance["size"] >= 50]
    richness = pandas.Series(
        {name: numpy.mean([last - first for first, last in sets[name]]) for name in large.index}
    )
    rich = large[richness > richness.quantile(0.75)]
    print(len(large), (large.p <= 0.05).mean(), len(rich), (rich.p <= 0.05).mean(), chance.q.min())
    assert (chance.q > 0.05).all()
    assert 0.01 < (large.p <= 0.05).mean() < 0.08
    assert (rich.p <= 0.05).mean() < 0.1
