"""Anyone's frame or array as a pandas frame, and its columns as numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import default_names, unmasked
from ..core.settings import SETTINGS
from .identifiers import as_text
from .numbers import BEYOND, DecimalMark, convert_columns, number_or_word
from .table import place

_AT_A_LIMIT = re.compile(
    r"(?i)[<>≤≥]|(n\.?d|b\.?d\.?l|b?lo[dq]|blq|nil|trace|und|neg|below|not det)"
)
_WITH_UNIT = r"[$€£]?-?\d+[.,]\d+ ?[^\d.,/:-]{0,6}"


def as_frame(X: Any) -> pd.DataFrame:
    if not hasattr(X, "columns") and not isinstance(X, pd.Series):
        values = unmasked(X)
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(
                "The data must be a table or a data frame. For a file, use read_table."
            )
        values = values.reshape(len(values), -1)
        return pd.DataFrame(values, columns=default_names(values.shape[1]), copy=False)
    table = from_arrow(X.to_arrow()) if hasattr(X, "to_arrow") else X
    table = from_arrow(table) if hasattr(table, "to_pandas") else pd.DataFrame(table)
    table.attrs = getattr(X, "attrs", {})
    table.columns = [str(name) for name in table.columns]
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two columns are named {name!r}. Rename one of them.")
    return table


def from_arrow(table: Any) -> pd.DataFrame:
    """Whole numbers with gaps stay whole, since a float would alter a long ID."""
    return table.to_pandas(integer_object_nulls=True)


def column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table.columns:
        listed = ", ".join(map(repr, table.columns[:30]))
        if table.shape[1] > 30:
            listed += ", ..."
        raise InputError(f"There is no column {name!r}. The columns are {listed}.")
    return table[name]


def is_text(cells: pd.Series) -> bool:
    """As opposed to numbers, among which there may be a stray word or units."""
    if cells.dtype.kind in "biuf":
        return False
    if pd.api.types.infer_dtype(cells) == "bytes":
        return True
    text = as_text(cells).fillna("")
    if text.head(SETTINGS.reading.kind_rows).str.fullmatch(_WITH_UNIT).mean() > 0.5:
        return False
    counts = text.value_counts()
    n_numbers, n_words = (counts[kind].sum() for kind in number_or_word(pd.Series(counts.index)))
    return bool(n_words and n_words >= n_numbers)


def _sides(cells: pd.Series) -> Array:
    """-1 for a cell such as <0.6, 1 for one such as >100, and otherwise 0."""
    text = as_text(cells).str.lstrip().replace("<NA>", "")
    return text.str.startswith((">", "≥")).to_numpy(int) - text.str.startswith(("<", "≤")).to_numpy(
        int
    )


def _parsed(table: pd.DataFrame, cells: pd.Series) -> pd.Series:
    cells = cells if cells.dtype == "str" else cells.astype(object)
    is_limit = _sides(cells) != 0
    limits = as_text(cells.where(is_limit)).str.replace(BEYOND, "", regex=True).fillna("")
    converted, limits = convert_columns(
        [cells.mask(is_limit), limits], DecimalMark(), spare_ids=False
    )
    if converted.dtype.kind == limits.dtype.kind == "f":
        return converted.mask(is_limit, limits)
    converted = as_text(cells)
    _, words = number_or_word(converted)
    if not words.any():
        raise InputError(f"Column {cells.name!r} mixes decimal points and commas. Use one of them.")
    row = int(words.argmax())
    remedy = "Correct it" if words.sum() < len(words) / 2 else "Keep only the numbers"
    if _AT_A_LIMIT.match(converted.iloc[row].strip()):
        remedy = "If it means beyond a limit of measurement, write that limit, as in <0.6"
    elif remedy == "Correct it":
        remedy += ", or leave the cell empty if the value is unknown"
    raise InputError(
        f"Column {cells.name!r} has the text {converted.iloc[row]!r} in {place(table, row)}, where "
        f"a number should be. {remedy}, or name the columns to use."
    )


def numbers(table: pd.DataFrame, name: str) -> Array:
    cells = column(table, name)
    if cells.dtype.kind not in "biuf":
        cells = _parsed(table, cells.reset_index(drop=True))
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {name!r} is infinite in {place(table, int(infinite.argmax()))}. "
            "Correct the value, or leave the cell empty to mark it as missing."
        )
    return values


def measurements(table: pd.DataFrame, names: Sequence[str]) -> Array:
    return np.array([numbers(table, name) for name in names]).T


def sides(table: pd.DataFrame, names: Sequence[str]) -> Array | None:
    """(row, column): which cells are written as beyond a limit, and on which side. None if none."""
    text = [j for j, name in enumerate(names) if table[name].dtype.kind not in "biuf"]
    if not text:
        return None
    found = np.zeros((len(table), len(names)), np.int8)
    for j in text:
        found[:, j] = _sides(table[names[j]])
    return found if found.any() else None
