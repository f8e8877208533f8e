"""What is said of the start."""

import numpy as np
import pytest
from em_helpers import problem_of
from mixlens.analysis import agreement, compare
from mixlens.analysis.checks import both_fits
from mixlens.analysis.checks.starts import check_starts
from mixlens.em.core.context import Context
from mixlens.em.search.given_start import start_from_labels
from mixlens.em.search.maximum import find_optima, optimum_from
from samples import PETALS, blobs, ring
from scipy import stats
from sklearn.mixture import GaussianMixture


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("X", [PETALS, ring(8, 25) * [1, 3]], ids=["petals", "ring"])
def test_an_ordinary_start_misses_as_often_as_scikit_learns(X):
    k = 3 if X is PETALS else 8
    optima = find_optima(problem_of(X, k), Context.of(0, 1))
    tables = [check_starts(optima, 0.0, Context.of(seed, 1)).ordinary for seed in range(3)]
    ours = np.concatenate([table["missed"] for table in tables])
    best = optima.log_likelihoods[0] / len(X)
    peers = [GaussianMixture(k, tol=1e-8, random_state=s).fit(X) for s in range(40)]
    theirs = np.array([peer.score(X) < best - 5e-3 for peer in peers])
    counts = [[each.sum(), (~each).sum()] for each in (ours, theirs)]
    assert stats.fisher_exact(counts).pvalue > 1e-4


def test_missing_a_rival_by_a_little_is_not_the_fault_of_the_start(petals):
    kinds = [finding.kind for finding in petals.findings]
    assert "start" not in kinds
    assert "1.2 lower in log-likelihood" in petals.findings[kinds.index("search")]


def test_a_better_optimum_from_the_draws_is_not_passed_off_as_the_searchs(monkeypatch):
    X, labels = blobs(300, 2, 3, gap=12)
    poor = np.where(labels == 0, X[:, 0] > np.median(X[labels == 0, 0]), 2)

    def poor_search(problem, context):
        return optimum_from(start_from_labels(problem, poor, len(X)), problem, 1)

    monkeypatch.setattr(both_fits, "fit_model", poor_search)
    result = compare(X, 3)
    searched = poor_search(problem_of(X, 3), None).log_likelihoods[0]
    assert agreement(labels, result.rows["em_component"]).adjusted_rand == 1
    (finding,) = (each for each in result.findings if each.kind == "start")
    assert f"ended at log L {searched:.2f}" in finding
    assert f"better optimum, {result.em.log_likelihood_:.2f}" in finding
    assert "EM is enough for these data." not in result.findings[0]


def test_a_slow_climb_is_no_miss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) + 2.0 * (np.arange(3000) < 900)[:, None]
    optima = find_optima(problem_of(X, 2), Context.of(0, 1))
    assert not check_starts(optima, 0.0, Context.of(0, 1)).ordinary["missed"].any()
