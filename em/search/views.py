"""Low-dimensional views of a table, in which groups show that noise columns would hide.

Distances in all the columns are mostly noise, and standardising makes that worse, since it shrinks
just the columns that hold groups. But a mixture is not normal along a direction that parts its
groups. So each view keeps the least normal directions of one basis:

    basis                       it finds groups that lie along
    the columns                 a few columns, in any units
    principal axes              any direction, if the columns share a unit
    axes of the correlations    a direction that many columns share, in any units
    independent components      any direction after any linear map, given enough rows
"""

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.views


def non_normality(projections: Array) -> Array:
    """Shapiro and Francia's n (1 - r^2) for each column, where r compares it with normal scores.

    For a normal sample it is under 1 or so, whatever n is.
    """
    n = len(projections)
    scores = ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
    ordered = np.sort(projections.T, axis=1)
    ordered -= ordered.mean(axis=1, keepdims=True)
    squares = np.square(ordered).sum(axis=1) * (scores @ scores)
    return n * (1 - np.square(ordered @ scores) / (squares + 1e-300)) * (squares > 0)


def _principal_components(centred: Array) -> Array:
    """Each with variance 1, the longest axis first. Axes without any length are left out."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1]
    return centred @ (axes[:, kept] / np.sqrt(variances[kept]))


def _independent_components(whitened: Array, rng: np.random.Generator) -> Array:
    """By the fixed-point iteration of Hyvarinen (1999), which climbs to non-normal directions.

        w  <-  mean(z g(w'z)) - mean(g'(w'z)) w

    Half of the directions follow skewness, g(u) = u^2, which shows uneven groups. The others follow
    g(u) = tanh u, which shows even ones. Each half is kept orthonormal.
    """
    n, d = whitened.shape
    found = []
    for follows_skewness in (True, False):
        directions = np.linalg.qr(rng.standard_normal((d, min(d, _SETTINGS.most_directions))))[0]
        for _ in range(_SETTINGS.fixed_point_steps):
            projections = whitened @ directions
            if follows_skewness:
                directions = whitened.T @ np.square(projections) / n
            else:
                bounded = np.tanh(projections)
                slope = 1 - np.square(bounded).mean(axis=0)
                directions = whitened.T @ bounded / n - slope * directions
            # The strongest direction is left alone, and the others are made to avoid it.
            order = np.argsort(-np.linalg.norm(directions, axis=0))
            directions = np.linalg.qr(directions[:, order])[0]
        found.append(whitened @ directions)
    return np.hstack(found)


def _least_normal(projections: Array) -> Array:
    """Those that are clearly not normal, the clearest first, without any that repeat another."""
    scores = non_normality(projections)
    order = np.argsort(-scores, kind="stable")
    clear = order[: max(int((scores > _SETTINGS.clearly_not_normal).sum()), 1)]
    chosen = projections[:, clear[: 2 * _SETTINGS.most_directions]]
    own_part = np.abs(np.linalg.qr(chosen, mode="r").diagonal()) / np.linalg.norm(chosen, axis=0)
    return chosen[:, own_part > _SETTINGS.least_new_share][:, : _SETTINGS.most_directions]


def views_of(values: Array, n_components: int, rng: np.random.Generator) -> list[Array]:
    """From complete rows in the user's units."""
    centred = values - values.mean(axis=0)
    centred = centred[:, centred.any(axis=0)]
    centred /= np.abs(centred).max()
    standardised = centred / centred.std(axis=0)
    by_covariance, whitened = _principal_components(centred), _principal_components(standardised)
    columns = _least_normal(standardised)
    # K groups differ in at most K - 1 directions, and add to the variance along them.
    n_leading = min(n_components - 1, _SETTINGS.most_directions)
    views = [columns, by_covariance[:, :n_leading], whitened[:, :n_leading]]
    if len(values) >= _SETTINGS.rows_per_column * whitened.shape[1]:
        views.append(_least_normal(_independent_components(whitened, rng)))
    views += [
        standardised[:, [j]]
        for j in np.argsort(-non_normality(standardised))[: _SETTINGS.single_columns]
    ]
    return views
