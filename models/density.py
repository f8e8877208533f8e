"""The posterior density, in unconstrained coordinates.

Every form's covariances are a list of inverse Wishart blocks: `groups` components own a
covariance, and the first `span` columns of each are cut into blocks of size `block`.

    full  K, d, d      tied  1, d, d      diag  K, d, 1      spherical  K, 1, 1

A point lists the log ratios of the weights to the last, the means, for each block the lower
Cholesky factor of its excess over the floor (log diagonal), and the logs of any learned scale.
"""

import math
from typing import NamedTuple

import numpy as np

from ..em.blocks import Rows, Workspace
from ..em.jit import Array, Matrix, Stack, Vector, inner, kernel, routine
from ..em.linalg import cholesky, factorise
from ..em.passes import sweep


class Model(NamedTuple):
    """The prior in standardised units."""

    groups: int
    span: int
    block: int
    learned: bool
    concentration: float
    mean: Vector
    mean_sd: Vector
    dof: float  # of one block
    scale_shape: float
    scale_rate: Vector
    floor: Vector
    constant: float  # of the log density, leaving out the truncation at the floor


class State(NamedTuple):
    mixture: Stack
    scale: Matrix
    factors: Stack
    square: Stack  # spare matrices


@routine
def add_floor(root: Matrix, floor: Vector, first: int, size: int, out: Matrix, at: int) -> None:
    """The block of `out` at (at, at) = root @ root.T + the floor of columns `first` onwards."""
    for i in range(size):
        for j in range(i + 1):
            value = floor[first + i] ** 2 if i == j else 0.0
            for m in range(j + 1):
                value += root[i, m] * root[j, m]
            out[at + i, at + j] = out[at + j, at + i] = value


@routine
def excess_root(
    matrix: Matrix, at: int, floor: Vector, first: int, size: int, root: Matrix
) -> bool:
    """The inverse of `add_floor`. False if the block is not above the floor."""
    for i in range(size):
        for j in range(i + 1):
            root[i, j] = matrix[at + i, at + j]
        root[i, i] -= floor[first + i] ** 2
    return cholesky(root, root, size)


@routine
def complete(model: Model, state: State) -> bool:
    """Copy shared covariances to their other places, and factorise."""
    mixture, d = state.mixture, len(model.mean)
    for k in range(len(mixture)):
        for j in range(model.span, d):
            mixture[k, j, j] = mixture[k, 0, 0]
        for i in range(d if k >= model.groups else 0):
            for j in range(d):
                mixture[k, i, j] = mixture[0, i, j]
    return factorise(mixture, model.block == 1, state.factors, state.square[0])


@routine
def constrain(point: Vector, model: Model, state: State) -> bool:
    mixture, root = state.mixture, state.square[0]
    n_components, d = len(mixture), len(model.mean)
    total, at = 0.0, n_components - 1
    for k in range(n_components):
        mixture[k, d, d] = math.exp(point[k]) if k < n_components - 1 else 1.0
        total += mixture[k, d, d]
    for k in range(n_components):
        mixture[k, d, d] /= total
        for j in range(d):
            mixture[k, d, j] = point[at]
            at += 1
    for k in range(model.groups):
        for first in range(0, model.span, model.block):
            for i in range(model.block):
                for j in range(i + 1):
                    root[i, j] = math.exp(point[at]) if i == j else point[at]
                    at += 1
            add_floor(root, model.floor, first, model.block, mixture[k], first)
    for j in range(model.span if model.learned else 0):
        state.scale[j, j] = math.exp(point[at + j])
    return complete(model, state)


@routine
def unconstrain(state: State, model: Model, point: Vector) -> bool:
    mixture, root = state.mixture, state.square[0]
    n_components, d = len(mixture), len(model.mean)
    at = n_components - 1
    for k in range(n_components):
        if k < n_components - 1:
            point[k] = math.log(mixture[k, d, d] / mixture[-1, d, d])
        for j in range(d):
            point[at] = mixture[k, d, j]
            at += 1
    for k in range(model.groups):
        for first in range(0, model.span, model.block):
            if not excess_root(mixture[k], first, model.floor, first, model.block, root):
                return False
            for i in range(model.block):
                for j in range(i + 1):
                    point[at] = math.log(root[i, j]) if i == j else root[i, j]
                    at += 1
    for j in range(model.span if model.learned else 0):
        point[at + j] = math.log(state.scale[j, j])
    return True


@routine
def log_inverse_wishart(factor: Matrix, scale: Matrix, at: int, size: int, dof: float) -> float:
    """The terms that depend on a block, given the factor U of its inverse U'U."""
    result = 0.0
    for i in range(at, at + size):
        result += (dof + size + 1) * math.log(factor[i, i])
        for a in range(at, i + 1):
            value = 0.5 * scale[a, a] * factor[i, a]
            for b in range(at, a):
                value += scale[a, b] * factor[i, b]
            result -= value * factor[i, a]
    return result


@inner
def _log_prior(point: Vector, model: Model, state: State) -> float:
    """With the Jacobian of `constrain`."""
    mixture, size = state.mixture, model.block
    n_components, d = len(mixture), len(model.mean)
    result, at = model.constant, n_components - 1 + n_components * d
    for k in range(n_components):
        result += model.concentration * math.log(mixture[k, d, d])
        for j in range(d):
            result -= 0.5 * ((mixture[k, d, j] - model.mean[j]) / model.mean_sd[j]) ** 2
    for k in range(model.groups):
        for first in range(0, model.span, size):
            result += log_inverse_wishart(state.factors[k], state.scale, first, size, model.dof)
            for i in range(size):
                at += i + 1
                result += (size - i + 1) * point[at - 1]
    for j in range(model.span if model.learned else 0):
        result += (model.scale_shape + 0.5 * model.groups * model.dof) * point[at + j]
        result -= model.scale_rate[j] * state.scale[j, j]
    return result


@routine
def log_density(point: Vector, rows: Rows, model: Model, state: State, work: Workspace) -> float:
    """Prior times likelihood, where `state` already holds the constrained point."""
    factors = state.factors
    likelihood = sweep(rows, 0, rows.length, factors, model.block == 1, work, factors[:0])
    return likelihood + _log_prior(point, model, state)


@kernel
def constrain_all(
    points: Array, model: Model, state: State, mixtures: Array, scales: Array
) -> None:
    for s in range(len(points)):
        constrain(points[s], model, state)
        for i in range(state.mixture.size):
            mixtures[s].flat[i] = state.mixture.flat[i]
        for j in range(scales.shape[1]):
            scales[s, j] = state.scale[j, j]


@kernel
def unconstrain_all(
    mixtures: Array, scales: Array, model: Model, state: State, points: Array
) -> None:
    """NaN for a mixture that is not above the floor."""
    for s in range(len(points)):
        for j in range(scales.shape[1]):
            state.scale[j, j] = scales[s, j]
        if not unconstrain(
            State(mixtures[s], state.scale, state.factors, state.square), model, points[s]
        ):
            points[s, 0] = np.nan
