"""How a table's values relate to the modelled ones: the step, any transform, and any limits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import by_column

WEIGHT_KINDS = ("auto", "counts", "sampling")


class Recording(NamedTuple):
    """As the user gives them."""

    resolution: Any = "auto"
    transform: Any = None
    limits: Any = None
    weights_are: str = "auto"


def given_limits(limits: Any, names: list[str]) -> Array | None:
    """(low and high, column), with infinities for open sides. None if every side is open."""
    if limits is None:
        return None
    if not isinstance(limits, Mapping):
        raise InputError(f"limits is {limits!r}. Give a mapping such as {{'titre': (0.6, None)}}.")
    found = np.tile([[-np.inf], [np.inf]], len(names))
    for j, pair in enumerate(by_column("limits", limits, names)):
        try:
            low, high = (None, None) if pair is None else pair
            found[:, j] = -np.inf if low is None else low, np.inf if high is None else high
        except TypeError, ValueError:
            found[:, j] = np.nan
        if not found[0, j] < found[1, j]:
            raise InputError(
                f"The limits of {names[j]!r} are {pair!r}. Give (low, high) with low below high, "
                "and None for an open side."
            )
    return found if np.isfinite(found).any() else None


def limits_as_argument(limits: Array | None, names: list[str]) -> dict[str, tuple] | None:
    if limits is None:
        return None
    return {
        name: tuple(float(limit) if np.isfinite(limit) else None for limit in pair)
        for name, pair in zip(names, limits.T, strict=True)
        if np.isfinite(pair).any()
    }


def are_sampling_weights(row_weights: Array | None, weights_are: str) -> bool:
    """Left to itself, it takes fractions for sampling weights, since they cannot be counts."""
    if weights_are not in WEIGHT_KINDS:
        raise InputError(f'weights_are is {weights_are!r}. Give "counts" or "sampling".')
    if row_weights is None or weights_are == "counts":
        return False
    return weights_are == "sampling" or bool((row_weights != np.rint(row_weights)).any())
