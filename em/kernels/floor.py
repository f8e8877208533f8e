"""The floor: with F = diag(floor), every covariance S keeps S - F F positive semi-definite.

The likeliest such S, given a scatter matrix W, has the eigenvectors of inverse(F) W inverse(F) and
its eigenvalues raised to at least 1.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .compiler import Matrix, Vector, kernel, routine
from .linalg import cholesky
from .rotations import diagonalise, from_axes, reset_axes


class FloorScratch(NamedTuple):
    relative: Matrix  # a covariance measured against the floor
    axes: Matrix
    eigenvalues: Vector


def floor_scratch(d: int) -> FloorScratch:
    return FloorScratch(np.zeros((d, d)), np.zeros((d, d)), np.zeros(d))


@routine
def _clears_floor(covariance: Matrix, floor: Vector, diagonal: bool, excess: Matrix) -> bool:
    for i in range(len(floor)):
        excess[i, i] = covariance[i, i] - floor[i] ** 2
        if not excess[i, i] > 0.0:
            return False
        if not diagonal:
            for j in range(i):
                excess[i, j] = covariance[i, j]
    return diagonal or cholesky(excess, excess, len(floor))


@routine
def shortfall(covariance: Matrix, floor: Vector, diagonal: bool, scratch: FloorScratch) -> float:
    """The least factor, 1 or more, that would lift the whole covariance to the floor.

    Where that is over 1, `scratch` is left holding the axes and the raised eigenvalues.
    """
    d, relative = len(floor), scratch.relative
    if _clears_floor(covariance, floor, diagonal, relative):
        return 1.0
    for i in range(d):
        for j in range(d):
            relative[i, j] = covariance[i, j] / (floor[i] * floor[j])
    reset_axes(scratch.axes)
    diagonalise(relative, scratch.axes, False)
    factor = 1.0
    for j in range(d):
        factor = max(factor, 1.0 / max(relative[j, j], 1e-100))
        scratch.eigenvalues[j] = max(relative[j, j], 1.0)
    return factor


@routine
def raise_to_floor(
    covariance: Matrix, floor: Vector, diagonal: bool, scratch: FloorScratch
) -> None:
    """Raise only the directions that fall short, in place."""
    if shortfall(covariance, floor, diagonal, scratch) > 1.0:
        from_axes(scratch.axes, scratch.eigenvalues, covariance)
        for i in range(len(floor)):
            for j in range(len(floor)):
                covariance[i, j] *= floor[i] * floor[j]


@kernel
def _raise_each(covariances: Array, floor: Array, scratch: FloorScratch) -> None:
    for s in range(len(covariances)):
        raise_to_floor(covariances[s], floor, False, scratch)


def raised_to_floor(covariances: Array, floor: Array) -> Array:
    """From Python: a copy of covariances[..., d, d], each raised to the floor."""
    raised, d = np.array(covariances, dtype=float, order="C"), len(floor)
    _raise_each(raised.reshape(-1, d, d), np.array(floor, dtype=float), floor_scratch(d))
    return raised
