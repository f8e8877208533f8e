"""Relabelling from values[draw, component, feature] alone.

Each method returns permutations[draw, new label] = old label. The default fits each component's
features with independent Student t densities. Giving a draw's component the label j then costs

    (dof + 1) / 2 * sum over features of log(1 + (value - centre_j)^2 / (dof variance_j))
"""

import math

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import kernel
from ..core.assignment import assign_all, identity, permute
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.relabelling
_DOF = _SETTINGS.dof
_TERMS_PER_LOG = 8  # multiplied together, since a log is slow


@kernel
def _student_costs(values: Array, centre: Array, precision: Array, costs: Array) -> None:
    n_draws, n_components, n_features = values.shape
    for s in range(n_draws):
        for new in range(n_components):
            for old in range(n_components):
                cost = 0.0
                for first in range(0, n_features, _TERMS_PER_LOG):
                    product, end = 1.0, min(first + _TERMS_PER_LOG, n_features)
                    for f in range(np.uint64(first), np.uint64(end)):
                        gap = values[s, old, f] - centre[new, f]
                        product *= 1.0 + gap**2 * precision[new, f]
                    cost += math.log(min(product, 1e300))
                costs[s, new, old] = 0.5 * (_DOF + 1.0) * cost


def _costs(values: Array, centre: Array, variance: Array) -> Array:
    costs = np.empty((len(values), len(centre), len(centre)))
    _student_costs(values, centre, 1 / (_DOF * variance), costs)
    return costs


def _describe(values: Array) -> tuple[Array, Array]:
    """A robust centre and variance for each component and feature."""
    centre = values.mean(axis=0)
    variance = values.var(axis=0) + 1e-24
    for _ in range(_SETTINGS.reweighting_rounds):
        squares = np.square(values - centre)
        influence = (_DOF + 1) / (_DOF + squares / variance)
        total = influence.sum(axis=0)
        centre = (influence * values).sum(axis=0) / total
        variance = (influence * squares).sum(axis=0) / total + 1e-24
    return centre, variance


def _standardised(values: Array) -> Array:
    """Without features that are the same in every component, and free of units."""
    values = values[..., (values != values[:, :1]).any(axis=(0, 1))]
    values = values - values.mean(axis=(0, 1))
    return np.ascontiguousarray(values / values.std(axis=(0, 1)))


def _refine(values: Array, permutations: Array, rounds: int) -> tuple[Array, float]:
    """Refit and reassign in turn. Also returns minus the mean log density of a draw."""
    stride = max(len(values) // _SETTINGS.fitted_draws, 1)
    for _ in range(rounds):
        centre, variance = _describe(permute(values[::stride], permutations[::stride]))
        previous, (permutations, cost) = permutations, assign_all(_costs(values, centre, variance))
        if (previous != permutations).any(axis=1).mean() < _SETTINGS.settled_share:
            break
    return permutations, cost / len(values) + np.log(variance).sum() / 2


def by_clustering(values: Array) -> Array:
    """Fit each component's draws with independent Student t's, and assign; repeat."""
    values = _standardised(values)
    if values.shape[2] == 0:
        return identity(*values.shape[:2])
    trial = np.ascontiguousarray(values[:: max(len(values) // _SETTINGS.trial_draws, 1)])
    # Sorted values ignore the labels, so their spread measures noise before any are known.
    noise = np.sort(trial, axis=1).var(axis=0).mean(axis=0) + 1e-24
    variance = np.broadcast_to(noise, trial.shape[1:])
    starts = [assign_all(_costs(trial, trial[len(trial) * i // 4], variance))[0] for i in (1, 3)]
    starts += [identity(*trial.shape[:2]), by_ordering(trial[..., noise.argmin()])]
    refined = (_refine(trial, start, _SETTINGS.trial_rounds) for start in starts)
    best, _ = min(refined, key=lambda found: round(found[1], 6))  # ties go to the earliest
    first = assign_all(_costs(values, *_describe(permute(trial, best))))[0]
    return _refine(values, first, _SETTINGS.final_rounds)[0]


def swap_chances(values: Array) -> Array:
    """For relabelled values, the chance [draw, pair] that a pair's labels should be exchanged.

    Pairs are in the order of `np.triu_indices(K, 1)`.
    """
    values = _standardised(values)
    costs = _costs(values, *_describe(values))
    i, j = np.triu_indices(values.shape[1], 1)
    extra = costs[:, i, j] + costs[:, j, i] - costs[:, i, i] - costs[:, j, j]
    return 0.5 - 0.5 * np.tanh(extra / 2)


def by_ordering(values: Array) -> Array:
    """Sort one feature, values[draw, component]."""
    return np.argsort(values, axis=1, kind="stable")


def by_pivot(values: Array, pivot: int) -> Array:
    """Marin, Mengersen and Robert (2005): the largest inner product with one draw."""
    # Centring leaves the best permutation unchanged and keeps the products accurate.
    values = values - values[pivot].mean(axis=0)
    return assign_all(-values[pivot] @ values.mT)[0]
