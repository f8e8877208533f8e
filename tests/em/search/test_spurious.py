"""Spikes on tied values or on a few rows are set aside, and real groups are not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from em_helpers import assert_rate, fit, problem_of
from mixlens.em import FitWarning
from mixlens.em.search.given_start import start_from_labels
from mixlens.em.search.maximum import optimum_from
from samples import PETALS, blobs, with_gaps
from scipy.optimize import linear_sum_assignment
from scipy.stats.contingency import crosstab


def count_matched(labels, predicted):
    table = crosstab(labels, predicted).count
    return table[linear_sum_assignment(table, maximize=True)].sum()


def least_variance(model):
    return np.linalg.eigvalsh(model.covariances_).min()


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("level", [0.0, -8.0])
def test_a_real_group_that_is_constant_in_one_column_is_found(decimals, level):
    def is_found(seed):
        rng, labels = np.random.default_rng(seed), np.repeat([0, 1, 2], 80)
        X = rng.normal(size=(240, 2)) + np.array([[0, 0], [7, 0], [14, 2]])[labels]
        X[:80, 1] = level
        model = fit(X.round(decimals), 3, seed)
        assert not model.optima_["spurious"][0]
        return count_matched(labels, model.predict(X.round(decimals))) >= 238

    assert_rate(is_found, at_least=19, of=20)


@pytest.mark.parametrize("transform", [np.asarray, np.log])
@pytest.mark.parametrize("k", [4, 5])
def test_tied_values_do_not_make_a_spike(transform, k):
    assert_rate(lambda seed: least_variance(fit(transform(PETALS), k, seed)) > 1e-4, 4, of=4)


def test_repeated_rows_do_not_make_a_spike():
    # The repeats and any one other row lie on a line, which must not pass for a flat group.
    def has_no_spike(seed):
        X = blobs(200, 2, 2, gap=3, seed=seed)[0]
        return least_variance(fit(np.vstack([X, np.repeat(X[:1], 12, axis=0)]), 2, seed)) > 0.05

    assert_rate(has_no_spike, at_least=76, of=80)


@pytest.mark.slow
def test_a_component_with_few_complete_rows_is_not_left_singular_without_a_warning():
    # Only complete rows see every direction, so a plane through a few of them makes a spike.
    def is_proper_or_warned(seed):
        X = with_gaps(blobs(600, 6, gap=3, seed=seed)[0], 0.3, seed + 100)
        with warnings.catch_warnings(record=True, action="always") as caught:
            return least_variance(fit(X, 3, seed)) > 1e-9 or bool(caught)

    assert_rate(is_proper_or_warned, at_least=24, of=25)


@pytest.mark.parametrize("seed", range(5))
def test_where_nothing_is_proper_the_cause_is_named(seed):
    X = pd.DataFrame(blobs(100, 2, 1, seed=seed)[0], columns=["a", "b"])
    with pytest.warns(FitWarning, match="collapsed .* flag takes only a few"):
        fit(X.assign(flag=np.arange(100) % 2), 2, seed)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_a_rounded_normal_is_one_component():
    def bic_chooses_one(seed):
        X = np.rint(np.random.default_rng(seed).normal(3, 1, (300, 1)))
        return np.argmin([fit(X, k, seed).bic(X) for k in range(1, 6)]) == 0

    assert_rate(bic_chooses_one, at_least=4, of=5)


def test_fine_values_beside_rounded_ones_keep_their_groups():
    def keeps_both(seed):
        rng = np.random.default_rng(seed)
        fine = rng.normal(np.repeat([0.2, 0.6], 100), 0.01)
        x = np.r_[rng.normal(500, 50, 3000).round(), fine]
        return fit(x[:, None], 3, seed).means_[:2, 0] == pytest.approx([0.2, 0.6], abs=0.01)

    assert_rate(keeps_both, at_least=11, of=20)


def with_eight_far_rows(seed):
    """A covariance in ten columns needs eleven."""
    X, labels = blobs(608, 10, 2, seed=seed)
    X[:8], labels[:8] = X[:8] + 40, 2
    return X, labels


@pytest.mark.parametrize("seed", range(5))
def test_an_optimum_on_too_few_far_rows_is_set_aside_and_named(seed):
    X, labels = with_eight_far_rows(seed)
    problem = problem_of(X, 3, tol=0.0, max_iter=0)  # so that each mixture stays its partition's
    on_far_rows = optimum_from(start_from_labels(problem, labels, len(X)), problem, 1)
    # Joined to half of a real group, the far rows are enough for a covariance.
    labels[(labels == 1) & (X[:, 0] > np.median(X[labels == 1, 0]))] = 2
    proper = optimum_from(start_from_labels(problem, labels, len(X)), problem, 1)
    assert proper.set_aside() is None

    both = proper.including(on_far_rows.runs)
    assert both.spurious.tolist() == [False, True]
    assert both.log_likelihoods[1] > both.log_likelihoods[0]
    lead = both.log_likelihoods[1] - both.log_likelihoods[0]
    words = f"(number 1) was set aside, though its log-likelihood is {lead:.1f} higher"
    assert f"{words}: component 2 rests on only 8 rows" in both.set_aside()


def test_the_default_search_warns_of_far_rows_that_cannot_have_a_component():
    def warns(seed):
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit(with_eight_far_rows(seed)[0], 3, seed)
        return any("rests on only" in str(warning.message) for warning in caught)

    assert_rate(warns, at_least=9, of=10)


def test_a_real_tight_group_is_proper_without_any_rival_to_judge_it_by():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [300, 300, 25])
    X = rng.normal(size=(625, 10)) * np.array([1, 1, 0.02])[labels, None]
    model = fit(X + np.array([0, 6, 1])[labels, None], 3, labels_init=labels)
    assert not model.optima_["spurious"][0]


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("d", [1, 2, 5])
def test_rows_that_line_up_by_chance_do_not_win(d):
    def has_no_spike(seed):
        return least_variance(fit(np.random.default_rng(seed).normal(size=(80, d)), 2, seed)) > 1e-3

    assert_rate(has_no_spike, at_least=9, of=10)
