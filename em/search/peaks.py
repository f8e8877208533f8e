"""A start for a tight cluster that a fit has missed.

Around each row, a ball holds its nearest neighbours. Under the fit, the number of rows in that ball
is Poisson. If the fit expects far too few in some ball, a component is tried there.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammainc, gammaln

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..data.passes import as_rows
from ..data.scaling import Scaling
from ..data.subsample import at_most
from ..mixture.likelihood import log_densities
from ..mixture.parameters import Components, Parameters
from ..mixture.specification import PLAIN
from .split_merge import merged_pairs

_SETTINGS = SETTINGS.peaks


def _marginal_log_densities(mixture: Parameters, columns: Array, values: Array) -> Array:
    """Of the standardised values of these columns alone."""
    d = len(columns)
    weights, means, covariances = mixture.components
    spec = replace(mixture.spec, n_columns=d, parts=PLAIN)
    marginal = Parameters.of(
        spec, weights, means[:, columns], covariances[:, columns][..., columns]
    )
    rows = as_rows(values, None, Scaling.exact(np.zeros(d), np.ones(d)), False)
    return log_densities(rows, marginal)


def _unexplained_peak(
    data: Observations, mixture: Parameters, rng: np.random.Generator
) -> Components | None:
    from scipy.spatial import KDTree

    d, sizes = min(data.n_columns, _SETTINGS.most_columns), np.array(_SETTINGS.neighbours)
    values = data.values[at_most(data.n_held, _SETTINGS.most_rows, rng)]
    columns = at_most(data.n_columns, d, rng)
    values = values[data.scaling.is_exact(values)[:, columns].all(axis=1)]
    if len(values) < _SETTINGS.least_rows:
        return None
    # Spread over their recording step, tied values are no closer than any others.
    values = values + rng.uniform(-0.5, 0.5, values.shape) * data.scaling.resolution
    values = data.scaling.standardise(values)
    seen = np.ascontiguousarray(values[:, columns])
    distances, neighbours = KDTree(seen).query(seen, sizes.max() + 1)
    log_ball = d * np.log(np.sqrt(np.pi) * distances[:, sizes] + 1e-300) - gammaln(d / 2 + 1)
    log_density = _marginal_log_densities(mixture, columns, seen)[neighbours]
    highest_density = np.maximum.accumulate(log_density, axis=1)[:, sizes]
    expected = len(values) * np.exp(highest_density + log_ball)
    chances_of_so_many = gammainc(sizes, expected.min(axis=0))
    if chances_of_so_many.min() * len(values) > _SETTINGS.false_alarm:
        return None
    densest = chances_of_so_many.argmin()
    n_neighbours, centre = sizes[densest], expected[:, densest].argmin()
    members = np.nan_to_num(values[neighbours[centre, : n_neighbours + 1]])
    variances = _SETTINGS.widening * members.var(axis=0) + data.floor**2
    return Components(
        np.array(n_neighbours / len(values)), members.mean(axis=0), np.diag(variances)
    )


def start_on_peak(
    data: Observations, mixture: Parameters, rng: np.random.Generator
) -> Parameters | None:
    """The mixture with its cheapest pair merged, and the freed component on a missed cluster."""
    if mixture.spec.n_components < 2:
        return None
    peak = _unexplained_peak(data, mixture, rng)
    if peak is None:
        return None
    pairs, merged = merged_pairs(mixture)
    kept, freed = pairs[0]
    return mixture.replacing({kept: merged.at(0), freed: peak}).normalised()
