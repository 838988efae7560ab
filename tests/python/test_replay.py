"""formats/posterior.md is complete: following its text checks the seals and replays the golden draws."""

import json
from pathlib import Path
from typing import Any

import numpy
import pyarrow.parquet
import pytest
import pywt
from numpy import float32, int32, uint32, uint64
from scipy import stats
from xxhash import xxh3_64_intdigest

SAMPLES = Path(__file__).parents[2] / "formats/samples/posterior-v1"
Array = Any
LN_2 = float32(numpy.log(2))


def record(path: Path, origin: int) -> Any:
    text = path.read_bytes()
    content = text[text.index(b'"content":') + len(b'"content":') : -1]
    seed = xxh3_64_intdigest(path.name.encode(), origin)
    assert json.loads(text)["checksum"] == xxh3_64_intdigest(content, seed)
    return json.loads(content)


def fma(a: Array, b: Array, c: Array) -> Array:
    return (numpy.float64(a) * b + c).astype(float32)


def polynomial(x: Array, *coefficients: Array) -> Array:
    total = float32(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = fma(x, total, float32(coefficient))
    return total


def mix(seed: int, count: int) -> Array:
    x = uint64(seed) + (numpy.arange(count, dtype=uint64) + 1) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


def words(stream: int, rows: int, draws: int) -> Array:
    key = mix(stream, rows)[:, None]
    x = (mix(0, draws).astype(uint32) ^ key.astype(uint32)) * 0x9E3779B1
    x = ((x ^ x >> 16) + (key >> 32).astype(uint32)) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16


def ln(x: Array) -> Array:
    k = x.view(int32) - 0x3F3504F3
    m = ((k & 0x007FFFFF) + 0x3F3504F3).view(float32)
    s = (m - 1) / (m + 1)
    return s * polynomial(s * s, 2, 2 / 3, 0.39976, 0.2993) + (k >> 23).astype(float32) * LN_2


def normals(stream: int, draws: int, sd: Array) -> Array:
    index, table = numpy.arange(draws), words(stream, len(sd), draws + 16)
    a, b = table[:, index & ~16], table[:, index | 16]
    u = (b & 255).astype(float32) * 2**-39 + ((a >> 1).astype(float32) * 2**-31 + 2**-40)
    r = numpy.sqrt(ln(u) * (-2 * (sd * sd)))
    r = numpy.where(a & 1, -r, r)
    t = b.astype(int32).astype(float32) * float32(numpy.pi / 2 * 2**-31)
    first = r * polynomial(t * t, 0.9999933, -0.49991244, 0.04148775, -0.0012712095)
    second = r * (t * polynomial(t * t, 0.9999966, -0.16664828, 0.008306325, -0.0001836365))
    return numpy.where(index & 16, second, first)


def student(z: Array, tail: Array) -> Array:
    df = 512 / tail.clip(1, 205).astype(float)
    x = 20 - 20 * numpy.cos(numpy.arange(1, 12, 2) * numpy.pi / 12)
    ratios = (stats.t.isf(stats.norm.sf(numpy.sqrt(x)), df) * numpy.sqrt((df - 2) / (df * x))) ** 0.125
    quintic = numpy.linalg.solve(numpy.vander(x, increasing=True), ratios.T)[:, :, None]
    r = polynomial(numpy.minimum(z * z, 56), *quintic)
    f = (r * r) * (r * r)
    return (z * f) * f


def invert(values: Array, wavelet: str, depth: int) -> None:
    f = numpy.array(pywt.Wavelet(wavelet).rec_lo)
    g, matrices = f[::-1] * (-1) ** numpy.arange(len(f)), []
    while len(f) > 2:
        e = -1 if numpy.hypot(f[-1], g[-1]) > numpy.hypot(f[-2], g[-2]) else -2
        c, s = numpy.array([g[e], -f[e]]) / numpy.hypot(f[e], g[e])
        f, g = (c * g - s * f)[2:], (c * f + s * g)[:-2]
        matrices.append([c, s, -s, c])
    matrices.append([f[0], g[0], f[1], g[1]])
    for level in reversed(range(min(depth, len(values).bit_length() - 1))):
        v = values[:: 2**level]
        for m, (a, b, c, d) in enumerate(numpy.array(matrices, float32)):
            left, right = v[m % 2 : -1 : 2], v[m % 2 + 1 :: 2]
            left[:], right[:] = fma(left, a, right * b), fma(left, c, right * d)


def replay(rows: dict[str, Array], contig: str, sampling: Any) -> Array:
    stream, draws = xxh3_64_intdigest(contig.encode(), sampling["seed"]), sampling["draws"]
    if sampling["tails_on_coefficients"]:
        values = (
            student(normals(stream, draws, numpy.ones_like(rows["spread"])), rows["tail"]) * rows["spread"]
        )
    else:
        values = normals(stream, draws, rows["spread"])
    if "inclusion" in rows:
        uniform = (words(stream ^ (2**64 - 1), len(values), draws) >> 8).astype(float32) * 2**-24
        values = numpy.where(uniform < rows["inclusion"], values + rows["centre"], 0)
        values -= rows["inclusion"] * rows["centre"]
    invert(values, sampling["wavelet"], sampling["depth"])
    s = values * rows["gain"]
    if not sampling["tails_on_coefficients"]:
        s = student(s, rows["tail"])
    codes = numpy.rint(s.astype(float) * 8.125).astype(float32)
    rounded = numpy.where(abs(s) > float32(127 / 8.125), s, codes * float32(1 / 8.125))
    return rows["mean"] + rows["sd"] * rounded


@pytest.mark.parametrize("name", ["compact", "spike-slab"])
def test_the_text_replays_the_golden_draws(name: str) -> None:
    folder = SAMPLES / name / "posterior"
    layout = record(folder / "manifest.json", 0)["layout"]
    tile = (folder / "tile-000000.parquet").read_bytes()
    pages = [xxh3_64_intdigest(tile[start : start + 2**17]) for start in range(0, len(tile), 2**17)]
    assert record(folder / "tile-000000.seal", layout["origin"]) == {"length": len(tile), "pages": pages}

    found = {}
    for contig in layout["genome"]["names"]:
        table = pyarrow.parquet.read_table(folder / "tile-000000.parquet", filters=[("chrom", "=", contig)])
        rows = {column: table[column].to_numpy()[:, None] for column in table.column_names}
        places = [(contig, str(position)) for position in table["pos"].to_pylist()]
        found.update(zip(places, replay(rows, contig, layout["sampling"]), strict=True))
    golden = [line.split("\t") for line in (SAMPLES / name / "draws.tsv").read_text().splitlines()[1:]]
    assert len(golden) > 10
    for chrom, position, *draws in golden:
        assert found[chrom, position].tolist() == numpy.array(draws, float32).tolist()
