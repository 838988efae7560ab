"""A finished run's tables and questions, and how the command's doings reach Python."""

import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import methwave
import numpy
import pandas
import pytest

ROOT = Path(__file__).parents[3]


def test_coordinates_are_those_of_the_files(arrays):
    result = methwave.open(arrays.folder / "run")
    regions, sites = result.regions, result.sites
    text = pandas.read_csv(result.folder / "regions.tsv", sep="\t")
    pandas.testing.assert_frame_equal(regions, text, rtol=1e-3, check_dtype=False)
    assert list(sites.pos) == list(arrays.table.pos) and result.scan_sites().count_rows() == 9000

    best = regions.iloc[0]
    is_inside = (sites.chrom == best.chrom) & (sites.pos > best.start) & (sites.pos <= best.end)
    inside = sites[is_inside].reset_index(drop=True)
    assert (inside.pos.min() - 1, inside.pos.max(), len(inside)) == (best.start, best.end, best.n_loci)
    for where in [best, regions[:1], f"{best.chrom}:{best.start + 1}-{best.end}"]:
        pandas.testing.assert_frame_equal(result.sites_in(where), inside, check_exact=True)
    assert len(result.sites_in(f"{best.chrom}:{best.start + 2}-{best.end - 1}")) == best.n_loci - 2
    assert result.sites_in("chr1:1-1").empty
    assert list(result.query(regions[:3]).n_loci) == list(regions.n_loci[:3])
    means = arrays.table[is_inside].iloc[:, 2:].mean()
    numpy.testing.assert_allclose(result.region_means[means.index].iloc[0], means, rtol=1e-4)


@pytest.mark.parametrize("archive", ["bytes", "lossless", "compact"])
def test_draws_of_every_archive(arrays, run, archive):
    result = run(arrays.table, arrays.sheet, archive=archive, draws=200, scale="identity")
    best = result.regions[:1]
    draws = result.draws(best.iloc[0])
    assert draws.shape == (best.n_loci[0], 200) and draws.dtype == numpy.float32
    assert draws.mean() == pytest.approx(result.query(best)["diff"][0], abs=0.005)


def test_a_run_of_the_first_release_opens(tmp_path):
    result = methwave.open(shutil.copytree(ROOT / "formats/samples/run-v1", tmp_path / "run"))
    best = result.regions.iloc[0]
    assert len(result.draws(best)) == len(result.sites_in(best)) == best.n_loci
    assert result.warnings.empty
    with pytest.raises(methwave.MethwaveError, match="call"):
        result.table("region_means")
    assert "kind" in result.call(quiet=True).regions


def test_options_several_tests_and_later_calls(arrays, run, tmp_path):
    options = {"design": "~ group + age", "test": ["age"], "contrast": {"back": "-tumour + normal"}}
    result = run(arrays.table, arrays.sheet, variances=True, overwrite=False, **options)
    with pytest.raises(methwave.MethwaveError, match="several tests"):
        result.table("regions")
    assert set(result.tests) == {"age", "back"}
    back = result.tests["back"]
    assert len(back.table("variances")) == 9000
    assert set(back.enrich(features=back.regions[:20].assign(name="best"), quiet=True)["set"]) == {"best"}
    given = back.regions[:2].assign(name=["=1+1", '5" $(flank)'])
    assert set(back.call(regions=given, quiet=True).regions["name"]) == set(given["name"])
    assert list(back.query(given)["name"]) == list(given["name"])
    assert back.plot(tmp_path / "best.pdf", given.iloc[0], quiet=True).read_bytes().startswith(b"%PDF")


def test_text_stays_text_and_doubts_are_warnings(arrays, run):
    names = ["=a", 'b "c"', "$(touch x); é", "</iframe>", *(f"00{number}" for number in range(6))]
    table = arrays.table.rename(columns=dict(zip(arrays.sheet["sample"], names, strict=True)))
    sheet = arrays.sheet.assign(sample=names, batch=numpy.arange(10) % 4)
    with pytest.warns(methwave.MethwaveWarning, match="batch is fitted as a slope") as caught:
        result = run(table.assign(chrom=table.chrom.str.replace("chr", "0")), sheet, design="~ group + batch")
    assert list(result.warnings.text) == [str(warning.message) for warning in caught]
    assert list(result.region_means)[3:] == names and set(result.region_means.chrom) == {"01", "02"}
    page = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', result._repr_html_())[1]
    assert html.unescape(page) == (result.folder / "report.html").read_text(encoding="utf-8")


def test_progress_shows_and_an_interrupt_stops_the_command(arrays, run, tmp_path, monkeypatch):
    class Terminal:
        def isatty(self):
            return True

        def write(self, text):
            if text.endswith("%"):
                raise KeyboardInterrupt

        def flush(self):
            pass

    started, start = [], subprocess.Popen
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys, "stderr", Terminal())
        patch.setattr(
            subprocess, "Popen", lambda *own, **more: started.append(start(*own, **more)) or started[0]
        )
        run(arrays.table, arrays.sheet, out=tmp_path, quiet=False, draws=20_000)
    assert started[0].returncode not in (None, 0)
    with pytest.raises(methwave.MethwaveError, match="no finished run"):
        methwave.open(tmp_path)


def test_a_missing_command_is_explained(monkeypatch):
    monkeypatch.setenv("METHWAVE_BIN", "no-such-command")
    with pytest.raises(methwave.MethwaveError, match="METHWAVE_BIN"):
        methwave.command("demo")
