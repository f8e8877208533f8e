"""The sums that a pass over the rows gathers."""

import numpy as np
import pytest
from em_helpers import (
    as_given,
    as_parameters,
    moments_under,
    random_mixture,
    random_row_weights,
    random_rows,
)
from mixlens.em.kernels.block import BLOCK, load_block, workspace
from mixlens.em.kernels.compiler import REGISTER, kernel
from mixlens.em.kernels.e_step import expect
from mixlens.em.kernels.moments import add_moments
from mixlens.em.kernels.observe import begin_pass
from mixlens.em.kernels.simd import WIDTH
from mixlens.em.mixture.parameters import Moments
from oracles import e_step


def assert_moments(found, counts, offsets, products):
    # A diagonal form never reads the other products.
    used = np.eye(found.spec.n_columns) if found.spec.form.diagonal else 1
    np.testing.assert_allclose(found.counts, counts, rtol=1e-11, atol=1e-10)
    np.testing.assert_allclose(found.offsets, offsets, rtol=1e-11, atol=1e-10)
    np.testing.assert_allclose(found.products * used, products * used, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("n", "d"),
    [
        (1, 1),
        (REGISTER + 1, 4),
        (WIDTH - 1, 2),
        (WIDTH, 3),
        (WIDTH + 1, 5),
        (BLOCK - 1, 7),
        (BLOCK, 8),
        (BLOCK + 1, 9),
        (2 * BLOCK + 5, 13),
    ],
)
def test_likelihood_and_moments(n, d, gaps, weighted, form):
    values, mixture = random_rows(n, d, gaps), random_mixture(3, d, form == "VVI")
    row_weights = random_row_weights(n) if weighted else np.ones(n)
    data = as_given(values, row_weights if weighted else None)
    log_likelihood, moments = moments_under(data, as_parameters(mixture, form))
    expected = e_step.log_likelihood(values, *mixture, row_weights=row_weights)
    assert log_likelihood == pytest.approx(expected, rel=1e-12, abs=1e-12)
    assert_moments(moments, *e_step.moments(values, *mixture, row_weights))


def test_moments_stay_accurate_far_from_the_origin():
    values, mixture = random_rows(300, 4) + 1e8, random_mixture(2, 4)
    mixture = mixture._replace(means=mixture.means + 1e8)
    near = mixture._replace(means=mixture.means - 1e8)
    found = moments_under(as_given(values), as_parameters(mixture))[1]
    assert_moments(found, *e_step.moments(values - 1e8, *near))


@kernel
def _moments_of_imputed_rows(rows, factors, layout, work, moments):
    begin_pass(rows, factors, layout, work.gaps)
    load_block(rows, 0, rows.length, work)
    expect(factors, layout, rows, rows.length, work, True)
    add_moments(factors, layout, rows, True, rows.length, work, moments)


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize(("n", "d"), [(3, 2), (WIDTH + 1, 5), (BLOCK, 9)])
def test_missing_cells_may_be_simulated(n, d, form):
    values, noise = random_rows(n, d, gaps=True), random_rows(n, d, seed=1)
    mixture = random_mixture(2, d, form == "VVI")
    parameters = as_parameters(mixture, form)
    layout = parameters.spec.layout
    work, found = workspace(layout), Moments(parameters.spec, np.zeros(layout.size))
    work.noise[:, :n] = noise.T
    rows = as_given(values).rows
    _moments_of_imputed_rows(rows, parameters.factors(), layout, work, found.vector)

    r = e_step.e_step(values, *mixture)[1].T[..., None]
    c = np.array(
        [e_step.imputed(values, m, s, noise) - m for _, m, s in zip(*mixture, strict=True)]
    )
    assert_moments(found, r.sum(axis=(1, 2)), (r * c).sum(axis=1), (r * c).mT @ c)
