"""report.html and the figures, in headless Chromium."""

import base64
import csv
import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pandas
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
    context, faults = browser.new_context(offline=True, permissions=["clipboard-read"]), []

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
    page.fill("#sample-table input", "s1*")
    assert column(page, "Sample", "#sample-table") == ["s1", "s10", "s11", "s12"]


def search(page: Page, text: str) -> list[str]:
    """Types a query, and returns the ranks that it finds."""
    page.click("#region-table input")
    page.keyboard.press("Control+a")
    page.keyboard.press("Backspace")
    page.keyboard.type(text)
    return column(page, "#")


def saved(page: Page, button: str) -> bytes:
    # Chromium drops downloads beyond ten a second.
    page.wait_for_timeout(150)
    with page.expect_download() as download:
        page.click(button)
    return Path(download.value.path()).read_bytes()


def test_places_positions_and_ranks_are_found_as_people_write_them(visit: Visit, demo: Path) -> None:
    page, wanted = visit(demo / "report.html"), regions_of(demo)[25]
    chrom, first, last = wanted["chrom"], int(wanted["start"]) + 1, int(wanted["end"])
    for query in [
        f" {chrom} : {first:,} \N{EN DASH} {last:,}",
        f"{chrom.upper()} {first} {last}",
        f"{chrom[3:]}:{first:_}..{last:_}".replace("_", " "),
        f"{chrom} {last}",
        f"{first:,}",
        "#26",
        "26",
    ]:
        assert "26" in search(page, query)[:3], query
        assert len(column(page, "#")) <= 3
        assert page.text_content("#drawing svg").startswith(f"{column(page, '#')[0]}. ")
    assert search(page, "nowhere") == []
    assert not page.is_visible("#view")


def test_a_whole_name_finds_only_itself(visit: Visit, tmp_path: Path) -> None:
    genes = [("HOXA1", 50500, 51000), ("HOXA10", 100000, 110000), ("HOXB2", 150000, 160000)]
    (tmp_path / "genes.gff").write_text(
        "".join(f"chr1\tx\tgene\t{a}\t{b}\t.\t+\t.\tID={n}\n" for n, a, b in genes)
    )
    (tmp_path / "given.bed").write_text("".join(f"chr1\t{a}\t{b}\n" for _, a, b in genes))
    options = ["--genes", tmp_path / "genes.gff", "--regions", tmp_path / "given.bed"]
    methwave(*write_study(tmp_path, ["a", "b"]), "--test", "group", *options)
    page = visit(tmp_path / "out/report.html")
    for query, found in [
        ("hoxa1", ["HOXA1"]),
        ("HOXA1*", ["HOXA1", "HOXA10"]),
        ('"HOXB"', []),
        ("xb", ["HOXB2"]),
    ]:
        search(page, query)
        assert column(page, "Gene") == found
    assert "HOXB2 →" in page.text_content("#drawing svg")


def test_the_keyboard_walks_the_rows_leaves_them_and_copies(visit: Visit, demo: Path) -> None:
    page, regions = visit(demo / "report.html"), regions_of(demo)
    focused = "document.activeElement.firstChild.textContent"
    page.click("#region-table tbody tr:nth-child(9)")
    for key, rank, drawn in [("Tab", 10, 9), ("Enter", 10, 10), ("ArrowDown", 11, 11), ("ArrowUp", 10, 10)]:
        page.keyboard.press(key)
        assert page.evaluate(focused) == str(rank)
        assert page.text_content("#drawing svg").startswith(f"{drawn}. {place(regions[drawn - 1])}")
    page.click("#region-table tbody tr:nth-child(10) td:nth-child(2)", click_count=3)
    page.keyboard.press("Control+c")
    assert page.evaluate("navigator.clipboard.readText()").strip() == place(regions[9])
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.tagName") != "TR"


def test_the_last_row_opens_with_its_values_and_a_command(visit: Visit, tmp_path: Path) -> None:
    methwave(*write_study(tmp_path, ["a", "b"]), "--test", "group")
    page, regions = visit(tmp_path / "out/report.html"), regions_of(tmp_path / "out")
    # The dots of the first sample, read back against the axis.
    heights = "dots => dots.map(dot => +dot.getAttribute('cy'))"
    dots = page.locator("#drawing g:has(title:text-is('s0')) circle").evaluate_all(heights)
    start, end = int(regions[0]["start"]), int(regions[0]["end"])
    matrix, flank = pandas.read_csv(tmp_path / "matrix.tsv", sep="\t"), max(500, (end - start) // 2)
    values = matrix[matrix.pos.between(start - flank + 1, end + flank)].s0
    ticks = [page.locator(f"#drawing text:text-is('{tick}')").first for tick in (0.2, 0.4)]
    low, high = (float(tick.get_attribute("y")) - 4 for tick in ticks)
    assert [0.2 + 0.2 * (dot - low) / (high - low) for dot in dots] == pytest.approx(list(values), abs=0.005)

    search(page, f"#{len(regions)}")
    title = page.locator("#drawing text").first.text_content()
    assert title.startswith(f"{len(regions)}. {place(regions[-1])}")
    assert title.endswith(f"difference {column(page, 'Difference')[0]}, q = {column(page, 'q')[0]}")
    methwave("plot", tmp_path / "out", *page.inner_text("#command").split()[3:-1], tmp_path / "figure.svg")
    assert title in ElementTree.parse(tmp_path / "figure.svg").getroot().itertext()


def test_the_table_is_saved_and_printed_whole(visit: Visit, demo: Path) -> None:
    page, table = visit(demo / "report.html"), pandas.read_csv(demo / "regions.tsv", sep="\t").head(1000)
    download = pandas.read_csv(io.BytesIO(saved(page, "#region-table button:text('Download')")), sep="\t")
    pandas.testing.assert_frame_equal(download, table, rtol=1e-12)
    printed = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=page.pdf()).decode()
    assert all(place(region) in printed for region in regions_of(demo)[:1000])
    assert "95% interval" in printed
    assert "-0.000" not in printed
    assert len(column(page, "#")) == 10


def test_every_figure_is_saved(visit: Visit, demo: Path) -> None:
    page = visit(demo / "report.html")
    figures = page.locator("figure:visible").count()
    assert figures >= 10
    for index in range(figures):
        drawing = ElementTree.fromstring(saved(page, f"figure:visible >> nth={index} >> text=Save SVG"))
        assert drawing.findall(".//{http://www.w3.org/2000/svg}path")
    assert saved(page, "#view button:text('Save PNG')").startswith(b"\x89PNG")


def test_many_levels_get_colours_and_dots_are_named_without_a_mouse(visit: Visit, tmp_path: Path) -> None:
    methwave("simulate", "--samples", 20, "--loci", 3000, "--design", "paired", "--out", tmp_path / "data")
    design = ["--design", "~ group + (1|patient)", "--test", "group", "--draws", 20]
    methwave("run", "--samples", tmp_path / "data/samples.csv", *design, "--out", tmp_path / "out")
    page = visit(tmp_path / "out/report.html")
    assert "tumour" in page.text_content(".components:visible svg")
    page.focus(".choice select")
    page.keyboard.press("ArrowDown")
    colours = "dots => dots.map(dot => dot.getAttribute('stroke'))"
    assert len(set(page.locator(".components:visible g path").evaluate_all(colours))) == 10
    for key in ["Tab", "ArrowRight", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.inner_text(".components:visible output") == "s3 (p2)"


def test_after_back_the_controls_agree_with_the_page(visit: Visit, demo: Path, tmp_path: Path) -> None:
    page = visit(demo / "report.html")
    search(page, "#7")
    page.focus(".choice select")
    page.keyboard.press("ArrowDown")
    (tmp_path / "other.html").write_text("<!doctype html><link rel=icon href=data:,>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.wait_for_timeout(200)
    assert len(column(page, "#")) == (1 if page.input_value("#region-table input") else 10)
    is_by_group = page.input_value(".choice select") == "group"
    assert ("tumour" in page.text_content(".components:visible svg")) == is_by_group


def test_a_telephone_gets_readable_labels_and_all_the_navigation(visit: Visit, demo: Path) -> None:
    page = visit(demo / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.querySelector('#drawing svg').width.baseVal.value < 390")
    size = "texts => texts.map(text => text.getAttribute('font-size') ?? 12).map((size, index) => {"
    size += " const { a, b } = texts[index].getScreenCTM(); return size * Math.hypot(a, b); })"
    assert min(page.locator("svg:visible text").evaluate_all(size)) >= 8.9
    assert (
        max(page.locator("nav a").evaluate_all("all => all.map(a => a.getBoundingClientRect().right)")) <= 390
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_without_regions_the_page_advises_and_shows_no_finding(visit: Visit, tmp_path: Path) -> None:
    methwave(*write_study(tmp_path, ["a", "b"]), "--test", "age")
    page = visit(tmp_path / "out/report.html")
    assert page.locator("#advice li").count() >= 3
    assert "% of the loci." not in page.inner_text("main")
    assert not page.is_visible("#view")
    page.click("#region-table tbody tr")
    assert "Not a finding" in page.text_content("#drawing svg")
    assert page.locator("#drawing .shaded").count() == 0


def test_qc_offers_every_column_and_enrichment_has_its_table(visit: Visit, tmp_path: Path) -> None:
    run = write_study(tmp_path, ["a", "b"])
    methwave("qc", *run[1:5], "--out", tmp_path / "qc")
    page = visit(tmp_path / "qc/report.html")
    assert page.locator(".choice option").all_text_contents() == ["group", "age"]
    assert (
        page.locator("#associations td.strong").first.evaluate("own => own.parentNode.cells[0].innerText")
        == "group"
    )
    methwave(*run, "--test", "group")
    (tmp_path / "features.bed").write_text(f"chr1\t50000\t52000\t{MARKUP}\nchr1\t100\t900\tother\n")
    methwave("enrich", tmp_path / "out", "--features", tmp_path / "features.bed")
    page = visit(tmp_path / "out/report.html")
    assert (
        column(page, "Set", "#enrichment-table")[0],
        column(page, "Observed", "#enrichment-table")[0],
    ) == (MARKUP, "1")


@pytest.mark.parametrize(
    "subject", ["--rank=1", "--figure=heatmap", "--figure=components", "--figure=genome"]
)
def test_the_png_and_the_pdf_show_what_the_svg_does(
    browser: Browser, demo: Path, tmp_path: Path, subject: str
) -> None:
    for ending in ("svg", "png", "pdf"):
        methwave("plot", demo, subject, "--out", tmp_path / f"figure.{ending}")
    painted = subprocess.run(["pdftoppm", "-png", tmp_path / "figure.pdf"], capture_output=True, check=True)
    assert painted.stderr == b""
    paint = """async ([data, type]) => {
        const image = new Image();
        image.src = `data:${type};base64,${data}`;
        await image.decode();
        const canvas = new OffscreenCanvas(900, 600).getContext("2d");
        canvas.imageSmoothingQuality = "high";
        canvas.drawImage(image, 0, 0, 900, 600);
        const small = new OffscreenCanvas(45, 30).getContext("2d");
        small.imageSmoothingQuality = "high";
        small.drawImage(canvas.canvas, 0, 0, 45, 30);
        return [...small.getImageData(0, 0, 45, 30).data];
    }"""
    page, pictures = browser.new_page(), [(tmp_path / f"figure.{own}").read_bytes() for own in ("svg", "png")]
    kinds = zip([*pictures, painted.stdout], ["image/svg+xml", "image/png", "image/png"], strict=True)
    pixels = [page.evaluate(paint, [base64.b64encode(data).decode(), kind]) for data, kind in kinds]
    assert numpy.corrcoef(pixels).min() > 0.85
    words = subprocess.check_output(["pdftotext", tmp_path / "figure.pdf", "-"]).decode().split()
    assert "tumour" in words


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
    assert page.locator("#drawing svg").count() == min(1, (tmp_path / "out/regions.bed").stat().st_size)


def test_the_index_leads_to_each_test_and_back(visit: Visit, tmp_path: Path) -> None:
    methwave(*write_study(tmp_path, ["a", "b"]), "--test", "group", "--test", "age")
    page = visit(tmp_path / "out/report.html")
    page.click("a:text-is('group')")
    assert page.inner_text("h1") == "b minus a"
    page.click("a:text('All tests')")
    assert page.inner_text("h1") == "2 tests"


def test_markup_and_formulas_in_names_stay_text(visit: Visit, tmp_path: Path) -> None:
    contig, gene, group = "=1+<b>2</b>", f"@SUM(1) $a_1$ {MARKUP}", f"=x\uffff{MARKUP}"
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
    for figure in ("#view", ".components:visible"):
        ElementTree.fromstring(saved(page, f"{figure} button:text('Save SVG')"))
    assert f"\t'{gene}\t" in saved(page, "#region-table button:text('Download')").decode()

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
    regions = (tmp_path / "regions.bed").read_text().count("\n")
    search(page, f"#{regions}")
    assert page.is_visible("#drawing svg")
    assert str(data) not in page.content()
