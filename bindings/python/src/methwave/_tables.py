"""Small tables as text, to and from the command."""

from pathlib import Path
from typing import Any

import pandas
import pyarrow
from pyarrow import csv

# Their cells may look like numbers.
_TEXT_COLUMNS = ["chrom", "probe", "probes", "name", "gene", "genes", "sample", "set"]
_LONGEST_ROW = 1 << 24
# What the command puts before text that a spreadsheet would run.
_FORMULA_MARK = r"""^'(\s*[=+\-@"])"""


def is_table(value: object) -> bool:
    """Whether it is a table of pandas, Polars or Arrow. A single column can be streamed too."""
    streams = hasattr(value, "__arrow_c_stream__") and hasattr(value, "schema")
    return streams or isinstance(value, pandas.DataFrame)


def as_frame(table: Any) -> pandas.DataFrame:
    frame: pandas.DataFrame = (
        table if isinstance(table, pandas.DataFrame) else pyarrow.table(table).to_pandas()
    )
    return frame


def has_row_names(frame: pandas.DataFrame) -> bool:
    """Whether the index says more than the rows' numbers, and than the columns do."""
    is_numbered = frame.index.name is None and pandas.api.types.is_integer_dtype(frame.index.dtype)
    return not is_numbered and not any(name in frame.columns for name in frame.index.names)


def write_text(frame: pandas.DataFrame, path: Path) -> Path:
    frame.to_csv(path, sep="\t", index=has_row_names(frame), na_rep="NA")
    return path


def read_text(path: Path, schema: Any = ()) -> pandas.DataFrame:
    """Reads a table of the command's. An Arrow `schema` gives the types of some columns."""
    types = dict.fromkeys(_TEXT_COLUMNS, pyarrow.string()) | {field.name: field.type for field in schema}
    frame: pandas.DataFrame = csv.read_csv(
        path,
        csv.ReadOptions(block_size=_LONGEST_ROW),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=types, null_values=["NA"], strings_can_be_null=True),
    ).to_pandas()
    for name in frame.columns.intersection(_TEXT_COLUMNS):
        frame[name] = frame[name].str.replace(_FORMULA_MARK, r"\1", regex=True)
    frame.columns = frame.columns.str.replace(_FORMULA_MARK, r"\1", regex=True)
    return frame
