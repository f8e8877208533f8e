"""The PyMC model declares the density that the compiled sampler follows."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from geweke import FORMS
from mixlens.em.blocks import workspace
from mixlens.models import BayesianMixture, Prior, build_model
from mixlens.models.chain import weigh
from mixlens.models.inference_data import variables
from mixlens.models.nuts import value_point
from mixlens.models.proposal import spare_for, template_of, without_jumps
from mixlens.models.target import Target
from samples import blobs, log_likelihood, with_gaps

X = blobs(40, 3, 2)[0] * [1, 30, 0.01] + 5


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("awkward", [False, True])
def test_log_densities_are_equal_at_random_points(form, awkward):
    rng = np.random.default_rng(0)
    rows, counts = (with_gaps(X), np.arange(40) % 3) if awkward else (X, None)
    prior = Prior(dof=5.5, scale=np.cov(X.T)) if awkward else Prior()
    resolution = [0.5, 9, 0.002]
    target = Target.of(rows, 3, form, prior, resolution, counts)
    model = build_model(
        rows, 3, covariance_type=form, prior=prior, resolution=resolution, sample_weight=counts
    )
    logp = model.compile_logp()
    for point in rng.normal(size=(3, 1, target.size)) / 2:
        mixtures, scales = target.constrain(point)
        proposal, ours = without_jumps(template_of(mixtures)), np.zeros((2, 1))
        work = target.state(), workspace(3, 3), spare_for(target, proposal)
        with np.errstate(all="ignore"):
            weigh(target.data.rows, target.model, proposal, rng, False, point, *work, *ours)
        values = {
            name: value for name, (_, value) in variables(target, mixtures[0], scales[0]).items()
        }
        # PyMC centres the log weights where the sampler divides by the last: a Jacobian of K.
        expected = logp(value_point(model, values)) - np.log(3)
        assert ours[0, 0] + target.data.log_jacobian == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_draws_work_with_pymc_and_arviz(form):
    rows = with_gaps(X, 0.05) if form == "full" else X
    fit = BayesianMixture(2, covariance_type=form, draws=100, chains=2, random_state=0).fit(rows)
    pm.compute_log_likelihood(fit.idata_, model=fit.model_, progressbar=False)
    first = [
        fit.idata_["posterior"][name].values[0, 0] for name in ("weights", "means", "covariances")
    ]
    assert fit.idata_["log_likelihood"]["x"][0, 0].sum() == pytest.approx(
        log_likelihood(rows, *first)
    )
    assert -40 < az.loo(fit.idata_).elpd - fit.score_samples(rows).sum() < 0
    new = pm.sample_posterior_predictive(fit.idata_, fit.model_, progressbar=False, random_seed=0)
    expected = fit.weights_ @ fit.means_
    np.testing.assert_allclose(
        new["posterior_predictive"]["x"].mean(("chain", "draw", "row"))[1], expected[1], rtol=0.05
    )


def test_a_prior_of_the_users_own_replaces_ours():
    def means():
        return pm.StudentT("means", nu=3, mu=5, sigma=100, dims=("component", "feature"))

    model = build_model(X, 2, means=means)
    assert "StudentT" in type(model["means"].owner.op).__name__
    assert np.isfinite(model.compile_logp()(model.initial_point()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("k", [1, 2])
def test_prior_predictive_draws_have_the_datas_shape(form, k):
    found = pm.sample_prior_predictive(3, build_model(X, k, covariance_type=form), random_seed=0)
    assert found["prior_predictive"]["x"].shape == (1, 3, *X.shape)
