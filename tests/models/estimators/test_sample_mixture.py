"""NUTS with jumps finds the posterior that other routes find, and says when it has not."""

import numpy as np
import pymc as pm
import pytest
from mixlens.analysis import compare
from mixlens.em import FitWarning
from mixlens.models import BayesianMixture, MvNormalMixture, build_model, sample_mixture
from mixlens.models.core.convergence import standard_error
from samples import PETALS, blobs
from scipy import stats
from user_models import with_lkj_factors, with_sds

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def long_run():
    return BayesianMixture(3, draws=20_000, random_state=99).fit(PETALS)


def summaries(posterior):
    """(chain, draw, value), with each draw's components in order of their first mean."""
    weights, means, covariances = (posterior[n].values for n in ("weights", "means", "covariances"))
    each = np.concatenate([weights[..., None], means, covariances.reshape(*weights.shape, -1)], 3)
    ordered = np.take_along_axis(each, means[..., :1].argsort(axis=2), axis=2)
    return ordered.reshape(*weights.shape[:2], -1)


def assert_same_means(found, expected, importance=1.0):
    importance = importance / np.mean(importance)
    mean = (expected * importance).mean(axis=(0, 1))
    error = np.hypot(standard_error(found), standard_error((expected - mean) * importance))
    assert (np.abs(found.mean(axis=(0, 1)) - mean) < 4.5 * error).all()


def basin_masses(result):
    optima = result.optima.set_index(result.optima["log_likelihood"].round(1))
    return (
        optima.loc[[-134.1, -134.4, -135.3], ["posterior_mass", "posterior_mass_se"]].to_numpy().T
    )


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(s, marks=pytest.mark.thorough) for s in range(2, 10))]
)
def test_nuts_converges_on_iris_and_agrees_with_the_tuned_sampler(seed, long_run):
    nuts = compare(PETALS, 3, sampler="nuts", random_state=seed)
    assert nuts.bayes.converged_
    assert nuts.bayes.diagnostics_["divergences"] == 0
    assert_same_means(*(summaries(each.idata_["posterior"]) for each in (nuts.bayes, long_run)))
    (found, error), (expected, its_error) = map(
        basin_masses, (nuts, compare(PETALS, 3, random_state=seed + 100))
    )
    assert (np.abs(found - expected) < 4.5 * np.hypot(error, its_error)).all()


def test_student_t_priors_on_the_means_agree_with_a_long_run_that_is_reweighted(long_run, seed):
    centre, width = np.array([5.0, 1.7]), np.array([0.3, 0.12])

    def means():
        return pm.StudentT("means", nu=3, mu=centre, sigma=width, dims=("component", "feature"))

    trace = sample_mixture(build_model(PETALS, 3, means=means), draws=2000, random_seed=seed)
    assert trace["posterior"].attrs["converged"]
    drawn, prior = long_run.idata_["posterior"]["means"].values, long_run.prior_
    log_ratio = stats.t(3, centre, width).logpdf(drawn)
    log_ratio -= stats.norm(prior.mean, prior.mean_sd).logpdf(drawn)
    both = summaries(trace["posterior"]), summaries(long_run.idata_["posterior"])
    assert_same_means(*both, np.exp(log_ratio.sum(axis=(2, 3)))[..., None])
    with pytest.raises(AssertionError):  # so the prior mattered
        assert_same_means(*both)


def test_modes_that_a_prior_favours_unevenly_get_their_exact_masses(rng):
    """Two labellings of two far groups. Their odds are a ratio of beta functions."""
    X, labels = blobs(40, 2, 2, gap=12)
    concentration, sizes = np.array([2, 3.5]), np.bincount(labels)
    trace = sample_mixture(with_sds(X, 2, X.mean(axis=0), concentration), random_seed=rng)
    assert trace["posterior"].attrs["converged"]
    in_order = np.diff(trace["raw_posterior"]["mu"].values[..., 0], axis=2) > 0
    chances = stats.betabinom(40, *concentration).pmf(sizes)
    error = standard_error(in_order * 1.0)[0]
    assert in_order.mean() == pytest.approx(chances[0] / chances.sum(), abs=4.5 * error)
    assert abs(in_order.mean() - 0.5) > 4.5 * error


def test_families_of_variables_are_relabelled_together(seed):
    X = blobs(150, 2, 3)[0]
    trace = sample_mixture(with_lkj_factors(X, 3), draws=500, chains=6, random_seed=seed)
    posterior, mixture = trace["posterior"], trace["mixture"]
    assert posterior.attrs["converged"]
    assert len(np.unique(trace["relabelling"]["permutation"].values[:, 0], axis=0)) > 1
    for k in range(3):
        np.testing.assert_allclose(posterior[f"mu_{k}"], mixture["means"][:, :, k])
        variances = mixture["covariances"].values[:, :, k].diagonal(0, 2, 3)
        np.testing.assert_allclose(posterior[f"chol_{k}_stds"] ** 2, variances)


def test_divergences_count_against_convergence(seed):
    X = blobs(60, 2, 2)[0]
    with pm.Model():
        means = pm.Normal("mu", X.mean(axis=0), 10, shape=(2, 2))
        MvNormalMixture("x", pm.Dirichlet("w", [2, 2]), means, np.eye(2), observed=X)
        # Every trajectory that meets this wall diverges, though the draws are sound.
        pm.Potential("wall", pm.math.switch(pm.Normal("aside") > 2, -np.inf, 0))
        with pytest.warns(FitWarning, match="NUTS diverged in"):
            trace = sample_mixture(random_seed=seed)
    assert not trace["posterior"].attrs["converged"]
    assert trace["sample_stats"]["diverging"].any()
