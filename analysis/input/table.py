"""The frame that `read_table` returns, and where each of its rows was in the file."""

import re

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from .header import Header
from .numbers import DecimalMark, convert_columns

_SUMMARY = re.compile(r"(?i)\s*(grand )?(totals?|sum|mean|average|median|sd|std(ev)?|min|max):?\s*")


def _refuse_summary_row(columns: list[pd.Series], last_line: int) -> None:
    for cells in columns:
        last = cells.iloc[-1]
        if isinstance(last, str) and _SUMMARY.fullmatch(last) and (cells == last).sum() == 1:
            raise InputError(
                f"Line {last_line + 1}, {last!r}, looks like a summary of the rows above, not an "
                "observation. Remove the summary rows."
            )


def _is_blank(cells: pd.Series) -> bool:
    return bool((cells.isna() | (cells == "")).all())


def assemble(
    columns: list[pd.Series], lines: Array, header: Header, decimal: DecimalMark
) -> pd.DataFrame:
    """`columns` hold the cells below the header, and `lines` the line of each row."""
    if not len(lines):
        raise InputError("The file has no rows of data. Give a row for each observation.")
    _refuse_summary_row(columns, lines[-1])
    named = zip(header.names or [""] * len(columns), columns, strict=True)
    kept = [(name, cells) for name, cells in named if name or not _is_blank(cells)]
    stand_in = "Unnamed: " if header.names else "x"
    columns = [cells.rename(name or f"{stand_in}{j}") for j, (name, cells) in enumerate(kept)]
    table = pd.concat(convert_columns(columns, decimal), axis=1)
    is_row = np.zeros(lines[-1] + 1, bool)
    is_row[lines] = True
    # As text, since pandas copies any list in `attrs` at every step.
    skipped = " ".join(map(str, np.flatnonzero(~is_row)))
    table.attrs = {"skipped_lines": skipped, "notes": header.notes}
    return table


def place(table: pd.DataFrame, row: int) -> str:
    """Where a row is, in the terms of the file that it came from."""
    if "skipped_lines" not in table.attrs or table.index.dtype.kind != "i":
        return f"row {row + 1}"
    line = table.index[row]
    for skipped in map(int, table.attrs["skipped_lines"].split()):
        if skipped <= line:
            line += 1
    return f"line {line + 1}"
