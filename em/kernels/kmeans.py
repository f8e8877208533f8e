"""Greedy k-means++ (Arthur and Vassilvitskii 2007).

Each centre is the best of a few rows, drawn with chance proportional to their weight times their
squared distance from the nearest centre so far. The best leaves the least sum of those products.
"""

import numpy as np

from ..core.arrays import Array
from .compiler import kernel


@kernel
def _choose_centres(
    columns: Array,
    row_weights: Array,
    uniforms: Array,
    cost: Array,
    trial_cost: Array,
    best_cost: Array,
    chosen: Array,
) -> None:
    n_starts, n_components, n_trials = uniforms.shape
    d, n = columns.shape
    for s in range(n_starts):
        total = 0.0
        for r in range(n):
            cost[r] = np.inf
            total += row_weights[r]
        for k in range(n_components):
            chances = row_weights if k == 0 else cost
            least_total = np.inf
            for trial in range(n_trials):
                row, remaining = -1, uniforms[s, k, trial] * total
                while remaining >= 0.0 and row < n - 1:
                    row += 1
                    remaining -= chances[row]
                for r in range(n):
                    trial_cost[r] = 0.0
                for j in range(d):
                    centre = columns[j, row]
                    for r in range(n):
                        trial_cost[r] += (columns[j, r] - centre) ** 2
                trial_total = 0.0
                for r in range(n):
                    trial_cost[r] = min(trial_cost[r] * row_weights[r], cost[r])
                    trial_total += trial_cost[r]
                if trial_total < least_total:
                    least_total, chosen[s, k] = trial_total, row
                    trial_cost, best_cost = best_cost, trial_cost
                if k == 0:  # the first centre is a plain draw
                    break
            total = least_total
            cost, best_cost = best_cost, cost


def kmeans_centres(columns: Array, row_weights: Array, uniforms: Array) -> Array:
    """Rows [start, centre] of columns[column, row], chosen by uniforms[start, centre, trial]."""
    chosen = np.zeros(uniforms.shape[:2], np.int64)
    _choose_centres(columns, row_weights, uniforms, *np.zeros((3, len(row_weights))), chosen)
    return chosen
