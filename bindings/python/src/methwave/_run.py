"""From tables in memory to a run."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas

from methwave import _matrix
from methwave._command import execute, scratch
from methwave._result import Result
from methwave._tables import as_frame, is_table, write_text


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _matrix_file(table: Any, path: Path) -> Any:
    if table is None or _is_path(table):
        return table
    if not is_table(table):
        raise TypeError(f"cannot read a {type(table).__name__}; give a table of pandas, Polars or Arrow")
    blocks = _matrix.frame_blocks if isinstance(table, pandas.DataFrame) else _matrix.arrow_blocks
    return _matrix.write(blocks(table), path)


def _sheet_files(samples: Any, folder: Path) -> dict[str, Any]:
    """The sheet, and the file that declares its categories and its text to be factors."""
    if _is_path(samples):
        return {"samples": samples}
    if not is_table(samples):
        raise TypeError("`samples` must be a table with a `sample` column, or the path of a sample sheet")
    sheet, levels = as_frame(samples).copy(), dict[str, list[str]]()
    if not sheet.columns.is_unique:
        raise ValueError("several columns of `samples` have the same name; rename all but one")
    for name, column in sheet.items():
        if str(name).lower() in ("path", "file"):
            # The command would look for them beside the temporary sheet.
            sheet[name] = [
                os.path.abspath(cell) if cell and _is_path(cell) else None
                for cell in column.astype(object).fillna("")
            ]
        elif isinstance(column.dtype, pandas.CategoricalDtype):
            levels[str(name)] = [str(level) for level in column.cat.categories]
            sheet[name] = column.cat.rename_categories(levels[str(name)])
        elif pandas.api.types.infer_dtype(column) == "string":
            levels[str(name)] = []
    (folder / "levels.json").write_text(json.dumps(levels))
    return {"samples": write_text(sheet, folder / "samples.tsv"), "levels": folder / "levels.json"}


def _anndata_sheet(data: Any) -> pandas.DataFrame:
    """`obs`, with its index as the column that names the samples."""
    sheet: pandas.DataFrame = data.obs.rename(columns={"sample": "sample.1"}).reset_index(drop=True)
    sheet.insert(0, "sample", list(data.obs_names))
    return sheet


def run(
    data: Any = None,
    samples: Any = None,
    *,
    design: str,
    test: str | Sequence[str] | None = None,
    out: str | os.PathLike[str],
    coverage: Any = None,
    layer: str | None = None,
    **options: Any,
) -> Result:
    """Analyses a study into the folder `out`. The same call resumes an interrupted run.

    Args:
        data: Loci by samples, as a pandas, Polars or Arrow table or a file. It has `chrom`, a 1-based `pos`
            and a column for each sample, or probe ids that `manifest` places. In an AnnData, `var` has the
            places. Leave it out if `samples` has a `path` for each sample, or with `store`.
        samples: The sample sheet, as a table or a file; by default an AnnData's `obs`. Text and categories
            are factors, and the first category is the reference.
        design: The model in R's notation, such as "~ group + (1|patient)".
        test: The terms under test, unless there is a `contrast`.
        out: The folder for the results.
        coverage: Total reads, shaped as `data`, which then holds methylated reads; of an AnnData, a layer.
        layer: The layer of an AnnData that is read in place of `X`.
        **options: Any other option of `methwave run`, such as `min_loci=3` or `overwrite=True`.

    Raises:
        MethwaveError: The command refused the input.
    """
    with scratch() as folder:
        paths = folder / "values.arrows", folder / "coverage.arrows"
        if hasattr(data, "obs_names"):
            if not isinstance(coverage, str | None):
                raise TypeError("with an AnnData, `coverage` names a layer")
            files = _sheet_files(_anndata_sheet(data) if samples is None else samples, folder)
            files["matrix"] = _matrix.write(_matrix.anndata_blocks(data, layer, bool(coverage)), paths[0])
            if coverage:
                files["coverage"] = _matrix.write(_matrix.anndata_blocks(data, coverage, True), paths[1])
        elif layer is not None:
            raise TypeError("only an AnnData has a `layer`")
        else:
            files = _sheet_files(samples, folder)
            files |= {"matrix": _matrix_file(data, paths[0]), "coverage": _matrix_file(coverage, paths[1])}
        execute("run", [], {"design": design, "test": test, "out": out, **files, **options}, folder)
    return Result(out)
