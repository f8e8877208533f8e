"""Posterior draws as plain arrays, relabelled, with their convergence."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..em.fit import component_order
from ..em.jit import Array
from .assignment import permute
from .by_parameters import by_clustering
from .convergence import Convergence
from .relabelling import gaussian_features


def distinct_entries(mixtures: Array) -> Array:
    """Every weight, mean and covariance once, along the last axis."""
    i, j = np.tril_indices(mixtures.shape[-1])
    return mixtures[..., i, j].reshape(*mixtures.shape[:-3], -1)


@dataclass(frozen=True, eq=False)
class Draws:
    """All chains end to end, in standardised units."""

    n_chains: int
    mixtures: Array
    scales: Array
    density: Array
    permutations: Array  # the label that the chain itself gave each component
    stats: dict[str, Array] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.n_chains, len(values) // self.n_chains, *values.shape[1:])

    def reordered(self, order: Array) -> "Draws":
        """`order` is one permutation, or one for each draw."""
        order = np.broadcast_to(order, self.permutations.shape)
        moved = permute(self.mixtures, order), permute(self.permutations, order)
        return replace(self, mixtures=moved[0], permutations=moved[1])

    def relabelled(self) -> "Draws":
        order = by_clustering(gaussian_features(self.mixtures))
        means = permute(self.mixtures[..., -1, :-1], order).mean(axis=0)
        return self.reordered(order[:, component_order(means)])

    @property
    def raw_mixtures(self) -> Array:
        return permute(self.mixtures, np.argsort(self.permutations, axis=1))

    @cached_property
    def convergence(self) -> Convergence:
        values = np.hstack([distinct_entries(self.mixtures), self.scales, self.density[:, None]])
        return Convergence.of(self.by_chain(values[:, (values != values[0]).any(axis=0)]))

    def thinned(self, most: int) -> Array:
        """Indices of at most this many draws, evenly spaced and equally many from each chain."""
        length = len(self.mixtures) // self.n_chains
        count = min(length, max(most // self.n_chains, 1))
        return (
            np.arange(self.n_chains)[:, None] * length + np.arange(count) * length // count
        ).ravel()
