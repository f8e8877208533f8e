"""One Gibbs sweep: labels and missing cells, then weights, means, covariances and the scale."""

import math

from ..em import simd
from ..em.blocks import (
    BLOCK,
    DENSITY,
    WEIGHT,
    Rows,
    Workspace,
    add_moments,
    expect,
    load_block,
    prepare,
)
from ..em.jit import Matrix, Random, Stack, inner, routine
from ..em.linalg import cholesky, clear, invert_lower, lower_gram
from ..em.simd import WIDTH, load, splat, store
from .density import Model, State, add_floor, complete, excess_root, log_inverse_wishart

_TRIES = 4


@routine
def draw_normal(rng: Random) -> float:
    return rng.standard_normal()


@routine
def draw_gamma(rng: Random, shape: float) -> float:
    """Marsaglia and Tsang's method, on the shared normal routine."""
    boost = rng.random() ** (1.0 / shape) if shape < 1.0 else 1.0
    centre = shape + (2.0 if shape < 1.0 else -1.0) / 3.0
    while True:
        z = draw_normal(rng)
        cube = (1.0 + z / math.sqrt(9.0 * centre)) ** 3
        u = rng.random()
        if cube > 0.0 and (
            u < 1.0 - 0.0331 * z**4
            or math.log(u) < 0.5 * z * z + centre * (1.0 - cube + math.log(cube))
        ):
            return max(centre * cube * boost, 1e-280)


@inner
def _draw_binomial(rng: Random, count: float, chance: float) -> float:
    """Halve large counts at the median of their uniforms, which is a Beta draw."""
    successes = 0.0
    while count > 16.0:
        lower = math.floor(0.5 * (count + 1.0))
        part = draw_gamma(rng, lower)
        median = part / (part + draw_gamma(rng, count + 1.0 - lower))
        if median < chance:
            successes += lower
            count, chance = count - lower, (chance - median) / (1.0 - median)
        else:
            count, chance = lower - 1.0, chance / median
    for _ in range(int(count)):
        successes += rng.random() < chance
    return successes


@inner
def _allocate(rng: Random, counted: bool, size: int, work: Workspace) -> None:
    """Replace each row's memberships by a draw of how many of its copies each component gets."""
    membership, per_row = work.membership, work.per_row
    last = len(membership) - 1
    for r in range(size):
        if not counted:
            per_row[DENSITY, r] = rng.random()
            continue
        left = mass = per_row[WEIGHT, r]
        for k in range(last):
            share = membership[k, r]
            membership[k, r] = _draw_binomial(rng, left, share / mass if mass > share else 1.0)
            left, mass = left - membership[k, r], mass - share
        membership[last, r] = left
    for r in range(0, 0 if counted else size, WIDTH):
        uniform, weight = load(per_row, DENSITY, r), load(per_row, WEIGHT, r)
        cumulative = placed = splat(0.0)
        for k in range(last):
            cumulative = cumulative + load(membership, k, r)
            reached = simd.where_less(uniform, cumulative) * weight
            store(membership, k, r, reached - placed)
            placed = reached
        store(membership, last, r, weight - placed)


@routine
def draw_moments(
    rows: Rows, factors: Stack, diagonal: bool, rng: Random, work: Workspace, moments: Stack
) -> None:
    """The moments of the data under one draw of the labels and missing cells."""
    prepare(rows, factors, work)
    clear(moments)
    for first in range(0, rows.length, BLOCK):
        size = min(BLOCK, rows.length - first)
        load_block(rows, first, size, work)
        expect(factors, diagonal, rows.incomplete, size, work)
        _allocate(rng, len(rows.weights) > 0, size, work)
        for j in range(len(rows.shift) if rows.incomplete else 0):
            for r in range(size):
                if math.isnan(work.values[j, r]):
                    work.noise[j, r] = draw_normal(rng)
        add_moments(factors, diagonal, rows.incomplete, True, size, work, moments)


@routine
def _draw_mean(model: Model, state: State, k: int, moments: Matrix, rng: Random) -> None:
    """Draw one mean, and move the component's moments to be about it."""
    component, d = state.mixture[k], len(model.mean)
    precision, lower, step = state.square[0], state.square[1], state.square[2, 0]
    count = moments[d, d]
    lower_gram(state.factors[k], precision, d)
    for i in range(d):
        step[i] = (model.mean[i] - component[d, i]) / model.mean_sd[i] ** 2
        for j in range(d):
            step[i] += precision[i, j] * moments[d, j]
            precision[i, j] *= count
        precision[i, i] += 1.0 / model.mean_sd[i] ** 2
    if not cholesky(precision, lower, d):
        return
    for i in range(d):
        for j in range(i):
            step[i] -= lower[i, j] * step[j]
        step[i] /= lower[i, i]
    for i in range(d - 1, -1, -1):
        step[i] += draw_normal(rng)
        for j in range(i + 1, d):
            step[i] -= lower[j, i] * step[j]
        step[i] /= lower[i, i]
    for i in range(d):
        component[d, i] += step[i]
        for j in range(i + 1):
            moments[i, j] += step[i] * (count * step[j] - moments[d, j]) - moments[d, i] * step[j]


@routine
def _log_conditional(root: Matrix, model: Model, first: int, dof: float, square: Stack) -> float:
    """A block's density in its unconstrained coordinates; square[0] holds the scale."""
    size = model.block
    add_floor(root, model.floor, first, size, square[2], 0)
    if not cholesky(square[2], square[2], size):
        return -math.inf
    invert_lower(square[2], square[3], size)
    result = log_inverse_wishart(square[3], square[0], 0, size, dof)
    for i in range(size):
        result += (size - i + 1) * math.log(root[i, i])
    return result


@routine
def _walk_block(
    model: Model, component: Matrix, first: int, dof: float, square: Stack, rng: Random
) -> None:
    """Metropolis steps of mixed sizes, for a block that the floor presses on."""
    size, root = model.block, square[1]
    if not excess_root(component, first, model.floor, first, size, root):
        return
    current = _log_conditional(root, model, first, dof, square)
    for _ in range(2):
        for i in range(size):
            for j in range(i + 1):
                before = root[i, j]
                step = 2.0 * dof ** (-0.5 * rng.random()) * draw_normal(rng)
                root[i, j] = before * math.exp(step) if i == j else before + step * root[i, i]
                proposed = _log_conditional(root, model, first, dof, square)
                if math.log(rng.random()) < proposed - current:
                    current = proposed
                else:
                    root[i, j] = before
    add_floor(root, model.floor, first, size, component, first)


@routine
def draw_block(
    model: Model, component: Matrix, first: int, dof: float, square: Stack, rng: Random
) -> bool:
    """One inverse Wishart draw with scale square[0], kept only if it clears the floor."""
    size = model.block
    lower, bartlett, inverse, root = square[1], square[2], square[3], square[4]
    if not cholesky(square[0], lower, size):
        return False
    for i in range(size):
        bartlett[i, i] = math.sqrt(2.0 * draw_gamma(rng, 0.5 * (dof - size + 1 + i)))
        for j in range(i):
            bartlett[i, j] = draw_normal(rng)
    invert_lower(bartlett, inverse, size)
    for i in range(size):
        for j in range(i + 1):
            value = 0.0
            for m in range(j, i + 1):
                value += lower[i, m] * inverse[m, j]
            root[i, j] = value
    no_floor = square[5, 0]
    add_floor(root, no_floor, 0, size, bartlett, 0)
    if not excess_root(bartlett, 0, model.floor, first, size, inverse):
        return False
    add_floor(root, no_floor, 0, size, component, first)
    return True


@inner
def _draw_covariances(model: Model, state: State, moments: Stack, rng: Random) -> None:
    d, size, scale = len(model.mean), model.block, state.square[0]
    for k in range(model.groups):
        for first in range(0, model.span, size):
            dof = model.dof
            for i in range(size):
                for j in range(i + 1):
                    scale[i, j] = state.scale[first + i, first + j]
            # Every component and column that shares this block adds its scatter.
            for m in range(k, len(moments), model.groups):
                for at in range(first, d, model.span):
                    dof += moments[m, d, d]
                    for i in range(size):
                        for j in range(i + 1):
                            scale[i, j] += moments[m, at + i, at + j]
            # Whether the draws all fail does not depend on the present block, so either path
            # leaves the truncated conditional unchanged.
            for _ in range(_TRIES):
                if draw_block(model, state.mixture[k], first, dof, state.square, rng):
                    break
            else:
                _walk_block(model, state.mixture[k], first, dof, state.square, rng)


@routine
def draw_parameters(model: Model, state: State, moments: Stack, rng: Random) -> bool:
    mixture, d = state.mixture, len(model.mean)
    total = 0.0
    for k in range(len(mixture)):
        mixture[k, d, d] = draw_gamma(rng, model.concentration + moments[k, d, d])
        total += mixture[k, d, d]
        _draw_mean(model, state, k, moments[k], rng)
    for k in range(len(mixture)):
        mixture[k, d, d] /= total
    _draw_covariances(model, state, moments, rng)
    if not complete(model, state):
        return False
    for j in range(model.span if model.learned else 0):
        rate = model.scale_rate[j]
        for k in range(model.groups):
            for i in range(j, d):
                rate += 0.5 * state.factors[k, i, j] ** 2
        shape = model.scale_shape + 0.5 * model.groups * model.dof
        state.scale[j, j] = draw_gamma(rng, shape) / rate
    return True
