"""Summaries of the posterior over partitions, which no labelling affects."""

import numpy as np
from scipy.special import xlogy

from ..em.errors import InputError
from ..em.jit import Array, kernel
from ..em.predictor import Predictor, draw_labels

MAX_CO_CLUSTERING_ROWS = 10_000
_PARTITION_CELLS = 50_000_000


def co_clustering(predictor: Predictor, values: Array) -> Array:
    n = len(values)
    if n > MAX_CO_CLUSTERING_ROWS:
        raise InputError(
            f"A co-clustering matrix of {n} rows is over the limit of {MAX_CO_CLUSTERING_ROWS}. "
            "Pass a sample of the rows."
        )
    together = np.zeros((n, n), dtype=np.float32)
    n_draws, n_components = predictor.mixtures.shape[:2]
    batch = max(2**23 // (n * n_components), 1)
    for first in range(0, n_draws, batch):
        some = predictor.with_draws(slice(first, first + batch)).chunks(values)
        membership = np.concatenate([part.astype(np.float32) for *_, part in some], axis=2)
        membership = membership.reshape(-1, n)
        together += membership.T @ membership
    together /= n_draws
    np.fill_diagonal(together, 1.0)
    return np.minimum(together, 1.0, out=together)


@kernel
def _improve(draws: Array, labels: Array, gain: Array, tables: Array, sizes: Array) -> float:
    """Move one row at a time while the expected loss falls; return the loss, less a constant.

    Both losses are sum f(cluster sizes) - 2 E sum f(overlaps with a draw's clusters), and
    gain[m] = f(m + 1) - f(m).
    """
    n, n_draws = draws.shape
    loss = 0.0
    for sweep in range(50):
        moved = False
        for r in range(n):
            best, least, own = labels[r], np.inf, 0.0
            if sweep:
                sizes[best] -= 1
                for s in range(n_draws):
                    tables[s, draws[r, s], best] -= 1
            for c in range(len(sizes)):
                if sweep or c == labels[r]:
                    shared = 0.0
                    for s in range(n_draws):
                        shared += gain[tables[s, draws[r, s], c]]
                    cost = gain[sizes[c]] - 2.0 * shared / n_draws
                    own = cost if c == labels[r] else own
                    if cost < least - 1e-9:
                        best, least = c, cost
            if least > own - 1e-9:
                best, least = labels[r], own
            loss += least - own if sweep else least
            moved, labels[r] = moved or best != labels[r], best
            sizes[best] += 1
            for s in range(n_draws):
                tables[s, draws[r, s], best] += 1
        if sweep and not moved:
            break
    return loss


def least_loss_partition(draws: Array, starts: list[Array], loss: str) -> Array:
    """From sampled labels draws[row, draw]: the best of local searches from each start."""
    if loss not in ("binder", "vi"):
        raise InputError(f'loss is {loss!r}. Use "binder" or "vi".')
    m, n_labels = np.arange(len(draws) + 2.0), int(max(draws.max(), *map(np.max, starts))) + 1
    gain, found = np.diff(m * m if loss == "binder" else xlogy(m, m)), []
    for start in starts:
        labels = start.astype(np.int64)
        # Two spare clusters let doubtful rows stand apart, as Binder's loss often prefers.
        tables = np.zeros((draws.shape[1], n_labels, n_labels + 2), dtype=np.int64)
        found.append((_improve(draws, labels, gain, tables, tables[0, 0].copy()), labels))
    return np.unique(min(found, key=lambda result: result[0])[1], return_inverse=True)[1]


def best_partition(
    predictor: Predictor, values: Array, loss: str, rng: np.random.Generator
) -> Array:
    stride = len(values) * len(predictor.mixtures) // _PARTITION_CELLS + 1
    predictor = predictor.with_draws(slice(None, None, min(stride, 20)))
    draws = np.empty((len(values), len(predictor.mixtures)), dtype=np.uint8)
    for span, _, membership in predictor.chunks(values):
        draws[span] = draw_labels(membership, rng).T
    others = rng.integers(draws.shape[1], size=4 if stride == 1 else 0)
    return least_loss_partition(draws, [predictor.labels(values), *draws[:, others].T], loss)
