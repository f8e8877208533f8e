"""The means.

prior        mean_kj ~ Normal(m_j, sd s_j), independently
coordinates  the means themselves
Gibbs step   With P the component's precision, n its rows and t the sum of their offsets from the
             present mean, the shift to the new mean is Normal(inverse(Q) b, inverse(Q)), where
             Q = n P + diag(1 / s^2)  and  b = P t + (m - mean) / s^2.
"""

from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Matrix, Random, Stack, Vector, routine
from ...em.kernels.linalg import LOG_2PI, cholesky, lower_gram
from ..core.variates import draw_normal
from .interface import COMPONENT, FEATURE, Unknowns, Variable


class Means(NamedTuple):
    first_coordinate: int
    n_components: int
    mean: Vector
    sd: Vector

    @property
    def size(self) -> int:
        return self.n_components * len(self.mean)

    @property
    def log_constant(self) -> float:
        return -self.n_components * float((np.log(self.sd) + LOG_2PI / 2).sum())

    def coordinate_groups(self) -> Array:
        return np.repeat(np.arange(self.n_components), len(self.mean))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.normal(self.mean, self.sd, (count, self.n_components, len(self.mean)))

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        values = scaling.unstandardise(unknowns.mixtures.means)
        found = {"means": Variable((COMPONENT, FEATURE), values)}
        if scaling.transform is not None:
            found["medians"] = Variable((COMPONENT, FEATURE), scaling.transform.backward(values))
        return found

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        import pymc as pm

        from ..distributions.pymc_transforms import Standardise

        return pm.Normal(
            "means",
            scaling.unstandardise(self.mean),
            self.sd * scaling.spread,
            transform=Standardise(scaling.centre, scaling.spread),
            dims=(COMPONENT, FEATURE),
        )


class MeansScratch(NamedTuple):
    precision: Matrix  # P, then Q, then its Cholesky factor
    shift: Vector


def means_scratch(d: int) -> MeansScratch:
    return MeansScratch(np.zeros((d, d)), np.zeros(d))


@routine
def constrain(block: Means, point: Vector, components: Stack) -> None:
    d = len(block.mean)
    for k in range(block.n_components):
        for j in range(d):
            components[k, d, j] = point[block.first_coordinate + k * d + j]


@routine
def unconstrain(block: Means, components: Stack, point: Vector) -> None:
    d = len(block.mean)
    for k in range(block.n_components):
        for j in range(d):
            point[block.first_coordinate + k * d + j] = components[k, d, j]


@routine
def log_prior(block: Means, components: Stack) -> float:
    d, result = len(block.mean), 0.0
    for k in range(block.n_components):
        for j in range(d):
            result -= 0.5 * ((components[k, d, j] - block.mean[j]) / block.sd[j]) ** 2
    return result


@routine
def gibbs_step(
    block: Means,
    component: Matrix,
    factor: Matrix,
    sums: Matrix,
    scratch: MeansScratch,
    rng: Random,
) -> None:
    """Draw one component's mean, and move its second moments to be about the new mean."""
    d, precision, shift = len(block.mean), scratch.precision, scratch.shift
    count = sums[d, d]
    lower_gram(factor, precision, d)
    for i in range(d):
        shift[i] = (block.mean[i] - component[d, i]) / block.sd[i] ** 2
        for j in range(d):
            shift[i] += precision[i, j] * sums[d, j]
            precision[i, j] *= count
        precision[i, i] += 1.0 / block.sd[i] ** 2
    root = precision
    if not cholesky(precision, root, d):
        return

    # With Q = L L', the shift is inverse(L') (inverse(L) b + standard normal noise).
    for i in range(d):
        for j in range(i):
            shift[i] -= root[i, j] * shift[j]
        shift[i] /= root[i, i]
    for i in range(d - 1, -1, -1):
        shift[i] += draw_normal(rng)
        for j in range(i + 1, d):
            shift[i] -= root[j, i] * shift[j]
        shift[i] /= root[i, i]

    for i in range(d):
        component[d, i] += shift[i]
        for j in range(i + 1):
            sums[i, j] += shift[i] * (count * shift[j] - sums[d, j]) - sums[d, i] * shift[j]
