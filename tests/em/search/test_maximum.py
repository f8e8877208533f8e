"""Default settings find the best proper optimum, on inputs that trip other tools."""

import warnings

import numpy as np
import pytest
from em_helpers import assert_rate, fit
from mixlens.em import FitWarning
from samples import PETALS, features, ring, shared

TWO = np.repeat([0, 1], 200)


@pytest.mark.parametrize("resolution", ["auto", 0])
def test_iris_petals_keep_their_rival_optima(resolution):
    def lists_all_three(seed):
        model = fit(PETALS, 3, seed, resolution=resolution)
        proper = model.optima_[~model.optima_["spurious"]]["log_likelihood"]
        assert model.log_likelihood_ == proper[0] == pytest.approx(-134.136, abs=1e-3)
        assert (np.diff(model.means_[:, 0]) > 0).all()
        return proper[:3].tolist() == pytest.approx([-134.136, -134.377, -135.311], abs=1e-3)

    assert_rate(lists_all_three, at_least=18, of=20)


def overlap(rng):
    rare = (rng.random(5000) < 0.13).astype(int)
    return (rng.normal(size=5000) + 2.2 * rare)[:, None], rare


def unequal_scales(rng):
    return (rng.normal(size=(400, 2)) + np.outer(TWO, [6, 0])) * [1e-3, 1e3], TWO


def long_and_thin(rng):
    return (rng.normal(size=(400, 2)) * [20, 0.3] + np.outer(TWO, [0, 3])) @ [[1, 1], [-1, 1]], TWO


def far_from_the_origin(rng):
    return rng.normal(size=(400, 1)) / 2 + 4 * TWO[:, None] + 1e9, TWO


def far_apart(rng):
    return rng.normal(size=(400, 2)) + 1e6 * TWO[:, None], TWO


def many_components(rng):
    return ring(20, 30, rng), np.repeat(np.arange(20), 30)


def spheres(rng, sizes, centres, sds):
    labels = np.repeat(range(len(sizes)), sizes)
    noise = rng.normal(size=(len(labels), len(centres[0])))
    return noise * np.take(sds, labels)[:, None] + np.take(centres, labels, axis=0), labels


def a_rare_group(rng):
    return spheres(rng, [99_988, 25, 99_987], [[0, 0], [0, 40], [8, 0]], [1, 1, 1])


def two_rare_groups(rng):
    return spheres(rng, [100_000, 30, 30], [[0, 0, 0], [-9, 9, 0], [9, -9, 0]], [1, 1, 1])


def tight_within_wide(rng):
    return spheres(rng, [50_000, 50_000, 300], [[0] * 3, [6] * 3, [1] * 3], [1, 1, 0.05])


def small_and_tight(rng):
    return spheres(rng, [300, 300, 25], [[0] * 10, [6] * 10, [1] * 10], [1, 1, 0.02])


@pytest.mark.parametrize(
    ("make", "at_least", "of"),
    [
        (unequal_scales, 20, 20),
        (long_and_thin, 20, 20),
        (far_from_the_origin, 20, 20),
        (far_apart, 20, 20),
        (many_components, 10, 10),
        (overlap, 8, 10),
        (a_rare_group, 4, 6),
        (two_rare_groups, 4, 6),
        (tight_within_wide, 2, 2),
        (small_and_tight, 12, 20),
        pytest.param(overlap, 93, 100, marks=pytest.mark.thorough),
        pytest.param(a_rare_group, 93, 100, marks=pytest.mark.thorough),
        pytest.param(two_rare_groups, 90, 100, marks=pytest.mark.thorough),
        pytest.param(tight_within_wide, 37, 40, marks=pytest.mark.thorough),
        pytest.param(small_and_tight, 72, 100, marks=pytest.mark.thorough),
    ],
)
def test_random_starts_do_as_well_as_the_true_labels(make, at_least, of):
    def does_as_well(seed):
        X, labels = make(np.random.default_rng(seed))
        k = labels.max() + 1
        # A lone start has no rival to show that a small, tight group is real.
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            oracle = fit(X, k, labels_init=labels, accelerate=False, tol=1e-13, max_iter=20_000)
        return fit(X, k, seed).log_likelihood_ > oracle.log_likelihood_ - 1e-3

    assert_rate(does_as_well, at_least, of)


CASES = {
    "overlap": (2, -8242.07),
    "unequal_scales": (2, -2589.474),
    "long_thin": (2, -1766.405),
    "tiny_units": (3, 6727.57),
    "far_from_origin": (2, -293.284),
    "far_apart": (2, -217.590),
    "same_first_mean": (2, -545.558),
    "ring_of_six": (6, -934.552),
}


@pytest.mark.parametrize("name", CASES)
def test_reference_cases_for_twenty_seeds(name):
    X, (k, expected) = features(f"cases/{name}.csv"), CASES[name]
    at_least = 18 if name == "overlap" else 20  # about 1 search in 150 ends on its rival
    assert_rate(
        lambda seed: abs(fit(X, k, seed).log_likelihood_ - expected) < 0.006, at_least, of=20
    )


@pytest.mark.slow
def test_at_least_as_good_as_mclusts_defaults():
    for row in shared("reference/mclust_default_fits.csv").itertuples():
        model = fit(features(f"data/{row.data}.csv"), row.n_components, covariance_type=row.form)
        assert model.log_likelihood_ > row.log_likelihood - 0.01, row
    assert fit(features("data/galaxies.csv"), 3).log_likelihood_ == pytest.approx(
        -203.179, abs=1e-3
    )
