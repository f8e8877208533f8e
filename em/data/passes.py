"""From arrays to the kernels: one pass over a table in memory, shared among threads."""

import numpy as np

from ..core.arrays import Array
from ..core.threads import in_parallel
from ..kernels.block import Rows, workspace
from ..kernels.censoring import prepare_censoring
from ..kernels.layout import Layout
from ..kernels.passes import pass_over_chunks
from .scaling import Scaling

_WORTH_A_THREAD = 2e-4  # nominal seconds; below this, waking a thread costs more than it saves
_MOST_CHUNKS = 32


def as_rows(values: Array, row_weights: Array | None, scaling: Scaling, incomplete: bool) -> Rows:
    """A view of modelled values, with no copy if it is contiguous in either order."""
    by_column = values.flags.f_contiguous and not values.flags.c_contiguous
    cells = values.ravel("F" if by_column else "C").view()
    cells.flags.writeable = False
    (n, d), limits = values.shape, scaling.modelled_limits
    if limits is not None:
        prepare_censoring()
    if row_weights is None:
        row_weights = np.zeros(0)
    return Rows(
        cells=cells,
        row_weights=np.require(row_weights, float, ["C", "W"]),
        centre=np.array(scaling.centre),
        inverse_spread=1 / scaling.spread,
        length=n,
        row_step=1 if by_column else d,
        column_step=n if by_column else 1,
        incomplete=incomplete or limits is not None,
        limits=np.zeros((0, d)) if limits is None else np.array(limits, order="C"),
        noise=np.ascontiguousarray(scaling.noise_terms()),
    )


def _chunk_count(n_rows: int, n_columns: int) -> int:
    """A power of two, so that threads share the chunks evenly."""
    most = min(max(n_rows // max(2048, 32 * n_columns), 1), _MOST_CHUNKS)
    return 1 << (most.bit_length() - 1)


def sum_moments(rows: Rows, factors: Array, layout: Layout, threads: int) -> tuple[float, Array]:
    """The log-likelihood and the moments. Chunks ignore the number of threads, so the sums do."""
    n_chunks = _chunk_count(rows.length, layout.n_columns)
    edges = np.arange(n_chunks + 1) * rows.length // n_chunks
    log_likelihoods, moments = np.zeros(n_chunks), np.empty((n_chunks, layout.size))
    threads = min(threads, n_chunks)
    if layout.pass_cost(rows.length, rows.incomplete) < _WORTH_A_THREAD:
        threads = 1

    def run(thread: int) -> None:
        first, end = thread * n_chunks // threads, (thread + 1) * n_chunks // threads
        outputs = moments[first:end], log_likelihoods[first:end]
        pass_over_chunks(rows, edges[first : end + 1], factors, layout, workspace(layout), *outputs)

    in_parallel(run, range(threads), threads)
    return float(log_likelihoods.sum()), moments.sum(axis=0)
