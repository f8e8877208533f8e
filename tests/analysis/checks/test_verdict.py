"""Which findings a comparison gives, on data that was made to deserve one."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import compare
from mixlens.analysis.scripts.bench import CAUSES, causes_named
from mixlens.analysis.scripts.planted import SITUATIONS, plant
from mixlens.models import Prior
from samples import blobs, features

QUICK = ("misleading units", "conflicting prior", "rival clusterings", "skewed groups")


def kinds(result):
    return [finding.kind for finding in result.findings]


def first(result, kind):
    return next(finding for finding in result.findings if finding.kind == kind)


@pytest.mark.parametrize("situation", QUICK)
def test_a_planted_cause_is_named_first(situation, assert_rate):
    planted = SITUATIONS[situation][1]
    assert_rate(0.9, lambda seed: causes_named(situation, seed)[:1] == [planted])


def test_easy_problems_raise_no_alarm(assert_rate):
    def is_quiet(seed):
        problem = plant("easy", seed)
        result = compare(problem.values, problem.n_components, covariance_type=problem.form)
        return kinds(result)[:2] == ["agree", "advice"] and "EM is enough" in result.findings[0]

    assert_rate(0.97, is_quiet)


def three_in_a_row(n, gap, rng, n_groups=3):
    return rng.normal(size=(n, 2)) + np.outer(np.arange(n) % n_groups, [gap, 0])


@pytest.mark.parametrize(
    ("n", "gap", "n_groups", "kind"),
    [(60, 2.5, 3, "too_little_data"), (400, 10, 2, "too_many_components")],
)
def test_few_rows_are_told_from_a_surplus_component(n, gap, n_groups, kind, assert_rate):
    def is_named(seed):
        X = three_in_a_row(n, gap, np.random.default_rng(seed), n_groups)
        found = [each for each in kinds(compare(X, 3, random_state=seed)) if each in CAUSES]
        return found[:1] == [kind]

    assert_rate(0.88, is_named)


def test_few_rows_for_each_parameter_are_no_fault_where_they_have_no_effect(assert_rate):
    def agrees(seed):  # 3.4 rows for each parameter
        return kinds(compare(blobs(100, 4, 2, gap=20, seed=seed)[0], 2))[0] == "agree"

    assert_rate(0.85, agrees)


def test_a_report_answers_in_order(petals):
    lead = petals.findings[0]
    assert lead.startswith("EM and the posterior differ: ")
    assert lead.index("The cause is the model.") < lead.index("rival clusterings")
    after = kinds(petals)[kinds(petals).index("advice") :]
    assert not CAUSES & set(after)
    assert "search" in after


@pytest.mark.parametrize("seed", range(3))
def test_a_strong_prior_is_blamed_and_not_the_shape_of_the_groups(seed):
    X = np.random.default_rng(seed).normal(size=(400, 2)) + 10 * (np.arange(400) >= 120)[:, None]
    result = compare(X, 2, prior=Prior(concentration=1000), random_state=seed)
    assert kinds(result)[:2] == ["prior_sensitive", "advice"]
    # The weight's posterior is Beta(1120, 1280): 16.4 of its sds from 0.3.
    assert "The cause is the prior. Your prior moves the weight" in result.findings[0]
    assert result.table["gap_sd"].abs().max() == pytest.approx(16.4, abs=1)
    assert "less sure" not in " ".join(result.findings)


def test_a_harmless_prior_of_the_users_is_not_blamed():
    result = compare(blobs(400, 2, 2, gap=12)[0], 2, prior=Prior(concentration=3))
    assert kinds(result)[:2] == ["agree", "advice"]
    assert result.tables["priors"]["prior"][1] == "the default"


def test_a_posterior_that_rests_on_ties_is_not_to_be_reported(assert_rate):
    def names_the_column(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(500, 3)) + 1.5 * (np.arange(500) % 2)[:, None])
        table = table.add_prefix("x").assign(dose=rng.choice([0, 1, 2, 5, 10], 500))
        result = compare(table, 2, random_state=seed)
        assert "port the posterior" not in first(result, "advice")
        return kinds(result)[0] == "ties" and "tied near dose = " in result.findings[0]

    assert_rate(0.7, names_the_column)


def test_a_far_row_that_only_the_posterior_gives_a_component_is_named():
    X = np.vstack([three_in_a_row(400, 10, np.random.default_rng(0), 2), [[60, -40]]])
    lead = compare(X, 3, plain=True).findings[0]
    assert lead.kind == "few_rows"
    assert "only 1 row near (60, -40)" in lead


def test_hawks_get_no_sentence_that_their_numbers_deny():
    result = compare(features("data/hawks.csv"), 3, plain=True)
    assert kinds(result)[0] == "misfit"
    assert "sure of a row" not in result.findings[0]


def test_a_prior_that_equals_the_default_is_not_blamed_for_rival_modes():
    problem = plant("rival clusterings", 4)
    given = {"covariance_type": problem.form, "prior": Prior(), "random_state": 0}
    result = compare(problem.values, problem.n_components, **given)
    assert kinds(result)[0] == "rival_optima"
    assert result.tables["priors"]["largest_shift_sd"][1] == pytest.approx(0, abs=1e-9)


def test_far_rows_are_not_put_down_to_chance():
    X = np.vstack([three_in_a_row(400, 6, np.random.default_rng(0), 2), [[0, 40], [1, 41]]])
    assert "lie far from the rest" in first(compare(X, 2, plain=True), "set_aside")


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_one_component_with_a_constant_column_gets_no_absurd_number_or_advice():
    X = np.c_[np.random.default_rng(0).normal(size=100), np.full(100, 0.3)]
    result = compare(X, 1)
    assert result.tables["fit_checks"]["z"].abs().max() < 50
    assert "tied cov" not in " ".join(result.findings)


def test_advice_waits_for_convergence():
    X = three_in_a_row(200, 2, np.random.default_rng(0))
    advice = first(compare(X, 3, draws=20, budget=0), "advice")
    assert "until the sampler has converged. If these findings then stand, " in advice
