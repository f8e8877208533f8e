"""Every mode that could hold mass is weighed, or the fit says that it has not converged."""

import warnings

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.analysis.scripts.bench import modes_trial
from mixlens.em.core.context import Context
from mixlens.models import BayesianMixture, Prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.estimators.posterior import Posterior, Sampling
from mixlens.models.mcmc import schedule
from mixlens.models.mcmc.islands import islands_of
from mixlens.models.mcmc.jumps import Proposal
from mixlens.models.mcmc.modes import find_modes
from mixlens.models.mcmc.region import Template
from samples import blobs, features
from targets import target_for

TWENTY_SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 20))]


def mirrored(n_each, d, rng):
    """Four groups at the corners of a square. Swapping the first two columns changes nothing."""
    corners = np.repeat([[4, 4], [-4, -4], [4, -4], [4, -4]], n_each // 2, axis=0)
    half = rng.normal(size=(len(corners), d))
    half[:, :2] += corners
    return np.vstack([half, half[:, [1, 0, *range(2, d)]]])


def assert_both_modes_are_even(model):
    means = model.idata_["posterior"]["means"].values
    parts_first = (np.ptp(means[..., 0], axis=2) > np.ptp(means[..., 1], axis=2))[..., None] * 1.0
    assert 0 < parts_first.mean() < 1
    assert parts_first.mean() == pytest.approx(0.5, abs=4.5 * standard_error(parts_first)[0])


@pytest.mark.parametrize(("form", "d"), [("full", 2), ("full", 10), ("tied", 6), ("diag", 12)])
def test_mirror_modes_get_equal_mass(form, d, rng):
    model = BayesianMixture(2, covariance_type=form, random_state=rng).fit(mirrored(60, d, rng))
    assert model.converged_
    assert_both_modes_are_even(model)


@pytest.mark.parametrize("seed", TWENTY_SEEDS)
def test_the_reference_mirror(seed):
    model = BayesianMixture(2, random_state=seed).fit(features("cases/mirror.csv"))
    assert model.converged_
    assert_both_modes_are_even(model)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_with_too_few_components_runs_agree_or_say_that_modes_are_unweighed():
    X = features("cases/too_few_components.csv")
    models = [BayesianMixture(4, random_state=seed).fit(X) for seed in range(2)]
    gap = np.ptp([model.co_clustering(X[:60]) for model in models], axis=0).max()
    unweighed = [model.diagnostics_["unweighed_modes"] > 0 for model in models]
    assert gap < 0.15 or any(unweighed)  # five errors, at an ESS of 400
    assert [model.converged_ for model in models] == [not each for each in unweighed]


@pytest.mark.slow
def test_generated_symmetric_tables_never_converge_on_wrong_masses():
    with warnings.catch_warnings(action="ignore"):
        assert_rate(lambda seed: not modes_trial(seed)["converged, with the wrong masses"], 12, 12)


def test_chains_that_agree_in_one_mode_have_not_converged(monkeypatch, rng):
    target = target_for(mirrored(200, 2, rng), 2)
    modes = find_modes(target, 4, Context(rng, budget=0.0), None, thorough=True)
    assert len(modes.distinct) == 2
    chains = modes.chains(4)
    chains.points[:] = modes.distinct[0].end

    def without_jumps(chains, modes, known, ess):
        template = Template.of(modes.distinct[0].unknowns.mixtures)
        chains.move_into(template)
        return template, Proposal.none()

    monkeypatch.setattr(schedule, "_adapt", without_jumps)
    posterior = Posterior(target, schedule.run_until_converged(chains, modes, 1000), Sampling())
    assert posterior.draws.convergence.passed
    assert not posterior.converged
    assert "they have not been weighed" in posterior.caution
    assert not posterior.tree["posterior"].attrs["converged"]


def test_each_chain_starts_in_the_labelling_of_its_own_search():
    def differ(seed):
        tree = BayesianMixture(4, draws=400, random_state=seed).fit(blobs(200, 2, 4, 12)[0]).idata_
        return len(np.unique(tree["relabelling"]["permutation"].values[:, 0], axis=0)) > 1

    assert_rate(differ, at_least=3, of=3)


@pytest.mark.parametrize("sizes", [[900], [500, 400], [700, 150, 30]])
def test_islands_are_parted_and_one_cloud_is_not(sizes, rng):
    # No one coordinate shows a gap: each island is 3 sds away in 30 of the 200.
    centres = 3.0 * (np.arange(200) // 30 == np.arange(len(sizes))[:, None])
    points = rng.standard_t(12, size=(sum(sizes), 200)) + np.repeat(centres, sizes, axis=0)
    found = islands_of(np.repeat(rng.permutation(points), 2, axis=0))
    assert sorted(len(island) // 2 for island in found) == sorted(sizes)


@pytest.mark.parametrize("n_far", [1, 2])
def test_a_mode_that_rests_on_a_few_far_rows_is_weighed(n_far, rng):
    X = rng.normal(size=(400 + n_far, 2))
    X[:200, 0] += 6
    X[400:, 1] += 40  # which costs a component that holds them far more than merging the groups
    prior = Prior(
        mean=X.min(0) + np.ptp(X, 0) / 2, mean_sd=np.ptp(X, 0)
    )  # the default ignores them
    model = BayesianMixture(2, prior=prior, random_state=rng).fit(X)
    assert model.converged_
    assert model.weights_.min() == pytest.approx((n_far + 2) / (len(X) + 4), rel=0.2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("seed", range(6))
def test_more_equal_modes_than_one_search_finds_are_all_visited(seed):
    group = np.random.default_rng(seed).normal(size=(40, 11)) + 10 * (np.arange(11) == 0)
    X = np.vstack([np.roll(group, step, axis=1) for step in range(11)])
    model = BayesianMixture(2, covariance_type="diag", random_state=seed).fit(X)
    means = np.concatenate(model.idata_["posterior"]["means"].values)
    sides = means[:, 0] > means[:, 1]
    dealings, visits = np.unique(sides ^ sides[:, :1], axis=0, return_counts=True)
    images = [np.roll(dealings[visits.argmax()], step) for step in range(11)]
    visited = [(dealings == image ^ image[0]).all(axis=1).any() for image in images]
    assert all(visited) or not model.converged_
