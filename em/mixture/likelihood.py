"""The likelihood of standardised rows: in total, row by row, and its gradient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.threads import in_parallel
from ..data.observations import Observations
from ..kernels.block import BLOCK, Rows, workspace
from ..kernels.components import derivatives_of_each
from ..kernels.passes import pass_for_each_row
from .parameters import Parameters

# A chunk of results holds about this many numbers, and at most this many rows.
_CHUNK_CELLS, _CHUNK_ROWS = 2**20, 2**16


def score(data: Observations, parameters: Parameters, threads: int = 1) -> Parameters:
    """The log-likelihood's derivatives, each in its parameter's place.

    They are in the log weights, the means, the covariances, each nu, and the noise's log odds.
    """
    factors, layout, d = parameters.factors(), parameters.spec.layout, data.n_columns
    moments, found = data.sum_moments(factors, layout, threads)[1], np.zeros(layout.size)
    derivatives_of_each(factors, moments, layout, np.zeros((2, d, d)), found)
    return parameters.with_vector(found)


class RowResults(NamedTuple):
    """For some neighbouring rows, under each mixture of a stack."""

    span: slice
    log_density: Array  # (mixture, row)
    membership: Array  # (mixture, component, row), with any noise last; empty unless asked for


def evaluate_rows(
    rows: Rows, stack: Parameters, *, memberships: bool = True, threads: int = 1
) -> Iterator[RowResults]:
    """A few rows at a time, so that memory does not grow as mixtures times rows."""
    factors, layout = stack.factors(), stack.spec.layout
    n_blocks = max(_CHUNK_CELLS // (len(stack) * layout.n_components) // BLOCK, 1)
    size, n_sources = min(n_blocks * BLOCK, _CHUNK_ROWS), layout.n_components + layout.noise

    def evaluate(start: int) -> RowResults:
        stop = min(start + size, rows.length)
        log_density = np.empty((len(stack), stop - start))
        membership = np.empty((len(stack) if memberships else 0, n_sources, stop - start))
        work = workspace(layout)
        pass_for_each_row(rows, start, stop, factors, layout, work, log_density, membership)
        return RowResults(slice(start, stop), log_density, membership)

    starts = range(0, rows.length, size)
    for first in range(0, len(starts), threads):
        yield from in_parallel(evaluate, starts[first : first + threads], threads)


def log_densities(rows: Rows, parameters: Parameters) -> Array:
    """Of every row, under one mixture."""
    chunks = evaluate_rows(rows, parameters[None], memberships=False)
    return np.concatenate([chunk.log_density[0] for chunk in chunks])
