"""Each row's log density and memberships."""

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, random_mixture, random_row_weights, random_rows
from mixlens.em.kernels.block import BLOCK
from mixlens.em.kernels.simd import WIDTH
from mixlens.em.mixture.likelihood import evaluate_rows
from mixlens.em.mixture.parameters import Parameters
from oracles.e_step import e_step


def evaluate(values, stack, row_weights=None):
    (chunk,) = evaluate_rows(as_given(values, row_weights).rows, stack)
    return chunk.log_density, chunk.membership.mT


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [
        (1, 1, 1),
        (WIDTH - 1, 2, 2),
        (WIDTH, 3, 3),
        (WIDTH + 1, 4, 5),
        (BLOCK - 1, 5, 2),
        (BLOCK, 1, 9),
        (BLOCK + 1, 8, 3),
        (2 * BLOCK + 5, 9, 2),
    ],
)
def test_each_mixture_of_a_stack(n, d, k, gaps, form):
    values, row_weights = random_rows(n, d, gaps), random_row_weights(n)
    mixtures = [random_mixture(k, d, form == "VVI", seed) for seed in range(2)]
    stack = Parameters.join([as_parameters(mixture, form) for mixture in mixtures])
    log_density, membership = map(
        np.array, zip(*(e_step(values, *m) for m in mixtures), strict=True)
    )
    for given, factor in [(None, 1.0), (row_weights, row_weights[:, None])]:
        found = evaluate(values, stack, given)
        np.testing.assert_allclose(found[0], log_density, atol=1e-11)
        np.testing.assert_allclose(found[1], membership * factor, atol=1e-11)


def test_rows_whose_density_underflows():
    values, mixture = random_rows(40, 3) * np.logspace(1, 8, 40)[:, None], random_mixture(3, 3)
    log_density, membership = evaluate(values, as_parameters(mixture)[None])
    expected = e_step(values, *mixture)
    np.testing.assert_allclose(log_density[0], expected[0], rtol=1e-12)
    np.testing.assert_allclose(membership[0], expected[1], atol=1e-9)


@pytest.mark.parametrize("k", range(3))
def test_a_component_of_weight_zero_is_as_if_absent(k):
    values, mixture = random_rows(40, 2), random_mixture(3, 2)
    mixture.weights[k], others = 0.0, np.arange(3) != k
    log_density, membership = evaluate(values, as_parameters(mixture)[None])
    expected = e_step(values, *mixture.at(others))
    np.testing.assert_allclose(log_density[0], expected[0], rtol=1e-12)
    np.testing.assert_allclose(membership[0][:, others], expected[1], atol=1e-12)
    assert membership[0, :, k].max() < 1e-100


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("k", range(3))
def test_an_invalid_mixture_has_no_density(k, gaps):
    mixture = random_mixture(3, 2)
    mixture.covariances[k] = [[1, 2], [2, 1]]
    assert np.isnan(evaluate(random_rows(40, 2, gaps), as_parameters(mixture)[None])[0]).all()
