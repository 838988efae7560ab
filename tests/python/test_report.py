"""report.html and the figures, in headless Chromium."""

import csv
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pytest
from playwright.sync_api import Browser, Page, sync_playwright

Visit = Callable[[Path], Page]
MARKUP = "</script><img src=x onerror=window.ran=1>"


def methwave(*arguments: object) -> None:
    subprocess.run([os.environ["METHWAVE_BIN"], "--quiet", *map(str, arguments)], check=True)


def regions_of(run: Path) -> list[dict[str, str]]:
    with (run / "regions.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def place(region: dict[str, str]) -> str:
    return f"{region['chrom']}:{int(region['start']) + 1:,}-{int(region['end']):,}"


def column(page: Page, title: str, table: str = "#region-table") -> list[str]:
    index = page.locator(f"{table} th").all_text_contents().index(title)
    return page.locator(f"{table} tbody td:nth-child({index + 1})").all_text_contents()


def write_study(folder: Path, groups: list[str], contig: str = "chr1", prefix: str = "s") -> list[object]:
    """Writes four samples of each group, the last of which differs at loci 500 to 519."""
    labels = [group for group in groups for _ in range(4)]
    names = [f"{prefix}{index}" for index in range(len(labels))]
    random = numpy.random.default_rng(1)
    values = random.uniform(0.2, 0.5, (2000, 1)) + random.normal(0, 0.02, (2000, len(names)))
    values[500:520, -4:] += 0.3
    with (folder / "samples.csv").open("w", newline="") as file:
        ages = random.integers(20, 80, len(names))
        csv.writer(file).writerows([("sample", "group", "age"), *zip(names, labels, ages, strict=True)])
    rows = [[contig, 100 * (locus + 1), *row] for locus, row in enumerate(values.round(4))]
    lines = ["\t".join(map(str, row)) + "\n" for row in [["chrom", "pos", *names], *rows]]
    (folder / "matrix.tsv").write_text("".join(lines))
    inputs = ["--samples", folder / "samples.csv", "--matrix", folder / "matrix.tsv"]
    return ["run", *inputs, "--design", "~ group + age", "--draws", 100, "--out", folder / "out"]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser: Browser) -> Iterator[Visit]:
    """Opens pages, and fails the test if any logs a message or asks for another file."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path: Path) -> Page:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri())
        assert path.stat().st_size < 10_000_000
        assert not re.search(r"\b(NaN|undefined|inf)\b", page.inner_text("main"))
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("demo")
    methwave("demo", "--out", folder)
    return folder


def test_the_table_pages_sorts_and_searches(visit: Visit, demo: Path) -> None:
    page, regions = visit(demo / "report.html"), regions_of(demo)[:1000]
    assert column(page, "Region") == [place(region) for region in regions[:10]]
    page.click("#region-table button:text('Next')")
    assert column(page, "#")[0] == "11"
    differences = sorted(float(region["diff"]) for region in regions)
    for expected in (differences[:10], differences[:-11:-1]):
        page.click("#region-table th button:text-is('Difference')")
        assert [float(cell) for cell in column(page, "Difference")] == pytest.approx(expected, abs=6e-4)
    wanted = regions[25]
    for position, is_inside in ((int(wanted["start"]), False), (int(wanted["start"]) + 1, True)):
        page.fill("#region-table input", f"{wanted['chrom']}:{position:,}")
        assert (place(wanted) in column(page, "Region")) == is_inside
    page.fill("#region-table input", "nowhere")
    assert page.inner_text("#region-table output") == "No match"
    page.fill("#sample-table input", "s1")
    assert column(page, "Sample", "#sample-table") == ["s1", "s10", "s11", "s12"]


def test_a_row_shows_its_region_or_a_command_that_draws_it(visit: Visit, demo: Path, tmp_path: Path) -> None:
    page, regions = visit(demo / "report.html"), regions_of(demo)
    assert place(regions[0]) in page.text_content("#drawing svg")
    page.click("#region-table tbody tr:nth-child(3)")
    assert place(regions[2]) in page.text_content("#drawing svg")
    page.fill("#region-table input", place(regions[99]))
    page.press("#region-table tbody tr", "Enter")
    assert page.locator("#drawing svg").count() == 0
    words = page.inner_text("#command").split()
    methwave("plot", demo, *words[3:-1], tmp_path / "figure.svg")
    assert regions[99]["chrom"] in (tmp_path / "figure.svg").read_text("utf-8")


def test_the_components_can_be_coloured_by_each_variable(visit: Visit, demo: Path) -> None:
    page = visit(demo / "report.html")
    assert "tumour" in page.text_content(".choice svg:visible")
    page.select_option(".choice select", label="Colour by patient")
    assert "tumour" not in page.text_content(".choice svg:visible")
    assert page.locator(".choice svg:visible title").count() == 12


def test_the_png_shows_what_the_svg_does(browser: Browser, demo: Path, tmp_path: Path) -> None:
    pictures, page = [], browser.new_page()
    for name in ("figure.svg", "figure.png"):
        methwave("plot", demo, "--region", place(regions_of(demo)[0]), "--out", tmp_path / name)
        pictures.append(list((tmp_path / name).read_bytes()))
    paint = """async ([bytes, type]) => {
        const image = new Image();
        image.src = URL.createObjectURL(new Blob([new Uint8Array(bytes)], { type }));
        await image.decode();
        const canvas = new OffscreenCanvas(900, 600).getContext("2d");
        canvas.drawImage(image, 0, 0, 900, 600);
        const small = new OffscreenCanvas(90, 60).getContext("2d");
        small.imageSmoothingQuality = "high";
        small.drawImage(canvas.canvas, 0, 0, 90, 60);
        return [...small.getImageData(0, 0, 90, 60).data];
    }"""
    svg, png = (
        page.evaluate(paint, own) for own in zip(pictures, ("image/svg+xml", "image/png"), strict=True)
    )
    assert numpy.corrcoef(svg, png)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("groups", "options", "words"),
    [
        ("ab", ["--test", "age"], "No region differs"),
        ("abc", ["--test", "group"], "difference by group"),
        ("abc", ["--contrast", "c - a"], "not compared"),
        ("ab", ["--test", "group", "--as-published"], "without calibration"),
        ("ab", ["--test", "group", "--values", "signal"], "Distribution of signal"),
        ("ab", ["--test", "group", "--min-loci", 5000], "no candidate region"),
    ],
)
def test_each_kind_of_run_opens(visit: Visit, tmp_path: Path, groups: str, options: list, words: str) -> None:
    methwave(*write_study(tmp_path, list(groups)), *options)
    page = visit(tmp_path / "out/report.html")
    assert words in page.inner_text("main")
    assert page.locator("#drawing svg").count() == min(1, len(regions_of(tmp_path / "out")))


def test_the_index_leads_to_each_test_and_back(visit: Visit, tmp_path: Path) -> None:
    methwave(*write_study(tmp_path, ["a", "b"]), "--test", "group", "--test", "age")
    page = visit(tmp_path / "out/report.html")
    page.click("a:text-is('group')")
    assert page.inner_text("h1") == "b minus a"
    page.click("a:text('All tests')")
    assert page.inner_text("h1") == "2 tests"


def test_markup_and_formulas_in_names_stay_text(visit: Visit, tmp_path: Path) -> None:
    contig, gene, group = "=1+<b>2</b>", f"@SUM(1) $a_1$ {MARKUP}", f"=x{MARKUP}"
    (tmp_path / "genes.gtf").write_text(f'{contig}\tx\tgene\t50500\t60000\t.\t+\t.\tgene_id "{gene}";\n')
    run = write_study(tmp_path, ["<!--a", group], contig, f"+{MARKUP}")
    methwave(*run, "--test", "group", "--genes", tmp_path / "genes.gtf")
    page = visit(tmp_path / "out/report.html")
    assert page.inner_text("h1") == f"{group} minus <!--a"
    assert column(page, "Sample", "#sample-table")[0] == f"+{MARKUP}0"
    assert column(page, "Region")[0].startswith(f"{contig}:")
    page.fill("#region-table input", "@sum")
    assert column(page, "Gene")[0] == gene
    assert "@SUM(1) $a_1$ </script>" in page.text_content("#drawing svg")
    assert page.locator("img, svg b, td b").count() == 0
    assert page.evaluate("window.ran") is None

    methwave("plot", tmp_path / "out", "--region", f"{contig}:50000-53000", "--out", tmp_path / "figure.svg")
    texts = ElementTree.parse(tmp_path / "figure.svg").getroot().itertext()
    assert f"Position on {contig}" in texts
    best = regions_of(tmp_path / "out")[0]
    assert (best["chrom"], best["gene"]) == (f"'{contig}", f"'{gene}")
    assert (tmp_path / "out/regions.bed").read_text().startswith(f"'{contig}\t")


@pytest.mark.skipif("METHWAVE_SHARED" not in os.environ, reason="needs the public studies")
def test_a_real_study_with_islands(visit: Visit, tmp_path: Path) -> None:
    data = Path(os.environ["METHWAVE_SHARED"]) / "data"
    study, islands = data / "prostate-paired-epic-chr7", data / "cpg-islands/hg19.cpg_islands.bed.gz"
    inputs = ["--samples", study / "samples.csv", "--matrix", study / "betas.tsv.gz", "--islands", islands]
    methwave("run", *inputs, "--design", "~ group + (1|patient)", "--test", "group", "--out", tmp_path)
    page = visit(tmp_path / "report.html")
    assert "higher in tumour" in page.inner_text(".lead")
    page.fill("#region-table input", "shelf")
    assert set(column(page, "Island")) == {"shelf"}
    assert str(data) not in page.content()
