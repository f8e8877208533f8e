"""A block of rows, transposed so that vector lanes run along the rows, and its scratch memory.

A pass takes each block through four stages. Each stage decides once, for the whole block, which
case applies, so that no loop over rows holds a branch.

    stage       file            result
    observe     observe.py      each row less a component's mean, with missing cells completed
    density     components.py   log(weight x density) of each row under that component
    normalise   e_step.py       each row's log density and memberships
    accumulate  moments.py      the sums that the M step and the Gibbs sampler need
"""

import math
from typing import NamedTuple

import numpy as np

from .compiler import Indices, Matrix, ReadOnlyVector, Stack, Vector, routine, shared
from .layout import Layout
from .simd import WIDTH, splat, store

BLOCK = 256
_STRIDE = BLOCK + 8  # off a power of two, or the lines would fight over cache sets
_CACHE_LINE = 8  # floats

# The lines of `Workspace.per_row`.
ROW_WEIGHT = 0
LOG_DENSITY = 1
MARGINAL_CONSTANT = 2  # what leaving out the row's missing cells adds to a log density
UNIFORM = 3  # a random number, where the row's label is to be drawn
_PER_ROW_LINES = 4


class Rows(NamedTuple):
    """A table in any memory order, standardised as it is read."""

    cells: ReadOnlyVector
    row_weights: Vector  # empty where every row counts once
    centre: Vector
    inverse_spread: Vector
    length: int
    row_step: int
    column_step: int
    incomplete: bool


class Gaps(NamedTuple):
    """Scratch memory for rows with missing cells. A *run* is neighbours that lack the same ones."""

    run_end: Indices  # for each row, where its run ends
    columns: Indices  # those that the present run lacks
    precisions: Stack  # of each component
    covariance: Matrix  # of the missing cells, given the observed ones
    root: Matrix  # lower V, with V'V that covariance


class Workspace(NamedTuple):
    """In each matrix, the second axis runs over the block's rows."""

    values: Matrix  # standardised
    centred: Matrix  # less one component's mean
    weighted: Matrix  # the same, times the row's membership
    noise: Matrix  # standard normal draws, where missing cells are to be simulated
    membership: Matrix  # times the row weight; until normalised, log(weight x density)
    per_row: Matrix
    gaps: Gaps


@shared
def workspace(layout: Layout) -> Workspace:
    n_components, d = layout.n_components, layout.n_columns
    n_lines = 4 * d + n_components + _PER_ROW_LINES
    memory = np.zeros(n_lines * _STRIDE + _CACHE_LINE)
    aligned = -np.int64(memory.ctypes.data // memory.itemsize) % _CACHE_LINE
    lines = memory[aligned : aligned + n_lines * _STRIDE].reshape(n_lines, _STRIDE)
    return Workspace(
        values=lines[:d],
        centred=lines[d : 2 * d],
        weighted=lines[2 * d : 3 * d],
        noise=lines[3 * d : 4 * d],
        membership=lines[4 * d : -_PER_ROW_LINES],
        per_row=lines[-_PER_ROW_LINES:],
        gaps=Gaps(
            run_end=np.zeros(BLOCK, np.int64),
            columns=np.zeros(d, np.int64),
            precisions=np.zeros((n_components, d, d)),
            covariance=np.zeros((d, d)),
            root=np.zeros((d, d)),
        ),
    )


@routine
def load_block(rows: Rows, first: int, size: int, work: Workspace) -> None:
    """Read `size` rows, and pad them to whole vectors with rows of weight zero."""
    values, per_row = work.values, work.per_row
    padded_size = -(-size // WIDTH) * WIDTH
    step = np.uint64(rows.row_step)
    for j in range(len(values)):
        start = np.uint64(first * rows.row_step + j * rows.column_step)
        centre, inverse_spread = rows.centre[j], rows.inverse_spread[j]
        for r in range(np.uint64(size)):
            values[j, r] = (rows.cells[start + r * step] - centre) * inverse_spread
        for r in range(size, padded_size):
            values[j, r] = 0.0

    if len(rows.row_weights):
        for r in range(size):
            per_row[ROW_WEIGHT, r] = rows.row_weights[np.uint64(first + r)]
    else:
        for r in range(0, size, WIDTH):
            store(per_row, ROW_WEIGHT, r, splat(1.0))
    for r in range(size, padded_size):
        per_row[ROW_WEIGHT, r] = 0.0

    if rows.incomplete:
        end = size
        for r in range(size - 1, -1, -1):
            work.gaps.run_end[r] = end
            for j in range(len(values)):
                if r > 0 and math.isnan(values[j, r]) != math.isnan(values[j, r - 1]):
                    end = r
