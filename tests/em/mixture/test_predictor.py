"""Predictions and simulated rows, in the user's units."""

import numpy as np
import pytest
from em_helpers import fit
from mixlens.em import EMMixture
from samples import blobs, fitted, log_joint, with_gaps
from scipy import special


@pytest.mark.parametrize("form", ["full", "diag"])
def test_predictions_with_missing_cells_equal_scipys(form):
    X, labels = blobs(600, 6, gap=3)
    X = with_gaps(X, 0.3)
    X[5] = np.nan
    # Run to its end, EM may reach a covariance too near singular for SciPy.
    model = EMMixture(3, covariance_type=form, labels_init=labels, tol=0, max_iter=5).fit(X)
    joint = log_joint(X, *fitted(model))
    np.testing.assert_allclose(model.score_samples(X), special.logsumexp(joint, 1), atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(X), special.softmax(joint, 1), atol=1e-10)
    assert model.log_likelihood_ == pytest.approx(model.score_samples(X).sum())
    assert model.n_empty_rows_ == np.isnan(X).all(axis=1).sum()


def test_samples_follow_the_fit():
    model = fit(blobs()[0])
    X, labels = model.sample(60_000)
    for k, (weight, mean, covariance) in enumerate(zip(*fitted(model), strict=True)):
        error = np.sqrt(covariance.diagonal() / (60_000 * weight))
        assert (np.abs(X[labels == k].mean(axis=0) - mean) < 5 * error).all()
        np.testing.assert_allclose(np.cov(X[labels == k].T), covariance, atol=0.08)
