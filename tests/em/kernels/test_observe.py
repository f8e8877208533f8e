"""Completing the missing cells of a block."""

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, random_mixture, random_rows
from mixlens.em.kernels.block import BLOCK, MARGINAL_CONSTANT, load_block, workspace
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.layout import matrices
from mixlens.em.kernels.observe import begin_pass, centre_rows, complete_rows
from mixlens.em.kernels.simd import WIDTH
from oracles import e_step


@kernel
def _complete(rows, factors, layout, work, k):
    begin_pass(rows, factors, layout, work.gaps)
    load_block(rows, 0, rows.length, work)
    centre_rows(matrices(factors, layout)[k], work.values, work.centred, rows.length)
    complete_rows(work, k, rows.length)


def assert_completed(values, form):
    n, d = values.shape
    mixture = random_mixture(2, d, form == "VVI")
    parameters = as_parameters(mixture, form)
    layout = parameters.spec.layout
    work, joint = workspace(layout), e_step.log_joint(values, *mixture)
    for k in range(2):
        _complete(as_given(values).rows, parameters.factors(), layout, work, k)
        completed = e_step.conditional(values, mixture.means[k], mixture.covariances[k])[0]
        constant = joint[:, k] - e_step.log_joint(completed, *mixture)[:, k]
        np.testing.assert_allclose(work.centred[:, :n].T + mixture.means[k], completed, atol=1e-11)
        np.testing.assert_allclose(work.per_row[MARGINAL_CONSTANT, :n], constant, atol=1e-11)


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 3), (WIDTH + 1, 2), (BLOCK - 1, 5), (BLOCK, 9)])
def test_missing_cells_take_their_conditional_means(n, d, form):
    assert_completed(random_rows(n, d, gaps=True), form)


def test_every_pattern_of_four_columns():
    missing = np.arange(16)[:, None] >> np.arange(4) & 1
    assert_completed(np.where(missing, np.nan, random_rows(16, 4)), "VVV")
