"""The likelihood on one block of rows, transposed so that vector lanes run along rows.

Each component is one (d + 1) x (d + 1) matrix, in three roles:

    role        [:d, :d]                        [d, :d]      [d, d]
    parameters  covariance                      mean         weight
    factors     lower U, precision = U'U        mean         log weight + log normaliser
    moments     sum r c c' (lower triangle)     sum r c      sum r

where r is a row's weighted membership and c the row less the component's mean.
"""

import math
from typing import NamedTuple

import numpy as np

from . import simd
from .jit import Indices, Matrix, ReadOnly, Stack, Vector, inner, routine
from .linalg import LOG_2PI, cholesky, invert_lower, lower_gram
from .simd import REGISTER, WIDTH, load, splat, store

BLOCK = 256
_STRIDE = BLOCK + 8  # off a power of two, or the lines would fight over cache sets
WEIGHT, DENSITY, RUN_END = 0, 1, 2  # lines of Workspace.per_row


class Rows(NamedTuple):
    """A table in any memory order, standardised as it is read."""

    cells: ReadOnly
    weights: Vector  # empty where every row counts once
    shift: Vector
    inverse_scale: Vector
    length: int
    row_step: int
    column_step: int
    incomplete: bool


class Workspace(NamedTuple):
    values: Matrix
    centred: Matrix
    weighted: Matrix
    noise: Matrix  # standard normal draws, where missing cells are to be simulated
    membership: Matrix
    per_row: Matrix
    precisions: Stack  # one per component, then two scratch matrices
    missing: Indices


def workspace(n_components: int, d: int) -> Workspace:
    lines = 4 * d + n_components + 3
    raw = np.zeros(lines * _STRIDE + 8)
    first = (-raw.ctypes.data % 64) // 8
    grid = raw[first : first + lines * _STRIDE].reshape(lines, _STRIDE)
    return Workspace(
        grid[:d],
        grid[d : 2 * d],
        grid[2 * d : 3 * d],
        grid[3 * d : 4 * d],
        grid[4 * d : lines - 3],
        grid[lines - 3 :],
        np.zeros((n_components + 2, d, d)),
        np.zeros(d, np.int64),
    )


@inner
def prepare(rows: Rows, factors: Stack, work: Workspace) -> None:
    """Call once before the blocks of a pass."""
    if rows.incomplete:
        for k in range(len(factors)):
            lower_gram(factors[k], work.precisions[k], len(rows.shift))


@routine
def load_block(rows: Rows, first: int, size: int, work: Workspace) -> None:
    """Read `size` rows, and pad them to whole vectors with rows of weight zero."""
    values, per_row = work.values, work.per_row
    padded = -(-size // WIDTH) * WIDTH
    step = np.uint64(rows.row_step)
    for j in range(len(values)):
        start = np.uint64(first * rows.row_step + j * rows.column_step)
        shift, inverse_scale = rows.shift[j], rows.inverse_scale[j]
        for r in range(np.uint64(size)):
            values[j, r] = (rows.cells[start + r * step] - shift) * inverse_scale
        for r in range(size, padded):
            values[j, r] = 0.0
    for r in range(0, size, WIDTH):
        store(per_row, WEIGHT, r, splat(1.0))
    if len(rows.weights):
        for r in range(size):
            per_row[WEIGHT, r] = rows.weights[np.uint64(first + r)]
    for r in range(size, padded):
        per_row[WEIGHT, r] = 0.0
    if rows.incomplete:
        end = size
        for r in range(size - 1, -1, -1):
            per_row[RUN_END, r] = end
            for j in range(len(values)):
                if r > 0 and math.isnan(values[j, r]) != math.isnan(values[j, r - 1]):
                    end = r


@routine
def _complete_run(work: Workspace, k: int, first: int, end: int) -> int:
    """Give missing cells their conditional means, in rows that lack the same columns.

    Returns how many columns are missing. The last scratch matrix is left holding V, where V'V is
    their conditional covariance.
    """
    centred, missing, precision = work.centred, work.missing, work.precisions[k]
    block, root = work.precisions[-2], work.precisions[-1]
    d, m = len(centred), 0
    for j in range(d):
        if math.isnan(work.values[j, first]):
            missing[m] = j
            m += 1
    for a in range(m):
        for b in range(a + 1):
            block[a, b] = precision[missing[a], missing[b]]
    cholesky(block, block, m)
    invert_lower(block, root, m)
    lower_gram(root, block, m)
    run = range(np.uint64(first), np.uint64(end))
    for a in range(m):
        for r in run:
            centred[missing[a], r] = 0.0
    for j in range(d if m else 0):
        if not math.isnan(work.values[j, first]):
            for a in range(m):
                slope = 0.0
                for b in range(m):
                    slope -= block[a, b] * precision[missing[b], j]
                for r in run:
                    centred[missing[a], r] += slope * centred[j, r]
    return m


@inner
def _centre(factor: Matrix, values: Matrix, centred: Matrix, size: int) -> None:
    d = len(values)
    for j in range(d):
        mean = splat(factor[d, j])
        for r in range(0, size, WIDTH):
            store(centred, j, r, load(values, j, r) - mean)


@inner
def _log_joint(
    factor: Matrix, diagonal: bool, centred: Matrix, out: Matrix, k: int, size: int
) -> None:
    d = len(centred)
    tiled = 0 if diagonal else d - d % 4
    for r in range(0, size, WIDTH):
        distance = splat(0.0)
        for i in range(0, tiled, 4):
            a = b = c = e = splat(0.0)
            for j in range(np.uint64(i + 4)):
                column = load(centred, j, r)
                a = a + column * factor[np.uint64(i), j]
                b = b + column * factor[np.uint64(i + 1), j]
                c = c + column * factor[np.uint64(i + 2), j]
                e = e + column * factor[np.uint64(i + 3), j]
            distance = distance + a * a + b * b + c * c + e * e
        for i in range(np.uint64(tiled), np.uint64(d)):
            a = load(centred, i, r) * factor[i, i]
            for j in range(np.uint64(0 if diagonal else i)):
                a = a + load(centred, j, r) * factor[i, j]
            distance = distance + a * a
        store(out, k, r, factor[d, d] - distance * 0.5)


@routine
def expect(factors: Stack, diagonal: bool, incomplete: bool, size: int, work: Workspace) -> float:
    """Fill in each row's log density and weighted membership; return the log-likelihood."""
    membership, per_row = work.membership, work.per_row
    n_components = len(factors)
    for k in range(n_components):
        _centre(factors[k], work.values, work.centred, size)
        first = 0
        while incomplete and first < size:
            end = int(per_row[RUN_END, first])
            # The completed row is as far from the mean as its observed part; the constant differs.
            constant = 0.0
            for a in range(_complete_run(work, k, first, end)):
                constant += 0.5 * LOG_2PI + math.log(work.precisions[-1, a, a])
            for r in range(first, end):
                per_row[DENSITY, r] = constant
            first = end
        _log_joint(factors[k], diagonal, work.centred, membership, k, size)
        for r in range(size if incomplete else 0):
            membership[k, r] += per_row[DENSITY, r]
    likelihood = splat(0.0)
    for r in range(0, size, WIDTH):
        peak = load(membership, 0, r)
        for k in range(1, n_components):
            peak = simd.maximum(peak, load(membership, k, r))
        mass = splat(0.0)
        for k in range(n_components):
            term = simd.exp(load(membership, k, r) - peak)
            store(membership, k, r, term)
            mass = mass + term
        weight = load(per_row, WEIGHT, r)
        share = weight / mass
        for k in range(n_components):
            store(membership, k, r, load(membership, k, r) * share)
        density = peak + simd.log(mass)
        store(per_row, DENSITY, r, density)
        likelihood = likelihood + weight * density
    return simd.total(likelihood)


@routine
def _spread_missing(work: Workspace, k: int, size: int, simulate: bool, moments: Matrix) -> None:
    """Account for what is unknown about missing cells: by a draw, or by their covariance."""
    missing, covariance, root = work.missing, work.precisions[-2], work.precisions[-1]
    first = 0
    while first < size:
        end = int(work.per_row[RUN_END, first])
        m = _complete_run(work, k, first, end)
        mass = 0.0
        for r in range(first, end):
            mass += work.membership[k, r]
        for a in range(m):
            for b in range(a + 1):
                if simulate:
                    for r in range(first, end):
                        work.centred[missing[b], r] += root[a, b] * work.noise[missing[a], r]
                else:
                    moments[missing[a], missing[b]] += mass * covariance[a, b]
        first = end


@routine
def _add_products(weighted: Matrix, centred: Matrix, size: int, moments: Matrix) -> None:
    """Add the lower triangle of weighted @ centred.T, four lines by four where they fit."""
    d = len(centred)
    tiled = d - d % 4
    for i in range(0, tiled, 4):
        for j in range(0, i + 1, 4):
            a = b = c = e = splat(0.0)
            for r in range(0, size, REGISTER):
                columns = simd.load_stacked(centred, j, r)
                a = a + columns * simd.load_repeated(weighted, i, r)
                b = b + columns * simd.load_repeated(weighted, i + 1, r)
                c = c + columns * simd.load_repeated(weighted, i + 2, r)
                e = e + columns * simd.load_repeated(weighted, i + 3, r)
            simd.add_stacked(moments, i, j, a)
            simd.add_stacked(moments, i + 1, j, b)
            simd.add_stacked(moments, i + 2, j, c)
            simd.add_stacked(moments, i + 3, j, e)
    for i in range(tiled, d):
        for j in range(i):
            a = splat(0.0)
            for r in range(0, size, WIDTH):
                a = a + load(weighted, i, r) * load(centred, j, r)
            moments[i, j] += simd.total(a)


@routine
def add_moments(
    factors: Stack,
    diagonal: bool,
    incomplete: bool,
    simulate: bool,
    size: int,
    work: Workspace,
    moments: Stack,
) -> None:
    """Add the block's moments under the memberships that the workspace holds."""
    centred, weighted, membership = work.centred, work.weighted, work.membership
    d = len(centred)
    tiled = 0 if diagonal else d - d % 4
    for k in range(len(factors)):
        if incomplete:
            _centre(factors[k], work.values, centred, size)
            _spread_missing(work, k, size, simulate, moments[k])
        mass = splat(0.0)
        for r in range(0, size, WIDTH):
            mass = mass + load(membership, k, r)
        moments[k, d, d] += simd.total(mass)
        for j in range(d):
            source = centred if incomplete else work.values
            mean = splat(0.0 if incomplete else factors[k, d, j])
            first = second = splat(0.0)
            for r in range(0, size, WIDTH):
                offset = load(source, j, r) - mean
                product = offset * load(membership, k, r)
                store(centred, j, r, offset)
                store(weighted, j, r, product)
                first = first + product
                second = second + product * offset
            moments[k, d, j] += simd.total(first)
            if j >= tiled:
                moments[k, j, j] += simd.total(second)
        if not diagonal:
            _add_products(weighted, centred, size, moments[k])
