"""A mixture's parameters, as named views on one flat vector.

SQUAREM, the Markov chain and every stack of mixtures treat the vector as a whole. Only the kernels
and this file know where each number lies in it; `kernels.layout` has the map.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.scaling import Scaling
from ..kernels.components import factorise_each
from ..kernels.layout import COUNT, TAIL
from .specification import Specification


class Components(NamedTuple):
    """Plain arrays, for any number of components or mixtures. This is how users see them."""

    weights: Array  # (...)
    means: Array  # (..., d)
    covariances: Array  # (..., d, d)

    def at(self, index: Any) -> Components:
        """Indexed along the leading axes."""
        return Components(self.weights[index], self.means[index], self.covariances[index])


def _matrices(vector: Array, spec: Specification) -> Array:
    n_components, side = spec.n_components, spec.n_columns + 1
    return vector[..., : n_components * side**2].reshape(
        *vector.shape[:-1], n_components, side, side
    )


@dataclass(frozen=True, eq=False)
class Parameters:
    """One mixture, or a stack of them along the first axis. Always in standardised units."""

    spec: Specification
    vector: Array

    @classmethod
    def of(
        cls,
        spec: Specification,
        weights: Any,
        means: Array,
        covariances: Any,
        others: Array | None = None,
    ) -> Parameters:
        """`means` gives the shape of the stack. Without `others`, they take their first values."""
        parameters = cls(spec, np.zeros((*means.shape[:-2], spec.layout.size)))
        parameters.weights[...] = weights
        parameters.means[...] = means
        parameters.covariances[...] = covariances
        if others is not None:
            parameters.others[...] = others
            return parameters
        nu = spec.parts.nu if isinstance(spec.parts.nu, float) else SETTINGS.student.first_nu
        parameters.tails[...], parameters.shared[...] = 1 / nu, SETTINGS.noise.first_weights[0]
        return parameters

    @classmethod
    def from_user_units(
        cls,
        spec: Specification,
        scaling: Scaling,
        components: Components,
        others: Array | None = None,
    ) -> Parameters:
        """From the modelled scale."""
        covariances = components.covariances / np.outer(scaling.spread, scaling.spread)
        return cls.of(
            spec, components.weights, scaling.standardise(components.means), covariances, others
        )

    def in_user_units(self, scaling: Scaling) -> Components:
        """On the modelled scale, with weights that sum to 1. Users see `shown`."""
        covariances = self.covariances * np.outer(scaling.spread, scaling.spread)
        return Components(self.weights.copy(), scaling.unstandardise(self.means), covariances)

    # Views, which may be written to.

    @property
    def weights(self) -> Array:
        return _matrices(self.vector, self.spec)[..., -1, -1]

    @property
    def means(self) -> Array:
        return _matrices(self.vector, self.spec)[..., -1, :-1]

    @property
    def covariances(self) -> Array:
        return _matrices(self.vector, self.spec)[..., :-1, :-1]

    @property
    def extras(self) -> Array:
        """(..., component, extra): whatever else a component of this family has."""
        layout = self.spec.layout
        shape = (*self.vector.shape[:-1], layout.n_components, layout.n_extras)
        return self.vector[..., layout.first_extra : layout.first_shared].reshape(shape)

    @property
    def shared(self) -> Array:
        """(..., value): whatever belongs to no one component."""
        return self.vector[..., self.spec.layout.first_shared :]

    @property
    def others(self) -> Array:
        """All that follows the weights, means and covariances. It is free of units."""
        return self.vector[..., self.spec.layout.first_extra :]

    @property
    def tails(self) -> Array:
        """(..., component, 1): 1 / nu. For normal components the last axis is empty."""
        return self.extras[..., TAIL : TAIL + 1]

    # What those amount to.

    @property
    def nu(self) -> Array:
        with np.errstate(divide="ignore"):
            return 1 / self.tails.sum(axis=-1)

    @property
    def noise_weight(self) -> Array:
        return np.asarray(self.shared.sum(axis=-1))

    @property
    def shares(self) -> Array:
        """Of all the rows: the weights, less what any noise takes."""
        return self.weights * (1 - self.noise_weight[..., None])

    @property
    def components(self) -> Components:
        matrices = _matrices(self.vector, self.spec)
        return Components(matrices[..., -1, -1], matrices[..., -1, :-1], matrices[..., :-1, :-1])

    @property
    def variances(self) -> Array:
        return self.covariances.diagonal(axis1=-2, axis2=-1)

    # The stack.

    def __len__(self) -> int:
        return len(self.vector)

    def __getitem__(self, chosen: Any) -> Parameters:
        """Some mixtures of the stack. `[None]` makes a stack of one."""
        return Parameters(self.spec, self.vector[chosen])

    @classmethod
    def join(cls, parts: Sequence[Parameters]) -> Parameters:
        """Mixtures and stacks of them, end to end in one stack."""
        return cls(parts[0].spec, np.vstack([part.vector for part in parts]))

    def with_vector(self, vector: Array) -> Parameters:
        return Parameters(self.spec, vector)

    def copy(self) -> Parameters:
        return Parameters(self.spec, self.vector.copy())

    def mean(self) -> Parameters:
        return Parameters(self.spec, self.vector.mean(axis=0))

    # The components.

    def take_components(self, order: Array) -> Parameters:
        """The listed components, in that order: one list for all mixtures, or one for each."""
        stack_shape = self.vector.shape[:-1]
        which_mixture = slice(None) if order.ndim == 1 else np.arange(len(order))[:, None]
        index = (order,) if not stack_shape else (which_mixture, order)
        spec = self.spec.with_components(order.shape[-1])
        taken = Parameters(spec, np.empty((*stack_shape, spec.layout.size)))
        _matrices(taken.vector, spec)[...] = _matrices(self.vector, self.spec)[index]
        taken.extras[...], taken.shared[...] = self.extras[index], self.shared
        return taken

    def take_columns(self, order: Array) -> Parameters:
        """The same mixtures, for a table whose columns are put in this order."""
        changed = self.copy()
        changed.means[...] = self.means[..., order]
        changed.covariances[...] = self.covariances[..., order[:, None], order]
        return changed

    def replacing(self, replacements: Mapping[int, Components]) -> Parameters:
        """A copy of one mixture with some components overwritten."""
        changed = self.copy()
        weights, means, covariances = changed.components
        for k, component in replacements.items():
            weights[k], means[k], covariances[k] = component
        return changed

    def normalised(self) -> Parameters:
        """A copy whose weights sum to 1."""
        changed = self.copy()
        changed.weights[...] /= self.weights.sum(axis=-1, keepdims=True)
        return changed

    def distinct_entries(self) -> Array:
        """Every parameter along the last axis, with each symmetric pair once."""
        i, j = np.tril_indices(self.spec.n_columns + 1)
        lower = _matrices(self.vector, self.spec)[..., i, j].reshape(*self.vector.shape[:-1], -1)
        return np.concatenate([lower, self.vector[..., self.spec.layout.first_extra :]], axis=-1)

    # What the kernels make of them.

    def factors(self) -> Array:
        """The vector that a pass over the rows takes. It is NaN for a mixture that is not valid."""
        layout, d = self.spec.layout, self.spec.n_columns
        stack = np.require(self.vector, float, ["C", "W"]).reshape(-1, layout.size)
        factors = np.zeros(stack.shape)
        factorise_each(stack, layout, factors, np.zeros((d, d)))
        return factors.reshape(self.vector.shape)

    def is_valid(self) -> Array:
        """Whether each mixture has no negative weight, and positive definite covariances."""
        return ~np.isnan(self.factors()).any(axis=-1)

    def precision_roots(self) -> Array:
        """For each component, the lower triangular U whose U'U is the precision."""
        return _matrices(self.factors(), self.spec)[..., :-1, :-1]


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over rows of membership r, and of the offset c from each component's mean."""

    spec: Specification
    vector: Array

    @classmethod
    def of(
        cls, spec: Specification, counts: Array, products: Array, noise: float | None = None
    ) -> Moments:
        """Moments about the rows' own means, where the sums of r c vanish."""
        vector = np.zeros(spec.layout.size)
        _matrices(vector, spec)[:, -1, -1] = counts
        _matrices(vector, spec)[:, :-1, :-1] = products
        others = Parameters(spec, vector)
        noise = SETTINGS.noise.first_weights[0] * counts.sum() if noise is None else noise
        others.extras[:, COUNT : COUNT + 1], others.shared[...] = counts[:, None], noise
        return cls(spec, vector)

    @property
    def counts(self) -> Array:
        """sum r"""
        return _matrices(self.vector, self.spec)[:, -1, -1]

    @property
    def offsets(self) -> Array:
        """sum r c"""
        return _matrices(self.vector, self.spec)[:, -1, :-1]

    @property
    def products(self) -> Array:
        """sum r c c'"""
        lower = _matrices(self.vector, self.spec)[:, :-1, :-1]
        return np.tril(lower) + np.tril(lower, -1).mT
