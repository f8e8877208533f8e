"""Each basin's share of the posterior, against plain EM from the same draws."""

from types import SimpleNamespace

import numpy as np
import pytest
from mixlens.analysis import compare
from mixlens.analysis.checks.basins import UNKNOWN, Basins, explore_basins
from mixlens.analysis.core.shares import share_in_words
from mixlens.em.core.context import Context
from mixlens.em.mixture.parameters import Components, Parameters
from mixlens.em.search.maximum import find_optima
from mixlens.em.search.problem import Problem
from samples import PETALS

# Of the three leading optima. mclust and scikit-learn reach the last.
PEAKS = np.array([-134.136, -134.377, -135.311])
# The pass between the first two, at -134.407. About one draw in 10,000 climbs to it.
SADDLE = Components(
    np.array([[0.3313574, 0.3971415, 0.2715011]]),
    np.array([[[1.4610075, 0.2442296], [4.6839554, 1.4430148], [5.206945, 2.0085554]]]),
    np.array(
        [
            [
                [[0.0294699, 0.0056942], [0.0056942, 0.0103619]],
                [[0.9057827, 0.2835586], [0.2835586, 0.1036151]],
                [[0.2475388, 0.1383724], [0.1383724, 0.1064646]],
            ]
        ]
    ),
)


def leading(result):
    return result.optima[result.optima["posterior_mass"] > 0.01].reset_index()


def plain_em(X, weights, means, covariances):
    """The log-likelihood at which each of a stack of mixtures ends, with no floor or shortcut."""
    (n, d), ends, running = X.shape, np.full(len(weights), -np.inf), np.arange(len(weights))
    squares = (X[:, :, None] * X[:, None]).reshape(n, -1)
    while len(running):
        precisions = np.linalg.inv(covariances)
        slopes = (precisions @ means[..., None])[..., 0]
        constants = (slopes * means).sum(axis=-1) + np.linalg.slogdet(2 * np.pi * covariances)[1]
        quadratic = precisions.reshape(*weights.shape, -1) @ squares.T + constants[..., None]
        joint = weights[..., None] * np.exp(slopes @ X.T - quadratic / 2)
        density = joint.sum(axis=1, keepdims=True)
        now, membership = np.log(density).sum(axis=(1, 2)), joint / density
        counts = membership.sum(axis=-1, keepdims=True)
        weights, means = counts[..., 0] / n, membership @ X / counts
        covariances = (membership @ squares / counts).reshape(*weights.shape, d, d)
        covariances -= means[..., None] * means[..., None, :]
        go_on = (now - ends[running] > 1e-7) & (np.linalg.det(covariances) > 1e-12).all(axis=1)
        ends[running] = now
        running, weights, means, covariances = (
            each[go_on] for each in (running, weights, means, covariances)
        )
    return ends


@pytest.fixture(scope="module")
def optima(petals):
    target = petals.posterior.target
    return find_optima(Problem.checked(target.data, target.spec), Context.of(0, 1))


@pytest.fixture(scope="module")
def climbs(petals, optima):
    """For each followed draw and each peak: whether we end there, and whether plain EM does."""
    target, draws = petals.posterior.target, petals.posterior.draws
    optima, basins = explore_basins(optima, draws, threads=1)
    ours = np.asarray(optima.log_likelihoods)[basins.optimum]
    plain = plain_em(PETALS, *draws.mixtures[basins.followed].in_user_units(target.data.scaling))
    return tuple(np.abs(ends[:, None] - PEAKS) < 0.005 for ends in (ours, plain))


def test_a_draw_climbs_to_where_plain_em_does(climbs):
    ours, plain = climbs
    assert (ours == plain).all(axis=1).mean() > 0.97  # a long step can cross a ridge


def test_basin_masses_are_plain_ems(petals, climbs):
    optima, plain = leading(petals), climbs[1]
    assert len(plain) == petals.facts["basin_draws"]
    np.testing.assert_allclose(optima["log_likelihood"], PEAKS, atol=1e-3)
    np.testing.assert_allclose(optima["posterior_mass"], plain.mean(axis=0), atol=0.015)


def test_basin_masses_repeat_within_their_error(petals):
    first, second = leading(petals), leading(compare(PETALS, 3, random_state=1))
    error = np.hypot(first["posterior_mass_se"], second["posterior_mass_se"])
    assert (np.abs(first["posterior_mass"] - second["posterior_mass"]) < 4 * error).all()


def test_a_saddle_is_not_listed_as_an_optimum(optima):
    weights, means, covariances = (np.repeat(each, 8, axis=0) for each in SADDLE)
    nudged = means + np.random.default_rng(0).normal(0, 0.01, means.shape)
    assert (plain_em(PETALS, weights, nudged, covariances) > -134.38).any()

    problem = optima.problem
    mixtures = Parameters.from_user_units(problem.spec, problem.data.scaling, SADDLE)
    one_draw = SimpleNamespace(mixtures=mixtures, thinned=lambda most: np.arange(1))
    found = explore_basins(optima, one_draw, threads=1)[0]
    assert not np.isclose(found.log_likelihoods, -134.407, rtol=0, atol=0.005).any()


def four_chains(n_unweighed_modes=0):
    return SimpleNamespace(
        by_chain=lambda values: values.reshape(4, -1, values.shape[1]),
        n_unweighed_modes=n_unweighed_modes,
    )


def test_a_climb_that_fails_counts_towards_no_optimum():
    basins = Basins(np.arange(40), np.resize([0, 1, 1, UNKNOWN, UNKNOWN], 40))
    assert basins.masses(four_chains(), np.eye(2, dtype=bool))[0].tolist() == [0.2, 0.4]


@pytest.mark.parametrize(("ends", "unweighed"), [([0, 0, 0, 1], 0), ([0, 0, 0, 0], 1)])
def test_chains_that_do_not_mix_give_no_mass(ends, unweighed):
    basins = Basins(np.arange(28), np.repeat(ends, 7))
    masses = basins.masses(four_chains(unweighed), np.eye(2, dtype=bool))
    assert set(map(share_in_words, *masses, strict=True)) == {"an unknown share"}
