"""How often each criterion chooses the true number of components."""

from functools import cache

import numpy as np
import pytest
from mixlens.analysis import select
from samples import blobs, features

TINY = (8, 10, 15, 20)
RATIO_TEST = "the likelihood-ratio test"
# In the form that BIC chose, which need not be the true one, the ratio test rejects over 5%.
RATES = {"BIC": 0.8, "ICL": 0.9, "the evidence": 0.9, "PSIS-LOO": 0.9, RATIO_TEST: 0.65}


@cache
def votes_on_two_groups(seed):
    return select(blobs(200, 2, 2, seed=seed)[0], 4, ratio_tests=39, random_state=seed).votes()


@pytest.mark.parametrize("criterion", RATES)
def test_every_criterion_finds_two_clear_groups(criterion, assert_rate):
    assert list(votes_on_two_groups(0)) == list(RATES)
    assert_rate(RATES[criterion], lambda seed: votes_on_two_groups(seed)[criterion] == 2)


def test_in_the_true_form_the_ratio_test_seldom_rejects_the_truth(assert_rate):
    def stops_at_two(seed):
        X, settings = blobs(200, 2, 2, seed=seed)[0], {"bayes": False, "random_state": seed}
        chosen = select(X, 3, covariance_types=["full"], ratio_tests=19, **settings)
        return chosen.votes()[RATIO_TEST] == 2

    assert_rate(0.88, stops_at_two)


@cache
def k_for_one_blob(n, seed):
    return select(blobs(n, 2, 1, seed=seed)[0], bayes=False, random_state=seed).n_components


@pytest.mark.parametrize("n", [8, 10, *(pytest.param(n, marks=pytest.mark.slow) for n in (15, 20))])
def test_a_tiny_sample_does_not_get_a_component_for_each_row(n):
    assert k_for_one_blob(n, 0) <= n // 3


def test_a_tiny_sample_of_one_blob_sometimes_gets_one_component(assert_rate):
    # BIC overfits so few rows: it is right about a quarter of the time.
    assert_rate(0.17, lambda seed: k_for_one_blob(TINY[seed % 4], seed // 4) == 1)


def test_spikes_on_tied_values_cannot_lead_the_table_unpaid():
    x = np.exp(np.random.default_rng(7).normal(1.5, 0.5, (2000, 1))).round().clip(1)
    table = select(np.log(x), bayes=False, plain=True, random_state=7).table
    spiked = table.loc[table["bic"].idxmin()]
    assert table["n_components"][0] == 1
    assert spiked["n_components"] > 4
    assert not spiked["proper"]


def test_logs_of_rounded_values_do_not_get_a_component_for_each_value(assert_rate):
    @cache
    def chosen(seed):
        x = np.exp(np.random.default_rng(seed).normal(1.5, 0.5, (2000, 1))).round().clip(1)
        return select(np.log(x), bayes=False, random_state=seed).n_components

    assert_rate(0.7, lambda seed: chosen(seed) == 1)
    assert_rate(0.88, lambda seed: chosen(seed) <= 2)


@pytest.mark.parametrize(
    ("name", "k"), [("whole_numbers", 1), ("long_thin", 2), ("ring_of_six", 6)]
)
def test_reference_cases_get_their_k(name, k, assert_rate):
    X = features(f"cases/{name}.csv")
    assert_rate(0.75, lambda seed: select(X, bayes=False, random_state=seed).n_components == k)
