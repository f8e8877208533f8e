"""Invariants, scikit-learn's conventions and standard errors."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from mixlens.em import FORM_NAMES, EMMixture, InputError
from samples import IRIS, SPECIES, blobs, fitted, log_likelihood, with_gaps
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


def fit(X, k=3, weights=None, **settings):
    return EMMixture(k, **{"random_state": 0, **settings}).fit(X, sample_weight=weights)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@parametrize_with_checks([EMMixture()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle():
    X, _ = blobs(gap=10)
    pipeline = make_pipeline(StandardScaler(), EMMixture(random_state=0))
    search = GridSearchCV(pipeline, {"emmixture__n_components": [1, 2, 3]}, cv=3).fit(X)
    assert search.best_params_ == {"emmixture__n_components": 3}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("seed", range(4))
def test_units_and_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    scale, shift = 10 ** rng.uniform(-6, 6, 4), rng.normal(size=4) * 1000
    rows, columns = rng.permutation(150), rng.permutation(4)
    plain, moved = fit(IRIS), fit(((IRIS + shift) * scale)[rows][:, columns], random_state=seed)
    means = moved.means_[:, np.argsort(columns)] / scale - shift
    np.testing.assert_allclose(means[np.argsort(means[:, 0])], plain.means_, atol=1e-5)
    assert moved.log_likelihood_ + 150 * np.log(scale).sum() == pytest.approx(plain.log_likelihood_)


@pytest.mark.parametrize("form", ["full", "VEV", "diag"])
def test_whole_weights_equal_repeated_rows(form):
    X, counts = with_gaps(blobs()[0].round(1), 0.05), np.random.default_rng(0).integers(4, size=300)
    X[counts == 0] = 900
    written = np.repeat(X, counts, axis=0)
    weighted, repeated = fit(X, 3, counts, covariance_type=form), fit(written, covariance_type=form)
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, atol=1e-5)
    assert weighted.bic(X, counts) == pytest.approx(repeated.bic(written))
    assert weighted.icl(X, counts) == pytest.approx(repeated.icl(written))
    assert weighted.icl(X, counts) > weighted.bic(X, counts)


def test_float32_and_memory_order_lose_nothing():
    X = (blobs()[0] + 1000).astype(np.float32)
    expected = fit(X.astype(float))
    for variant in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        np.testing.assert_allclose(fit(variant).covariances_, expected.covariances_, rtol=1e-9)


@pytest.mark.parametrize("n", [300, 60_000])
def test_a_seed_gives_one_result_on_any_number_of_threads(n):
    X, state = blobs(n, 5, 4, gap=3)[0], np.random.get_state()[1].copy()  # noqa: NPY002
    first, *others = (fit(X, 4, n_jobs=jobs) for jobs in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.covariances_, first.covariances_)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_large_fit_does_not_copy_the_data():
    X = blobs(2_000_000, 4, 3)[0]
    fit(X[:9000])
    tracemalloc.start()
    fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_samples_follow_the_fit():
    model = fit(blobs()[0])
    X, labels = model.sample(60_000)
    for k, (weight, mean, covariance) in enumerate(zip(*fitted(model), strict=True)):
        error = np.sqrt(covariance.diagonal() / (60_000 * weight))
        assert (np.abs(X[labels == k].mean(axis=0) - mean) < 5 * error).all()
        np.testing.assert_allclose(np.cov(X[labels == k].T), covariance, atol=0.08)


def test_observed_information_equals_a_numerical_hessian():
    X = with_gaps(blobs(200, 2, 2, gap=3)[0], 0.1)
    model = fit(X, 2)
    table = model.uncertainty(X)

    def likelihood(x):
        sds = x[5:9].reshape(2, 2)
        shapes = np.eye(2) + x[9:, None, None] * (1 - np.eye(2))
        covariances = shapes * sds[:, :, None] * sds[:, None]
        return log_likelihood(X, [1 - x[0], x[0]], x[1:5].reshape(2, 2), covariances)

    x, steps = table["estimate"].to_numpy()[1:], 1e-4 * np.eye(11)
    hessian = [
        [
            likelihood(x + a + b)
            - likelihood(x + a - b)
            - likelihood(x - a + b)
            + likelihood(x - a - b)
            for b in steps
        ]
        for a in steps
    ]
    expected = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4e-8)))
    np.testing.assert_allclose(table["se"][1:], expected, rtol=1e-3)


@pytest.mark.parametrize("form", FORM_NAMES)
def test_both_standard_errors_agree_where_the_model_is_true(form):
    X = fit(IRIS[:, 1:], covariance_type=form, labels_init=SPECIES).sample(3000)[0]
    model = fit(X, covariance_type=form)
    information, bootstrap = (model.uncertainty(X, method=m) for m in ("information", "bootstrap"))
    # 200 resamples give each standard error to 5%; the sample's own kurtosis adds as much.
    np.testing.assert_allclose(information["se"], bootstrap["se"], rtol=0.3, atol=1e-9)
    assert (information["lower"] <= information["estimate"] + 1e-12).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"covariance_type": "XYZ"},
        {"resolution": -1},
        {"resolution": [1, 2]},
        {"tol": -1},
        {"n_init": 0},
        {"n_jobs": 0},
        {"means_init": [[1]]},
        {"labels_init": [0, 1]},
        {"precisions_init": -np.eye(4)},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        EMMixture(**{"n_components": 3, **settings}).fit(IRIS)


def test_em_and_help_do_not_import_the_bayesian_stack():
    code = (
        "import sys, mixlens.analysis.cli; assert 'numpy' not in sys.modules;"
        "from mixlens.em import EMMixture; import mixlens.analysis.commands;"
        "assert not {'pymc', 'arviz', 'xarray', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_cached_kernels_notice_a_change_in_another_file(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from mixlens.em.jit import kernel\nfrom leaf import leaf\n"
        "@kernel\ndef outer():\n    return leaf()\nprint(outer())\n"
    )
    for value in ("1", "22"):
        source = f"from mixlens.em.jit import inner\n@inner\ndef leaf():\n    return {value}\n"
        (tmp_path / "leaf.py").write_text(source)
        printed = subprocess.check_output([sys.executable, "outer.py"], cwd=tmp_path, text=True)
        assert printed.strip() == value
