"""Checks of the user's arguments."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .arrays import Array
from .errors import InputError


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def check_random_state(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise InputError(
            f"random_state is {random_state!r}. Give a whole number, 0 or more."
        ) from None


def by_column(argument: str, given: Mapping[Any, Any], names: list[str]) -> list[Any]:
    """A mapping from columns' names or positions, as a list with None for the others."""
    found = [None] * len(names)
    for key, value in given.items():
        if str(key) in names:
            found[names.index(str(key))] = value
        elif isinstance(key, Integral) and 0 <= int(key) < len(names):
            found[int(key)] = value
        else:
            raise InputError(f"{argument} names {key!r}, which is not among: {', '.join(names)}.")
    return found


def as_row_weights(given: Any, n_rows: int) -> Array:
    """One finite weight, 0 or more, for each row of a table or of part of one."""
    row_weights = np.array(numeric_table(given), dtype=float)
    if row_weights.ndim == 0:
        row_weights = np.full(n_rows, row_weights)
    if row_weights.shape != (n_rows,):
        raise InputError(
            f"The weights have shape {row_weights.shape}. Give one for each of {n_rows} rows."
        )
    bad = ~(np.isfinite(row_weights) & (row_weights >= 0))
    if bad.any():
        raise InputError(
            f"The weight of row {bad.argmax() + 1} is {row_weights[bad.argmax()]}. "
            "Weights must be finite and not negative."
        )
    return row_weights


def check_some_weight(total_weight: float) -> None:
    if total_weight == 0:
        raise InputError("All weights are zero. Give at least one row a positive weight.")


def check_row_weights(given: Any, n_rows: int) -> Array | None:
    """The weights of a whole table, or None where every row counts once."""
    if given is None:
        return None
    row_weights = as_row_weights(given, n_rows)
    check_some_weight(row_weights.sum())
    return row_weights


def unmasked(X: Any) -> Array:
    """An array, with NaN for any masked cell."""
    if not isinstance(X, np.ma.MaskedArray):
        return np.asarray(X)
    return np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)


def _not_numbers(name: Any) -> InputError:
    return InputError(
        f"Column {name!r} holds text or dates, not numbers. Leave it out, or convert it."
    )


def _pandas_floats(column: Any) -> Any:
    if column.dtype.kind in "mM":
        raise _not_numbers(column.name)
    try:
        return column.to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise _not_numbers(column.name) from None


def numeric_table(X: Any) -> Any:
    """The user's frame or array, with NaN for every kind of gap. Text and dates are refused."""
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "mM":
            raise InputError("The data are dates or times, not numbers. Convert them.")
        if X.dtype == object:
            from pandas import isna

            return np.where(isna(X := unmasked(X)), np.nan, X)
        return unmasked(X) if np.ma.isMaskedArray(X) else X
    if hasattr(X, "schema") and hasattr(X, "to_pandas"):  # polars or Arrow
        X = X.to_pandas()
    if not hasattr(X, "iloc"):
        return X
    if X.ndim == 1:
        return _pandas_floats(X)
    X = X.copy(deep=False)
    for j, dtype in enumerate(X.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "biuf"):
            X.isetitem(j, _pandas_floats(X.iloc[:, j]))
    return X


def as_values(X: Any) -> Array:
    try:
        return np.asarray(numeric_table(X), dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be a table of numbers ({error}).") from None


def has_missing(values: Array, names: list[str], origins: Array | None = None) -> bool:
    """Whether any cell is missing. Refuses an infinite cell, naming its row among `origins`."""
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return False
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        row = row if origins is None else origins[row]
        raise InputError(
            f"Column {names[column]!r} is infinite in row {row + 1}. "
            "Correct the value, or leave the cell empty (NaN) to mark it as missing."
        )
    return bool(np.isnan(values).any())


def default_names(n_columns: int) -> list[str]:
    """The names of columns that came without any."""
    return [f"x{j}" for j in range(n_columns)]
