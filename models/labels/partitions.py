"""Summaries of the posterior over partitions, which no labelling affects."""

import numpy as np
from scipy.special import xlogy

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.kernels.compiler import inner, kernel
from ...em.mixture.predictor import Predictor
from ...em.mixture.simulate import draw_labels
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.summaries
_BATCH_CELLS = 2**23
_ROUNDING = 1e-9  # a smaller fall in loss is a tie


def co_clustering(predictor: Predictor, values: Array) -> Array:
    """The mean over draws of sum_k membership[k, i] * membership[k, j]."""
    n, limit = len(values), SETTINGS.limits.co_clustering_rows
    if n > limit:
        raise InputError(
            f"A co-clustering matrix of {n} rows is over the limit of {limit}. "
            "Pass a sample of the rows."
        )
    together = np.zeros((n, n), dtype=np.float32)
    n_draws, n_components = predictor.stack.weights.shape
    batch = max(_BATCH_CELLS // (n * n_components), 1)
    for first in range(0, n_draws, batch):
        some = predictor.with_draws(slice(first, first + batch)).chunks(values)
        membership = np.concatenate([chunk.membership.astype(np.float32) for chunk in some], axis=2)
        membership = membership[:, :n_components].reshape(-1, n)  # noise is no group
        together += membership.T @ membership
    together /= n_draws
    np.fill_diagonal(together, 1.0)
    return np.minimum(together, 1.0, out=together)


@inner
def _count_row(sampled: Array, cluster: int, change: int, overlaps: Array, sizes: Array) -> None:
    sizes[cluster] += change
    for s in range(len(sampled)):
        overlaps[s, sampled[s], cluster] += change


@inner
def _cost_of_joining(
    sampled: Array, cluster: int, increments: Array, overlaps: Array, sizes: Array
) -> float:
    shared = 0.0
    for s in range(len(sampled)):
        shared += increments[overlaps[s, sampled[s], cluster]]
    return increments[sizes[cluster]] - 2.0 * shared / len(sampled)


@kernel
def _improve(
    draws: Array, labels: Array, increments: Array, overlaps: Array, sizes: Array
) -> float:
    """Move one row at a time while the expected loss falls. Returns the loss, less a constant.

    Both losses are  sum f(cluster sizes) - 2 E sum f(overlaps with a draw's clusters),  where
    f(m) is m^2 for Binder's and m log m for the variation of information. `increments` holds
    f(m + 1) - f(m). `overlaps[draw, its cluster, ours]` and `sizes` start at zero.
    """
    loss, join, leave = 0.0, np.int64(1), np.int64(-1)
    for r in range(len(draws)):
        loss += _cost_of_joining(draws[r], labels[r], increments, overlaps, sizes)
        _count_row(draws[r], labels[r], join, overlaps, sizes)
    for _ in range(_SETTINGS.partition_rounds):
        any_moved = False
        for r in range(len(draws)):
            own = best = labels[r]
            _count_row(draws[r], own, leave, overlaps, sizes)
            least = own_cost = _cost_of_joining(draws[r], own, increments, overlaps, sizes)
            for cluster in range(len(sizes)):
                if cluster != own:
                    cost = _cost_of_joining(draws[r], cluster, increments, overlaps, sizes)
                    if cost < least - _ROUNDING:
                        best, least = cluster, cost
            _count_row(draws[r], best, join, overlaps, sizes)
            labels[r], any_moved = best, any_moved or best != own
            loss += least - own_cost
        if not any_moved:
            break
    return loss


def least_loss_partition(draws: Array, starts: list[Array], loss: str) -> Array:
    """From sampled labels draws[row, draw]: the best of local searches from each start."""
    if loss not in ("binder", "vi"):
        raise InputError(f'loss is {loss!r}. Use "binder" or "vi".')
    m, n_labels = np.arange(len(draws) + 2.0), int(max(draws.max(), *map(np.max, starts))) + 1
    increments = np.diff(m * m if loss == "binder" else xlogy(m, m))
    n_clusters, found = n_labels + _SETTINGS.spare_clusters, []
    for start in starts:
        labels, sizes = start.astype(np.int64), np.zeros(n_clusters, dtype=np.int64)
        overlaps = np.zeros((draws.shape[1], n_labels, n_clusters), dtype=np.int64)
        found.append((_improve(draws, labels, increments, overlaps, sizes), labels))
    _, best = min(found, key=lambda result: result[0])
    return np.unique(best, return_inverse=True)[1]


def best_partition(
    predictor: Predictor, values: Array, loss: str, rng: np.random.Generator
) -> Array:
    thinning = len(values) * len(predictor.stack) // _SETTINGS.partition_cells + 1
    step = min(thinning, _SETTINGS.most_partition_thinning)
    predictor = predictor.with_draws(slice(None, None, step))
    draws = np.empty((len(values), len(predictor.stack)), dtype=np.uint8)
    for span, _, membership in predictor.chunks(values):
        draws[span] = draw_labels(membership, rng).T
    starts = [predictor.labels(values) % predictor.n_sources]
    if thinning == 1:  # the table is short enough to afford more starts
        starts += list(draws[:, rng.integers(draws.shape[1], size=_SETTINGS.partition_starts)].T)
    return least_loss_partition(draws, starts, loss)
