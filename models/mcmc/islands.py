"""Parting draws into islands: modes with clear space between them.

In many coordinates there are too few draws to cluster, but islands still show as a gap along some
coordinate or some principal axis. One term of a proposal that spanned two would fit neither.
"""

import numpy as np

from ...em.core.arrays import Array
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.islands


def _principal_projections(points: Array) -> Array:
    """By a few steps of subspace iteration, from the directions of some of the points."""
    standardised = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-100)
    axes = standardised[np.linspace(0, len(points) - 1, _SETTINGS.axes).astype(int)].T
    for _ in range(_SETTINGS.axis_steps):
        axes = np.linalg.qr(standardised.T @ (standardised @ axes))[0]
    return standardised @ axes


def _one_side_of_a_gap(points: Array) -> Array | None:
    least = _SETTINGS.least_draws
    if len(points) < 2 * least:
        return None
    series = np.vstack([points.T, _principal_projections(points).T])
    ordered = np.sort(series, axis=1)
    gaps = np.diff(ordered[:, least - 1 : len(points) - least + 1], axis=1)
    widest = gaps.max(axis=1) / (ordered[:, -1] - ordered[:, 0] + 1e-100)
    line = widest.argmax()
    below, above = np.split(ordered[line], [gaps[line].argmax() + least])
    if above[0] - below[-1] <= _SETTINGS.least_gap * min(below.std(), above.std()):
        return None
    return series[line] <= below[-1]


def islands_of(points: Array) -> list[Array]:
    """The draws of each island. A chain that stays put counts once."""
    moved = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    side = _one_side_of_a_gap(points[moved])
    if side is None:
        return [points]
    side = side[moved.cumsum() - 1]
    return islands_of(points[side]) + islands_of(points[~side])
