"""What the draws say about whether a variable follows the components.

A variable that follows them takes one component's values, then another's, as the labels switch.
Moved with the labels, its draws become tighter. One that does not follow them becomes looser. The
evidence is the log ratio of the two spreads, times the number of independent draws.
"""

import math

import numpy as np

from ...em.core.arrays import Array
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.following


def thinned(values: Array, n_components: int) -> Array:
    """Axes that cannot run over the components, such as rows, are cut to a few entries."""
    long = [n > 1 and n not in (n_components, n_components - 1) for n in values.shape[1:]]
    most = _SETTINGS.entries ** (1 / max(sum(long), 1))
    steps = [
        math.ceil(n / most) if cut else 1 for n, cut in zip(values.shape[1:], long, strict=True)
    ]
    return values[:, *(slice(None, None, step) for step in steps)]


def _finite(values: Array) -> Array:
    """(draw, entry). An entry that is ever infinite or missing says nothing."""
    values = values.reshape(len(values), -1).astype(float)
    return np.where(np.isfinite(values).all(axis=0), values, 0.0)


def _deviations(values: Array) -> Array:
    values = _finite(values)
    return values - np.median(values, axis=0)


def _log_ratios(first: Array, second: Array) -> Array:
    """Of the mean absolute deviations, for each entry that varies."""
    first, second = np.abs(first).mean(axis=0), np.abs(second).mean(axis=0)
    floor = _SETTINGS.least_spread_ratio * np.maximum(first, second)
    varies = floor > _SETTINGS.least_spread_ratio**2 * floor.max(initial=0)
    return np.log((first + floor)[varies] / (second + floor)[varies])


def _correlation_time(deviations: Array) -> float:
    """Of a typical entry, from its autocorrelation at lag 1."""
    centred = deviations - deviations.mean(axis=0)
    squares = np.square(centred).sum(axis=0)
    if not squares.any():
        return 1.0
    lagged = (centred[1:] * centred[:-1]).sum(axis=0)[squares > 0] / squares[squares > 0]
    rho = np.clip(np.median(lagged), 0, 1 - 1 / len(centred))
    return float((1 + rho) / (1 - rho))


def evidence_for(second: Array, first: Array) -> float:
    """The log-likelihood ratio, for a typical entry, of two arrangements of the same draws."""
    first, second = _deviations(first), _deviations(second)
    if not len(ratios := _log_ratios(first, second)):
        return 0.0
    independent = len(first) / min(_correlation_time(first), _correlation_time(second))
    return float(independent * ratios.mean())


def worst_loosening(before: Array, after: Array) -> float:
    return float(_log_ratios(_deviations(after), _deviations(before)).max(initial=0))


def switching_score(features: Array) -> float:
    """Whether features[draw, component, feature] switch labels, judged without relabelling them.

    If they do, each draw holds one value of each component, so the sorted values are tight.
    Shuffling each label's draws apart from the others' destroys that, and nothing else.
    """
    features = features[:: max(len(features) // _SETTINGS.scored_draws, 1)]
    rng = np.random.default_rng(0)
    shuffled = np.stack([rng.permutation(each) for each in features.swapaxes(0, 1)], axis=1)
    ratios = _log_ratios(*(_deviations(np.sort(x, axis=1)) for x in (shuffled, features)))
    return float(ratios.mean()) if len(ratios) else 0.0


def relative_to_commonest(permutations: Array) -> Array:
    """The same relabelling, numbered so that as many draws as can be stay as they were sampled."""
    distinct, counts = np.unique(permutations, axis=0, return_counts=True)
    return permutations[:, np.argsort(distinct[counts.argmax()])]


def all_exchange(permutations: Array) -> bool:
    """Whether the sampler's switches link every label to every other."""
    from scipy.sparse.csgraph import connected_components

    n_components = permutations.shape[1]
    linked = np.zeros((n_components, n_components), bool)
    linked[permutations[0], permutations] = True
    return connected_components(linked, directed=False)[0] == 1
