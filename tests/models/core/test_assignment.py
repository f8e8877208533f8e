"""The cheapest assignment, against SciPy's and against trying them all."""

import numpy as np
import pytest
from mixlens.models.core.assignment import assign_all, identity
from oracles.relabelling import cheapest_orders
from scipy.optimize import linear_sum_assignment


@pytest.mark.parametrize("k", [1, 2, 5, 12])
def test_assignments_are_optimal(k, rng):
    costs = rng.normal(size=(200, k, k)).round(1)  # so that there are ties
    chosen, total = assign_all(costs)
    least = [cost[linear_sum_assignment(cost)].sum() for cost in costs]
    assert (np.sort(chosen, axis=1) == np.arange(k)).all()
    assert total == pytest.approx(sum(least))
    paid = np.take_along_axis(costs, chosen[..., None], axis=2).sum(axis=(1, 2))
    np.testing.assert_allclose(paid, least, atol=1e-12)


def test_rows_that_all_want_one_column(rng):
    costs = rng.random((200, 5, 5)) + 100 * np.arange(5)
    np.testing.assert_array_equal(assign_all(costs)[0], cheapest_orders(costs))


def test_ties_leave_the_labels_alone():
    np.testing.assert_array_equal(assign_all(np.ones((1, 6, 6)))[0], identity(1, 6))
