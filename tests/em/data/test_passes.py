"""A long table is cut into chunks, in any memory order and on any number of threads."""

import numpy as np
import pytest
from em_helpers import (
    as_parameters,
    moments_under,
    prepared,
    random_mixture,
    random_row_weights,
    random_rows,
)
from oracles import e_step


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n", [4095, 4097, 70_001])
def test_chunks_cover_each_standardised_row_once(n, order):
    values = np.asarray(random_rows(n, 3) * [1, 50, 0.1] + [0, 7, -3], order=order)
    data, mixture = prepared(values, 1 + random_row_weights(n)), random_mixture(2, 3)
    (log_likelihood, moments), on_threads = (
        moments_under(data, as_parameters(mixture), threads) for threads in (1, 3)
    )
    standard = data.scaling.standardise(values)
    expected = e_step.log_likelihood(standard, *mixture, row_weights=data.counts)
    assert log_likelihood == on_threads[0] == pytest.approx(expected, rel=1e-12)
    np.testing.assert_array_equal(moments.vector, on_threads[1].vector)
    products = e_step.moments(standard, *mixture, data.counts)[2]
    np.testing.assert_allclose(moments.products, products, atol=1e-12 * n)
