"""Keyword arguments as the command's options. It knows none by name but those that take intervals."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy
import pandas

from methwave._tables import as_frame, is_table, write_text

_INTERVALS = {"regions", "islands", "features", "include", "exclude"}


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(_text, value)) if isinstance(value, Iterable) else str(value)


def _table_file(name: str, table: pandas.DataFrame, path: Path) -> Path:
    # One column is a list of probes.
    if name not in _INTERVALS or len(table.columns) == 1:
        return write_text(table, path)
    if not {"chrom", "start", "end"} <= set(table.columns):
        raise ValueError(f"`{name}` needs the columns chrom, start and end, 0-based and half-open as in BED")
    return write_text(table.filter(["chrom", "start", "end", "name"]).reset_index(drop=True), path)


def words(options: Mapping[str, Any], folder: Path) -> Iterator[str]:
    """True is a flag, a list repeats its option, a dict gives NAME=VALUE, and a table becomes a file."""
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or isinstance(value, bool | numpy.bool_):
            yield from [flag] if value else []
        elif is_table(value):
            yield f"{flag}={_table_file(name, as_frame(value), folder / f'{name}.tsv')}"
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={_text(own)}" for key, own in value.items())
        elif isinstance(value, Iterable) and not isinstance(value, str):
            yield from (f"{flag}={_text(own)}" for own in value)
        else:
            yield f"{flag}={_text(value)}"
