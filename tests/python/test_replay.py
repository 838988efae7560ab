"""formats/posterior.md is complete: following its text checks the seals and replays the golden draws."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import pyarrow.parquet
import pytest
import pywt
from numpy import float32, int32, uint32, uint64
from scipy import special, stats
from xxhash import xxh3_64_intdigest

SAMPLES = Path(__file__).parents[2] / "formats/samples"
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


def mix(seed: int, count: int, first: int = 0) -> Array:
    x = uint64(seed) + (numpy.arange(first, first + count, dtype=uint64) + 1) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


def words(stream: int, rows: int, draws: int, first: int = 0) -> Array:
    key = mix(stream, rows, first)[:, None]
    x = (mix(0, draws).astype(uint32) ^ key.astype(uint32)) * 0x9E3779B1
    x = ((x ^ x >> 16) + (key >> 32).astype(uint32)) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16


def uniforms(stream: int, rows: int, draws: int, first: int = 0) -> Array:
    return (words(stream ^ (2**64 - 1), rows, draws, first) >> 8).astype(float32) * 2**-24


def ln(x: Array) -> Array:
    k = x.view(int32) - 0x3F3504F3
    m = ((k & 0x007FFFFF) + 0x3F3504F3).view(float32)
    s = (m - 1) / (m + 1)
    return s * polynomial(s * s, 2, 2 / 3, 0.39976, 0.2993) + (k >> 23).astype(float32) * LN_2


def normals(stream: int, draws: int, sd: Array, first: int = 0) -> Array:
    index, table = numpy.arange(draws), words(stream, len(sd), draws + 16, first)
    a, b = table[:, index & ~16], table[:, index | 16]
    u = (b & 255).astype(float32) * 2**-39 + ((a >> 1).astype(float32) * 2**-31 + 2**-40)
    r = numpy.sqrt(ln(u) * (-2 * (sd * sd)))
    r = numpy.where(a & 1, -r, r)
    t = b.astype(int32).astype(float32) * float32(numpy.pi / 2 * 2**-31)
    cosine = r * polynomial(t * t, 0.9999933, -0.49991244, 0.04148775, -0.0012712095)
    sine = r * (t * polynomial(t * t, 0.9999966, -0.16664828, 0.008306325, -0.0001836365))
    return numpy.where(index & 16, sine, cosine)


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
        uniform = uniforms(stream, len(values), draws)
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
    folder = SAMPLES / "posterior-v1" / name / "posterior"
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
    golden = [
        line.split("\t")
        for line in (SAMPLES / "posterior-v1" / name / "draws.tsv").read_text().splitlines()[1:]
    ]
    assert len(golden) > 10
    for chrom, position, *draws in golden:
        assert found[chrom, position].tolist() == numpy.array(draws, float32).tolist()


SIZES = numpy.r_[0, 0, -(2.0 ** numpy.arange(-1, 6)), 2.0 ** numpy.arange(-1, 6)]
MIXED = 1


@dataclass
class Node:
    """The names are those of docs/methods.md."""

    number: int
    loci: int
    gap: int
    y: float
    v: float
    q: float
    W: float
    nu: float
    r: Array
    children: tuple["Node", ...] = ()
    w: float = 0
    rho: float = 0
    d: float = 0
    V: float = 1
    f: float = 0
    details: Array = 0
    marginal: float = 0
    chances: Array = None


class Tree:
    def __init__(self, rows, prior, shift):
        self.rows, self.prior, self.count = rows, prior, len(rows["pos"])
        self.unit = numpy.sqrt(rows["error"].astype(float) * prior["typical_error"])
        self.gaps, index = numpy.diff(rows["pos"].astype(int)), numpy.arange(1, self.count) + shift
        self.ranks = (self.gaps + 20) * (index & -index) ** 2
        self.root = self.grow(0, self.count)

    def variances(self, node):
        own, each = self.prior["roughness"]
        return SIZES**2 * (0.36 + own * node.q), SIZES**2 * (each + own * node.f)

    def join(self, first, stop, width):
        split = stop - 1 - int(numpy.argmax(self.ranks[first : stop - 1][::-1]))
        a, b = self.grow(first, split), self.grow(split, stop)
        gap = int(numpy.digitize(self.gaps[first : stop - 1].max(), [50, 400, 3200]))
        cosine, trust = a.r @ b.r / numpy.sqrt(max(a.r @ a.r * (b.r @ b.r), 1)), self.prior["trust"]
        rho = numpy.clip(trust * cosine + (1 - trust) * self.prior["correlations"][width][gap], -0.99, 0.99)
        w, shared = a.W / (a.W + b.W), rho * numpy.sqrt(a.v * b.v)
        y, q = w * a.y + (1 - w) * b.y, w**2 * a.q + (1 - w) ** 2 * b.q
        v = w**2 * a.v + (1 - w) ** 2 * b.v + 2 * w * (1 - w) * shared
        self.count += 1
        mean = (self.count - 1, stop - first, gap, y, v, q, a.W + b.W, (a.nu + b.nu) / 2, a.r + b.r)
        return Node(*mean, (a, b), w, rho, a.y - b.y, a.v + b.v - 2 * shared, a.q + b.q)

    def grow(self, first, stop):
        rows, width = self.rows, min((stop - first - 1).bit_length(), 9)
        if stop - first > 1:
            node = self.join(first, stop, width)
        else:
            y, v = (
                rows["estimate"][first] / self.unit[first],
                rows["error"][first] / self.prior["typical_error"],
            )
            r = numpy.frombuffer(rows["residuals"][first], "i1").astype(float)
            node = Node(first, 1, 0, y, v, 1, 1 / (1 + v), 512 / float(rows["tail"][first].clip(1, 205)), r)

        def density(distance, variance):
            return -(numpy.log(variance) + (node.nu + 1) * numpy.log1p(distance**2 / variance / node.nu)) / 2

        of_mean, of_detail = self.variances(node)
        if node.children:
            node.details = sum(own.details for own in node.children) + density(node.d, node.V + of_detail)
        logs = node.details + density(node.y - SIZES, node.v + of_mean)
        if node.children:
            logs[MIXED] = sum(own.marginal for own in node.children)
        odds = numpy.multiply(self.prior["by_width"][width], self.prior["by_gap"][node.gap])
        logs = logs.clip(logs.max() - 30)
        node.marginal = special.logsumexp(logs, b=odds / odds.sum())
        node.chances = odds / odds.sum() * numpy.exp(logs - node.marginal)
        return node

    def shrunk(self, x, u, mu, tau2, nu):
        lost = (
            (1 - self.prior["least_kept"])
            * u
            / (u + tau2)
            / (1 + (x**2 / numpy.where(tau2 > 0, 25, 100) / u) ** 2)
        )
        return x - lost * (x - mu), (1 - lost) * u * nu / (nu - 2)

    def draw(self, node, state, x, noise, out):
        (uniform, normal), (of_mean, of_detail) = noise, self.variances(node)
        chosen = numpy.searchsorted(node.chances.cumsum(), uniform[node.number], "right").clip(max=15)
        mean, variance = self.shrunk(node.y, node.v, SIZES, of_mean, node.nu)
        sd = numpy.sqrt(variance + numpy.minimum(0.05 * SIZES**2, node.v))
        x = numpy.where((state == MIXED) & (chosen != MIXED), mean[chosen] + sd[chosen] * x, x)
        state = numpy.where(state == MIXED, chosen, state)
        if not node.children:
            out[node.number] = x * self.unit[node.number]
            return
        z, r = normal[node.number - len(out)], 1 if node.loci <= 256 and node.gap < 3 else node.rho
        mean, variance = self.shrunk(node.d, node.V, 0, of_detail, node.nu)
        detail = mean[state] + numpy.sqrt(variance[state]) * z
        for child, sign, part in zip(node.children, [1, -1], [1 - node.w, -node.w], strict=True):
            apart = numpy.sqrt((1 + r) / 2) * x + sign * numpy.sqrt((1 - r) / 2) * z
            self.draw(child, state, numpy.where(state == MIXED, apart, x + part * detail), noise, out)


def replay_part(rows, contig, first, sampling):
    stream, draws, loci = (
        xxh3_64_intdigest(contig.encode(), sampling["seed"]),
        sampling["draws"],
        len(rows["pos"]),
    )
    ones = numpy.ones((loci, 1), float32)
    noise = uniforms(stream, 2 * loci, draws, 2 * first), normals(stream, draws, ones, first)
    root, out = normals(stream, draws, ones[:1], 2**32 - 1)[0], numpy.zeros((loci, draws))
    for block in range(-(-draws // 64)):
        tree, own = Tree(rows, sampling["tree"], 37 * (block % 4)), slice(64 * block, 64 * block + 64)
        tree.draw(tree.root, MIXED, root[own], [table[:, own] for table in noise], out[:, own])
    return out


def test_the_equations_replay_the_adaptive_wavelet():
    folder = SAMPLES / "posterior-v2/compact"
    sampling = record(folder / "posterior/manifest.json", 0)["layout"]["sampling"]
    table = pyarrow.parquet.read_table(folder / "posterior/tile-000000.parquet").to_pandas()
    table["row"], found = table.groupby("chrom").cumcount(), {}
    for (contig, _), part in table.groupby(["chrom", table.index // 2048]):
        rows = {column: part[column].to_numpy() for column in part}
        draws = replay_part(rows, contig, int(rows["row"][0]), sampling)
        found |= {
            (contig, str(pos)): (own, sd) for pos, own, sd in zip(part.pos, draws, part.sd, strict=True)
        }
    golden = [line.split("\t") for line in (folder / "draws.tsv").read_text().splitlines()[1:]]
    distances = [
        abs(found[chrom, pos][0] - numpy.array(draws, float)) / found[chrom, pos][1]
        for chrom, pos, *draws in golden
    ]
    assert len(golden) > 10 and numpy.mean(numpy.array(distances) <= 1 / 16) > 0.995
