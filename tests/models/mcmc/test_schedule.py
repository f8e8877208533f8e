"""A whole run crosses between modes, converges, and says when it has not."""

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.em import EMMixture, FitWarning
from mixlens.em.core.context import Context
from mixlens.em.mixture.parameters import Components, Parameters
from mixlens.models import BayesianMixture, Prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.estimators.posterior import Sampling, sample_posterior
from mixlens.models.mcmc.modes import find_modes
from mixlens.models.mcmc.schedule import run_until_converged
from oracles.enumeration import in_one_column
from samples import blobs, features, fitted, ring
from scipy import special
from targets import target_for


def fit(X, k, seed, **settings):
    return BayesianMixture(k, random_state=seed, **settings).fit(X)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_mode_masses_are_right_when_every_chain_starts_in_the_smaller(rng):
    x = np.repeat([-10.0, -0.3, 10.0], 4) + np.tile([-0.3, -0.1, 0.1, 0.3], 3)
    X, prior = x[:, None], Prior(4, 0, 10, 10, 10.0)
    labels, logs = in_one_column(x, prior, 0)
    expected = special.softmax(logs)[labels[:, 0] == labels[:, 5]].sum()
    assert 0.6 < expected < 0.95

    target, context = target_for(X, 2, "full", prior, 0), Context(rng, budget=30)
    em = Components(*fitted(EMMixture(2, labels_init=x > -5).fit(X)))
    smaller = Parameters.from_user_units(target.spec, target.data.scaling, em)
    modes = find_modes(target, 4, context, None, thorough=True)
    chains = modes.chains(4)
    chains.points[:] = target.points_near(smaller[None])
    draws = run_until_converged(chains, modes, 1000)

    chances = next(target.predictor(draws.mixtures).chunks(X[[0, 5]])).membership
    together = draws.by_chain(chances.prod(axis=2).sum(axis=1, keepdims=True))
    assert together.mean() == pytest.approx(expected, abs=4 * standard_error(together)[0])


def test_every_chain_finds_all_six_groups():
    def finds_them(seed):
        X = ring(seed=seed)
        means = fit(X, 6, seed).idata_["posterior"]["means"].values.mean(axis=1)
        centres = X.reshape(6, -1, 2).mean(axis=1)
        return np.linalg.norm(means[:, :, None] - centres, axis=3).min(axis=1).max() < 0.2

    assert_rate(finds_them, at_least=3, of=3)


@pytest.mark.parametrize(
    ("name", "k"),
    [("far_apart", 2), ("ring_of_six", 6), ("same_first_mean", 2), ("missing_cells", 3)],
)
def test_reference_cases_converge_near_em(name, k):
    X = features(f"cases/{name}.csv")
    em_score = EMMixture(k, random_state=0).fit(X).score(X)

    def converges(seed):
        model = fit(X, k, seed)
        assert model.score(X) == pytest.approx(em_score, abs=0.08)
        if name == "far_apart":
            np.testing.assert_allclose(np.sqrt(model.covariances_), 1.1, atol=0.2)
        return model.converged_

    assert_rate(converges, at_least=3, of=3)


def test_tied_data_stay_above_the_floor():
    X = features("data/fishery.csv")

    def converges(seed):
        model = fit(X, 4, seed)
        assert model.idata_["posterior"]["covariances"].min() > (0.25 / 2) ** 2
        return model.converged_

    assert_rate(converges, at_least=3, of=3)


def test_a_group_on_the_floor_is_sampled():
    X = blobs(160, 2, 2)[0].round(1)
    X[X[:, 0] < np.median(X[:, 0]) - 2, 1] = -5.0

    def converges_there(seed):
        model = fit(X, 3, seed)
        return model.converged_ and 0.05**2 < model.covariances_[:, 1, 1].min() < 0.06**2

    assert_rate(converges_there, at_least=3, of=3)


def test_a_spent_budget_is_reported(seed):
    with pytest.warns(FitWarning, match=r"has not converged.*budget is spent"):
        model = fit(blobs(3000, 4, 1)[0], 5, seed, budget=0)
    assert not model.converged_
    assert not model.idata_["posterior"].attrs["converged"]


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_weights_too_small_for_a_float_keep_their_distribution(seed):
    X, a = np.random.default_rng(seed).normal(size=(50, 1)), 0.001
    target = target_for(X, 2, prior=Prior(concentration=a))
    draws = sample_posterior(target, Sampling(budget=0), Context.of(seed, 1)).draws
    # The spare weight is Beta(a, 50 + a), so -a times its log is nearly a unit exponential.
    exponential = draws.by_chain(a * np.abs(target.unconstrain(draws.unknowns)[:, :1]))
    assert exponential.mean() == pytest.approx(1, abs=0.01 + 4.5 * standard_error(exponential)[0])
    assert draws.mixtures.weights.min() > 0
