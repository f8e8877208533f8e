"""Drawing labels and rows from a mixture."""

import numpy as np

from ..core.arrays import Array
from ..kernels.components import standard_draws
from .parameters import Components


def draw_labels(membership: Array, rng: np.random.Generator) -> Array:
    """From membership[mixture, component, row], one label for each mixture and row."""
    n_mixtures, _, n_rows = membership.shape
    uniforms = rng.random((n_mixtures, 1, n_rows))
    return (membership[:, :-1].cumsum(axis=1) < uniforms).sum(axis=1)


def draw_from(components: Components, sources: Array, rng: np.random.Generator) -> Array:
    """One row from each of the listed components, which lie along a single axis."""
    rows = standard_draws(len(sources), components.means.shape[-1], rng)
    order = np.argsort(sources, kind="stable")
    used, firsts = np.unique(sources[order], return_index=True)
    roots = np.linalg.cholesky(components.covariances[used])
    for root, members in zip(roots, np.split(order, firsts[1:]), strict=True):
        rows[members] = rows[members] @ root.T
    return rows + components.means[sources]


def draw_rows(mixtures: Components, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows, and their labels, from one mixture or from the average of a stack of them."""
    n_components, d = mixtures.means.shape[-2:]
    weights = (mixtures.weights / mixtures.weights.sum()).ravel()
    pooled = Components(
        weights, mixtures.means.reshape(-1, d), mixtures.covariances.reshape(-1, d, d)
    )
    sources = rng.choice(len(weights), n_rows, p=weights)
    return draw_from(pooled, sources, rng), sources % n_components
