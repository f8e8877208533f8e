"""Low-dimensional views of a table, in which groups show that noise columns would hide.

Distances in all the columns are mostly noise, and standardising makes that worse, since it shrinks
just the columns that hold groups. But a mixture is not normal along a direction that parts its
groups. So each view keeps the least normal directions of one basis, or its longest axes:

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


def _least_normal(projections: Array, by_chance: float) -> Array:
    """Those that are less normal than chance allows, the clearest first, without repeats."""
    scores = non_normality(projections)
    order = np.argsort(-scores, kind="stable")
    clear = order[: max(int((scores > by_chance).sum()), 1)]
    chosen = projections[:, clear[: min(2 * _SETTINGS.most_directions, len(projections))]]
    own_part = np.abs(np.linalg.qr(chosen, mode="r").diagonal()) / np.linalg.norm(chosen, axis=0)
    return chosen[:, own_part > _SETTINGS.least_new_share][:, : _SETTINGS.most_directions]


def _combined_views(centred: Array, n_components: int, rng: np.random.Generator) -> list[Array]:
    standardised, by_chance = centred / centred.std(axis=0), _SETTINGS.clearly_not_normal
    by_covariance, whitened = _principal_components(centred), _principal_components(standardised)
    # K groups differ in at most K - 1 directions, and add to the variance along them.
    n_leading = min(n_components - 1, _SETTINGS.most_directions)
    views = [by_covariance[:, :n_leading], whitened[:, :n_leading]]
    views += [_least_normal(basis, by_chance) for basis in (standardised, by_covariance)]
    n, d = whitened.shape
    if n >= _SETTINGS.rows_per_column * d:
        # A search over d free directions raises the statistic of a normal sample to about d.
        views.append(_least_normal(_independent_components(whitened, rng), by_chance + d))
    return views


def views_of(values: Array, n_components: int, rng: np.random.Generator) -> list[Array]:
    """From complete rows in the user's units. Each view has fewer columns than they, or one."""
    centred = values[:, np.ptp(values, axis=0) > 0]
    if not centred.size:
        return []
    centred = centred - centred.mean(axis=0)
    centred /= np.abs(centred).max()
    least_normal = np.argsort(-non_normality(centred / centred.std(axis=0)), kind="stable")
    single = [centred[:, [j]] for j in least_normal[: _SETTINGS.single_columns]]
    combined = _combined_views(centred, n_components, rng)
    return single + [view for view in combined if view.shape[1] < centred.shape[1]]
