"""Finding the header in a grid of text cells, and converting what lies below it."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .numbers import convert_columns, is_number, is_word

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?i:units?|years?|days?|hours?|min(utes?)?|sec(onds?)?|deg(rees?)?|counts?)|%|"
    r"°[CF]?|ppm|[µμunmcdkMh]?(m|g|s|[lL]|mol|M|Hz|Pa|V|W|J|K|h|in|ft|lb)[²³23]?(/.+)?"
)
_SUMMARY = r"(?i)\s*(grand )?(totals?|sum|mean|average|median|sd|std(ev)?|min|max):?\s*"
_SETTINGS = SETTINGS.reading


@dataclass
class Grid:
    """One row for each line of the file."""

    cells: pd.DataFrame
    likely_decimal: str = "."
    commented_names: list[str] = field(default_factory=list)


def _could_be_names(first: Array, rest: Array) -> bool:
    """Whether a first row of numbers, such as years or wavelengths, is unlike all the others."""
    rising_whole_numbers = first.size and (first % 1 == 0).all() and (np.diff(first) > 0).all()
    if len(rest) < _SETTINGS.rows_to_judge_names or not rising_whole_numbers:
        return False
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    outside = (first > 2 * high - low) | (first < 2 * low - high)
    return bool((outside | ((rest % 1 > 0).mean(axis=0) > _SETTINGS.fractional_share)).all())


def _locate(early: pd.DataFrame, lines: Array, header: bool | None) -> tuple[int | None, int]:
    """Among the first rows that are not empty: the header, if any, and the first row of data."""
    text = early.to_numpy()
    cells = pd.Series(text.ravel(), dtype=str)
    numbers, words = (test(cells).to_numpy().reshape(text.shape) for test in (is_number, is_word))
    numeric = numbers.sum(axis=0) >= np.maximum(words[1:].sum(axis=0), 1)
    found, wordy = numbers[:, numeric].sum(axis=1), words[:, numeric].sum(axis=1)
    if not (is_data := (found > 0) & (wordy == 0)).any():
        is_data = np.arange(len(text)) > 0
    first = int(is_data.argmax())
    filled = (text[:, 1:] != "").sum(axis=1)
    if header is False:
        return None, first
    above = [i for i in range(first) if words[i].any() and filled[i] >= filled[:3].max() / 2]
    if not above:
        counted = [str(j) for j in range(text.shape[1])]
        if header or (len(counted) > 1 and list(text[first]) in (counted, ["", *counted[:-1]])):
            return first, first + 1
        values = early.iloc[first:, numeric].apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if _could_be_names(values[0], values[1:]):
            raise InputError(
                f"Line {lines[first] + 1} could be data, or column names that are numbers. Say "
                "which with --header or --no-header (header= in Python)."
            )
        return None, first
    last = above[-1]
    units = len(above) > 1 and not found[last] and any(map(_UNIT.fullmatch, text[last, numeric]))
    if units:
        above.pop()
    # A title has numbers or gaps where a header has words, or an empty line below it. If two lines
    # still qualify the second counts as data, so that its words are reported and not dropped.
    best = max(above, key=lambda i: (wordy[i], filled[i], lines[i + 1] == lines[i] + 1, -i))
    return best, last + 1 if units else best + 1


def _refuse_summary_rows(grid: pd.DataFrame, last: int) -> None:
    for _, cells in grid.items():
        if re.fullmatch(_SUMMARY, cells[last]) and (cells == cells[last]).sum() == 1:
            raise InputError(
                f"Line {last + 1}, {cells[last]!r}, looks like a summary of the rows above, not an "
                "observation. Remove the summary rows."
            )


def to_table(grid: Grid, decimal: str | None, header: bool | None) -> pd.DataFrame:
    cells = grid.cells.reset_index(drop=True)
    filled = np.array([(column != "") & ~column.str.isspace() for _, column in cells.items()]).T
    cells, used = cells.loc[:, filled.any(axis=0)], np.flatnonzero(filled.any(axis=1))
    if len(used) < (1 if header is False else 2):
        raise InputError("The file has no rows of data. Give a row for each observation.")
    early = cells.iloc[used[: _SETTINGS.header_rows]].apply(lambda column: column.str.strip())
    top, first = _locate(early, used, header)
    notes, rows = [], used[first:]
    if top is not None:
        names = [
            " ".join(name.splitlines()) or f"Unnamed: {j}" for j, name in enumerate(early.iloc[top])
        ]
        notes += [
            f"Line {line + 1} was taken for units, and skipped." for line in used[top + 1 : first]
        ]
    elif len(grid.commented_names) == cells.shape[1] and header is not False:
        names = grid.commented_names
    else:
        names = [f"x{j}" for j in range(cells.shape[1])]
        notes.append(f"No header was found, so line {used[first] + 1} was read as data.")
    if not len(rows):
        raise InputError("The file has no rows of data. Give a row for each observation.")
    _refuse_summary_rows(cells, rows[-1])
    if cells.shape[1] == 1:
        rows = np.arange(rows[0], rows[-1] + 1)  # here an empty line is a missing value
    unbroken = rows[-1] - rows[0] < len(rows)
    cells = cells.iloc[slice(rows[0], rows[-1] + 1) if unbroken else rows]
    columns = [cells.iloc[:, j].rename(name) for j, name in enumerate(names)]
    table = pd.concat(convert_columns(columns, decimal, grid.likely_decimal), axis=1)
    skipped = np.flatnonzero(np.bincount(rows) == 0)
    table = table.reset_index(drop=True)
    table.attrs = {
        "skipped_lines": skipped.tolist(),
        "empty_lines": int((skipped > rows[0]).sum()),
        "notes": notes,
    }
    return table
