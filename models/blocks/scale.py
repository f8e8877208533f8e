"""The scale of the covariances' inverse Wishart prior: fixed, or diagonal and learned.

    prior        scale_jj ~ Gamma(shape, rate_j), for each free column j
    coordinates  log scale_jj
    Gibbs step   Gamma(shape + h, rate_j + sum_k precision_k[j, j] / 2), with k over the owners

The inverse Wisharts' normalising constants give the factor det(scale)^h, where h is half the
degrees of freedom of all the covariances' owners. That factor is counted here.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Matrix, Random, Stack, Vector, routine
from ..core.variates import draw_gamma
from .covariances import Covariances
from .interface import FEATURE, Unknowns, Variable


class Scale(NamedTuple):
    first_coordinate: int
    n_owners: int
    determinant_power: float
    shape: float
    rate: Vector  # empty where the scale is fixed
    fixed: Matrix  # over the free columns; zero where the scale is learned

    @classmethod
    def of_matrix(cls, first_coordinate: int, covariances: Covariances, matrix: Array) -> Scale:
        n_free = covariances.n_free
        if covariances.diagonal:
            matrix = np.diag(matrix.diagonal().reshape(n_free, -1).mean(axis=1))
        power = covariances.n_owners * covariances.dof / 2
        fixed = np.ascontiguousarray(matrix)
        return cls(first_coordinate, covariances.n_owners, power, 0.0, np.zeros(0), fixed)

    @classmethod
    def learned(
        cls, first_coordinate: int, covariances: Covariances, shape: float, mean: Array
    ) -> Scale:
        blank = cls.of_matrix(first_coordinate, covariances, np.zeros((len(mean), len(mean))))
        rate = shape / mean.reshape(covariances.n_free, -1).mean(axis=1)
        return blank._replace(shape=float(shape), rate=rate)

    @property
    def size(self) -> int:
        return len(self.rate)

    @property
    def log_constant(self) -> float:
        if self.size:
            return float((self.shape * np.log(self.rate) - gammaln(self.shape)).sum())
        return float(self.determinant_power * np.linalg.slogdet(self.fixed)[1])

    def coordinate_groups(self) -> Array:
        return np.arange(self.size)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.shape, size=(count, self.size)) / self.rate

    def roots(self, scales: Array) -> Array:
        """The Cholesky factor of the whole scale, for each of a stack of its learned parts."""
        if self.size:
            return np.sqrt(scales)[..., None] * np.eye(self.size)
        return np.broadcast_to(np.linalg.cholesky(self.fixed), (len(scales), *self.fixed.shape))

    def _units(self, scaling: Scaling) -> Array:
        return scaling.spread[: len(self.fixed)]

    def _is_scalar(self, scaling: Scaling) -> bool:
        return self.size < len(scaling.spread)

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        if not self.size:
            return {}
        values = unknowns.scales * self._units(scaling) ** 2
        if self._is_scalar(scaling):
            return {"scale": Variable((), values[..., 0])}
        return {"scale": Variable((FEATURE,), values)}

    def from_variables(self, posterior: Any, n_draws: int, scaling: Scaling) -> Array:
        """The inverse of `variables`, with all chains end to end."""
        if not self.size or "scale" not in posterior:  # a user's own model has none
            return np.zeros((n_draws, 0))
        return np.asarray(posterior["scale"]).reshape(n_draws, -1) / self._units(scaling) ** 2

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        """A variable for a learned diagonal, or else the fixed matrix."""
        import pymc as pm

        units = self._units(scaling)
        if not self.size:
            return self.fixed * np.outer(units, units)
        rate = self.rate / units**2
        if self._is_scalar(scaling):
            return pm.Gamma("scale", self.shape, rate[0])
        return pm.Gamma("scale", self.shape, rate, dims=FEATURE)


@routine
def constrain(block: Scale, point: Vector, scale: Matrix) -> None:
    for j in range(len(block.rate)):
        scale[j, j] = math.exp(point[block.first_coordinate + j])


@routine
def unconstrain(block: Scale, scale: Matrix, point: Vector) -> None:
    for j in range(len(block.rate)):
        point[block.first_coordinate + j] = math.log(scale[j, j])


@routine
def log_prior(block: Scale, scale: Matrix) -> float:
    result = 0.0
    for j in range(len(block.rate)):
        result += (block.shape + block.determinant_power) * math.log(scale[j, j])
        result -= block.rate[j] * scale[j, j]
    return result


@routine
def conditional_rate(block: Scale, factors: Stack, j: int) -> float:
    rate = block.rate[j]
    for k in range(block.n_owners):
        for i in range(j, factors.shape[1] - 1):
            rate += 0.5 * factors[k, i, j] ** 2
    return rate


@routine
def gibbs_step(block: Scale, factors: Stack, scale: Matrix, rng: Random) -> None:
    for j in range(len(block.rate)):
        rate = conditional_rate(block, factors, j)
        scale[j, j] = draw_gamma(rng, block.shape + block.determinant_power) / rate
