"""The degrees of freedom of t components.

prior        nu - 1 ~ Gamma(2, rate 0.1), after Juarez and Steel (2010), for each or for all
coordinates  log(nu - 1)
step         None given the labels, where nu barely moves. `mcmc.walks` moves it instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Vector, routine
from ...em.kernels.layout import TAIL, Layout, extra
from ..core.settings import SETTINGS
from .interface import COMPONENT, Unknowns, Variable

_SHAPE, _RATE = SETTINGS.default_prior.nu_shape, SETTINGS.default_prior.nu_rate


class Tails(NamedTuple):
    first_coordinate: int
    n_free: int  # 0, 1 or one for each component
    n_components: int  # 0 if they are normal
    fixed: float  # where none is free

    @property
    def size(self) -> int:
        return self.n_free

    @property
    def log_constant(self) -> float:
        return self.n_free * (_SHAPE * math.log(_RATE) - math.lgamma(_SHAPE))

    def coordinate_groups(self) -> Array:
        return np.arange(self.n_free)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, component or 1)"""
        if not self.n_free:
            return np.full((count, 1), self.fixed)
        return 1 + rng.gamma(_SHAPE, 1 / _RATE, (count, self.n_free))

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        nu = unknowns.mixtures.nu
        if self.n_free == 0:
            return {}
        own = self.n_free == self.n_components
        return {"nu": Variable((COMPONENT,), nu) if own else Variable((), nu[:, 0])}

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        if not self.n_free:
            return pt.constant(np.full(self.n_components, self.fixed))
        dims = COMPONENT if self.n_free == self.n_components else None
        excess = pm.Gamma("nu_excess", _SHAPE, _RATE, dims=dims)
        return pm.Deterministic("nu", 1 + excess, dims=dims) * np.ones(self.n_components)


@routine
def constrain(block: Tails, layout: Layout, point: Vector, parameters: Vector) -> None:
    for k in range(block.n_components):
        nu = block.fixed
        if block.n_free:
            nu = 1.0 + math.exp(point[block.first_coordinate + k % block.n_free])
        parameters[extra(layout, k) + TAIL] = 1.0 / nu


@routine
def unconstrain(block: Tails, layout: Layout, parameters: Vector, point: Vector) -> None:
    for k in range(block.n_free):
        point[block.first_coordinate + k] = math.log(1.0 / parameters[extra(layout, k) + TAIL] - 1)


@routine
def log_prior(block: Tails, point: Vector) -> float:
    result = 0.0
    for i in range(block.first_coordinate, block.first_coordinate + block.n_free):
        result += _SHAPE * point[i] - _RATE * math.exp(point[i])
    return result
