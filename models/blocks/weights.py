"""The weights.

prior        w ~ Dirichlet(a, ..., a)
coordinates  log(w_k / w_K) for k < K, whose Jacobian is the product of all the w_k
Gibbs step   w ~ Dirichlet(a + n_k), with n_k the rows labelled k: Gamma draws over their sum
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Random, Stack, Vector, routine
from ..core.variates import draw_gamma
from .interface import COMPONENT, Unknowns, Variable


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

        if self.n_components == 1:
            return pm.Deterministic("weights", pt.ones(1), dims=COMPONENT)
        return pm.Dirichlet(
            "weights", np.full(self.n_components, self.concentration), dims=COMPONENT
        )


@routine
def normalise(components: Stack) -> None:
    """Divide the weights by their sum."""
    d, total = components.shape[1] - 1, 0.0
    for k in range(len(components)):
        total += components[k, d, d]
    for k in range(len(components)):
        components[k, d, d] /= total


@routine
def constrain(block: Weights, point: Vector, components: Stack) -> None:
    d, last = components.shape[1] - 1, block.n_components - 1
    for k in range(last):
        components[k, d, d] = math.exp(point[block.first_coordinate + k])
    components[last, d, d] = 1.0
    normalise(components)


@routine
def unconstrain(block: Weights, components: Stack, point: Vector) -> None:
    d, last = components.shape[1] - 1, block.n_components - 1
    for k in range(last):
        point[block.first_coordinate + k] = math.log(components[k, d, d] / components[last, d, d])


@routine
def log_prior(block: Weights, components: Stack) -> float:
    d, result = components.shape[1] - 1, 0.0
    for k in range(block.n_components):
        result += block.concentration * math.log(components[k, d, d])
    return result


@routine
def gibbs_step(block: Weights, k: int, count: float, components: Stack, rng: Random) -> None:
    """One component's Gamma draw. `normalise` must follow the last."""
    d = components.shape[1] - 1
    components[k, d, d] = draw_gamma(rng, block.concentration + count)
