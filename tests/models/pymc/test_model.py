"""The PyMC model works with PyMC's and ArviZ's own tools."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from geweke import FORMS
from mixlens.models import BayesianMixture, build_model
from samples import blobs, log_likelihood, with_gaps
from scipy import stats

X = blobs(40, 3, 2)[0] * [1, 30, 0.01] + 5
pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_draws_work_with_pymc_and_arviz(form, seed):
    rows = with_gaps(X, 0.05) if form == "full" else X
    fit = BayesianMixture(2, covariance_type=form, draws=100, chains=2, random_state=seed).fit(rows)
    tree = fit.idata_
    mixtures = [tree["posterior"][name].values for name in ("weights", "means", "covariances")]
    pm.compute_log_likelihood(tree, model=fit.model_, progressbar=False)
    first = log_likelihood(rows, *(values[0, 0] for values in mixtures))
    assert tree["log_likelihood"]["x"][0, 0].sum() == pytest.approx(first)
    assert -40 < az.loo(tree).elpd - fit.score_samples(rows).sum() < 0

    new = pm.sample_posterior_predictive(tree, fit.model_, progressbar=False, random_seed=seed)
    found = new["posterior_predictive"]["x"].values
    misses = (found - mixtures[0][..., None, :] @ mixtures[1]).reshape(-1, 3)
    assert (np.abs(misses.mean(axis=0)) < 4.5 * stats.sem(misses)).all()
    np.testing.assert_allclose(found[..., 1].mean(), (fit.weights_ @ fit.means_)[1], rtol=0.05)


def test_a_prior_of_the_users_own_replaces_ours():
    def means():
        return pm.StudentT("means", nu=3, mu=5, sigma=100, dims=("component", "feature"))

    model = build_model(X, 2, means=means)
    assert "StudentT" in type(model["means"].owner.op).__name__
    assert np.isfinite(model.compile_logp()(model.initial_point()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("k", [1, 2])
def test_prior_predictive_draws_have_the_datas_shape(form, k, seed):
    found = pm.sample_prior_predictive(3, build_model(X, k, covariance_type=form), random_seed=seed)
    assert found["prior_predictive"]["x"].shape == (1, 3, *X.shape)
