"""The score, and results that come a few rows at a time."""

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, random_mixture, random_row_weights, random_rows
from mixlens.em.mixture.likelihood import evaluate_rows, score
from oracles.derivatives import gradient
from oracles.e_step import e_step, log_likelihood


@pytest.mark.parametrize("form", ["VVV", "VVI"])
@pytest.mark.parametrize(
    ("n", "d", "gaps_and_weights"), [(33, 1, False), (257, 5, False), (70, 3, True)]
)
def test_the_score_equals_finite_differences(n, d, gaps_and_weights, form):
    values, mixture = random_rows(n, d, gaps_and_weights), random_mixture(2, d, form == "VVI")
    row_weights = random_row_weights(n) if gaps_and_weights else np.ones(n)
    found = score(as_given(values, row_weights), as_parameters(mixture, form))

    def with_changed(**parts):
        return log_likelihood(values, *mixture._replace(**parts), row_weights=row_weights)

    expected = (
        gradient(lambda x: with_changed(weights=np.exp(x)), np.log(mixture.weights)),
        gradient(lambda x: with_changed(means=x), mixture.means),
        gradient(lambda x: with_changed(covariances=(x + x.mT) / 2), mixture.covariances),
    )
    slopes = found.weights, found.means, found.covariances
    free = (1, 1, np.eye(d) if form == "VVI" else 1)
    for ours, theirs, used in zip(slopes, expected, free, strict=True):
        np.testing.assert_allclose(ours * used, theirs * used, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_chunks_of_a_tall_stack_come_in_order_and_cover_every_row(threads):
    values, mixture = random_rows(1100, 2, gaps=True), random_mixture(3, 2)
    stack = as_parameters(mixture)[None][[0] * 700]
    chunks = list(evaluate_rows(as_given(values).rows, stack, threads=threads))
    log_density, membership = e_step(values, *mixture)
    assert len(chunks) > 3
    np.testing.assert_array_equal(np.r_[*(chunk.span for chunk in chunks)], np.arange(1100))
    for chunk in chunks:
        np.testing.assert_allclose(chunk.log_density[-1], log_density[chunk.span], atol=1e-12)
        np.testing.assert_allclose(chunk.membership[-1].T, membership[chunk.span], atol=1e-12)
