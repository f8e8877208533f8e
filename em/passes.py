"""Passes over a range of rows: the likelihood with its moments, or each row's own results."""

import numpy as np

from .blocks import (
    BLOCK,
    DENSITY,
    Rows,
    Workspace,
    add_moments,
    expect,
    load_block,
    prepare,
)
from .jit import Array, Stack, kernel, routine
from .linalg import clear, factorise


@routine
def sweep(
    rows: Rows,
    start: int,
    stop: int,
    factors: Stack,
    diagonal: bool,
    work: Workspace,
    moments: Stack,
) -> float:
    """The log-likelihood. Also overwrites `moments`, unless it is empty."""
    prepare(rows, factors, work)
    clear(moments)
    likelihood = 0.0
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        load_block(rows, first, size, work)
        likelihood += expect(factors, diagonal, rows.incomplete, size, work)
        if len(moments):
            add_moments(factors, diagonal, rows.incomplete, False, size, work, moments)
    return likelihood


@kernel
def sweep_chunks(
    rows: Rows,
    edges: Array,
    factors: Array,
    diagonal: bool,
    work: Workspace,
    moments: Array,
    likelihood: Array,
) -> None:
    for c in range(len(likelihood)):
        likelihood[c] = sweep(rows, edges[c], edges[c + 1], factors, diagonal, work, moments[c])


@kernel
def factors_of(mixtures: Array, diagonal: bool) -> Array:
    """Factors for a stack of mixtures; NaN for any that is not valid."""
    factors = np.zeros(mixtures.shape)
    scratch = np.zeros((mixtures.shape[2], mixtures.shape[2]))
    for s in range(len(mixtures)):
        if not factorise(mixtures[s], diagonal, factors[s], scratch):
            factors[s, 0, -1, -1] = np.nan
    return factors


@kernel
def evaluate(
    rows: Rows,
    start: int,
    stop: int,
    factors: Array,
    diagonal: bool,
    work: Workspace,
    density: Array,
    membership: Array,
) -> None:
    """Under each of a stack of mixtures, fill density[s, row] and membership[s, k, row].

    Either output may be empty. Rows are counted from `start`.
    """
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        load_block(rows, first, size, work)
        offset = np.uint64(first - start)
        for s in range(len(factors)):
            prepare(rows, factors[s], work)
            expect(factors[s], diagonal, rows.incomplete, size, work)
            for r in range(np.uint64(size if len(density) else 0)):
                density[s, offset + r] = work.per_row[DENSITY, r]
            for k in range(factors.shape[1] if len(membership) else 0):
                for r in range(np.uint64(size)):
                    membership[s, k, offset + r] = work.membership[k, r]
