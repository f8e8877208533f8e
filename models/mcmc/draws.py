"""Posterior draws as plain arrays, with their labels' history and their convergence."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...em.core.arrays import Array
from ...em.mixture.matching import match_components, order_by_means
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.assignment import permute
from ..core.convergence import Convergence
from ..labels.by_parameters import by_clustering
from ..labels.methods import gaussian_features


@dataclass(frozen=True, eq=False)
class Draws:
    """All chains end to end, in standardised units."""

    n_chains: int
    unknowns: Unknowns
    log_density: Array
    permutations: Array  # the label that the chain itself gave each component
    statistics: dict[str, Array] = field(default_factory=dict)  # the sampler's, for each draw
    tuning: dict[str, Any] = field(default_factory=dict)  # the sampler's, for the whole run
    others: Array | None = None  # (draw, value) of a user's model, which must converge as well

    def __len__(self) -> int:
        return len(self.log_density)

    @property
    def mixtures(self) -> Parameters:
        return self.unknowns.mixtures

    @property
    def as_sampled(self) -> Unknowns:
        """With the labels that the chains produced."""
        return self.unknowns.take_components(np.argsort(self.permutations, axis=1))

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.n_chains, len(values) // self.n_chains, *values.shape[1:])

    def reordered(self, order: Array) -> Draws:
        """`order` is one permutation, or one for each draw."""
        order = np.broadcast_to(order, self.permutations.shape)
        unknowns, permutations = (
            self.unknowns.take_components(order),
            permute(self.permutations, order),
        )
        return replace(self, unknowns=unknowns, permutations=permutations)

    def relabelled(self) -> Draws:
        order = by_clustering(gaussian_features(self.mixtures))
        means = permute(self.mixtures.means, order).mean(axis=0)
        return self.reordered(order[:, order_by_means(means)])

    def judged_with(self, others: Array) -> Draws:
        return replace(self, others=others)

    def matched_to(self, reference: Parameters) -> Draws:
        """With the components, on average, in the order of another mixture's."""
        return self.reordered(match_components(reference, self.mixtures.mean()))

    @cached_property
    def convergence(self) -> Convergence:
        """Of every parameter that varies, and of the log density."""
        parts = self.mixtures.distinct_entries(), self.unknowns.scales, self.log_density[:, None]
        values = np.hstack(parts if self.others is None else [*parts, self.others])
        return Convergence.of(self.by_chain(values[:, (values != values[0]).any(axis=0)]))

    @property
    def n_unweighed_modes(self) -> int:
        """Modes that could hold mass, and that the chains can neither enter nor leave."""
        return int(self.tuning.get("unweighed_modes", 0))

    @property
    def n_divergences(self) -> int:
        return int(self.tuning.get("divergences", 0))

    @property
    def converged(self) -> bool:
        faults = (
            self.n_unweighed_modes or self.n_divergences or self.tuning.get("unconverged_values")
        )
        return self.convergence.passed and not faults

    def thinned(self, most: int) -> Array:
        """Indices of at most this many draws, evenly spaced and equally many from each chain."""
        length = len(self) // self.n_chains
        count = min(length, max(most // self.n_chains, 1))
        within_chain = np.arange(count) * length // count
        return (np.arange(self.n_chains)[:, None] * length + within_chain).ravel()
