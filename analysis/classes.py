"""Agreement between a clustering and known classes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ..em.jit import Array


class Agreement(NamedTuple):
    matched: float  # rows whose component is paired with their class, under the best pairing
    total: float
    adjusted_rand: float


def from_counts(counts: Array) -> Agreement:
    def pairs(sizes: Any) -> float:
        return float(np.sum(sizes * (sizes - 1)) / 2)

    across, down, total = pairs(counts.sum(axis=0)), pairs(counts.sum(axis=1)), counts.sum()
    chance = across * down / max(pairs(total), 1)
    room = (across + down) / 2 - chance
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return Agreement(float(matched), float(total), (pairs(counts) - chance) / room if room else 1.0)


def agreement(truth: Any, labels: Any, weights: Any = None) -> Agreement:
    """Rows whose class is missing are not counted."""
    classes, clusters = (pd.factorize(np.asarray(each))[0] for each in (truth, labels))
    known, width = (classes >= 0) & (clusters >= 0), clusters.max() + 1
    counts = np.bincount(
        (classes * width + clusters)[known],
        None if weights is None else np.asarray(weights)[known],
        (classes.max() + 1) * width,
    )
    return from_counts(counts.reshape(-1, width).astype(float))
