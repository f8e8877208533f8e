"""Greedy k-means++ (Arthur and Vassilvitskii 2007)."""

import numpy as np
from scipy.spatial.distance import cdist


def greedy_centres(values, row_weights, uniforms):
    """The rows chosen as centres, by uniforms[centre, trial]."""

    def draw(chances, uniform):
        return np.searchsorted(chances.cumsum(), uniform * chances.sum(), side="right")

    def costs(centres):
        return row_weights * cdist(values, values[centres], "sqeuclidean").min(axis=1)

    centres = [draw(row_weights, uniforms[0, 0])]
    for trials in uniforms[1:]:
        candidates = draw(costs(centres), trials)
        centres.append(min(candidates, key=lambda row: costs([*centres, row]).sum()))
    return centres
