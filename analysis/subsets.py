"""Bounded samples of a posterior's rows, for checks that need not see them all."""

import numpy as np

from ..em.jit import Array
from ..models.target import Target


def some_rows(target: Target, most: int, rng: np.random.Generator) -> Array:
    """At most this many rows, counts written out. The whole table if it is short enough."""
    data = target.data
    if data.total <= most:
        return target.observed_rows()
    picks = np.sort(rng.choice(int(data.total), most, replace=False))
    if data.weights is not None:
        picks = np.searchsorted(data.weights.cumsum(), picks, side="right")
    return data.values[picks]


def scope(step: str, used: int, target: Target) -> list[str]:
    """A sentence for the report, if a step saw only part of the data."""
    if used >= target.data.total:
        return []
    return [f"{step} used a random {used:,} of the {target.data.total:,.0f} rows."]
