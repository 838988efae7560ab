"""A finished run: its tables, and new questions for it."""

import html
import json
import os
from pathlib import Path
from typing import Any, Protocol

import numpy
import pandas
import pyarrow.parquet
from numpy.typing import NDArray

from methwave._command import MethwaveError, command, execute, scratch
from methwave._tables import is_table, read_text


class Interval(Protocol):
    """A stretch as in BED, such as a row of `Result.regions`."""

    @property
    def chrom(self) -> str: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


def _place(region: str | Interval) -> str:
    return region if isinstance(region, str) else f"{region.chrom}:{int(region.start) + 1}-{int(region.end)}"


class Result:
    """The folder of a run, or of one of its tests. Tables are read when they are first used.

    As in the files, `start` and `end` are 0-based and half-open, and `pos` is 1-based. A region is a row of
    `regions`, or text such as "chr1:1001-2000", which is 1-based and inclusive.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._tables: dict[str, tuple[int, pandas.DataFrame]] = {}

    @property
    def summary(self) -> dict[str, Any]:
        """`summary.json`."""
        if not (self.folder / "summary.json").is_file():
            raise MethwaveError(
                f"{self.folder} holds no finished run; if one was interrupted, the same call resumes it"
            )
        summary: dict[str, Any] = json.loads((self.folder / "summary.json").read_bytes())
        return summary

    @property
    def tests(self) -> dict[str, "Result"]:
        """Each test by its name. A run of several has tables only in these."""
        summary = self.summary
        if "tests" not in summary:
            return {summary["test"]: self}
        return {own["test"]: Result(self.folder / own["test"]) for own in summary["tests"]}

    def _test_summary(self) -> dict[str, Any]:
        if "tests" in (summary := self.summary):
            raise MethwaveError(f"the run has several tests; choose one of `tests`: {', '.join(self.tests)}")
        return summary

    def _file(self, name: str) -> Path:
        self._test_summary()
        for path in (self.folder / f"{name}.parquet", self.folder / f"{name}.tsv"):
            if path.exists():
                return path
        raise MethwaveError(f"{self.folder} has no table {name}; `call()` adds those that an old run lacks")

    def table(self, name: str) -> pandas.DataFrame:
        """Any table of the folder by its name, such as "loci" or "variances"."""
        path = self._file(name)
        changed = path.stat().st_mtime_ns
        if name not in self._tables or self._tables[name][0] != changed:
            self._tables[name] = changed, (read_text if path.suffix == ".tsv" else pandas.read_parquet)(path)
        return self._tables[name][1]

    @property
    def regions(self) -> pandas.DataFrame:
        """Every candidate region, best first. Those that pass have a `q` of at most the level."""
        return self.table("regions")

    @property
    def sites(self) -> pandas.DataFrame:
        """Every tested locus. Of a whole genome, `sites_in` and `scan_sites` read less."""
        return self.table("sites")

    @property
    def region_means(self) -> pandas.DataFrame:
        """Each sample's mean over the regions that pass, which are the first rows of `regions`."""
        return self.table("region_means")

    @property
    def warnings(self) -> pandas.DataFrame:
        """The run's doubts: their `kind`, the `samples` that they concern and their `text`."""
        return pandas.DataFrame(self._test_summary().get("warnings", []), columns=["kind", "samples", "text"])

    def scan_sites(self) -> Any:
        """The loci as a lazy `pyarrow.dataset.Dataset`, which Polars and DuckDB scan too."""
        from pyarrow import dataset

        return dataset.dataset(self._file("sites"))

    def _ask(self, name: str, options: dict[str, Any], schema: Any = ()) -> pandas.DataFrame:
        with scratch() as folder:
            return read_text(execute(name, [str(self.folder)], {"quiet": True, **options}, folder), schema)

    def sites_in(self, where: Any, **options: Any) -> pandas.DataFrame:
        """The loci in a region, or in each row of a table of chrom, start and end."""
        place = {"regions": where} if is_table(where) else {"region": _place(where)}
        return self._ask("sites", place | options, pyarrow.parquet.read_schema(self._file("sites")))

    def query(self, regions: Any, **options: Any) -> pandas.DataFrame:
        """The posterior of the mean difference over each row of a table of chrom, start and end, or of a
        BED file. The options are those of `methwave query`, such as `delta`."""
        return self._ask("query", {"regions": regions, **options})

    def draws(self, region: str | Interval) -> NDArray[numpy.float32]:
        """Posterior draws of the effect: a row for each locus of `sites_in(region)`, and a column a draw."""
        return self._ask("draws", {"region": _place(region)}).iloc[:, 2:].to_numpy(numpy.float32)

    def call(self, **options: Any) -> "Result":
        """Replaces the tables, using other thresholds, such as `fdr=0.01` or `regions=promoters`."""
        command("call", self.folder, **options)
        return self

    def enrich(self, **options: Any) -> pandas.DataFrame:
        """Tests the regions against gene `sets` or `features`."""
        command("enrich", self.folder, **options)
        return self.table("enrichment")

    def plot(self, out: str | os.PathLike[str], region: str | Interval | None = None, **options: Any) -> Path:
        """Draws a `region`, the one of some `rank`, or a `figure` of the study, as PDF, SVG or PNG."""
        command("plot", self.folder, out=out, region=None if region is None else _place(region), **options)
        return Path(out)

    def __repr__(self) -> str:
        return f"methwave.open({str(self.folder)!r})"

    def _repr_html_(self) -> str | None:
        """The report, in a frame that keeps its scripts and styles apart from the notebook's."""
        if not (report := self.folder / "report.html").exists():
            return None
        page = html.escape(report.read_text(encoding="utf-8"))
        style = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'


def open(folder: str | os.PathLike[str]) -> Result:
    """Opens a finished run of any release, or one of its tests."""
    result = Result(folder)
    if not result.summary.keys() & {"test", "tests"}:
        raise MethwaveError(f"{result.folder} is not the folder of a run")
    return result
