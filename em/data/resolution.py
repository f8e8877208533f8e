"""The step to which a column's values were recorded."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.resolution


def given_resolution(resolution: Any, n_columns: int) -> Array | None:
    """The user's step for each column, or None for "auto"."""
    if isinstance(resolution, str) and resolution == "auto":
        return None
    try:
        steps = np.broadcast_to(np.asarray(resolution, dtype=float), n_columns).copy()
    except TypeError, ValueError:
        steps = np.array([np.nan])
    if not (np.isfinite(steps) & (steps >= 0)).all():
        raise InputError(
            f'resolution is {resolution!r}. Give "auto", or the step to which values were '
            f"recorded: one number, or one for each of the {n_columns} columns (0 if exact)."
        )
    return steps


def _grid_step(gaps: Array) -> float | None:
    """The step of which every short gap is a whole multiple, if there is one."""
    smallest = gaps.min()
    short = gaps[gaps < _SETTINGS.longest_gap * smallest] / smallest
    if len(short) < min(len(gaps), _SETTINGS.least_gaps):
        return None
    finest = _SETTINGS.finest_fraction if len(short) >= _SETTINGS.gaps_for_fractions else 1
    multiples = np.outer(np.arange(1, finest + 1), short)
    on_grid = np.abs(multiples - np.rint(multiples)).max(axis=1) < _SETTINGS.grid_tolerance
    if not on_grid.any():
        return None
    return float(smallest * short.sum() / np.rint(multiples[on_grid.argmax()]).sum())


def recording_step(gaps: Array, ties: Array) -> float:
    """From the gaps between a column's distinct values, and how often each value occurs.

    0 means that the values look continuous.
    """
    if (step := _grid_step(gaps)) is not None:
        return step
    if ties.sum() < _SETTINGS.rows_per_tied_value * len(ties):
        return 0.0
    # Heavily tied but off any grid: rounded values that were transformed, or joined by exact ones.
    # The finest stretch decides, so that the floor never presses on a real group.
    stretches = np.lib.stride_tricks.sliding_window_view(gaps, min(len(gaps), _SETTINGS.stretch))
    return float(np.median(stretches, axis=1).min())


class VaryingSteps(NamedTuple):
    """A column whose step varies, as after rounding and then taking logs."""

    values: Array  # distinct, in order
    steps: Array  # the step at each value where it is well above the floor, and 0 elsewhere


def varying_steps(column: Array, floor: float) -> VaryingSteps | None:
    values, repeats = np.unique(column[~np.isnan(column)], return_counts=True)
    gaps = np.concatenate([[np.inf], values[1:] - values[:-1], [np.inf]])
    below, above = gaps[:-1], gaps[1:]
    steps = np.minimum(below, above)
    # A value far from all others is a group of its own, not part of a widening grid.
    neighbours_step = np.where(below < above, np.roll(steps, 1), np.roll(steps, -1))
    coarse = (
        (repeats >= _SETTINGS.coarse_repeats)
        & (steps > _SETTINGS.coarse_ratio * floor)
        & (steps < _SETTINGS.coarse_ratio * neighbours_step)
    )
    return VaryingSteps(values, np.where(coarse, steps, 0.0)) if coarse.sum() > 1 else None
