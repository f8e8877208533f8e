"""Default settings find the best proper optimum, on inputs that trip other tools."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import agreement
from mixlens.em import EMMixture, FitWarning, InputError
from samples import IRIS, PETALS, blobs, features, ring, shared


def fit(X, k, seed=0, **settings):
    return EMMixture(k, random_state=seed, **settings).fit(X)


@pytest.mark.parametrize("resolution", ["auto", 0])
@pytest.mark.parametrize("seed", range(5))
def test_iris_petals_keep_their_rival_optima(seed, resolution):
    model = fit(PETALS, 3, seed, resolution=resolution)
    proper = model.optima_[~model.optima_["spurious"]]["log_likelihood"]
    np.testing.assert_allclose(proper[:3], [-134.136, -134.377, -135.311], atol=1e-3)
    assert model.log_likelihood_ == proper[0]
    assert (np.diff(model.means_[:, 0]) > 0).all()


def hard_inputs():
    rng = np.random.default_rng(3)
    two = np.repeat([0, 1], 200)
    noise, rare = rng.normal(size=(400, 2)), (rng.random(5000) < 0.13).astype(int)
    yield "overlap", (rng.normal(size=5000) + 2.2 * rare)[:, None], rare
    yield "unequal scales", (noise + np.outer(two, [6, 0])) * [1e-3, 1e3], two
    yield "long and thin", (noise * [20, 0.3] + np.outer(two, [0, 3])) @ [[1, 1], [-1, 1]], two
    yield "far from the origin", noise[:, :1] / 2 + 4 * two[:, None] + 1e9, two
    yield "far apart", noise + 1e6 * two[:, None], two
    yield "many components", ring(20, 30), np.repeat(np.arange(20), 30)
    for name, sizes, centres, sds in [
        ("two rare groups", [100_000, 30, 30], [[0, 0, 0], [-9, 9, 0], [9, -9, 0]], [1, 1, 1]),
        ("tight within wide", [50_000, 50_000, 300], [[0] * 3, [6] * 3, [1] * 3], [1, 1, 0.05]),
        ("small and tight", [300, 300, 25], [[0] * 10, [6] * 10, [1] * 10], [1, 1, 0.02]),
    ]:
        z = np.repeat([0, 1, 2], sizes)
        spread = rng.normal(size=(len(z), len(centres[0]))) * np.take(sds, z)[:, None]
        yield name, spread + np.take(centres, z, axis=0), z
    few = (np.arange(200_000) < 25).astype(int) + 2 * (np.arange(200_000) % 2)
    few[:25] = 1
    yield (
        "a rare group",
        rng.normal(size=(200_000, 2)) + np.array([[0, 0], [0, 40], [8, 0]])[few],
        few,
    )


@pytest.mark.parametrize(
    ("name", "X", "labels"), list(hard_inputs()), ids=lambda x: str(x)[:20] * isinstance(x, str)
)
def test_random_starts_do_as_well_as_the_true_labels(name, X, labels):
    k = labels.max() + 1
    oracle = fit(X, k, labels_init=labels, accelerate=False, tol=1e-13, max_iter=20_000)
    for seed in range(3):
        assert fit(X, k, seed).log_likelihood_ > oracle.log_likelihood_ - 1e-3


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("level", [0.0, -8.0])
def test_a_real_group_that_is_constant_in_one_column_is_found(decimals, level):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 80)
    X = rng.normal(size=(240, 2)) + np.array([[0, 0], [7, 0], [14, 2]])[labels]
    X[:80, 1] = level
    model = fit(X.round(decimals), 3)
    assert agreement(labels, model.predict(X.round(decimals))).matched >= 238
    assert not model.optima_["spurious"][0]


@pytest.mark.parametrize("transform", [np.asarray, np.log])
@pytest.mark.parametrize("k", [4, 5])
def test_tied_values_do_not_make_a_spike(transform, k):
    model = fit(transform(PETALS), k)
    assert np.linalg.eigvalsh(model.covariances_).min() > 1e-4


def test_repeated_rows_do_not_make_a_spike():
    X = blobs(200, 2, 2, gap=3)[0]
    model = fit(np.vstack([X, np.repeat(X[:1], 12, axis=0)]), 2)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.05


def test_where_nothing_is_proper_the_cause_is_named():
    X = pd.DataFrame(blobs(100, 2, 1)[0], columns=["a", "b"]).assign(flag=np.arange(100) % 2)
    with pytest.warns(FitWarning, match="collapsed .* flag ="):
        fit(X, 2)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_a_rounded_normal_is_one_component():
    X = np.rint(np.random.default_rng(0).normal(3, 1, (300, 1)))
    assert np.argmin([fit(X, k).bic(X) for k in range(1, 6)]) == 0


def test_fine_values_beside_rounded_ones_keep_their_groups():
    rng = np.random.default_rng(0)
    x = np.r_[
        rng.normal(500, 50, 3000).round(), rng.normal(0.2, 0.01, 100), rng.normal(0.6, 0.01, 100)
    ]
    np.testing.assert_allclose(fit(x[:, None], 3).means_[:2, 0], [0.2, 0.6], atol=0.01)


def test_stray_rows_that_cannot_have_a_component_are_reported():
    X = blobs(600, 10, 2)[0]
    with pytest.warns(FitWarning, match="8.0 rows"):
        fit(np.vstack([X, X[:8] + 40]), 3)


def test_impossible_fits_are_refused_with_cause_and_remedy():
    X = pd.DataFrame(blobs()[0], columns=["x", "y"])
    with pytest.raises(InputError, match="'z' is a linear combination of 'x' and 'y'"):
        fit(X.assign(z=X.x + X.y).round(2), 2)
    with pytest.raises(InputError, match=r"need more rows.*spherical.*diag.*tied"):
        fit(blobs(24, 15)[0], 2)
    with pytest.raises(InputError, match="'c' is constant"):
        fit(X.assign(c=1), 2)
    with pytest.raises(InputError, match="only 2 distinct rows"):
        fit(np.tile(IRIS[:2], (50, 1)), 3)
    with pytest.raises(InputError, match="'y' is infinite in row 4"):
        fit(X.assign(y=X.y.mask(X.index == 3, np.inf)), 2)
    with pytest.raises(InputError, match="'name' holds text"):
        fit(X.assign(name="a"), 2)
    with pytest.raises(InputError, match="limit is 500"):
        fit(np.eye(501), 2)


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
    found = [fit(X, k, seed).log_likelihood_ for seed in range(20)]
    np.testing.assert_allclose(found, expected, atol=0.006)


def test_at_least_as_good_as_mclusts_defaults():
    for row in shared("reference/mclust_default_fits.csv").itertuples():
        model = fit(features(f"data/{row.data}.csv"), row.n_components, covariance_type=row.form)
        assert model.log_likelihood_ > row.log_likelihood - 0.01, row
    assert fit(features("data/galaxies.csv"), 3).log_likelihood_ == pytest.approx(
        -203.179, abs=1e-3
    )
