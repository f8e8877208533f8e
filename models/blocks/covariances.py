"""The covariances.

In every form they are a list of independent inverse Wishart *pieces*. The first `n_owners`
components have a covariance of their own, its first `n_free` columns are free, and those are cut
into pieces of `side` columns. The rest are copies.

    form       n_owners  n_free  side
    full       K         d       d
    tied       1         d       d
    diag       K         d       1
    spherical  K         1       1

    prior        piece ~ inverse Wishart(dof, its part of the scale), above the floor
    coordinates  those of `inverse_wishart`
    Gibbs step   inverse Wishart(dof + n, scale + scatter), summed over all that share the piece
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import multigammaln

from ...em.core.arrays import Array
from ...em.core.forms import EQUAL, IDENTITY
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Matrix, Random, Stack, Vector, routine
from ...em.kernels.linalg import copy_corner
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS
from ..distributions import inverse_wishart
from ..distributions.inverse_wishart import Piece, WishartScratch, from_excess_root, to_excess_root
from .interface import COMPONENT, FEATURE, FEATURE_BIS, Unknowns, Variable

_TRIES = SETTINGS.gibbs.tries
_DIMS: tuple[str, ...] = (COMPONENT, FEATURE, FEATURE_BIS)


class Covariances(NamedTuple):
    first_coordinate: int
    n_components: int
    n_owners: int
    n_free: int
    side: int
    tied: bool
    diagonal: bool
    dof: float  # of one piece
    floor: Vector  # of the free columns

    @classmethod
    def of(
        cls, first_coordinate: int, spec: Specification, dof: float, floor: Array
    ) -> Covariances:
        form, d = spec.form, spec.n_columns
        tied, side = form.volume == EQUAL, 1 if form.diagonal else d
        n_free = 1 if form.shape == IDENTITY else d
        return cls(
            first_coordinate=first_coordinate,
            n_components=spec.n_components,
            n_owners=1 if tied else spec.n_components,
            n_free=n_free,
            side=side,
            tied=tied,
            diagonal=form.diagonal,
            # So a diagonal form's variances keep the marginal that the whole matrix gives them.
            dof=float(dof - d + side),
            floor=floor.reshape(n_free, -1).max(axis=1),
        )

    @property
    def n_pieces(self) -> int:
        return self.n_owners * self.n_free // self.side

    @property
    def size(self) -> int:
        return self.n_pieces * self.side * (self.side + 1) // 2

    @property
    def log_constant(self) -> float:
        """The scale's determinant is left to the scale's block."""
        for_each = self.side * np.log(2) * (1 - self.dof / 2) - multigammaln(
            self.dof / 2, self.side
        )
        return float(self.n_pieces * for_each)

    def coordinate_groups(self) -> Array:
        """Each column of each root."""
        columns = np.tril_indices(self.side)[1]
        return (np.arange(self.n_pieces)[:, None] * self.side + columns).ravel()

    def draw_pieces(self, scale_roots: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Untruncated pieces for each of a stack of scales, and whether all clear the floor."""
        side, count = self.side, len(scale_roots)
        if side == 1:
            roots = scale_roots.diagonal(axis1=1, axis2=2).reshape(count, 1, -1, 1, 1)
        else:
            roots = scale_roots[:, None, None]
        shape = (count, self.n_owners, self.n_free // side, side)
        bartlett = np.tril(rng.standard_normal((*shape, side)), -1)
        bartlett[..., range(side), range(side)] = np.sqrt(
            rng.chisquare(self.dof - np.arange(side), shape)
        )
        half = np.linalg.solve(bartlett, roots.mT)
        pieces, floor = half.mT @ half, self.floor.reshape(-1, side, 1)
        smallest = np.linalg.eigvalsh(pieces / (floor * floor.mT))[..., 0]
        return pieces, (smallest > 1).all(axis=(1, 2))

    def assemble(self, pieces: Array, n_columns: int) -> Array:
        """Covariances (draw, owner, column, column) from the result of `draw_pieces`."""
        return pieces[:, :, 0] if self.side > 1 else pieces[..., 0] * np.eye(n_columns)

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        covariances = unknowns.mixtures.in_user_units(scaling).covariances
        found = {"covariances": Variable(_DIMS, covariances)}
        if self.tied:
            found["covariance"] = Variable(_DIMS[1:], covariances[..., 0, :, :])
        elif self.diagonal and self.n_free == 1:
            found["variances"] = Variable(_DIMS[:1], covariances[..., 0, 0])
        elif self.diagonal:
            found["variances"] = Variable(_DIMS[:2], covariances.diagonal(axis1=-2, axis2=-1))
        return found

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        """K x d x d, whatever the form."""
        import pymc as pm
        import pytensor.tensor as pt

        d, scale = len(scaling.spread), earlier["scale"]
        if self.diagonal:
            covariances = self._pymc_variances(scaling, scale)[..., None] * np.eye(d)
        elif self.tied:
            shared = self._pymc_inverse_wishart("covariance", _DIMS[1:], scaling, scale)
            covariances = pt.broadcast_to(shared, (self.n_components, d, d))
        else:
            return self._pymc_inverse_wishart("covariances", _DIMS, scaling, scale)
        return pm.Deterministic("covariances", covariances, dims=_DIMS)

    def _pymc_variances(self, scaling: Scaling, scale: Any) -> Any:
        """A piece of one column is inverse Gamma."""
        import pymc as pm

        from ..distributions.pymc_transforms import VarianceAboveFloor

        unit = scaling.spread[: self.n_free] ** 2
        least, dims = self.floor**2 * unit, _DIMS[:2]
        if isinstance(scale, np.ndarray):
            scale = scale.diagonal().squeeze()
        if self.n_free == 1:
            least, unit, dims = least[0], unit[0], _DIMS[:1]
        variances = pm.InverseGamma(
            "variances",
            self.dof / 2,
            scale / 2,
            default_transform=VarianceAboveFloor(least, unit),
            dims=dims,
        )
        return variances[:, None] if self.n_free == 1 else variances

    def _pymc_inverse_wishart(self, name: str, dims: tuple, scaling: Scaling, scale: Any) -> Any:
        """`scale` is a fixed matrix, or the variable that holds a learned diagonal."""
        from ..distributions.pymc_wishart import InverseWishart

        return InverseWishart(name, self.dof, scale, scaling.floor, scaling.spread, dims=dims)


@routine
def fill_in_copies(block: Covariances, components: Stack) -> None:
    d = components.shape[1] - 1
    for k in range(block.n_owners):
        for j in range(block.n_free, d):
            components[k, j, j] = components[k, 0, 0]
    for k in range(block.n_owners, block.n_components):
        copy_corner(components[0], components[k], d)


@routine
def constrain(block: Covariances, point: Vector, root: Matrix, components: Stack) -> None:
    at = block.first_coordinate
    for k in range(block.n_owners):
        for first in range(0, block.n_free, block.side):
            for i in range(block.side):
                for j in range(i + 1):
                    root[i, j] = math.exp(point[at]) if i == j else point[at]
                    at += 1
            from_excess_root(root, Piece(first, block.side, block.floor), components[k], first)
    fill_in_copies(block, components)


@routine
def unconstrain(block: Covariances, components: Stack, root: Matrix, point: Vector) -> bool:
    """False if a covariance is not above the floor."""
    at = block.first_coordinate
    for k in range(block.n_owners):
        for first in range(0, block.n_free, block.side):
            if not to_excess_root(
                components[k], first, Piece(first, block.side, block.floor), root
            ):
                return False
            for i in range(block.side):
                for j in range(i + 1):
                    point[at] = math.log(root[i, j]) if i == j else root[i, j]
                    at += 1
    return True


@routine
def log_prior(block: Covariances, point: Vector, factors: Stack, scale: Matrix) -> float:
    result, at, side = 0.0, block.first_coordinate, block.side
    for k in range(block.n_owners):
        for first in range(0, block.n_free, side):
            result += inverse_wishart.log_density(factors[k], scale, first, side, block.dof)
            for i in range(side):
                at += i + 1
                log_diagonal = point[at - 1]
                result += (side - i + 1) * log_diagonal
    return result


@routine
def gibbs_step(
    block: Covariances,
    sums: Stack,
    scale: Matrix,
    scratch: WishartScratch,
    components: Stack,
    rng: Random,
) -> None:
    """`sums` holds the moments about the present means."""
    d, side = components.shape[1] - 1, block.side
    for k in range(block.n_owners):
        for first in range(0, block.n_free, side):
            dof = block.dof
            for i in range(side):
                for j in range(i + 1):
                    scratch.scale[i, j] = scale[first + i, first + j]
            for sharer in range(k, block.n_components, block.n_owners):
                for at in range(first, d, block.n_free):
                    dof += sums[sharer, d, d]
                    for i in range(side):
                        for j in range(i + 1):
                            scratch.scale[i, j] += sums[sharer, at + i, at + j]
            # Whether the draws all fail does not depend on the present piece, so either path
            # leaves the truncated conditional unchanged.
            piece = Piece(first, side, block.floor)
            for _ in range(_TRIES):
                if inverse_wishart.try_draw(piece, dof, scratch, components[k], rng):
                    break
            else:
                inverse_wishart.metropolis_steps(piece, dof, scratch, components[k], rng)
    fill_in_copies(block, components)
