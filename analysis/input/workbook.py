"""Excel and OpenDocument workbooks. A cell that holds a number is taken as it is."""

import io
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .header import find_header, numbers_and_words, numeric_columns
from .identifiers import as_text
from .numbers import DecimalMark
from .table import assemble

_EARLY = SETTINGS.reading.kind_rows


def _cells(sheet: Any, most_rows: int | None = None) -> Array:
    """An error such as #DIV/0! becomes its text, and a cell merged downwards fills its rows."""
    from python_calamine import CellError

    rows = sheet.to_python(skip_empty_area=False, nrows=most_rows, preserve_errors=True)
    rows = [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]
    cells = np.array(rows, dtype=object, ndmin=2)
    for (top, left), (bottom, _) in _merged_ranges(sheet):
        if top < cells.shape[0] and left < cells.shape[1]:
            cells[top : bottom + 1, left] = cells[top, left]
    return cells


def _merged_ranges(sheet: Any) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    from python_calamine import MergedCellsNotSupported

    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        return []


def _as_shown(cells: Array) -> Array:
    """Text for finding the header. No value is taken from it."""
    return as_text(pd.Series(cells.ravel(), dtype=object)).to_numpy().reshape(cells.shape)


def _holds_a_table(sheet: Any) -> bool:
    """A sheet of notes has no column of numbers."""
    numbers, words = numbers_and_words(_as_shown(_cells(sheet, _EARLY)))
    return bool((numeric_columns(numbers, words) & (numbers.sum(axis=0) > 1)).any())


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetVisibleEnum

    if wanted in book.sheet_names:
        return book.get_sheet_by_name(wanted)
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.height > 1]
    if len(filled) > 1:
        filled = list(filter(_holds_a_table, filled)) or filled
    if wanted is not None or len(filled) != 1:
        names = ", ".join(repr(sheet.name) for sheet in filled) or "none"
        raise InputError(
            f"The workbook's sheets with data are: {names}. Name one with --sheet (sheet= in "
            "Python)."
        )
    return filled[0]


def read_workbook(
    raw: bytes, sheet: str | None, decimal: str | None, header: bool | None
) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        chosen = _choose_sheet(book, sheet)
        cells = _cells(chosen)
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read ({error}). Save it again as xlsx.") from None
    found = find_header(dict(enumerate(_as_shown(cells[:_EARLY]).tolist())), header)
    if sheet is None and len(book.sheet_names) > 1:
        found.notes.append(f"The sheet {chosen.name!r} was read. Name another with --sheet.")
    lines = np.arange(found.first_line, np.flatnonzero((cells != "").any(axis=1))[-1] + 1)
    columns = [pd.Series(column, dtype=object) for column in cells[lines].T]
    return assemble(columns, lines, found, DecimalMark(decimal))
