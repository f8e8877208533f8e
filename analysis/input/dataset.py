"""Choosing the columns to cluster on, and saying what was left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import check_row_weights, default_names
from ...em.data.observations import Observations
from ..core.facts import Facts
from ..core.settings import SETTINGS
from .numbers import convert_columns, is_code, is_number, is_word
from .reading import place

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|rownames?|row|obs)|.*[a-z]I[Dd]|(.*[ _])?[Nn]o\.?|#"
)
_UNIT_NAME = re.compile(r"(?i)subject|sample|participant|patient|record|specimen")
_UNNAMED = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|")
_CLASS_NAME = re.compile(r"(?i)label|class|species|group|cluster|target|category|type")
_WITH_UNIT = r"[$€£]?-?\d+[.,]\d+ ?[^\d.,/:-]{0,6}"
_AN_ID, _A_CODE = "an index or ID", "a few whole numbers, so probably a code"
_SETTINGS = SETTINGS.columns


@dataclass
class Dataset:
    """Every input row, in order: its measurements, and whatever else is known of it."""

    values: Array
    names: list[str]
    row_weights: Array | None = None
    truth: pd.Series | None = None
    ids: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: dict[str, str] = field(default_factory=dict)
    empty_lines: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def counts(self) -> Array:
        """Each row's weight, even where none were given."""
        return np.ones(len(self.values)) if self.row_weights is None else self.row_weights

    @property
    def used(self) -> Array:
        seen = ~np.isnan(self.values).all(axis=1)
        return seen if self.row_weights is None else seen & (self.row_weights > 0)

    def prepared(self, resolution: Any) -> Observations:
        if self.used.sum() < 2:
            raise InputError("The data have fewer than 2 rows with values. Give more rows.")
        return Observations.prepare(self.values, self.row_weights, self.names, resolution)

    def facts(self) -> Facts:
        missing, used = np.isnan(self.values), self.used
        return {
            "n_rows": int(used.sum()),
            "columns": self.names,
            "left_out": self.left_out,
            "total_weight": None
            if self.row_weights is None
            else float(self.row_weights[used].sum()),
            "empty_rows": int(missing.all(axis=1).sum()) + self.empty_lines,
            "zero_weight_rows": 0
            if self.row_weights is None
            else int((self.row_weights == 0).sum()),
            "missing_cells": int(missing[used].sum()),
        }


def as_frame(X: Any) -> pd.DataFrame:
    if not hasattr(X, "columns") and not isinstance(X, pd.Series):
        values = np.asarray(X)
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(
                "The data must be a table or a data frame. For a file, use read_table."
            )
        values = values.reshape(len(values), -1)
        return pd.DataFrame(values, columns=default_names(values.shape[1]), copy=False)
    table = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
    table.attrs = getattr(X, "attrs", {})
    table.columns = [str(name) for name in table.columns]
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two columns are named {name!r}. Rename one of them.")
    return table


def column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table.columns:
        listed = ", ".join(map(repr, table.columns[:30]))
        if table.shape[1] > 30:
            listed += ", ..."
        raise InputError(f"There is no column {name!r}. The columns are {listed}.")
    return table[name]


def _numbers(table: pd.DataFrame, name: str, required: bool) -> Array | None:
    """A column's numbers, or None for a column of text that nobody asked for."""
    cells = column(table, name)
    if cells.dtype.kind not in "biuf":
        text = cells.astype(str).fillna("")
        words = is_word(text).to_numpy()
        if words.any():
            with_units = (
                text.head(SETTINGS.reading.kind_rows).str.fullmatch(_WITH_UNIT).mean() > 0.5
            )
            if not (required or with_units) and is_number(text).sum() <= words.sum():
                return None
            row = int(words.argmax())
            mostly = words.sum() < len(words) / 2
            remedy = "Correct it or leave the cell empty" if mostly else "Keep only the numbers"
            raise InputError(
                f"Column {name!r} has the text {text.iloc[row]!r} in {place(table, row)}, where a "
                f"number should be. {remedy}, or name the columns to use."
            )
        cells = convert_columns([text + " "], None, ".")[0]
        if cells.dtype.kind != "f":
            raise InputError(f"Column {name!r} mixes decimal points and commas. Use one of them.")
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {name!r} is infinite in {place(table, int(infinite.argmax()))}. "
            "Correct the value, or leave the cell empty to mark it as missing."
        )
    return values


def _measurements(table: pd.DataFrame, names: Sequence[str]) -> Array:
    return np.array([_numbers(table, name, required=True) for name in names]).T


def _reason_to_leave(name: str, values: Array | None) -> str | None:
    if values is None:
        return "text"
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if values.min() == values.max():
        return "constant"
    if (values[:100] != np.rint(values[:100])).any() or (values != np.rint(values)).any():
        return None
    distinct = len(pd.unique(values))
    running = distinct == len(values) == np.ptp(values) + 1 and distinct >= _SETTINGS.least_running
    compact = np.ptp(values) < _SETTINGS.rising_range * distinct
    rising = distinct >= _SETTINGS.least_rising and compact and (np.diff(values) > 0).all()
    if running or rising or _UNIT_NAME.fullmatch(name):
        return _AN_ID
    few = min(_SETTINGS.most_codes, len(values) // _SETTINGS.rows_per_code)
    if _CLASS_NAME.fullmatch(name):
        few = _SETTINGS.most_named_codes
    return _A_CODE if distinct <= few else None


def _choose_columns(
    table: pd.DataFrame, names: list[str]
) -> tuple[dict[str, Array], dict[str, str]]:
    found, reasons = {}, {}
    for name in names:
        if _UNNAMED.fullmatch(name) and table[name].is_unique and len(names) > 1:
            reasons[name] = _AN_ID
            continue
        if _ID_NAME.fullmatch(name) or (table[name].dtype == "str" and is_code(table[name])):
            reasons[name] = _AN_ID
            continue
        values = _numbers(table, name, required=False)
        if reason := _reason_to_leave(name, values):
            reasons[name] = reason
        if values is not None:
            found[name] = values
    if set(found) <= set(reasons):
        # With nothing else to cluster on, whole numbers are the measurements.
        spared = [name for name, why in reasons.items() if why == _A_CODE]
        for name in spared or [
            name for name in found if reasons[name] == _AN_ID and len(names) == 1
        ]:
            del reasons[name]
    return {name: values for name, values in found.items() if name not in reasons}, reasons


def _identifiers(table: pd.DataFrame, taken: Sequence[str]) -> pd.DataFrame:
    """The columns, and any index, that tell a reader which row is which."""
    kept = {}
    if not table.index.equals(pd.RangeIndex(len(table))):
        kept = dict(table.index.to_frame(index=False).rename(columns={0: "index"}).items())
    for name, cells in table.reset_index(drop=True).items():
        if name in taken:
            continue
        whole = cells.dtype.kind in "iuf" and (cells == cells.round()).all()
        unique = (whole or cells.dtype.kind not in "biuf") and cells.astype(str).is_unique
        leading = name == table.columns[0] and (whole or cells.dtype.kind not in "biuf")
        if unique or leading or _ID_NAME.fullmatch(str(name)) or _UNNAMED.fullmatch(str(name)):
            kept[name] = cells.astype("int64") if whole and cells.abs().max() < 2**63 else cells
    return pd.DataFrame(
        {str(name): c if c.dtype.kind in "iuf" else c.astype(str) for name, c in kept.items()},
        index=pd.RangeIndex(len(table)),
    )


def _classes(truth: Any, n: int) -> pd.Series:
    labels = pd.Series(truth.array if isinstance(truth, pd.Series) else np.asarray(truth).ravel())
    if len(labels) != n:
        raise InputError(
            f"The known classes have {len(labels)} entries. Give one for each of {n} rows."
        )
    if not 0 < labels.nunique() <= _SETTINGS.most_classes:
        raise InputError(
            f"The known classes take {labels.nunique()} values. "
            f"Give between 1 and {_SETTINGS.most_classes}."
        )
    if labels.dtype.kind == "f" and (labels.dropna() % 1 == 0).all():
        labels = labels.astype("Int64")
    return labels.astype(str)


def make_dataset(
    X: Any, columns: Sequence[str] | None = None, truth: Any = None, row_weights: Any = None
) -> Dataset:
    """`truth` and `row_weights` are column names, or one value for each row."""
    table = as_frame(X)
    if not len(table):
        raise InputError("The table has no rows of data. Give a row for each observation.")
    named = (truth, "the known class"), (row_weights, "the weights")
    roles = {given: role for given, role in named if isinstance(given, str)}
    if isinstance(truth, str) and isinstance(row_weights, str) and truth == row_weights:
        raise InputError(f"Column {truth!r} cannot be both the class and the weights. Choose one.")
    if isinstance(truth, str):
        truth = column(table, truth)
    elif (name := str(getattr(truth, "name", None))) in table.columns:
        roles[name] = "the known class"
    if isinstance(row_weights, str):
        row_weights = _numbers(table, row_weights, required=True)
        row_weights = np.where(table.isna().all(axis=1), 0, row_weights)
        if (bad := ~(row_weights >= 0)).any():
            where = place(table, int(bad.argmax()))
            raise InputError(f"The weight in {where} is missing or negative. Give 0 or more.")
    others = [name for name in table.columns if name not in roles]
    if columns is None and not hasattr(X, "columns"):
        columns = others
    if columns is None:
        found, left_out = _choose_columns(table, others)
        if not found:
            why = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:8])
            raise InputError(f"No column holds measurements ({why}). Name the columns to use.")
        names, values = list(found), np.array(list(found.values())).T
    else:
        names = [columns] if isinstance(columns, str) else [str(name) for name in columns]
        if len(set(names)) < len(names) or set(names) & set(roles) or not names:
            raise InputError("Name each column once: as a measurement, the class or the weights.")
        values = _measurements(table, names)
        left_out = {name: "not chosen" for name in others if name not in names}
    return Dataset(
        values,
        names,
        check_row_weights(row_weights, len(table)),
        None if truth is None else _classes(truth, len(table)),
        _identifiers(table, [*names, *roles]),
        {**left_out, **roles},
        table.attrs.get("empty_lines", 0),
        list(table.attrs.get("notes", [])),
    )


def new_rows(X: Any, names: list[str]) -> Dataset:
    """Rows to be predicted. A frame's columns are matched by name, and an array's by position."""
    table = as_frame(X)
    if not hasattr(X, "columns") and table.shape[1] == len(names):
        table.columns = names
    return Dataset(_measurements(table, names), names, ids=_identifiers(table, names))
