"""Means and spreads that the data say nothing about."""

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.observations import Observations
from .likelihood import evaluate_rows
from .parameters import Parameters
from .quantities import quantities


def undetermined(data: Observations, mixtures: Parameters) -> Array:
    """(..., component, column): whether a component that has rows has no exact cell to speak of."""
    found, settings = np.zeros(mixtures.means.shape, bool), SETTINGS.oddities
    # It takes a column that lacks at least a whole component's cells.
    hidden = 1 - data.observed_weight.min() / data.total_weight
    if not (found.size and hidden > 0 and (mixtures.shares < 1.1 * hidden).any()):
        return found
    data, stack = data.held, mixtures.with_vector(np.atleast_2d(mixtures.vector))
    exact, sizes = np.zeros(stack.means.shape), np.zeros((*stack.weights.shape, 1))
    for span, _, membership in evaluate_rows(data.rows, stack):
        own = membership[:, : stack.spec.n_components] * data.counts[span] / data.unit_weight
        exact += own @ data.scaling.is_exact(data.values[span])
        sizes += own.sum(axis=2, keepdims=True)
    return ((exact < settings.least_cells) & (sizes > 2 * settings.least_cells)).reshape(
        found.shape
    )


def with_undetermined_as(value: float, data: Observations, mixtures: Parameters) -> Parameters:
    """Such means, and their covariances, replaced."""
    if not (unknown := undetermined(data, mixtures)).any():
        return mixtures
    marked = mixtures.copy()
    marked.means[unknown] = value
    marked.covariances[unknown[..., None] | unknown[..., None, :]] = value
    return marked


def are_undetermined(data: Observations, mixture: Parameters) -> Array:
    """For each of the `quantities`, whether it depends on such a mean or spread."""
    return np.isnan(quantities(with_undetermined_as(np.nan, data, mixture), data.scaling))
