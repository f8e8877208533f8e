"""The numbers that describe a mixture to a reader, and matching one mixture to another."""

from typing import TYPE_CHECKING

import numpy as np

from .jit import Array

if TYPE_CHECKING:
    import pandas as pd


def quantities(weights: Array, means: Array, covariances: Array, diagonal: bool) -> Array:
    """Weights, means, sds and correlations along the last axis, as `quantity_table` lists them."""
    sds = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    i, j = np.triu_indices(0 if diagonal else sds.shape[-1], 1)
    correlations = covariances[..., i, j] / (sds[..., i] * sds[..., j])
    lead = weights.shape[:-1]
    parts = [part.reshape(*lead, part.size // max(np.prod(lead, dtype=int), 1))
             for part in (weights, means, sds, correlations)]  # fmt: skip
    return np.concatenate(parts, axis=-1)


def quantity_table(names: list[str], n_components: int, diagonal: bool) -> "pd.DataFrame":
    import pandas as pd

    i, j = np.triu_indices(0 if diagonal else len(names), 1)
    pairs = [f"{names[a]}, {names[b]}" for a, b in zip(i, j, strict=True)]
    kinds = {"weight": [""], "mean": names, "sd": names, "correlation": pairs}
    rows = [
        (kind, k, feature)
        for kind, features in kinds.items()
        for k in range(n_components)
        for feature in features
    ]
    return pd.DataFrame(rows, columns=["parameter", "component", "feature"])


def match_components(reference: Array, mixture: Array) -> Array:
    """The order of `mixture`'s components that best matches `reference`'s, in any units."""
    from scipy.optimize import linear_sum_assignment

    middle = (reference[:, None, :-1, :-1] + mixture[None, :, :-1, :-1]) / 2
    gap = reference[:, None, -1, :-1] - mixture[None, :, -1, :-1]
    distance = (gap * np.linalg.solve(middle, gap[..., None])[..., 0]).sum(axis=-1) / 8
    own = [
        np.linalg.slogdet(each[:, :-1, :-1])[1] / 4 + np.log(each[:, -1, -1]) / 2
        for each in (reference, mixture)
    ]
    # Bhattacharyya's overlap of the weighted densities: bounded, so one stray pair cannot dominate.
    log_overlap = own[0][:, None] + own[1] - np.linalg.slogdet(middle)[1] / 2 - distance
    return linear_sum_assignment(np.exp(log_overlap) - 1e-9 * np.log1p(distance), maximize=True)[1]
