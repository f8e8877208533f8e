"""The costs of relabelling by the parameters alone."""

import numpy as np
import pytest
from mixlens.models.core.settings import SETTINGS
from mixlens.models.labels import by_parameters
from oracles import relabelling as oracle


@pytest.mark.parametrize("n_features", [1, 8, 19])  # their terms are multiplied eight at a time
def test_costs_are_student_log_densities(n_features, rng):
    values = rng.standard_cauchy((20, 3, n_features))
    centres, variances = rng.normal(size=(3, n_features)), rng.uniform(0.1, 3, (3, n_features))
    expected = oracle.student_costs(values, centres, variances, SETTINGS.relabelling.dof)
    # The public functions fit the centres too, and show only the cheapest orders.
    np.testing.assert_allclose(
        by_parameters._costs(values, centres, variances), expected, atol=1e-10
    )


def test_the_pivot_method_finds_the_nearest_permutation(rng):
    values = rng.normal(size=(50, 4, 3)) + 1000
    distances = np.square(values[:, None] - values[7][:, None]).sum(axis=3)
    expected = oracle.cheapest_orders(distances)
    np.testing.assert_array_equal(by_parameters.by_pivot(values, 7), expected)


def test_only_a_pair_that_is_alike_may_be_swapped(rng):
    chances = by_parameters.swap_chances(rng.normal([[0], [0], [100]], 1, (2000, 3, 1)))
    np.testing.assert_allclose(chances.mean(axis=0), [0.5, 0, 0], atol=0.01)
