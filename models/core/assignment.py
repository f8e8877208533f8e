"""The cheapest one-to-one assignment, by shortest augmenting paths in O(K^3).

Rows and columns carry prices, such that no reduced cost, cost - row price - column price, is
negative, and every assigned pair's is zero. Each unassigned row then finds a free column by
Dijkstra's method on the reduced costs, and the rows along its path each move over by one.
"""

from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import Indices, Matrix, Vector, kernel, routine

_NONE = -1


class AssignmentScratch(NamedTuple):
    """For each column, and for one more from which every path starts."""

    row_price: Vector
    column_price: Vector
    distance: Vector
    owner: Indices  # the row assigned to it
    parent: Indices  # the column before it on its shortest path
    reached: Indices


def assignment_scratch(size: int) -> AssignmentScratch:
    numbers, indices = np.zeros((3, size + 1)), np.zeros((3, size + 1), dtype=np.int64)
    return AssignmentScratch(*numbers, *indices)


@routine
def assign(cost: Matrix, chosen: Indices, scratch: AssignmentScratch) -> None:
    """Minimise the sum of cost[k, chosen[k]]. Ties favour leaving labels as they are."""
    row_price, column_price, distance = scratch.row_price, scratch.column_price, scratch.distance
    owner, parent, reached = scratch.owner, scratch.parent, scratch.reached
    size = source = len(chosen)
    for column in range(size + 1):
        column_price[column], owner[column] = 0.0, _NONE
    # Most rows simply take their cheapest column; only the clashes need a search.
    for row in range(size):
        best = row
        for column in range(size):
            if cost[row, column] < cost[row, best]:
                best = column
        row_price[row], chosen[row] = cost[row, best], _NONE
        if owner[best] == _NONE:
            owner[best], chosen[row] = row, best

    for unassigned in range(size):
        if chosen[unassigned] != _NONE:
            continue
        for column in range(size + 1):
            distance[column], reached[column], parent[column] = np.inf, 0, source
        here, owner[source] = source, unassigned
        while owner[here] != _NONE:
            reached[here], row, nearest = 1, owner[here], _NONE
            for column in range(size):
                if reached[column]:
                    continue
                reduced = cost[row, column] - row_price[row] - column_price[column]
                if reduced < distance[column]:
                    distance[column], parent[column] = reduced, here
                if nearest == _NONE or distance[column] < distance[nearest]:
                    nearest = column
            gap = distance[nearest]
            for column in range(size + 1):
                if reached[column]:
                    row_price[owner[column]] += gap
                    column_price[column] -= gap
                else:
                    distance[column] -= gap
            here = nearest
        while here != source:
            owner[here] = owner[parent[here]]
            chosen[owner[here]] = here
            here = parent[here]


@kernel
def _assign_each(costs: Array, chosen: Array, scratch: AssignmentScratch) -> float:
    total = 0.0
    for s in range(len(costs)):
        assign(costs[s], chosen[s], scratch)
        for k in range(chosen.shape[1]):
            total += costs[s, k, chosen[s, k]]
    return total


def assign_all(costs: Array) -> tuple[Array, float]:
    """For costs[draw, new label, old label]: each draw's old labels in their new order."""
    chosen = np.empty(costs.shape[:2], dtype=np.int64)
    costs = np.ascontiguousarray(costs, dtype=float)
    return chosen, _assign_each(costs, chosen, assignment_scratch(costs.shape[1]))


def permute(values: Array, permutations: Array) -> Array:
    """Reorder values[draw, component, ...]."""
    return values[np.arange(len(values))[:, None], permutations]


def identity(n_draws: int, n_components: int) -> Array:
    """The permutations that change nothing."""
    return np.tile(np.arange(n_components), (n_draws, 1))
