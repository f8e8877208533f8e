"""Drawing labels and rows from a mixture."""

import numpy as np

from ..core.arrays import Array
from ..data.scaling import Scaling
from .parameters import Components, Parameters


def draw_labels(membership: Array, rng: np.random.Generator) -> Array:
    """From membership[mixture, component, row], one label for each mixture and row."""
    n_mixtures, _, n_rows = membership.shape
    uniforms = rng.random((n_mixtures, 1, n_rows))
    return (membership[:, :-1].cumsum(axis=1) < uniforms).sum(axis=1)


def draw_from(
    components: Components, sources: Array, rng: np.random.Generator, nu: Array | None = None
) -> Array:
    """One row from each of the listed components, which lie along a single axis."""
    rows = rng.standard_normal((len(sources), components.means.shape[-1]))
    if nu is not None:
        rows /= np.sqrt(rng.chisquare(nu[sources]) / nu[sources])[:, None]
    order = np.argsort(sources, kind="stable")
    used, firsts = np.unique(sources[order], return_index=True)
    roots = np.linalg.cholesky(components.covariances[used])
    for root, members in zip(roots, np.split(order, firsts[1:]), strict=True):
        rows[members] = rows[members] @ root.T
    return rows + components.means[sources]


def draw_rows(
    stack: Parameters, scaling: Scaling, n_rows: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Modelled rows before any censoring, and their labels, from the average of the mixtures."""
    n_components, d, layout = stack.spec.n_components, stack.spec.n_columns, stack.spec.layout
    weights, means, covariances = stack.in_user_units(scaling)
    weights = (weights / weights.sum()).ravel()
    pooled = Components(weights, means.reshape(-1, d), covariances.reshape(-1, d, d))
    sources = rng.choice(len(weights), n_rows, p=weights)
    rows = draw_from(pooled, sources, rng, stack.nu.ravel() if layout.student else None)
    labels = sources % n_components
    if layout.noise:
        assert scaling.box is not None
        is_noise = rng.random(n_rows) < stack.noise_weight.ravel()[sources // n_components]
        low, high = scaling.box
        rows[is_noise], labels[is_noise] = rng.uniform(low, high, (int(is_noise.sum()), d)), -1
    return rows, labels
