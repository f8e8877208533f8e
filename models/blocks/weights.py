"""The weights.

prior        w ~ Dirichlet(a, ..., a)
coordinates  log(w_k / w_K) for k < K, whose Jacobian is the product of all the w_k
Gibbs step   w ~ Dirichlet(a + n_k), with n_k the rows labelled k: Gamma draws over their sum

Under a small concentration, an empty component's weight can be too small for a float. So below
1e-280, where no likelihood can tell, weights are stored on a compressed scale that can be undone.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Random, Stack, Vector, routine
from ..core.variates import draw_log_gamma
from .interface import COMPONENT, Unknowns, Variable

_LEAST_PLAIN_LOG = math.log(1e-280)


class Weights(NamedTuple):
    first_coordinate: int
    n_components: int
    concentration: float

    @property
    def size(self) -> int:
        return self.n_components - 1

    @property
    def log_constant(self) -> float:
        n, a = self.n_components, self.concentration
        return math.lgamma(n * a) - n * math.lgamma(a)

    def coordinate_groups(self) -> Array:
        return np.zeros(self.size, dtype=int)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.full(self.n_components, self.concentration), count)

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        return {"weights": Variable((COMPONENT,), unknowns.mixtures.weights.copy())}

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        from ..distributions.pymc_transforms import CentredLogs

        if self.n_components == 1:
            return pm.Deterministic("weights", pt.ones(1), dims=COMPONENT)
        concentrations = np.full(self.n_components, self.concentration)
        transform = CentredLogs(self.n_components)
        return pm.Dirichlet("weights", concentrations, default_transform=transform, dims=COMPONENT)


@routine
def _stored(log_weight: float) -> float:
    if log_weight < _LEAST_PLAIN_LOG:
        log_weight = _LEAST_PLAIN_LOG - math.log1p(_LEAST_PLAIN_LOG - log_weight)
    return math.exp(log_weight)


@routine
def _log_of(stored: float) -> float:
    log_weight = math.log(stored)
    if log_weight < _LEAST_PLAIN_LOG:
        return _LEAST_PLAIN_LOG - math.expm1(_LEAST_PLAIN_LOG - log_weight)
    return log_weight


@routine
def normalise(components: Stack) -> None:
    """Turn logs, which need not sum to anything, into weights."""
    d, largest, total = components.shape[1] - 1, -np.inf, 0.0
    for k in range(len(components)):
        largest = max(largest, components[k, d, d])
    for k in range(len(components)):
        total += math.exp(components[k, d, d] - largest)
    log_total = largest + math.log(total)
    for k in range(len(components)):
        components[k, d, d] = _stored(components[k, d, d] - log_total)


@routine
def constrain(block: Weights, point: Vector, components: Stack) -> None:
    d, last = components.shape[1] - 1, block.n_components - 1
    for k in range(last):
        components[k, d, d] = point[block.first_coordinate + k]
    components[last, d, d] = 0.0
    normalise(components)


@routine
def unconstrain(block: Weights, components: Stack, point: Vector) -> None:
    d, last = components.shape[1] - 1, block.n_components - 1
    log_of_last = _log_of(components[last, d, d])
    for k in range(last):
        point[block.first_coordinate + k] = _log_of(components[k, d, d]) - log_of_last


@routine
def log_prior(block: Weights, components: Stack) -> float:
    d, result = components.shape[1] - 1, 0.0
    for k in range(block.n_components):
        result += block.concentration * _log_of(components[k, d, d])
    return result


@routine
def gibbs_step(block: Weights, k: int, count: float, components: Stack, rng: Random) -> None:
    """The log of one component's Gamma draw. `normalise` must follow the last."""
    d = components.shape[1] - 1
    components[k, d, d] = draw_log_gamma(rng, block.concentration + count)
