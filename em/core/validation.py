"""Checks of the user's arguments."""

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


def as_row_weights(given: Any, n_rows: int) -> Array:
    """One finite weight, 0 or more, for each row of a table or of part of one."""
    row_weights = np.array(given, dtype=float)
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


def refuse_text(table: Any) -> None:
    """Name the first column of a pandas frame that cannot be read as numbers."""
    dtypes = getattr(table, "dtypes", None)
    if dtypes is None or not hasattr(dtypes, "items"):
        return
    for name, dtype in dtypes.items():
        if dtype.kind in "biuf":
            continue
        if dtype.kind in "mM" or not _converts_to_numbers(table[name]):
            raise InputError(
                f"Column {name!r} holds text or dates, not numbers. Leave it out, or convert it."
            )


def _converts_to_numbers(column: Any) -> bool:
    try:
        column.astype(float)
    except TypeError, ValueError:
        return False
    return True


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
