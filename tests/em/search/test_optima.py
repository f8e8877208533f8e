"""Telling optima apart, and ranking them."""

from dataclasses import replace

import numpy as np
import pytest
from em_helpers import as_parameters, problem_of
from mixlens.em.mixture.parameters import Parameters
from mixlens.em.search.given_start import start_from_labels
from mixlens.em.search.optima import Optima, separation, signatures
from mixlens.em.search.runs import Runs, run_em
from samples import PETALS, SPECIES, blobs

MEANS = np.array([[-1.0, 0.0], [0.2, 1.0], [1.0, -0.5]])


@pytest.fixture
def problem():
    return problem_of(blobs()[0], 3)


def runs_ending_at(means, log_likelihoods):
    stack = as_parameters((1 / np.shape(means)[1], np.array(means), 0.1 * np.eye(2)))
    n = len(stack)
    return Runs(stack, np.array(log_likelihoods, float), np.arange(n), np.ones(n, bool))


def are_one_optimum(problem, means, log_likelihoods=(-500, -500)):
    return separation(*signatures(problem, runs_ending_at(means, log_likelihoods))) <= 1


def test_labels_and_small_errors_do_not_make_another_optimum(problem):
    assert are_one_optimum(problem, [MEANS, MEANS[[2, 0, 1]] + 0.01], [-500, -500.00005])


def test_another_likelihood_or_one_moved_mean_does(problem):
    assert not are_one_optimum(problem, [MEANS, MEANS], [-500, -500.001])
    assert not are_one_optimum(problem, [MEANS, MEANS + np.outer([0, 0, 1], [0.5, 0])])


@pytest.mark.parametrize(
    "mirror", [np.diag([1, -1]), np.diag([-1, 1]), np.eye(2)[::-1], -np.eye(2)]
)
def test_mirror_images_of_equal_likelihood_are_told_apart(problem, mirror):
    assert not are_one_optimum(problem, [MEANS, MEANS @ mirror])


def test_a_looser_tolerance_allows_a_wider_gap_in_likelihood(problem):
    assert are_one_optimum(replace(problem, tol=1e-6), [MEANS, MEANS], [-500, -500.01])


def test_runs_from_two_starts_to_one_optimum_share_a_signature():
    problem, noisy = problem_of(PETALS, 3), SPECIES.copy()
    noisy[50:53] = 2
    starts = Parameters.join(
        [start_from_labels(problem, each, 150) for each in (SPECIES, 2 - noisy)]
    )
    assert separation(*signatures(problem, run_em(problem, starts))) <= 1


def test_ranking_keeps_the_best_run_to_each_optimum_and_drops_failures(problem):
    runs = runs_ending_at(
        [MEANS, -MEANS, MEANS[::-1], MEANS, MEANS], [-500.00002, -490, -500, -np.inf, -500.00001]
    )
    optima = Optima.ranked(problem, runs, np.ones(5), 5)
    assert optima.runs.log_likelihood.tolist() == [-490, -500]
    assert optima.runs.n_steps.tolist() == [1, 2]
    assert (optima.replications.tolist(), optima.n_starts) == ([1, 3], 5)


def test_only_random_starts_count_as_replications(problem):
    optima = Optima.ranked(problem, runs_ending_at([MEANS], [-500]), np.ones(1), 1)
    more = runs_ending_at([MEANS, -MEANS], [-500, -490])
    given, random = optima.including(more), optima.including(more, n_starts=6)
    assert (given.replications.tolist(), given.n_starts) == ([0, 1], 1)
    assert (random.replications.tolist(), random.n_starts) == ([1, 2], 7)


def test_flaws_rank_last_and_follow_their_components(problem):
    runs = runs_ending_at([MEANS[::-1], MEANS], [-400, -500])
    runs.parameters.weights[0] = np.array([1, 150, 149]) / 300
    optima = Optima.ranked(problem, runs, np.ones(2), 2).with_components_in_order()
    assert optima.runs.log_likelihood.tolist() == [-500, -400]
    np.testing.assert_array_equal(optima.parameters.means, [MEANS, MEANS])
    assert optima.few_rows.tolist() == [[False] * 3, [False, False, True]]
