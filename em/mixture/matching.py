"""Putting components in order: by their means, or to match another mixture."""

import numpy as np

from ..core.arrays import Array
from .parameters import Parameters


def order_by_means(means: Array) -> Array:
    """By the mean of the first column; exact ties go by the next."""
    return np.lexsort(np.moveaxis(means, -1, 0)[::-1])


def match_components(reference: Parameters, mixture: Parameters) -> Array:
    """The order of `mixture`'s components that best matches `reference`'s, in any units.

    Pairs are scored by Bhattacharyya's overlap, the integral of sqrt(w N w' N'). It is bounded, so
    one distant pair cannot dominate.
    """
    from scipy.optimize import linear_sum_assignment

    def own_term(each: Parameters) -> Array:
        return np.linalg.slogdet(each.covariances)[1] / 4 + np.log(each.weights) / 2

    middle = (reference.covariances[:, None] + mixture.covariances) / 2
    gap = reference.means[:, None] - mixture.means
    distance = (gap * np.linalg.solve(middle, gap[..., None])[..., 0]).sum(axis=-1) / 8
    own_terms = own_term(reference)[:, None] + own_term(mixture)
    overlap = np.exp(own_terms - np.linalg.slogdet(middle)[1] / 2 - distance)
    tie_break = 1e-9 * np.log1p(distance)  # for pairs whose overlap underflows
    return linear_sum_assignment(overlap - tie_break, maximize=True)[1]


def matched_to(reference: Parameters, mixture: Parameters) -> Parameters:
    return mixture.take_components(match_components(reference, mixture))
