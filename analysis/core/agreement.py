"""Agreement between a clustering and known classes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ...em.core.arrays import Array


class Agreement(NamedTuple):
    matched: float  # rows whose component is paired with their class, under the best pairing
    total: float
    adjusted_rand: float


def _pairs_within(sizes: Any) -> float:
    return float(np.sum(sizes * (sizes - 1)) / 2)


def _from_counts(counts: Array) -> Agreement:
    in_clusters, in_classes = _pairs_within(counts.sum(axis=0)), _pairs_within(counts.sum(axis=1))
    by_chance = in_clusters * in_classes / max(_pairs_within(counts.sum()), 1)
    most_above_chance = (in_clusters + in_classes) / 2 - by_chance
    index = (_pairs_within(counts) - by_chance) / most_above_chance if most_above_chance else 1.0
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return Agreement(float(matched), float(counts.sum()), index)


def share_reassigned(first: Array, second: Array, weights: Any = None) -> float:
    """Of the rows, between two clusterings whose labels are paired as well as they can be."""
    first, second = first + 1, second + 1  # noise is -1
    n = max(first.max(), second.max()) + 1
    counts = np.bincount(first * n + second, weights, n * n).reshape(n, n)
    return float(1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def agreement(truth: Any, labels: Any, weights: Any = None) -> Agreement:
    """How well a clustering recovers known classes.

    Parameters
    ----------
    truth, labels : array of shape (n_rows,)
        Of any type. Rows where either is missing are not counted.
    weights : array of shape (n_rows,), optional
        How many times each row counts.

    Returns
    -------
    agreement : named tuple
        `matched` rows out of `total`, under the best pairing of clusters with classes, and the
        `adjusted_rand` index, which is 0 by chance and 1 for a perfect match.

    References
    ----------
    .. [1] Hubert and Arabie (1985). Comparing partitions. Journal of Classification 2, 193-218.

    Examples
    --------
    >>> from mixlens.analysis import agreement
    >>> agreement(["a", "a", "b", "b"], [1, 1, 0, 0])
    Agreement(matched=4.0, total=4.0, adjusted_rand=1.0)
    """
    classes, clusters = (pd.factorize(np.asarray(each))[0] for each in (truth, labels))
    known, n_clusters = (classes >= 0) & (clusters >= 0), clusters.max() + 1
    row_weights = None if weights is None else np.asarray(weights)[known]
    cells = (classes * n_clusters + clusters)[known]
    counts = np.bincount(cells, row_weights, (classes.max() + 1) * n_clusters)
    return _from_counts(counts.reshape(-1, n_clusters).astype(float))
