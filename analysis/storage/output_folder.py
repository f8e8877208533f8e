"""The files of an output folder. Their names are known without loading anything that draws."""

from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pandas as pd

from ..core.files import Folder, Writer
from ..core.text import printable
from ..plots.catalogue import CATALOGUE
from ..results.result import Result

if TYPE_CHECKING:
    from ..report.page import Page

TABLES = (
    *("parameters", "optima", "rows", "classes", "basins", "priors", "held_out", "fit_checks"),
    *("em_orders", "selection", "evidence", "ratio_tests", "experiments", "paths", "samplers"),
    *("ordinary_starts", "three_fits", "pymc_model"),
)
FIGURE_FILES = [f"figures/{name}.{kind}" for name in CATALOGUE for kind in ("png", "svg")]
RESULT_FILES = ["report.html", "result.nc", *(f"{name}.csv" for name in TABLES), *FIGURE_FILES]
EVERY_FILE = [*RESULT_FILES, "predictions.csv", "relabelled.nc"]
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def _defused(cells: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not pd.api.types.is_string_dtype(cells):
        return cells
    number = cells.str.fullmatch(r"[+-]?\d*\.?\d+")
    return cells.mask(cells.str.contains(_FORMULA) & ~number, "'" + cells)


def write_csv(table: pd.DataFrame, target: Path | BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv

    safe = table.apply(_defused).set_axis(_defused(pd.Series(table.columns, dtype=str)), axis=1)
    text = [*safe.columns, *(cells.str.cat() for _, cells in safe.select_dtypes("str").items())]
    with target.open("wb") if isinstance(target, Path) else nullcontext(target) as file:
        if not all(map(str.isascii, text)):
            file.write(_BYTE_ORDER_MARK)  # or Excel misreads it
        csv.write_csv(pa.Table.from_pandas(safe, preserve_index=False), file)


def page_files(page: Page) -> dict[str, Writer]:
    contents = {"report.html": printable(page.html()).encode()}
    contents |= {f"figures/{each.name}.{each.kind}": each.content for each in page.images}
    return {name: partial(Path.write_bytes, data=content) for name, content in contents.items()}


def write_result(result: Result, folder: str | PathLike) -> None:
    from ..report.outline import page_for
    from .netcdf import write_netcdf

    files: dict[str, Writer] = {"result.nc": partial(write_netcdf, result)}
    files |= page_files(page_for(result))
    files |= {f"{name}.csv": partial(write_csv, table) for name, table in result.tables.items()}
    Folder(folder).write(files, outdated=EVERY_FILE)
