"""One M step, for every covariance form."""

import numpy as np
import pytest
from em_helpers import (
    as_given,
    as_parameters,
    assert_same_mixture,
    moments_under,
    random_covariances,
    random_mixture,
    random_row_weights,
    random_rows,
)
from mixlens.em import FORM_NAMES
from mixlens.em.kernels.m_step import maximise_once
from mixlens.em.mixture.parameters import Moments
from oracles import m_step
from oracles.floor import against_floor, raised_to_floor


def maximise(moments, old, floor):
    spec, floor = old.spec, np.full(old.spec.n_columns, floor)
    return old.with_vector(maximise_once(moments.vector, old.vector, spec.layout, spec.form, floor))


def covariances_for(form, counts, scatters, floor=1e-6):
    old = as_parameters(random_mixture(*scatters.shape[:2]), form)
    moments = Moments.of(old.spec, counts, scatters * counts[:, None, None])
    return maximise(moments, old, floor).covariances


def random_scatters(k, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(5, 100, k), random_covariances(k, d, rng)


def scatters_near_common_axes(k, d):
    """Common axes have local optima. These scatters leave no doubt which is meant."""
    counts, noise = random_scatters(k, d)
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(d, d)))[0]
    variances = 2.5 ** np.arange(d) * rng.uniform(0.8, 1.25, (k, d))
    scatters = axes * variances[:, None] @ axes.T + 0.2 * noise
    return counts, scatters * rng.uniform(0.1, 0.5, (k, 1, 1))


def test_every_form_has_an_oracle():
    assert sorted(m_step.CLOSED_FORMS + m_step.ITERATIVE_FORMS) == sorted(FORM_NAMES)


@pytest.mark.parametrize("form", m_step.CLOSED_FORMS)
@pytest.mark.parametrize(
    ("k", "d", "gaps"), [(1, 3, False), (2, 1, True), (3, 4, False), (4, 9, True)]
)
def test_closed_forms_from_a_pass_over_weighted_rows(form, k, d, gaps):
    values, row_weights = random_rows(300, d, gaps), random_row_weights(300)
    mixture = random_mixture(k, d, diagonal=form[2] == "I")
    old = as_parameters(mixture, form)
    found = maximise(moments_under(as_given(values, row_weights), old)[1], old, 1e-6)
    assert_same_mixture(found.components, m_step.em_step(values, mixture, form, row_weights), 1e-9)


@pytest.mark.parametrize(
    ("form", "k", "d"),
    [(form, 3, 3) for form in FORM_NAMES]
    + [(form, k, d) for form in m_step.ITERATIVE_FORMS for k, d in [(2, 1), (4, 2), (2, 5)]],
)
def test_each_form_reaches_the_minimum_that_a_general_optimiser_finds(form, k, d):
    counts, scatters = scatters_near_common_axes(k, d)
    found = covariances_for(form, counts, scatters)
    expected = m_step.by_optimiser(form, counts, scatters)
    assert m_step.obeys(form, found)
    ours, theirs = (m_step.discrepancy(each, counts, scatters) for each in (found, expected))
    assert ours < theirs + 1e-7
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("form", m_step.ITERATIVE_FORMS)
@pytest.mark.parametrize("d", [2, 9, 17])
def test_iterative_forms_have_their_best_volumes_on_unrelated_scatters(form, d):
    counts, scatters = random_scatters(4, d)
    found = covariances_for(form, counts, scatters)
    assert m_step.obeys(form, found)
    # Scaling S by t gives d log t + trace(inverse(S) W) / t, least at t = 1 if the trace is d.
    traces = np.linalg.solve(found, scatters).trace(axis1=1, axis2=2)
    np.testing.assert_allclose(traces if form[0] == "V" else counts @ traces / counts.sum(), d)


@pytest.mark.parametrize("form", ["EII", "VII", "EEI", "VVI", "EEE", "VVV"])
def test_forms_that_have_an_exact_maximum_on_the_floor(form):
    (counts, scatters), floor = random_scatters(3, 4), np.array([0.2, 0.9, 1.3, 2.5])
    # A sphere must clear the highest floor in every direction.
    binding = np.full(4, floor.max()) if form[1] == "I" else floor
    expected = raised_to_floor(m_step.closed_form(form, counts, scatters), binding)
    np.testing.assert_allclose(covariances_for(form, counts, scatters, floor), expected, atol=1e-10)


@pytest.mark.parametrize("form", FORM_NAMES)
@pytest.mark.parametrize("rank", [0, 1, 4])
def test_form_and_floor_both_hold_whatever_the_rank_of_a_scatter(form, rank):
    (counts, scatters), floor = random_scatters(3, 4), np.array([0.2, 0.9, 1.3, 0.5])
    roots = np.random.default_rng(rank).normal(size=(4, rank))
    scatters[1] = roots @ roots.T
    found = covariances_for(form, counts, scatters, floor)
    assert m_step.obeys(form, found)
    assert against_floor(found, floor).min() > 1 - 1e-9


@pytest.mark.parametrize("form", FORM_NAMES)
def test_an_empty_component_leaves_a_valid_mixture(form):
    counts, scatters = random_scatters(3, 2)
    counts[1] = 0.0
    found = covariances_for(form, counts, scatters, 0.01)
    assert against_floor(found, np.full(2, 0.01)).min() > 1 - 1e-9
