"""The state machine of one run, against a plain loop."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from em_helpers import as_given, as_parameters, assert_same_mixture, moments_under, random_mixture
from mixlens.em import FORM_NAMES
from mixlens.em.core.settings import SETTINGS
from mixlens.em.data.observations import Observations
from mixlens.em.mixture.parameters import Parameters
from mixlens.em.search.problem import Problem
from mixlens.em.search.runs import run_em
from oracles import e_step, m_step
from oracles.squarem import squarem
from samples import blobs, with_gaps


def run_with_passes_recorded(values, row_weights, start, **care):
    passes = []

    class Recorded(Observations):
        def pass_cost(self, layout):
            return 1.0  # so long that each pass is made from Python

        def sum_moments(self, *arguments):
            passes.append(super().sum_moments(*arguments))
            return passes[-1]

    problem = Problem(as_given(values, row_weights, kind=Recorded), start.spec, **care)
    return run_em(problem, start[None]), [log_likelihood for log_likelihood, _ in passes]


def overlapping_groups(seed, d=2):
    values = blobs(400, d, 2, gap=3, seed=seed)[0]
    return values - values.mean(axis=0)


def compare_with_the_plain_loop(values, row_weights, start, form):
    """Returns what became of the leaps."""
    tol = 1e-6
    end, visited, leaps = squarem(
        start,
        partial(m_step.em_step, values, form=form, row_weights=row_weights),
        lambda mixture: e_step.log_likelihood(values, *mixture, row_weights=row_weights),
        tol * row_weights.sum(),
        SETTINGS.squarem,
    )
    runs, passes = run_with_passes_recorded(
        values, row_weights, as_parameters(start, form), tol=tol
    )
    # Each leap magnifies rounding error, so the two drift apart in the last digits.
    np.testing.assert_allclose(passes, visited, rtol=1e-6)
    assert_same_mixture(runs.parameters[0].components, end, 1e-4)
    assert runs.converged[0] and runs.log_likelihood[0] == passes[-1]
    assert runs.n_steps[0] == len(visited) - leaps["refused"]
    return leaps


@pytest.mark.parametrize("form", ["VVV", "EEE", "VVI", "EII", "EVV"])
@pytest.mark.parametrize("gaps_and_weights", [False, True])
def test_the_machine_visits_the_points_of_the_plain_loop(form, gaps_and_weights):
    values, row_weights = overlapping_groups(0), np.ones(400)
    if gaps_and_weights:
        values, row_weights = with_gaps(values, 0.1), 0.5 + np.arange(400) % 3
    compare_with_the_plain_loop(values, row_weights, random_mixture(2, 2, form[2] == "I"), form)


def test_leaps_are_kept_refused_and_shortened_as_in_the_plain_loop():
    leaps = Counter()
    for seed in range(300):
        # A third component has no group of its own, so its weight or its width heads for zero.
        start = random_mixture(3, 1, seed=seed)
        values = overlapping_groups(seed, d=1)
        leaps += compare_with_the_plain_loop(values, np.ones(400), start, "EII")
        if len(leaps) == 3:
            break
    assert set(leaps) == {"kept", "refused", "shortened"}


@pytest.mark.parametrize("form", FORM_NAMES)
def test_the_compiled_loop_takes_the_same_steps_as_passes_made_from_python(form):
    values, start = overlapping_groups(0, d=3), as_parameters(random_mixture(2, 3, True), form)
    compiled = run_em(Problem(as_given(values), start.spec), start[None])
    from_python = run_with_passes_recorded(values, None, start)[0]
    np.testing.assert_array_equal(compiled.parameters.vector, from_python.parameters.vector)
    assert compiled.n_steps == from_python.n_steps


@pytest.mark.parametrize("form", ["VVV", "VVE", "VEI"])
def test_a_run_cut_short_in_any_phase_reports_the_likelihood_of_its_own_end(form):
    start = as_parameters(random_mixture(2, 2, diagonal=True), form)
    problem = Problem(as_given(overlapping_groups(0)), start.spec, tol=0.0)
    for max_iter in range(25):
        runs = run_em(replace(problem, max_iter=max_iter), start[None])
        expected = moments_under(problem.data, runs.parameters[0])[0]
        assert runs.log_likelihood[0] == pytest.approx(expected, rel=1e-13)
        assert runs.n_steps[0] == max_iter and not runs.converged[0]
        assert max_iter == 0 or m_step.obeys(form, runs.parameters.covariances[0])


def test_without_leaps_the_steps_are_plain_em():
    values, mixture = with_gaps(overlapping_groups(0), 0.1), random_mixture(2, 2)
    start = as_parameters(mixture)
    problem = Problem(as_given(values), start.spec, tol=0.0, max_iter=11, accelerate=False)
    for _ in range(11):
        mixture = m_step.em_step(values, mixture, "VVV")
    assert_same_mixture(run_em(problem, start[None]).parameters[0].components, mixture)


def test_an_invalid_start_fails_alone():
    starts = Parameters.join([as_parameters(random_mixture(2, 2, seed=s)) for s in range(3)])
    starts.covariances[1, 1] = [[1, 2], [2, 1]]
    runs = run_em(Problem(as_given(overlapping_groups(0)), starts.spec), starts)
    assert runs.succeeded.tolist() == runs.converged.tolist() == [True, False, True]
    assert runs.log_likelihood[1] == -np.inf
