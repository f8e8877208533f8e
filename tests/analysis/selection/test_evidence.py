"""The evidence and leave-one-out prediction, against exact values and ArviZ."""

import arviz_stats as azs
import numpy as np
import pytest
import xarray as xr
from mixlens.analysis import compare, select
from mixlens.analysis.selection.evidence import leave_one_out
from mixlens.em.core.context import Context
from mixlens.models import BayesianMixture, Prior
from mixlens.models.estimators.posterior import Sampling, sample_posterior
from samples import blobs, log_joint
from scipy.special import logsumexp
from targets import target_for


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_equals_arvizs():
    X = blobs(40, 2, 2)[0]
    posterior = sample_posterior(target_for(X, 2), Sampling(draws=300), Context.of(0, None))
    tree = posterior.tree.copy()
    draws = [
        np.concatenate(tree["posterior"][name].values)
        for name in ("weights", "means", "covariances")
    ]
    pointwise = np.array(
        [logsumexp(log_joint(X, *each), axis=1) for each in zip(*draws, strict=True)]
    )
    tree["log_likelihood"] = xr.Dataset(
        {"x": (("chain", "draw", "row"), pointwise.reshape(4, 300, -1))}
    )
    found = leave_one_out(posterior.target.predictor(posterior.draws.mixtures), X)[0]
    assert found.sum() == pytest.approx(azs.loo(tree, reff=1).elpd)


def test_the_posterior_of_k_follows_from_the_evidence_of_each_fit():
    X = blobs(60, 1, 2)[0]
    table = select(X, 3, covariance_types=["full"], bayes=True).bayes
    fits = [BayesianMixture(k, random_state=1).fit(X) for k in (1, 2, 3)]
    expected, errors = np.transpose([fit.log_evidence() for fit in fits])
    # As odds against K = 2, which do not depend on how the column is normalised.
    found = np.log(table["posterior_probability"] / table["posterior_probability"][1])
    errors = np.hypot(errors, table["evidence_se"])
    assert (np.abs(found - (expected - expected[1])) < 5 * np.hypot(errors, errors[1])).all()
    assert table["posterior_probability"][1] == pytest.approx(
        np.exp(table["log_evidence"][1] - logsumexp(table["log_evidence"]))
    )


def test_the_evidence_is_under_the_users_prior():
    X, prior = blobs(60, 1, 2)[0], Prior(mean_sd=1e4)
    expected, error = BayesianMixture(2, prior=prior, random_state=1).fit(X).log_evidence()
    result = compare(X, covariance_type="full", prior=prior, draws=100)
    line = result.tables["evidence"].set_index("n_components").loc[2]
    assert line["log_evidence"] == pytest.approx(
        expected, abs=5 * np.hypot(error, line["evidence_se"])
    )
