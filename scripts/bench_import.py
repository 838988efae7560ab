"""Time `methwave import` on simulated files, beside data.table::fread reading and joining them.

Example: python3 scripts/bench_import.py target/release/methwave --loci 2800000 --fread
"""

import argparse
import gzip
import itertools
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import measure

# A hundredth of the rows is simulated and written a hundred times. These bytes stand for the two
# digits of a contig's name, and each copy translates them differently.
COPIES = 100
TENS, UNITS = 128, 144
SPAN = 30_000_000
# Further samples are hard links to the first ones.
DISTINCT_SAMPLES = 10

FREAD_MATRIX = "x <- fread('matrix.tsv'); setkey(x, chrom, pos)"
FREAD_FILES = """
files <- fread('samples.csv')$path
read <- function(i) fread(files[i], select = c(1, 2, 5, 6), key = c('chrom', 'pos'),
                          col.names = c('chrom', 'pos', paste0(c('m', 'u'), i)))
x <- Reduce(function(a, b) merge(a, b, all = TRUE), lapply(seq_along(files), read))
"""


def copies(rows: list[bytes], options: argparse.Namespace) -> Iterator[bytes]:
    """Yield the text of a file, given its simulated rows without their contig."""
    if options.scaffolds:
        bases = SPAN * COPIES // options.scaffolds
        groups = itertools.groupby(rows, lambda row: int(row.split()[0]) // bases)
        pieces = [(number, b"@" + b"@".join(group)) for number, group in groups]
        for copy, (number, piece) in itertools.product(range(COPIES), pieces):
            yield piece.replace(b"@", b"scaffold%d" % (copy * SPAN // bases + number))
        return
    shuffler = random.Random(len(rows))
    if options.shuffle:
        shuffler.shuffle(rows)
    contigs = (shuffler.randrange(COPIES) if options.shuffle else 0 for _ in rows)
    text = b"".join(
        b"chr%c%c%b" % (TENS + contig // 10, UNITS + contig % 10, row)
        for contig, row in zip(contigs, rows, strict=True)
    )
    for copy in range(COPIES):
        table = bytearray(range(256))
        for digit in range(10):
            table[TENS + digit] = ord("0") + (digit + copy // 10) % 10
            table[UNITS + digit] = ord("0") + (digit + copy) % 10
        yield text.translate(table)


def write(path: Path, header: bytes, rows: list[bytes], options: argparse.Namespace) -> None:
    with gzip.open(path, "wb", compresslevel=1) if options.gzip else path.open("wb") as file:
        file.write(header)
        for text in copies(rows, options):
            file.write(text)


def simulate(folder: Path, options: argparse.Namespace) -> None:
    generator = random.Random(1)
    positions = sorted(generator.sample(range(3 * SPAN, 4 * SPAN, 2), options.loci // COPIES))
    names = [f"s{sample}" for sample in range(options.samples)]
    paths = [f"{name}.cov{'.gz' * options.gzip}" for name in names]
    lines = [f"{name},{path}\n" for name, path in zip(names, paths, strict=True)]
    (folder / "samples.csv").write_text("sample,path\n" + "".join(lines))
    if options.matrix:
        pool = [b"%.5g" % generator.uniform(0.001, 1) for _ in range(10_000)] + [b"NA"] * 100
        rows = [b"\t%d\t%b\n" % (at, b"\t".join(generator.choices(pool, k=len(names)))) for at in positions]
        write(
            folder / "matrix.tsv",
            "\t".join(["chrom", "pos", *names]).encode() + b"\n",
            rows,
            options,
        )
        return
    pool = [b"%.6g\t%d\t%d\n" % (100 * m / n, m, n - m) for n in range(1, 40) for m in range(n + 1)]
    for sample, path in enumerate(paths):
        if sample >= DISTINCT_SAMPLES:
            os.link(folder / paths[sample % DISTINCT_SAMPLES], folder / path)
            continue
        covered = [at for at in positions if generator.random() < 0.95]
        counts = generator.choices(pool, k=len(covered))
        rows = [b"\t%d\t%d\t%b" % (at, at, cells) for at, cells in zip(covered, counts, strict=True)]
        write(folder / path, b"", rows, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the methwave binary")
    parser.add_argument("--loci", type=int, default=1_000_000)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--scaffolds", type=int, help="about this many contigs instead of 100")
    parser.add_argument("--matrix", action="store_true", help="one matrix instead of coverage files")
    parser.add_argument("--shuffle", action="store_true", help="rows in random order")
    parser.add_argument("--gzip", action="store_true")
    parser.add_argument("--fread", action="store_true", help="time R's data.table too")
    parser.add_argument("--simulate", type=Path, metavar="DIR", help="only write the files")
    options = parser.parse_args()
    if options.simulate:
        options.simulate.mkdir(parents=True, exist_ok=True)
        simulate(options.simulate, options)
        return
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, *sys.argv, "--simulate", name], check=True)
        folder, cells = Path(name), options.loci * options.samples
        command = [
            str(options.program.resolve()),
            "import",
            "--quiet",
            "--samples",
            "samples.csv",
        ]
        command += ["--matrix", "matrix.tsv"] * options.matrix
        for threads in options.threads:
            with tempfile.TemporaryDirectory(dir=name) as store:
                arguments = ["--out", store, "--threads", str(threads)]
                measure(f"methwave, {threads} threads", command + arguments, folder, cells, "cell")
        if options.fread:
            script = FREAD_MATRIX if options.matrix else FREAD_FILES
            command = [
                "Rscript",
                "-e",
                f"library(data.table); setDTthreads(1); {script}",
            ]
            measure("fread, 1 thread", command, folder, cells, "cell")


if __name__ == "__main__":
    main()
