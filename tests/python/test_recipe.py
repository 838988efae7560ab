"""The pyarrow recipe of formats/posterior.md gives the numbers of `methwave draws`."""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pyarrow.parquet
import pytest

FORMATS = Path(__file__).parents[2] / "formats"
Recipe = Callable[[Path, str, int, int], tuple[Any, Any]]


@pytest.fixture(scope="module")
def recipe() -> Recipe:
    (block,) = re.findall(r"```python\n(.*?)```", (FORMATS / "posterior.md").read_text("utf-8"), re.DOTALL)
    names: dict[str, Recipe] = {}
    exec(block, names)  # noqa: S102
    return names["read_draws"]


def methwave(*arguments: object) -> str:
    command = [os.environ["METHWAVE_BIN"], "--quiet", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def assert_same(recipe: Recipe, run: Path, chrom: str, first: int, last: int) -> int:
    """Compares a region's draws bit for bit, and returns its number of loci."""
    lines = methwave("draws", run, "--region", f"{chrom}:{first}-{last}").splitlines()
    rows = [line.split("\t") for line in lines[1:]]
    positions, draws = recipe(run, chrom, first, last)
    assert positions.tolist() == [int(row[1]) for row in rows]
    assert draws.tolist() == numpy.array([row[2:] for row in rows], numpy.float32).tolist()
    return len(rows)


@pytest.mark.parametrize("encoding", ["bytes", "lossless"])
def test_a_new_archive_with_heavy_tails(recipe: Recipe, encoding: str, tmp_path: Path) -> None:
    data, run = tmp_path / "data", tmp_path / "run"
    methwave("simulate", "--out", data, "--samples=5", "--loci=9000", "--contigs=3")
    design = ["--samples", data / "samples.csv", "--design=~group", "--test=group", "--as-published"]
    methwave(
        "run",
        *design,
        "--wavelet=none",
        "--draws=100",
        "--tile-loci=4096",
        "--archive",
        encoding,
        "--out",
        run,
    )

    # The second contig spans two tiles.
    assert assert_same(recipe, run, "chr2", 1, 2**31) > 2500
    positions, _ = recipe(run, "chr1", 1, 2**31)
    assert assert_same(recipe, run, "chr1", positions[2040], positions[2050]) == 11
    assert assert_same(recipe, run, "chr1", 2**30, 2**31) == 0
    if encoding == "bytes":
        tile = pyarrow.parquet.read_table(
            run / "posterior/tile-000001.parquet", filters=[("chrom", "=", "chr2")]
        )
        assert any(tile["outliers"].to_pylist())


@pytest.mark.parametrize("name", ["v1/bytes", "v1/lossless", "v2/bytes"])
def test_the_stored_samples(recipe: Recipe, name: str) -> None:
    assert assert_same(recipe, FORMATS / f"samples/posterior-{name}", "chr1", 1, 2**31) > 0


def test_a_compact_archive_is_refused(recipe: Recipe) -> None:
    with pytest.raises(ValueError, match="compact"):
        recipe(FORMATS / "samples/posterior-v1/compact", "chr1", 1, 100)
