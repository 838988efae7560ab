"""bedtools, tabix, pyBigWig, DuckDB and MultiQC read what methwave writes, with the right coordinates."""

import csv
import gzip
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy
import pyBigWig
import pytest

MARKUP = "<img src=x onerror=alert(1)>"


def output(*command: object) -> list[list[str]]:
    text = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split("\t") for line in text.splitlines()]


def methwave(*arguments: object) -> None:
    output(os.environ["METHWAVE_BIN"], "--quiet", *arguments)


def sites(run: Path, columns: str, condition: str = "true") -> list[tuple]:
    return duckdb.read_parquet(str(run / "sites.parquet")).filter(condition).project(columns).fetchall()


def run_matrix(folder: Path, places: list[tuple[str, int]], names: list[str], groups: list[str]) -> Path:
    """Analyses and exports three samples of each group, with noise at these places."""
    with (folder / "samples.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("sample", "group"), *zip(names, groups * 3, strict=True)])
    values = numpy.random.default_rng(1).uniform(0.2, 0.8, (len(places), 6)).round(3).tolist()
    rows = [["chrom", "pos", *names], *([*place, *row] for place, row in zip(places, values, strict=True))]
    (folder / "matrix.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    inputs = ["--samples", folder / "samples.csv", "--matrix", folder / "matrix.tsv"]
    methwave("run", *inputs, "--design", "~ group", "--test", "group", "--draws", 20, "--out", folder / "out")
    methwave("export", folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Enough loci for several row groups, and for two levels in a bigWig file's index."""
    folder = tmp_path_factory.mktemp("exports")
    methwave("simulate", "--out", folder, "--loci", 280_000, "--contigs", 3, "--samples", 8)
    design = ["--design", "~ group", "--test", "group", "--draws", 20]
    methwave("run", "--samples", folder / "samples.csv", *design, "--out", folder / "out")
    methwave("export", folder / "out")
    return folder / "out"


def test_duckdb_finds_the_same_numbers_in_the_text_and_the_parquet(run: Path) -> None:
    table = duckdb.read_parquet(str(run / "sites.parquet"))
    text = duckdb.read_csv(str(run / "sites.tsv.gz"), dtype=[str(kind) for kind in table.types])
    assert text.columns == table.columns
    assert text.fetchall() == table.fetchall()


def test_tabix_returns_exactly_the_loci_of_any_interval(run: Path) -> None:
    loci, random = sites(run, "chrom, pos"), numpy.random.default_rng(1)
    assert output("tabix", "-l", run / "sites.tsv.gz") == [["chr1"], ["chr2"], ["chr3"]]
    for index in [0, 32_767, 131_071, len(loci) - 1, *random.integers(len(loci), size=12)]:
        chrom, position = loci[index]
        for first, last in ((position, position), (position + 1, position + 40_000), (1, position - 1)):
            found = output("tabix", run / "sites.tsv.gz", f"{chrom}:{first}-{max(first, last)}")
            expected = [own for own in loci if own[0] == chrom and first <= own[1] <= max(first, last)]
            assert [(row[0], int(row[1])) for row in found] == expected


def test_bedtools_counts_each_regions_loci(run: Path, tmp_path: Path) -> None:
    loci = tmp_path / "loci.bed"
    loci.write_text("".join(f"{chrom}\t{pos - 1}\t{pos}\n" for chrom, pos in sites(run, "chrom, pos")))
    table = duckdb.read_csv(str(run / "regions.tsv")).project("n_loci, diff").fetchall()
    for name in ("regions.bed", "tracks/regions.bed"):
        rows = output("bedtools", "intersect", "-c", "-a", run / name, "-b", loci)
        assert len(rows) > 20
        for row in rows:
            change, rank = row[3].split("_")
            count, diff = table[int(rank) - 1]
            assert (int(row[-1]), change) == (count, "loss" if diff < 0 else "gain")


def test_bedtools_agrees_with_the_annotation(run: Path, tmp_path: Path) -> None:
    random = numpy.random.default_rng(1)
    starts = sorted((f"chr{random.integers(1, 4)}", int(start)) for start in random.integers(1, 2e7, 3000))
    genes = [(chrom, start, f"g{index}", "+-"[index % 2]) for index, (chrom, start) in enumerate(starts)]
    files = {
        # A gene of one base has no body, so its region's gene is the one with the nearest start.
        "genes.gff": [f"{c}\tx\tgene\t{s}\t{s}\t.\t{strand}\t.\tID={name}" for c, s, name, strand in genes],
        "starts.bed": [f"{c}\t{s - 1}\t{s}\t{name}\t0\t{strand}" for c, s, name, strand in genes],
        "islands.bed": [f"{chrom}\t{start + 700}\t{start + 1500}" for chrom, start in starts],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    methwave("report", run, "--genes", tmp_path / "genes.gff", "--islands", tmp_path / "islands.bed")
    table = (
        duckdb.read_csv(str(run / "regions.tsv")).project("gene, tss_distance, island_relation").fetchall()
    )
    closest = ["bedtools", "closest", "-t", "first", "-a", run / "regions.bed", "-b"]
    near = (
        output(*closest, tmp_path / "starts.bed", "-D", "b"),
        output(*closest, tmp_path / "islands.bed", "-d"),
    )
    relations = set()
    for start, island in zip(*near, strict=True):
        gene, distance, relation = table[int(start[3].split("_")[1]) - 1]
        # A promoter reaches further upstream than downstream, and so can beat a nearer start.
        if not (int(start[-1]) > 500 and -2000 <= distance < 0) and distance != 0:
            assert (gene, distance) == (start[8], int(start[-1]))
        assert (distance == 0) == (start[-1] == "0")
        assert relation == ["island", "shore", "shelf", "open_sea"][min(3, -(-int(island[-1]) // 2000))]
        relations.add(relation)
    assert len(relations) == 4


@pytest.mark.parametrize("name", ["diff", "z", "mean_tumour"])
def test_pybigwig_reads_each_value_and_the_summaries(run: Path, name: str) -> None:
    track = pyBigWig.open(str(run / f"tracks/{name}.bw"))
    assert sorted(track.chroms()) == ["chr1", "chr2", "chr3"]
    for chrom, length in track.chroms().items():
        expected = sites(run, f"pos - 1, pos, {name}", f"chrom = '{chrom}'")
        assert list(track.intervals(chrom)) == expected
        assert length == expected[-1][1]
        start, end, value = expected[70_000]
        assert track.values(chrom, start, end) == [value]
        values = [own[2] for own in expected]
        assert track.stats(chrom, type="max", exact=False) == [max(values)]
        assert track.stats(chrom, exact=False) == pytest.approx([numpy.mean(values)], abs=1e-4)
    assert track.header()["nBasesCovered"] == len(sites(run, "pos"))


def test_many_contigs_and_huge_positions(tmp_path: Path) -> None:
    places = [(f"scaffold{contig}", 10) for contig in range(70_000)]
    places += [("wheat", position) for position in (1, 2**29, 2**29 + 1, 2**31 - 1)]
    run = run_matrix(tmp_path, places, list("abcdef"), ["x", "y"])
    track = pyBigWig.open(str(run / "tracks/z.bw"))
    assert len(track.chroms()) == 70_001
    for chrom in ("scaffold0", "scaffold65536", "scaffold69999", "wheat"):
        expected = sites(run, "pos - 1, pos, z", f"chrom = '{chrom}'")
        assert list(track.intervals(chrom)) == expected
        for _, position, _ in expected:
            found = output("tabix", run / "sites.tsv.gz", f"{chrom}:{position}-{position}")
            assert [row[:2] for row in found] == [[chrom, str(position)]]


def test_multiqc_shows_the_samples_and_names_stay_text(tmp_path: Path) -> None:
    names = ["plain", "=1+1", MARKUP, "d", "e", "f"]
    run = run_matrix(
        tmp_path, [("=c", 100 * locus) for locus in range(1, 500)], names, ["../x", f"@{MARKUP}"]
    )
    output(sys.executable, "-m", "multiqc", "--strict", "--no-version-check", "--quiet", "-o", tmp_path, run)
    (saved,) = (tmp_path / "multiqc_data").glob("*methwave_group*.txt")
    rows = list(csv.DictReader(saved.read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 6
    plain = next(row for row in rows if row["Sample"] == "plain")
    values = [float(line.split("\t")[2]) for line in (tmp_path / "matrix.tsv").read_text().splitlines()[1:]]
    assert float(plain["mean"]) == pytest.approx(numpy.mean(values), abs=1e-5)
    assert "<img src=x" not in (tmp_path / "multiqc_report.html").read_text("utf-8")

    with gzip.open(run / "sites.tsv.gz", "rt") as file:
        cells = [cell for line in file for cell in line.split("\t")]
    cells += [cell for row in rows for cell in row.values()]
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert len(list((run / "tracks").glob("mean_*.bw"))) == 2
