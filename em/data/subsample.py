"""Choosing some of a table's rows. Every step that sees only part of the data comes here."""

import numpy as np

from ..core.arrays import Array


def draw_positions(n_rows: int, size: int, rng: np.random.Generator) -> Array:
    """`size` distinct positions, in random order."""
    return rng.choice(n_rows, size, replace=False)


def at_most(n_rows: int, most: int, rng: np.random.Generator) -> Array:
    """Every position if there are few enough, and otherwise `most` of them in random order."""
    return np.arange(n_rows) if n_rows <= most else draw_positions(n_rows, most, rng)


def fixed_sample(n_rows: int, most: int) -> Array:
    """At most this many positions, in order, and the same whatever the user's seed."""
    return np.sort(at_most(n_rows, most, np.random.default_rng(0)))


def draw_by_weight(
    n_rows: int, row_weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """`size` draws that stand for the whole table: their positions, and how often each came up."""
    if row_weights is None:
        drawn = draw_positions(n_rows, size, rng)
    else:
        drawn = rng.choice(n_rows, size, p=row_weights / row_weights.sum())
    return np.unique(drawn, return_counts=True)
