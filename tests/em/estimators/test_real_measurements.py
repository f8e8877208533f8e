"""t components, noise, transforms, censoring and sampling weights, by EM."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from em_helpers import assert_rate
from mixlens.em import EMMixture, FitWarning, InputError
from mixlens.em.data.observations import Observations
from mixlens.em.mixture.likelihood import score
from mixlens.em.mixture.specification import Parts, Specification
from mixlens.em.search.problem import Problem
from mixlens.em.search.runs import run_em
from mixlens.em.search.starts import RandomStarts
from oracles import extended
from samples import blobs, features, shared
from scipy import optimize, stats

pytestmark = pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
PARTS = {
    "normal": {},
    "t": {"family": "t"},
    "shared-noise": {"family": "t", "nu": "shared", "noise": True},
    "noise": {"noise": True},
}


def messy(d, n=120, seed=0):
    """Two heavy-tailed groups with gaps, which run past the limits -0.5 and 4.5."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(4, (n, d)) @ (np.eye(d) + 0.4) / 1.5 + 3.5 * rng.integers(2, size=(n, 1))
    X[1:, 1:][rng.random((n - 1, d - 1)) < 0.1] = np.nan
    return X, dict.fromkeys(range(d), (-0.5, 4.5))


def oracle(model, row):
    scaling = model._fit.scaling
    arrays = model.weights_, model.means_, model.covariances_, model.nu_, model.noise_weight_
    return extended.log_density(row, *arrays, scaling.limits, scaling.box)


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize(("d", "form"), [(1, "full"), (2, "full"), (4, "diag")])
@pytest.mark.parametrize("censored", [False, True])
def test_densities_are_exact(parts, d, form, censored):
    X, limits = messy(d)
    settings = {"covariance_type": form, "limits": limits if censored else None, **PARTS[parts]}
    model = EMMixture(2, n_init=1, max_iter=4, random_state=0, **settings).fit(X)
    beyond = ((X <= -0.5) | (X >= 4.5)).sum(axis=1)
    gaps = np.isnan(X).any(axis=1)
    rows = X[np.unique(np.c_[beyond, gaps], axis=0, return_index=True)[1]]
    if d == 2 and "t" in settings.values() and censored:
        rows = rows[((rows <= -0.5) | (rows >= 4.5)).sum(axis=1) < 2]  # see the slow test
    expected = [oracle(model, row) for row in rows]
    np.testing.assert_allclose(model.score_samples(rows), expected, atol=1e-7)
    assert model.log_likelihood_ == pytest.approx(model.score_samples(X).sum())


@pytest.mark.slow
def test_a_t_row_with_two_censored_cells():
    X, limits = messy(2)
    model = EMMixture(1, family="t", limits=limits, random_state=0).fit(X)
    row = np.array([-0.5, 4.5])
    assert model.score_samples([row])[0] == pytest.approx(oracle(model, row), abs=1e-6)


@pytest.mark.parametrize("rho", [-0.999, -0.9, -0.3, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("limit", [(-2, 1), (0, 0), (1, 1.2), (3, -2.5)])
def test_two_censored_cells_at_any_correlation(rho, limit):
    covariance = np.array([[1, rho], [rho, 1]])
    start = {"means_init": [[0, 0]], "precisions_init": [np.linalg.inv(covariance)], "max_iter": 0}
    limits = {j: (None, high) for j, high in enumerate(limit)}
    model = EMMixture(1, limits=limits, resolution=0, **start).fit(blobs(50, 2, 1)[0] / 10 - 5)
    with np.errstate(divide="ignore"):
        expected = np.log(extended._orthant(np.array(limit, float), covariance))
    if expected > -100:
        error = 1e-7 if expected > -14 else 1e-2  # beyond, the approximation takes over
        assert model.score_samples([limit])[0] == pytest.approx(expected, abs=error)
    else:
        assert model.score_samples([limit])[0] < -100


@pytest.mark.parametrize("n_cells", [3, 5, 10])
@pytest.mark.parametrize(("rho", "error"), [(0.3, 0.005), (0.6, 0.026), (0.9, 0.105)])
def test_the_error_with_many_censored_cells_is_as_documented(n_cells, rho, error):
    """Equally correlated cells are independent given one factor, so one integral is exact."""
    covariance = rho + (1 - rho) * np.eye(n_cells)
    start = {"means_init": np.zeros((1, n_cells)), "precisions_init": [np.linalg.inv(covariance)]}
    X, factor = np.random.default_rng(0).normal(-4, 1, (60, n_cells)), np.linspace(-9, 9, 2001)
    for limit in (-2, -1, 0, 1, 2, 3):
        limits = dict.fromkeys(range(n_cells), (None, limit))
        model = EMMixture(1, limits=limits, resolution=0, max_iter=0, **start).fit(X)
        given = stats.norm.sf((limit - rho**0.5 * factor) / (1 - rho) ** 0.5) ** n_cells
        expected = np.log(np.trapezoid(given * stats.norm.pdf(factor), factor))
        assert model.score_samples([[limit] * n_cells])[0] == pytest.approx(expected, abs=error)


def problem_of(parts, d, form, **care):
    X, limits = messy(d)
    weights = np.random.default_rng(1).integers(1, 4, len(X))
    data = Observations.prepare(X, weights, [f"x{j}" for j in range(d)], 0, None, limits)
    settings = {"family": "normal", "nu": None, "noise": False} | PARTS[parts]
    return Problem.of(data, Specification.of(2, form, d, Parts.of(**settings, data=data)), **care)


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize(("d", "form"), [(1, "full"), (2, "full"), (4, "full"), (3, "diag")])
def test_the_score_is_the_likelihoods_slope(parts, d, form):
    problem, rng = problem_of(parts, d, form, max_iter=3), np.random.default_rng(0)
    mixture = run_em(problem, *RandomStarts(problem, rng).draw(1)).parameters[0]
    found = score(problem.data, mixture)
    chain_rule = {
        "tails": -(mixture.nu[:, None] ** 2),
        "shared": 1 / (mixture.shared - mixture.shared**2),
    }
    for name in ("means", "covariances", "tails", "shared"):
        direction = rng.normal(size=getattr(mixture, name).shape)
        if name == "covariances":
            direction = (direction + direction.mT) * (np.eye(d) if form == "diag" else 1)
        heights = []
        for step in (1e-7, -1e-7):
            getattr(moved := mixture.copy(), name)[...] += step * direction
            heights.append(problem.data.sum_moments(moved.factors(), moved.spec.layout, 1)[0])
        slope = (getattr(found, name) * chain_rule.get(name, 1) * direction).sum()
        assert slope == pytest.approx((heights[0] - heights[1]) / 2e-7, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize("form", ["full", "tied", "VEI", "EVV"])
@pytest.mark.parametrize("censored", [False, True])
@pytest.mark.parametrize("accelerate", [False, True])
def test_the_likelihood_never_falls(parts, form, censored, accelerate):
    X, limits = messy(2, 60, seed=3)
    settings = {"covariance_type": form, "accelerate": accelerate, "means_init": [[0, 1], [2, 2]]}
    settings |= PARTS[parts] | {"limits": {0: limits[0]} if censored else None}
    # With no tolerance, a longer run continues a shorter one, and so these lie on one path.
    path = [
        EMMixture(2, max_iter=n, tol=0, **settings).fit(X).log_likelihood_ for n in range(1, 31)
    ]
    assert np.diff(path).min() > -1e-7


@pytest.mark.parametrize("form", ["full", "tied"])
def test_noise_does_not_let_a_lone_component_narrow_onto_a_few_rows(form):
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(30, 3))
        model = EMMixture(1, covariance_type=form, noise=True, random_state=seed).fit(X)
        assert np.linalg.eigvalsh(model.covariances_).min() > 0.05**2


TEIGEN = {
    "iris": (-190.98975, -179.96281, -250.10338),
    "faithful": (-1140.53300, -1130.17898, -1140.11191),
    "diabetes": (-2307.48581, -np.inf, -2405.59605),
}


@pytest.mark.parametrize("name", TEIGEN)
def test_t_optima_are_at_least_teigens(name):
    X, k = features(f"data/{name}.csv"), 2 if name == "faithful" else 3
    models = [("full", 4), ("full", "shared"), ("tied", "shared")]
    for (form, nu), theirs in zip(models, TEIGEN[name], strict=True):
        model = EMMixture(k, covariance_type=form, family="t", nu=nu, random_state=0).fit(X)
        assert model.log_likelihood_ > theirs - 1e-4
        assert name == "diabetes" or model.log_likelihood_ < theirs + 1e-3


@pytest.mark.parametrize(
    ("name", "k", "theirs", "weight"),
    [("faithful", 2, -1619.00762, 0.19343), ("iris", 3, -457.58013, 0.16684)],
)
def test_noise_is_mclusts_in_any_units(name, k, theirs, weight):
    X = features(f"data/{name}_noise.csv").to_numpy()
    for units in (np.ones(X.shape[1]), 10.0 ** np.arange(X.shape[1])):
        model = EMMixture(k, noise=True, random_state=0).fit(X * units)
        assert model.log_likelihood_ + len(X) * np.log(units).sum() == pytest.approx(
            theirs, abs=1e-4
        )
        assert model.noise_weight_ == pytest.approx(weight, abs=1e-5)
    labels, membership = model.predict(X * units), model.predict_proba(X * units)
    assert labels.min() == -1
    np.testing.assert_array_equal(membership[np.arange(len(X)), labels], membership.max(axis=1))
    assert model.weights_.sum() + model.noise_weight_ == pytest.approx(1)


def test_box_cox_optima():
    X = shared("data/enzyme.csv")
    model = EMMixture(2, transform="power", random_state=0).fit(X)
    assert (model.log_likelihood_, *model.powers_) == pytest.approx((-45.82587, 0.378), abs=5e-4)
    assert EMMixture(2, transform="log").fit(X).log_likelihood_ == pytest.approx(
        -50.21563, abs=1e-4
    )
    diabetes = EMMixture(3, transform="power", random_state=0).fit(features("data/diabetes.csv"))
    assert diabetes.log_likelihood_ > -2282.0266


@pytest.mark.parametrize("units", [1, 1e-6, 1e9])
def test_one_components_power_is_scipys_and_results_are_in_the_datas_units(units):
    x = np.random.default_rng(0).gamma(2, units, 400)
    model = EMMixture(1, transform="power", random_state=0).fit(x[:, None])
    assert model.powers_[0] == pytest.approx(stats.boxcox(x / units)[1], abs=1e-3)
    assert model.means_[0, 0] == pytest.approx(np.median(x), rel=0.1)
    grid = np.linspace(1e-4, 30, 30_000) * units
    assert np.trapezoid(np.exp(model.score_samples(grid[:, None])), grid) == pytest.approx(
        1, abs=0.01
    )
    assert stats.ks_2samp(model.sample(4000)[0].ravel(), x).pvalue > 1e-3
    assert model.score_samples([[-units]])[0] == -np.inf


def test_a_censored_lognormal_is_the_direct_maximum():
    x = np.maximum(np.random.default_rng(0).lognormal(size=300), 0.5)

    def cost(p):
        each = stats.lognorm(np.exp(p[1]), scale=np.exp(p[0]))
        return -np.where(x == 0.5, each.logcdf(0.5), each.logpdf(x)).sum()

    best = optimize.minimize(cost, [0, 0])
    model = EMMixture(1, transform="log", limits={0: (0.5, None)}).fit(x[:, None])
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-6)
    table = model.uncertainty(x[:, None]).set_index("parameter")
    median_error = np.exp(best.x[0]) * best.hess_inv[0, 0] ** 0.5
    assert table.loc["mean", "se"] == pytest.approx(median_error, rel=0.05)
    assert model.sample(500)[0].min() == 0.5


def test_a_pile_of_zeros_is_reached_at_once_and_has_no_estimate():
    X = np.r_[np.zeros(400), np.random.default_rng(0).normal(4, 0.6, 600)][:, None]
    with pytest.warns(FitWarning, match="Component 0 has no exact value"):
        model = EMMixture(2, limits={0: (0, None)}, random_state=0).fit(X)
    assert model.weights_ == pytest.approx([0.4, 0.6], abs=1e-4)
    assert model.n_iter_ < 100
    assert model.uncertainty(X)["se"].isna().tolist() == [False, False, True, False, True, False]


def test_everything_at_once_under_dask():
    rng = np.random.default_rng(0)
    X = np.exp(rng.standard_t(5, (9000, 2)) / 3 + 2 * rng.integers(2, size=(9000, 1)))
    X[rng.random(9000) < 0.05, 1], weights = np.nan, rng.uniform(1, 3, 9000)
    settings = {
        "family": "t",
        "nu": 5,
        "noise": True,
        "transform": "log",
        "limits": {0: (0.4, None)},
    }
    settings |= {"n_init": 2, "tol": 1e-8, "random_state": 0}
    whole, blocks = (
        EMMixture(2, **settings).fit(each, sample_weight=weights)
        for each in (X, da.from_array(X, 3000))
    )
    assert blocks.log_likelihood_ == pytest.approx(whole.log_likelihood_, abs=0.01)
    np.testing.assert_allclose(
        blocks.predict_proba(da.from_array(X, 3000)), whole.predict_proba(X), atol=0.01
    )


def test_sampling_weights_give_sandwich_errors_whatever_their_sum():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=400), rng.lognormal(size=400)
    sandwich = np.linalg.norm(w * (x - np.average(x, weights=w))) / w.sum()
    found = []
    for weights in (w, 1000 * w):
        model = EMMixture(1).fit(x[:, None], sample_weight=weights)
        assert model.uncertainty(x[:, None], weights)["se"][1] == pytest.approx(sandwich, rel=1e-4)
        found.append(model.bic(x[:, None], weights))
    assert found[0] == pytest.approx(found[1])


def test_the_interval_for_nu_covers():
    def covers(seed):
        X = np.random.default_rng(seed).standard_t(3, (400, 1))
        line = EMMixture(1, family="t").fit(X).uncertainty(X).iloc[-1]
        return line["parameter"] == "nu" and line["lower"] < 3 < line["upper"]

    assert_rate(covers, at_least=34, of=40)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "cauchy"}, "family is"),
        ({"nu": 4}, "Only t components"),
        ({"family": "t", "nu": 0}, "nu is"),
        ({"noise": "yes"}, "noise is"),
        ({"transform": "sqrt"}, "transform is"),
        ({"transform": "log"}, "'b' is -1 in row 3"),
        ({"transform": {"c": "log"}}, "names 'c'"),
        ({"limits": {"a": (2, 1)}}, "low below high"),
        ({"limits": {"a": (9, None)}}, "Every value of 'a'"),
        ({"weights_are": "big"}, "weights_are is"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        EMMixture(1, **settings).fit(pd.DataFrame({"a": [1, 2, 4, 7], "b": [3, 1, -1, 2]}))


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize(
    ("rows", "value", "message"),
    [
        (7, 5100, "is 5100 in row 8"),
        ([3, 9], -999, "repeats -999"),
        (slice(0, None, 5), -4.5, "pile of"),
    ],
)
def test_an_estimator_warns_of_cells_that_break_its_model(n, rows, value, message):
    X = np.random.default_rng(0).normal(size=(n, 2))
    X[rows, 1] = value
    with pytest.warns(FitWarning, match=f"'x1' .*{message}"):
        EMMixture(1).fit(X)
