"""Groups are found among noise columns, and the answer does not depend on the table's order."""

import numpy as np
import pytest
from em_helpers import assert_rate, fit
from mixlens.em.search.views import non_normality
from samples import blobs, features, with_gaps
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")


def test_non_normality_is_the_probability_plots_misfit():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=300), rng.exponential(size=300)])
    scores = stats.norm.ppf((stats.rankdata(values, axis=0) - 3 / 8) / 300.25)
    expected = 300 * (1 - stats.pearsonr(values, scores).statistic ** 2)
    np.testing.assert_allclose(non_normality(values), expected, rtol=1e-9)


def among_noise(seed, n, n_noise, units):
    rng, labels = np.random.default_rng(seed), np.arange(n) % 3
    X = rng.normal(size=(n, 2 + n_noise))
    X[:, :2] += np.array([[0, 0], [7, 0], [3, 7]])[labels]
    if "rotated" in units:
        X = X @ stats.ortho_group.rvs(X.shape[1], random_state=rng)
    if "different" in units:
        X = X * 10 ** rng.uniform(-3, 3, X.shape[1])
    return X, labels


@pytest.mark.parametrize(
    ("form", "n", "n_noise", "units"),
    [
        ("full", 600, 25, "same"),
        ("full", 600, 25, "rotated, different"),
        ("tied", 300, 50, "rotated"),
        ("diag", 150, 80, "different"),
    ],
)
def test_three_groups_are_found_among_noise_columns(form, n, n_noise, units):
    def is_found(seed):
        X, labels = among_noise(seed, n, n_noise, units)
        oracle = fit(X, 3, covariance_type=form, labels_init=labels).log_likelihood_
        return fit(X, 3, seed, covariance_type=form).log_likelihood_ > oracle - 0.01

    assert_rate(is_found, at_least=5, of=5)


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_order_changes_nothing_even_where_the_seed_does(gaps):
    X, rng = with_gaps(blobs(120, 4, 1)[0].round(2), gaps), np.random.default_rng(0)
    counts, rows, columns = rng.integers(1, 3, 120), rng.permutation(120), rng.permutation(4)
    plain, reseeded = (fit(X, 5, seed, counts, n_init=3) for seed in (0, 1))
    assert abs(plain.log_likelihood_ - reseeded.log_likelihood_) > 0.01
    moved = fit(X[rows][:, columns], 5, 0, counts[rows], n_init=3)
    assert moved.log_likelihood_ == pytest.approx(plain.log_likelihood_, abs=1e-6)
    np.testing.assert_allclose(np.sort(moved.means_, 0), np.sort(plain.means_[:, columns], 0), 1e-3)


def test_the_search_says_how_sure_it_is():
    sure, unsure = fit(blobs(300, 2, 2, gap=12)[0], 2), fit(blobs(300, 8, 1)[0], 6)
    assert sure.n_replications_ == sure.optima_["n_starts"][0] >= sure.n_starts_ / 2
    assert not sure.budget_spent_
    assert unsure.budget_spent_
    assert unsure.n_replications_ < 3 < unsure.n_starts_


@pytest.mark.parametrize("n_seeds", [2, pytest.param(20, marks=pytest.mark.thorough)])
@pytest.mark.parametrize(
    ("name", "k", "form", "least"),
    [
        ("noise_columns", 3, "full", -21000.62),
        ("noise_columns_wide", 3, "diag", -17016.96),
        ("noise_columns_wide", 3, "tied", -16128.92),
        ("tight_group", 3, "full", -8754.32),
        ("scale_scores", 4, "tied", -1816.71),
        ("too_few_components", 4, "full", -14871.13),
    ],
)
def test_reference_cases(name, k, form, least, n_seeds):
    X = features(f"cases/{name}.csv")

    def is_reached(seed):
        shuffled = X.sample(frac=1, axis=1, random_state=seed)
        return fit(shuffled, k, seed, covariance_type=form).log_likelihood_ > least - 0.006

    assert_rate(is_reached, n_seeds, of=n_seeds)
