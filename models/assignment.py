"""The cheapest one-to-one assignment, by shortest augmenting paths in O(K^3)."""

import numpy as np

from ..em.jit import Array, Indices, Matrix, kernel, routine


def assignment_space(size: int) -> Array:
    return np.zeros((6, size + 1))


@routine
def assign(cost: Matrix, chosen: Indices, space: Matrix) -> None:
    """Minimise the sum of cost[k, chosen[k]]. Ties favour leaving labels as they are."""
    size = len(chosen)
    row_price, column_price, owner, distance, parent, done = (
        space[0], space[1], space[2], space[3], space[4], space[5],
    )  # fmt: skip
    for column in range(size + 1):
        column_price[column], owner[column] = 0.0, -1.0
    # Most rows simply take their cheapest column; only the clashes need a search.
    for row in range(size):
        best = row
        for column in range(size):
            if cost[row, column] < cost[row, best]:
                best = column
        row_price[row], chosen[row] = cost[row, best], -1
        if owner[best] < 0:
            owner[best], chosen[row] = row, best
    for start in range(size):
        if chosen[start] >= 0:
            continue
        for column in range(size + 1):
            distance[column], done[column], parent[column] = np.inf, 0.0, size
        here, owner[size] = size, start
        while owner[here] >= 0:
            done[here], row, nearest = 1.0, int(owner[here]), -1
            for column in range(size):
                if not done[column]:
                    reduced = cost[row, column] - row_price[row] - column_price[column]
                    if reduced < distance[column]:
                        distance[column], parent[column] = reduced, here
                    if nearest < 0 or distance[column] < distance[nearest]:
                        nearest = column
            gap = distance[nearest]
            for column in range(size + 1):
                if done[column]:
                    row_price[int(owner[column])] += gap
                    column_price[column] -= gap
                else:
                    distance[column] -= gap
            here = nearest
        while here != size:
            owner[here] = owner[int(parent[here])]
            chosen[int(owner[here])] = here
            here = int(parent[here])


@kernel
def _assign_each(costs: Array, chosen: Array, space: Array) -> float:
    total = 0.0
    for s in range(len(costs)):
        assign(costs[s], chosen[s], space)
        for k in range(chosen.shape[1]):
            total += costs[s, k, chosen[s, k]]
    return total


def assign_all(costs: Array) -> tuple[Array, float]:
    """For costs[draw, new label, old label]: each draw's old labels in their new order."""
    chosen = np.empty(costs.shape[:2], dtype=np.int64)
    costs = np.ascontiguousarray(costs, dtype=float)
    return chosen, _assign_each(costs, chosen, assignment_space(costs.shape[1]))


def permute(values: Array, permutations: Array) -> Array:
    """Reorder values[draw, component, ...]."""
    return values[np.arange(len(values))[:, None], permutations]
