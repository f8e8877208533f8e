"""The inverse Wishart distribution, truncated at the floor: its density, and draws from it.

    log density(S) = -(dof + p + 1) log det(S) / 2 - trace(scale inverse(S)) / 2 + a constant

S is p x p, and is the *piece* of a covariance whose first column is `first`. Its coordinates are
the lower Cholesky factor C of its excess over the floor, S = diag(floor^2) + C C', with the
diagonal of C as logs. Counting i from 0, their log Jacobian is

    sum_i (p - i + 1) log C_ii + p log 2
"""

import math
from typing import NamedTuple

import numpy as np

from ...em.kernels.compiler import Matrix, Random, Vector, routine
from ...em.kernels.linalg import cholesky, invert_lower
from ..core.settings import SETTINGS
from ..core.variates import accept, draw_gamma, draw_normal

_SETTINGS = SETTINGS.gibbs


class Piece(NamedTuple):
    first: int
    side: int
    floor: Vector  # of every column


class WishartScratch(NamedTuple):
    """Only the leading corners, of a piece's size, are used."""

    scale: Matrix  # of the distribution to be drawn from; the caller fills its lower triangle
    root: Matrix
    bartlett: Matrix
    inverse: Matrix
    candidate: Matrix


def wishart_scratch(d: int) -> WishartScratch:
    return WishartScratch(*np.zeros((len(WishartScratch._fields), d, d)))


@routine
def from_excess_root(root: Matrix, piece: Piece, out: Matrix, at: int) -> None:
    """The piece of `out` that starts at (at, at) = diag(floor^2) + root @ root.T"""
    for i in range(piece.side):
        for j in range(i + 1):
            value = piece.floor[piece.first + i] ** 2 if i == j else 0.0
            for m in range(j + 1):
                value += root[i, m] * root[j, m]
            out[at + i, at + j] = out[at + j, at + i] = value


@routine
def to_excess_root(matrix: Matrix, at: int, piece: Piece, root: Matrix) -> bool:
    """The inverse of `from_excess_root`. False if the piece is not above the floor."""
    for i in range(piece.side):
        for j in range(i + 1):
            root[i, j] = matrix[at + i, at + j]
        root[i, i] -= piece.floor[piece.first + i] ** 2
    return cholesky(root, root, piece.side)


@routine
def log_density(factor: Matrix, scale: Matrix, at: int, side: int, dof: float) -> float:
    """Of the piece at (at, at), given the lower factor U of its inverse U'U."""
    result = 0.0
    for i in range(at, at + side):
        result += (dof + side + 1) * math.log(factor[i, i])
        for a in range(at, i + 1):
            value = 0.5 * scale[a, a] * factor[i, a]
            for b in range(at, a):
                value += scale[a, b] * factor[i, b]
            result -= value * factor[i, a]
    return result


@routine
def try_draw(
    piece: Piece, dof: float, scratch: WishartScratch, component: Matrix, rng: Random
) -> bool:
    """One untruncated draw, written into `component` only if it clears the floor.

    With scale = L L' and Bartlett's lower triangular B, the draw is R R' for R = L inverse(B).
    """
    side, root, bartlett, candidate = piece.side, scratch.root, scratch.bartlett, scratch.candidate
    if not cholesky(scratch.scale, root, side):
        return False
    for i in range(side):
        bartlett[i, i] = math.sqrt(2.0 * draw_gamma(rng, 0.5 * (dof - side + 1 + i)))
        for j in range(i):
            bartlett[i, j] = draw_normal(rng)
    invert_lower(bartlett, scratch.inverse, side)
    for i in range(side):
        for j in range(i + 1):  # in place: entry j is not needed again
            value = 0.0
            for m in range(j, i + 1):
                value += root[i, m] * scratch.inverse[m, j]
            root[i, j] = value
        for j in range(i + 1):
            value = 0.0
            for m in range(j + 1):
                value += root[i, m] * root[j, m]
            candidate[i, j] = value
    if not to_excess_root(candidate, 0, piece, root):
        return False
    first = piece.first
    for i in range(side):
        for j in range(i + 1):
            component[first + i, first + j] = component[first + j, first + i] = candidate[i, j]
    return True


@routine
def _log_density_of_root(piece: Piece, dof: float, scratch: WishartScratch) -> float:
    """In the piece's coordinates, at the excess root that `scratch` holds."""
    side, candidate = piece.side, scratch.candidate
    from_excess_root(scratch.root, piece, candidate, 0)
    if not cholesky(candidate, candidate, side):
        return -math.inf
    invert_lower(candidate, scratch.inverse, side)
    result = log_density(scratch.inverse, scratch.scale, 0, side, dof)
    for i in range(side):
        result += (side - i + 1) * math.log(scratch.root[i, i])
    return result


@routine
def metropolis_steps(
    piece: Piece, dof: float, scratch: WishartScratch, component: Matrix, rng: Random
) -> None:
    """For a piece that the floor presses on. Steps come in all sizes down to 1 / sqrt(dof)."""
    root = scratch.root
    if not to_excess_root(component, piece.first, piece, root):
        return
    current = _log_density_of_root(piece, dof, scratch)
    for _ in range(_SETTINGS.metropolis_rounds):
        for i in range(piece.side):
            for j in range(i + 1):
                before = root[i, j]
                step_size = _SETTINGS.largest_metropolis_step * dof ** (-0.5 * rng.random())
                step = step_size * draw_normal(rng)
                root[i, j] = before * math.exp(step) if i == j else before + step * root[i, i]
                proposed = _log_density_of_root(piece, dof, scratch)
                if accept(rng, proposed - current):
                    current = proposed
                else:
                    root[i, j] = before
    from_excess_root(root, piece, component, piece.first)
