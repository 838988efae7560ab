"""A matrix of loci by samples as an Arrow stream, written a block of rows at a time."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy
import pandas
import pyarrow

from methwave._tables import has_row_names

_BLOCK_CELLS = 1 << 20


def _block_rows(columns: int) -> int:
    # Each column of a block has a cost of its own.
    return max(_BLOCK_CELLS // max(columns, 1), 4096)


def _cut(rows: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, rows, step))


def _is_number(column: "pandas.Series[Any]") -> bool:
    return isinstance(column.dtype, numpy.dtype) and column.dtype.kind in "fiu"


def _columns(frame: pandas.DataFrame) -> tuple[list[str], list[Any]]:
    """The names and values of a frame's columns and of its index, without a copy."""
    columns = list(frame.items())
    if has_row_names(frame):
        columns[:0] = [
            (name or "", frame.index.get_level_values(level).to_series())
            for level, name in enumerate(frame.index.names)
        ]
    values = [column.to_numpy() if _is_number(column) else column.array for _, column in columns]
    return [str(name) for name, _ in columns], values


def _array(values: Any) -> Any:
    """Objects and categories become text, so that every block has the same types."""
    if values.dtype.kind not in "fiu":
        values = pandas.array(values, dtype="string[pyarrow]")
    return pyarrow.array(values)


def frame_blocks(frame: pandas.DataFrame) -> Iterator[Any]:
    names, columns = _columns(frame)
    for rows in _cut(len(frame), _block_rows(len(names))):
        yield pyarrow.table([_array(column[rows]) for column in columns], names=names)


def arrow_blocks(table: Any) -> Iterator[Any]:
    """A slice of string views or of a dictionary would carry the text of all rows, so text is made plain."""
    # Polars copies all that it exports, if that is in several chunks.
    pieces = table.iter_slices(_block_rows(table.width)) if hasattr(table, "iter_slices") else [table]
    for batch in chain.from_iterable(map(pyarrow.RecordBatchReader.from_stream, pieces)):
        for rows in _cut(batch.num_rows, _block_rows(batch.num_columns)):
            yield pyarrow.table([_plain(column) for column in batch[rows].columns], names=batch.schema.names)


def _plain(column: Any) -> Any:
    if pyarrow.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    return column.cast(pyarrow.string()) if pyarrow.types.is_string_view(column.type) else column


def anndata_blocks(data: Any, layer: str | None, are_counts: bool) -> Iterator[Any]:
    """AnnData has a row for each sample, and the loci in `var`. Its matrix may be on disk."""
    if layer is not None and layer not in data.layers:
        raise ValueError(f"there is no layer {layer!r}; the layers are {list(data.layers)}")
    matrix = data.X if layer is None else data.layers[layer]
    if matrix is None:
        raise ValueError(f"X is empty; choose `layer` among {list(data.layers)}")
    names, places = _columns(data.var)
    names += [str(name) for name in data.obs_names]
    for loci in _cut(data.n_vars, _block_rows(data.n_obs)):
        block = matrix[:, loci]
        if hasattr(block, "toarray"):
            if not are_counts:
                raise ValueError(
                    "a sparse matrix does not tell a level of zero from a missing one; "
                    "give counts with `coverage`, or a dense matrix with NaN where values are missing"
                )
            block = block.toarray()
        columns = [*(place[loci] for place in places), *numpy.asarray(block)]
        yield pyarrow.table([_array(column) for column in columns], names=names)


def write(blocks: Iterator[Any], path: Path) -> Path:
    first = next(blocks, None)
    if first is None:
        raise ValueError("the table has no loci")
    with pyarrow.ipc.new_stream(str(path), first.schema) as stream:
        for block in chain([first], blocks):
            stream.write(block)
    # The command knows a file without a time by its content, and so resumes from the next call's copy.
    os.utime(path, (0, 0))
    return path
