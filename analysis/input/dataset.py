"""A table as it will be fitted: its measurements, weights, classes and IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import check_row_weights
from ...em.data.observations import Observations
from ...em.data.recording import Recording, limits_as_argument
from ...em.data.subsample import fixed_sample
from ..core.facts import Facts
from ..core.finding import Finding
from ..core.settings import SETTINGS
from .columns import choose_columns
from .frames import as_frame, column, measurements, numbers, sides
from .identifiers import as_text, identifiers
from .table import place

_WEIGHTS, _CLASS = "the weights", "the known class"
_SETTINGS = SETTINGS.columns


class GrossCell(NamedTuple):
    row: int
    column: int
    value: float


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
    limits: Array | None = None  # (low and high, column)
    # From `screening`. The codes and the gross cells are NaN among the values.
    codes: dict[str, list[float]] = field(default_factory=dict)
    gross: list[GrossCell] = field(default_factory=list)
    sampling_weights: bool = False
    findings: list[Finding] = field(default_factory=list)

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

    @property
    def weights_are(self) -> str:
        return "sampling" if self.sampling_weights else "counts"

    @property
    def n_effective(self) -> float:
        return float(max(self.counts[self.used].sum(), 1))

    def with_gross_cells(self) -> Array:
        values = self.values.copy() if self.gross else self.values
        for row, j, value in self.gross:
            values[row, j] = value
        return values

    def positive_columns(self) -> list[str]:
        """Those that can be transformed."""
        least = np.fmin.reduce(self.values[self.used])
        least = least if self.limits is None else np.maximum(least, self.limits[0])
        return [name for name, value in zip(self.names, least, strict=True) if value > 0]

    def thinned(self, most: int, keep_extremes: bool = False) -> Dataset:
        """A fixed sample of the measurements, and if asked the rows with each column's extremes."""
        if len(used := np.flatnonzero(self.used)) <= most:
            return self
        chosen = used[fixed_sample(len(used), most)]
        if keep_extremes:
            ends = [end(self.values[used], axis=0) for end in (np.nanargmin, np.nanargmax)]
            chosen = np.union1d(chosen, used[np.ravel(ends)])
        weights = None if self.row_weights is None else self.row_weights[chosen]
        return replace(self, values=self.values[chosen], row_weights=weights, truth=None, gross=[])

    def recording(self, resolution: Any, transform: Any = None) -> Recording:
        limits = limits_as_argument(self.limits, self.names)
        return Recording(resolution, transform, limits, self.weights_are)

    def prepared(self, resolution: Any, transform: Any = None) -> Observations:
        if self.used.sum() < 2:
            raise InputError("The data have fewer than 2 rows with values. Give more rows.")
        recording = self.recording(resolution, transform)
        return Observations.prepare(self.values, self.row_weights, self.names, *recording)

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
            "sampling_weights": self.sampling_weights,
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


def _written_limits(values: Array, marked: Array | None, names: list[str]) -> Array | None:
    """Of several in a column, such as <0.5 and <0.6, the one that censors most serves for all."""
    if marked is None:
        return None
    low = np.where(marked < 0, values, -np.inf).max(axis=0)
    high = np.where(marked > 0, values, np.inf).min(axis=0)
    if (crossed := low >= high).any():
        j = crossed.argmax()
        raise InputError(
            f"Column {names[j]!r} has cells below {low[j]:g} and above {high[j]:g}, which leaves "
            "no range between its limits. Leave the column out, or mend those cells."
        )
    return np.array([low, high])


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
        limits=_written_limits(values, sides(table, names), names),
    )


def new_rows(X: Any, fitted: Dataset) -> Dataset:
    """Rows to be predicted. A frame's columns are matched by name, and an array's by position."""
    table, names = as_frame(X), fitted.names
    if not hasattr(X, "columns") and table.shape[1] == len(names):
        table.columns = names
    values, marked = measurements(table, names), sides(table, names)
    for name, codes in fitted.codes.items():
        values[np.isin(values[:, names.index(name)], codes), names.index(name)] = np.nan
    if marked is not None:
        low, high = (-np.inf, np.inf) if fitted.limits is None else fitted.limits
        if (unknown := ((marked < 0) & (values > low)) | ((marked > 0) & (values < high))).any():
            row, j = np.argwhere(unknown)[0]
            raise InputError(
                f"In {place(table, row)}, {names[j]!r} lies beyond {values[row, j]:g}, a limit "
                "that the fit does not have. Fit again with that limit (--limits)."
            )
    return Dataset(values, names, ids=identifiers(table, names))
