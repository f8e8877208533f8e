"""Turning columns of text into numbers, under either decimal convention."""

import pandas as pd

from ...em.core.errors import InputError
from ..core.settings import SETTINGS

_KIND_ROWS = SETTINGS.reading.kind_rows
_MISSING_TEXT = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "<NA>"]
_MISSING_NUMBER = {
    "",
    ".",
    "-",
    "--",
    "–",
    "—",
    "?",
    "n.a.",
    "n.d.",
    "missing",
    "none",
    "nil",
    "\\n",
}
_MISSING_NUMBER |= {text.lower() for text in _MISSING_TEXT}
_OTHER = {".": ",", ",": "."}
_GROUPED = r"[+-]?[1-9]\d{{0,2}}([{0} '’\x{{a0}}\x{{202f}}]\d{{3}})+"


def pattern(decimal: str) -> str:
    plain = rf"[+-]?(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][+-]?\d+)?|(?i:[+-]?inf(inity)?)"
    return rf"({plain}|{_GROUPED.format(_OTHER[decimal])}([{decimal}]\d*)?)"


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip().str.replace("−", "-")
    return cells.mask(cells.str.lower().isin(_MISSING_NUMBER))


def is_number(cells: pd.Series) -> pd.Series:
    return _tidy(cells).str.fullmatch(f"({pattern('.')}|{pattern(',')})")


def is_word(cells: pd.Series) -> pd.Series:
    """Neither a number nor a way of writing a missing value."""
    return _tidy(cells).notna() & ~is_number(cells)


def _as_floats(cells: pd.Series) -> pd.Series:
    return cells.astype("double[pyarrow]").astype(float)


def _convert(cells: pd.Series, decimal: str) -> pd.Series:
    digits = cells.str.replace(f"[{_OTHER[decimal]} '’\xa0\u202f]", "", regex=True)
    return _as_floats(digits.str.replace(decimal, "."))


def _conventions(cells: pd.Series) -> set[str]:
    return {mark for mark in _OTHER if cells.dropna().str.fullmatch(pattern(mark)).all()}


def is_code(cells: pd.Series) -> bool:
    """Digits that a number would not keep: an ID such as 007, or one of 16 digits or more."""
    if not cells.head(_KIND_ROWS).str.fullmatch(r"0\d+|\d{16,}").any():
        return False
    return bool(cells.str.fullmatch(r"\d*").all())


def _plain_numbers(column: pd.Series) -> pd.Series | None:
    """The quick way, for a column that can only be plain numbers and empty cells."""
    head = _tidy(column.head(_KIND_ROWS))
    if _conventions(head) != {"."} and not head.dropna().str.fullmatch(r"-?\d+").all():
        return None
    try:
        return _as_floats(column.mask(column == ""))
    except ValueError:
        return None


def convert_columns(columns: list[pd.Series], decimal: str | None, likely: str) -> list[pd.Series]:
    """Numbers where a whole column is numbers, and trimmed text elsewhere.

    A column such as 1,234 reads both ways; the other columns, or else `likely`, settle it.
    """
    result, undecided, seen = list(columns), {}, set()
    for i, column in enumerate(columns):
        if is_code(column):
            continue
        if decimal != "," and (plain := _plain_numbers(column)) is not None:
            result[i] = plain
            seen |= {"."} if _conventions(_tidy(column.head(_KIND_ROWS))) == {"."} else set()
            continue
        cells = _tidy(column)
        marks = _conventions(cells.head(_KIND_ROWS))
        marks = marks and _conventions(cells) & ({decimal} if decimal else marks)
        if not marks:
            result[i] = column.str.strip().mask(column.str.strip().isin(_MISSING_TEXT))
        elif len(marks) == 1 or not cells.str.contains("[.,]").any():
            seen |= marks if len(marks) == 1 else set()
            result[i] = _convert(cells, min(marks))
        else:
            undecided[i] = cells
    for i, cells in undecided.items():
        mark = min(seen) if len(seen) == 1 else _guess_mark(cells, likely)
        result[i] = _convert(cells, mark)
    return result


def _guess_mark(cells: pd.Series, likely: str) -> str:
    """For a column whose every mark has three digits after it."""
    mark = "," if cells.str.contains(",").any() else "."
    marked = cells.dropna().str.contains(mark, regex=False)
    if mark == likely or (mark == "." and marked.all()):
        return mark
    raise InputError(
        f"In column {cells.name!r}, {cells.dropna()[marked].iloc[0]!r} could have a decimal mark "
        "or a thousands separator. Say which with --decimal , or --decimal . (decimal= in Python)."
    )
