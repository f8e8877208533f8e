"""Logs and Box-Cox powers of columns. The mixture is fitted to the *transformed* values.

    log     y = log x
    power   y = g + g ((x / g)^p - 1) / p,     with g the column's geometric mean

The second is Box and Cox's, scaled so that y is in the column's own units and is x itself at p = 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import boxcox, inv_boxcox

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import by_column

_LEAST = 1e-300


@dataclass(frozen=True, eq=False)
class Transform:
    """One entry for each column."""

    powers: Array  # 1 where a column is left as it is, and 0 for logs
    pivots: Array  # g, or NaN for a plain log
    estimated: Array

    @classmethod
    def of(cls, given: Any, sample: Array, names: list[str]) -> Transform | None:
        """From the user's argument. Powers that are to be estimated start at 1."""
        each = by_column("transform", given, names) if isinstance(given, Mapping) else None
        each = each or [None if isinstance(given, Mapping) else given] * len(names)
        for kind in each:
            is_number = isinstance(kind, Real) and np.isfinite(float(kind))
            if not (
                is_number or kind is None or (isinstance(kind, str) and kind in ("log", "power"))
            ):
                raise InputError(
                    f'transform is {kind!r}. Give "log", "power", a fixed power, or a mapping from '
                    "columns to those."
                )
        if all(kind in (None, 1) for kind in each):
            return None
        powers = np.array([{None: 1, "power": 1, "log": 0}.get(kind, kind) for kind in each], float)
        logs = np.log(np.where(sample > 0, sample, np.nan))
        pivots = np.exp(np.nansum(logs, axis=0) / np.maximum((sample > 0).sum(axis=0), 1))
        pivots[[kind == "log" for kind in each]] = np.nan
        return cls(powers, pivots, np.array([kind == "power" for kind in each]))

    @property
    def columns(self) -> Array:
        """Those that are transformed."""
        return np.flatnonzero((self.powers != 1) | self.estimated)

    def as_argument(self, names: list[str]) -> dict[str, Any]:
        kinds = np.where(np.isnan(self.pivots), "log", np.where(self.estimated, "power", ""))
        return {names[j]: str(kinds[j]) or float(self.powers[j]) for j in self.columns}

    def with_estimates(self, estimates: Array) -> Transform:
        powers = self.powers.copy()
        powers[self.estimated] = estimates
        return replace(self, powers=powers)

    def take_columns(self, order: Array) -> Transform:
        return Transform(self.powers[order], self.pivots[order], self.estimated[order])

    def refuse_impossible(self, values: Array, names: list[str]) -> None:
        for j in self.columns:
            if (bad := values[:, j] <= 0).any():
                raise InputError(
                    f"Column {names[j]!r} is {values[bad.argmax(), j]:g} in row "
                    f"{bad.argmax() + 1}, and only positive values have a log or a power. "
                    "Leave that column as it is, "
                    "or give it a positive lower limit, below which it is censored."
                )

    def forward(self, values: Array) -> Array:
        """A value that is not positive goes to the far end of the scale."""
        result = np.array(values, dtype=float)
        for j in self.columns:
            x, power, pivot = np.maximum(result[..., j], _LEAST), self.powers[j], self.pivots[j]
            y = np.log(x) if np.isnan(pivot) else pivot * (1 + boxcox(x / pivot, power))
            result[..., j] = np.maximum(y, -1e100 * np.nan_to_num(pivot, nan=1.0))
        return result

    def backward(self, transformed: Array) -> Array:
        """A power reaches only part of the line. Beyond it, values go to 0 or to infinity."""
        result = np.array(transformed, dtype=float)
        for j in self.columns:
            y, power, pivot = result[..., j], self.powers[j], self.pivots[j]
            with np.errstate(all="ignore"):
                x = np.exp(y) if np.isnan(pivot) else pivot * inv_boxcox(y / pivot - 1, power)
            result[..., j] = np.where(np.isnan(x) & ~np.isnan(y), np.inf if power < 0 else 0.0, x)
        return result

    def log_slopes(self, values: Array) -> Array:
        """log dy/dx of each cell. It is -inf for a value that is not positive."""
        result = np.zeros(np.shape(values))
        for j in self.columns:
            x, pivot = values[..., j], np.nan_to_num(self.pivots[j], nan=1.0)
            slopes = (self.powers[j] - 1) * np.log(np.maximum(x, _LEAST) / pivot)
            result[..., j] = np.where(x <= 0, -np.inf, slopes)
        return result
