"""The weight of the uniform component.

prior        e ~ Beta(a, b)
coordinates  log(e / (1 - e)), whose Jacobian is e (1 - e)
Gibbs step   e ~ Beta(a + rows labelled noise, b + the others)
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Random, Vector, routine
from ..core.settings import SETTINGS
from ..core.variates import draw_gamma
from .interface import Unknowns, Variable

_A, _B = SETTINGS.default_prior.noise_beta


class Noise(NamedTuple):
    """Its weight is the last number of a mixture's vector."""

    first_coordinate: int
    present: bool

    @property
    def size(self) -> int:
        return int(self.present)

    @property
    def log_constant(self) -> float:
        return self.size * (math.lgamma(_A + _B) - math.lgamma(_A) - math.lgamma(_B))

    def coordinate_groups(self) -> Array:
        return np.zeros(self.size, dtype=int)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.beta(_A, _B, (count, self.size))

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        weight = unknowns.mixtures.noise_weight
        return {"noise_weight": Variable((), weight)} if self.present else {}

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        return pm.Beta("noise_weight", _A, _B)[None] if self.present else pt.constant(np.zeros(0))


@routine
def constrain(block: Noise, point: Vector, parameters: Vector) -> None:
    if block.present:
        parameters[-1] = 1.0 / (1.0 + math.exp(-point[block.first_coordinate]))


@routine
def unconstrain(block: Noise, parameters: Vector, point: Vector) -> None:
    if block.present:
        point[block.first_coordinate] = math.log(parameters[-1]) - math.log1p(-parameters[-1])


@routine
def log_prior(block: Noise, parameters: Vector) -> float:
    if not block.present:
        return 0.0
    return _A * math.log(parameters[-1]) + _B * math.log1p(-parameters[-1])


@routine
def gibbs_step(
    block: Noise, moments: Vector, n_others: float, parameters: Vector, rng: Random
) -> None:
    if block.present:
        own = draw_gamma(rng, _A + moments[-1])
        parameters[-1] = own / (own + draw_gamma(rng, _B + n_others))
