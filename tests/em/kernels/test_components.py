"""A component's factors, and its density."""

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, random_mixture, random_rows
from mixlens.em.kernels.block import BLOCK
from mixlens.em.mixture.likelihood import log_densities
from oracles import e_step


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 9, 40])
def test_factors(d, form):
    mixture = random_mixture(3, d, form == "VVI")
    parameters = as_parameters(mixture, form)
    constants, means, roots = parameters.with_vector(parameters.factors()).components
    expected_roots, expected_constants = e_step.factors(mixture.weights, mixture.covariances)
    np.testing.assert_allclose(roots, expected_roots, atol=1e-12)
    np.testing.assert_allclose(constants, expected_constants, atol=1e-12)
    np.testing.assert_array_equal(means, mixture.means)


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize("d", [*range(1, 10), 12, 13, 33])
def test_log_joint_on_either_side_of_each_tile(d, form):
    # A lone component's log density is its log joint. Its weight need not be 1.
    mixture = random_mixture(1, d, form == "VVI")._replace(weights=np.array([0.3]))
    values = random_rows(BLOCK + 3, d)
    found = log_densities(as_given(values).rows, as_parameters(mixture, form))
    np.testing.assert_allclose(found, e_step.log_joint(values, *mixture)[:, 0], rtol=1e-12)


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize("k", range(3))
@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("weights", -0.1),
        ("weights", np.nan),
        ("covariances", 0.0),
        ("covariances", np.diag([1.0, -1.0])),
        ("covariances", np.nan),
    ],
)
def test_one_invalid_component_marks_its_whole_mixture_and_no_other(part, value, k, form):
    stack = as_parameters(random_mixture(3, 2, diagonal=True), form)[None][[0, 0, 0]]
    getattr(stack, part)[1, k] = value
    factors = stack.factors()
    assert np.isnan(factors[1]).all()
    assert np.isfinite(factors[[0, 2]]).all()
