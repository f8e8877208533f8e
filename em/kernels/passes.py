"""Passes over a range of rows: the likelihood with its moments, or each row's own results."""

import numpy as np

from ..core.arrays import Array
from .block import BLOCK, LOG_DENSITY, Rows, Workspace, load_block
from .compiler import Vector, kernel, routine
from .e_step import expect
from .layout import Layout
from .linalg import clear
from .moments import add_moments
from .observe import begin_pass


@routine
def run_pass(
    rows: Rows,
    start: int,
    stop: int,
    factors: Vector,
    layout: Layout,
    work: Workspace,
    moments: Vector,
) -> float:
    """The log-likelihood of these rows. Also overwrites `moments`, unless it is empty."""
    begin_pass(rows, factors, layout, work.gaps)
    clear(moments)
    log_likelihood = 0.0
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        load_block(rows, first, size, work)
        log_likelihood += expect(factors, layout, rows, size, work, False)
        if len(moments):
            add_moments(factors, layout, rows, False, size, work, moments)
    return log_likelihood


@kernel
def pass_over_chunks(
    rows: Rows,
    edges: Array,
    factors: Array,
    layout: Layout,
    work: Workspace,
    moments: Array,
    log_likelihoods: Array,
) -> None:
    """`run_pass` on the rows between each pair of edges."""
    for c in range(len(log_likelihoods)):
        start, stop = edges[c], edges[c + 1]
        log_likelihoods[c] = run_pass(rows, start, stop, factors, layout, work, moments[c])


@kernel
def pass_for_each_row(
    rows: Rows,
    start: int,
    stop: int,
    factors: Array,
    layout: Layout,
    work: Workspace,
    log_density: Array,
    membership: Array,
) -> None:
    """Under each of a stack of mixtures, fill log_density[s, row] and membership[s, k, row].

    `membership` may be empty. Any noise comes last in it. Rows are counted from `start`.
    """
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        load_block(rows, first, size, work)
        offset = np.uint64(first - start)
        for s in range(len(factors)):
            begin_pass(rows, factors[s], layout, work.gaps)
            expect(factors[s], layout, rows, size, work, True)
            for r in range(np.uint64(size)):
                log_density[s, offset + r] = work.per_row[LOG_DENSITY, r]
            if len(membership):
                for k in range(len(work.membership)):
                    for r in range(np.uint64(size)):
                        membership[s, k, offset + r] = work.membership[k, r]
