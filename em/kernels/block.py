"""A block of rows, transposed so that vector lanes run along the rows, and its scratch memory.

A pass takes each block through four stages. Each stage decides once, for the whole block, which
case applies, so that no loop over rows holds a branch.

    stage       file            result
    observe     observe.py      each row less a component's mean, with missing cells completed
                censoring.py    the same for cells that lie beyond a limit
    density     components.py   log(weight x density) of each row under that component
                student.py      the same for heavy tails
    normalise   e_step.py       each row's log density and memberships
    accumulate  moments.py      the sums that the M step and the Gibbs sampler need
"""

import math
from typing import NamedTuple

import numpy as np

from .compiler import Indices, Matrix, ReadOnlyVector, Stack, Vector, optional, routine, shared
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
N_OBSERVED = 4  # exact cells
NU_TERM = 5
NOISE = 6  # the log of the uniform density
_PER_ROW_LINES = 7
LIMITS = 7  # the matrix of `Workspace.censored` that holds them, standardised


class Rows(NamedTuple):
    """A table in any memory order, standardised as it is read."""

    cells: ReadOnlyVector
    row_weights: Vector  # empty where every row counts once
    centre: Vector
    inverse_spread: Vector
    length: int
    row_step: int
    column_step: int
    incomplete: bool  # whether any cell may be missing or censored
    limits: Matrix  # low and high, as the cells are given; empty where nothing is censored
    noise: Matrix  # the uniform's log density in each column, and its log chance beyond a limit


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
    precision: Matrix  # of each row under each Student t component
    nu_score: Matrix
    sides: Matrix  # -1 or 1 for a cell that is censored below or above, and otherwise 0
    per_row: Matrix
    gaps: Gaps
    censored: Stack  # see `censoring.Censored`


@shared
def workspace(layout: Layout) -> Workspace:
    n_components, d = layout.n_components, layout.n_columns
    first = 5 * d + 2 * n_components
    n_lines = first + n_components + layout.noise + _PER_ROW_LINES
    memory = np.zeros(n_lines * _STRIDE + _CACHE_LINE)
    aligned = -np.int64(memory.ctypes.data // memory.itemsize) % _CACHE_LINE
    lines = memory[aligned : aligned + n_lines * _STRIDE].reshape(n_lines, _STRIDE)
    return Workspace(
        values=lines[:d],
        centred=lines[d : 2 * d],
        weighted=lines[2 * d : 3 * d],
        noise=lines[3 * d : 4 * d],
        membership=lines[first:-_PER_ROW_LINES],
        precision=lines[5 * d : 5 * d + n_components],
        nu_score=lines[5 * d + n_components : first],
        sides=lines[4 * d : 5 * d],
        per_row=lines[-_PER_ROW_LINES:],
        gaps=Gaps(
            run_end=np.zeros(BLOCK, np.int64),
            columns=np.zeros(d, np.int64),
            precisions=np.zeros((n_components, d, d)),
            covariance=np.zeros((d, d)),
            root=np.zeros((d, d)),
        ),
        censored=np.empty((8, d + 8, d + 8)),
    )


@optional
def hide_censored(rows: Rows, first: int, size: int, work: Workspace) -> None:
    """They become missing cells that remember their side."""
    work.censored[LIMITS, 2, 0] = np.nan  # no answer is kept from an earlier block
    for j in range(len(work.values)):
        for side in range(2):
            offset = rows.limits[side, j] - rows.centre[j]
            work.censored[LIMITS, side, j] = offset * rows.inverse_spread[j]
        for r in range(size):
            cell = rows.cells[(first + r) * rows.row_step + j * rows.column_step]
            work.sides[j, r] = 0.0
            if cell <= rows.limits[0, j] or cell >= rows.limits[1, j]:
                work.sides[j, r] = -1.0 if cell <= rows.limits[0, j] else 1.0
                work.values[j, r] = np.nan


@routine
def _load_noise(rows: Rows, size: int, work: Workspace) -> None:
    complete = 0.0
    for j in range(len(work.values)):
        complete += rows.noise[0, j]
    for r in range(0, size, WIDTH):
        store(work.per_row, NOISE, r, splat(complete))
    if rows.incomplete:
        for j in range(len(work.values)):
            for r in range(size):
                if math.isnan(work.values[j, r]):
                    beyond = rows.noise[1, j] * abs(work.sides[j, r])
                    work.per_row[NOISE, r] += beyond - rows.noise[0, j]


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

    if len(rows.limits):
        hide_censored(rows, first, size, work)
    if len(rows.noise):
        _load_noise(rows, size, work)
    if rows.incomplete:
        end = size
        for r in range(size - 1, -1, -1):
            work.gaps.run_end[r] = end
            for j in range(len(values)):
                if r > 0 and math.isnan(values[j, r]) != math.isnan(values[j, r - 1]):
                    end = r
