"""The columns that tell a reader which row is which. They come back as they were typed."""

import re
from collections.abc import Collection

import pandas as pd

from ..core.settings import SETTINGS

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|rownames?)|.*[a-z]I[Dd]|#")
# A column under one of these names may number the rows, or be a measurement such as `obs`.
_SERIAL_NAME = re.compile(
    r"(?i:index|idx|row|obs|subject|sample|participant|patient|record|specimen)|(.*[ _])?[Nn]o\.?"
)
_UNNAMED = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|")
_PADDED_OR_LONG = re.compile(r"0\d+|\d{16,}|\d{2,}E\d+")
_DOTTED = re.compile(r"\d+\.\d+")
_KEPT_BY_A_FLOAT = r"|0|-?[1-9]\d{0,14}"
_SETTINGS = SETTINGS.reading


def _filled(cells: pd.Series) -> pd.Series:
    return cells[cells.notna() & (cells != "")] if cells.dtype == "str" else cells.dropna()


def _all_differ(cells: pd.Series) -> bool:
    return all(_filled(part).is_unique for part in (cells.head(_SETTINGS.kind_rows), cells))


def is_named_as_id(cells: pd.Series) -> bool:
    """An unnamed first column is an index, which repeats where pandas has joined two frames."""
    if not _UNNAMED.fullmatch(str(cells.name)):
        return bool(_ID_NAME.fullmatch(str(cells.name)))
    has_fractions = as_text(cells.head(_SETTINGS.kind_rows)).str.fullmatch(r"-?\d*[.,]\d+").any()
    return not has_fractions or _all_differ(cells)


def has_serial_name(cells: pd.Series) -> bool:
    return bool(_SERIAL_NAME.fullmatch(str(cells.name)))


def is_id_in_digits(cells: pd.Series) -> bool:
    """Whether this text is an ID that numbers would alter: 007, 12E3, or 1.10 beside 1.1."""
    if is_named_as_id(cells):
        return not cells.fillna("").str.fullmatch(_KEPT_BY_A_FLOAT).all()
    early = [cell for cell in cells.iloc[: _SETTINGS.kind_rows].dropna().tolist() if cell]
    if any(map(_PADDED_OR_LONG.fullmatch, early)):
        return bool(_filled(cells).str.fullmatch(r"\d*|\d+E\d+").all())
    if not all(map(_DOTTED.fullmatch, early)) or len(set(early)) < len(early):
        return False
    merged = len(early) - len({cell.rstrip("0") for cell in early})
    return merged >= (1 if has_serial_name(cells) else _SETTINGS.least_merged_ids)


def na_is_a_value(cells: pd.Series) -> bool:
    """Whether NA in this text names something: a row, or a country among other such codes."""
    if is_named_as_id(cells) or _all_differ(cells):
        return True
    return bool(_filled(cells).drop_duplicates().str.fullmatch("[A-Z]{2}").all())


def as_text(cells: pd.Series) -> pd.Series:
    """Any cells as text. Bytes are given in hexadecimal, and 7.0 as 7."""

    def written(cell: object) -> str:
        if isinstance(cell, bytes):
            return cell.hex()
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    if cells.dtype.kind == "f" or cells.dtype == object:
        return cells.map(written, na_action="ignore").astype(str)
    return cells.astype(str)


def _is_whole(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and bool((cells.dropna() % 1 == 0).all())


def _in_a_plain_type(cells: pd.Series) -> pd.Series:
    """Whole numbers, other numbers or text: what a CSV file and a saved result can hold exactly."""
    if not _is_whole(cells):
        return cells.astype(float) if cells.dtype.kind == "f" else as_text(cells)
    if cells.notna().all() and cells.abs().max() < 2**63:
        return cells.astype("int64")
    return as_text(cells)


def identifiers(table: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """Any index, and the columns not `taken` that come first, are unique or are named as IDs."""
    kept = {}
    if not table.index.equals(pd.RangeIndex(len(table))):
        for level, name in enumerate(table.index.names):
            if name is None:
                name = "index" if level == 0 else f"index {level}"
            cells = pd.Series(table.index.get_level_values(level))
            if str(name) not in table.columns:
                kept[str(name)] = _in_a_plain_type(cells)
            elif not table[str(name)].reset_index(drop=True).equals(cells):
                kept[f"{name} (index)"] = _in_a_plain_type(cells)
    for name, cells in table.reset_index(drop=True).items():
        if name in taken:
            continue
        cells = cells if cells.dtype.kind in "biuf" else as_text(cells)
        named = is_named_as_id(cells) or has_serial_name(cells)
        countable = cells.notna().any() and (cells.dtype == "str" or _is_whole(cells))
        if named or (countable and (name == table.columns[0] or _all_differ(cells))):
            kept[name] = _in_a_plain_type(cells)
    return pd.DataFrame(kept, index=pd.RangeIndex(len(table)))
