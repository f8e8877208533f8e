"""A table as it will be fitted: its measurements, weights, classes and IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import check_row_weights
from ...em.data.observations import Observations
from ..core.facts import Facts
from ..core.settings import SETTINGS
from .columns import choose_columns
from .frames import as_frame, column, measurements, numbers
from .identifiers import as_text, identifiers
from .table import place

_WEIGHTS, _CLASS = "the weights", "the known class"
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
    notes: list[str] = field(default_factory=list)

    @property
    def weight_column(self) -> str | None:
        return next((name for name, why in self.left_out.items() if why == _WEIGHTS), None)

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
            "empty_rows": int(missing.all(axis=1).sum()),
            "zero_weight_rows": 0
            if self.row_weights is None
            else int((self.row_weights == 0).sum()),
            "missing_cells": int(missing[used].sum()),
        }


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
    return as_text(labels)


def _with_labels(table: pd.DataFrame, name: str) -> pd.Series:
    """The column, in the words that an SPSS or Stata file has for its codes."""
    labels = dict(table.attrs.get("value_labels", {}).get(name, ()))
    distinct = labels and len(set(labels.values())) == len(labels)
    return column(table, name).map(labels) if distinct else column(table, name)


def _weights_in(table: pd.DataFrame, name: str) -> Array:
    row_weights = numbers(table, name)
    if np.isnan(row_weights).any():
        row_weights = np.where(table.isna().all(axis=1), 0, row_weights)
    if (bad := ~(row_weights >= 0)).any():
        where = place(table, int(bad.argmax()))
        raise InputError(f"The weight in {where} is missing or negative. Give 0 or more.")
    return row_weights


def make_dataset(
    X: Any, columns: Sequence[str] | None = None, truth: Any = None, row_weights: Any = None
) -> Dataset:
    """`truth` and `row_weights` are column names, or one value for each row."""
    table = as_frame(X)
    if not len(table):
        raise InputError("The table has no rows of data. Give a row for each observation.")
    named = (truth, _CLASS), (row_weights, _WEIGHTS)
    roles = {given: role for given, role in named if isinstance(given, str)}
    if isinstance(truth, str) and isinstance(row_weights, str) and truth == row_weights:
        raise InputError(f"Column {truth!r} cannot be both the class and the weights. Choose one.")
    if (name := str(getattr(truth, "name", None))) in table.columns:
        roles[name] = _CLASS
    if isinstance(truth, str):
        truth = _with_labels(table, truth)
    others = [name for name in table.columns if name not in roles]
    notes = list(table.attrs.get("notes", []))
    if columns is None and not hasattr(X, "columns"):
        columns = others
    if columns is None:
        choice = choose_columns(table, others, weighted=row_weights is not None)
        names, left_out = list(choice.measurements), choice.left_out
        if not names:
            why = "; ".join(f"{name!r} is {reason}" for name, reason in list(left_out.items())[:8])
            raise InputError(f"No column holds measurements ({why}). Name the columns to use.")
        values = np.array(list(choice.measurements.values())).T
        notes += choice.notes
        if choice.counts is not None:
            row_weights, roles[choice.counts] = choice.counts, _WEIGHTS
    else:
        names = [columns] if isinstance(columns, str) else [str(name) for name in columns]
        if len(set(names)) < len(names) or set(names) & set(roles) or not names:
            raise InputError("Name each column once: as a measurement, the class or the weights.")
        values = measurements(table, names)
        left_out = {name: "not chosen" for name in others if name not in names}
    if isinstance(row_weights, str):
        row_weights = _weights_in(table, row_weights)
    return Dataset(
        values,
        names,
        check_row_weights(row_weights, len(table)),
        None if truth is None else _classes(truth, len(table)),
        identifiers(table, [*names, *roles]),
        {**left_out, **roles},
        notes=notes,
    )


def new_rows(X: Any, names: list[str]) -> Dataset:
    """Rows to be predicted. A frame's columns are matched by name, and an array's by position."""
    table = as_frame(X)
    if not hasattr(X, "columns") and table.shape[1] == len(names):
        table.columns = names
    return Dataset(measurements(table, names), names, ids=identifiers(table, names))
