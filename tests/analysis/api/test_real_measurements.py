"""What `compare`, `select` and the commands do at default settings with tables as they come."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from em_helpers import assert_rate
from mixlens.analysis import compare, load, read_table, select
from mixlens.analysis.api.deciding import decide
from mixlens.analysis.core.options import Modelling, Options
from mixlens.analysis.input.dataset import make_dataset
from mixlens.analysis.input.screening import screened
from mixlens.em import InputError
from samples import PETALS, blobs, shared
from sklearn.datasets import load_iris

QUICK = {"draws": 300}


def decided(X, k=None, **settings):
    options = Options(random_state=0, modelling=Modelling(**settings))
    dataset = screened(make_dataset(X), options.modelling)
    return dataset, decide(dataset, options, ["full"] if k else None, k).choice.variant


def test_a_typing_error_is_named_first_and_moves_neither_fit():
    X = load_iris(as_frame=True).data
    clean = compare(X, 3, **QUICK)
    X.iloc[0, 0] = 5100
    result = compare(X, 3, **QUICK)
    assert "sepal length (cm) is 5100 in row 1" in result.findings[0]
    assert result.summary()["outliers"] == [1]
    for fit in ("em", "bayes"):
        np.testing.assert_allclose(
            getattr(result, fit).means_, getattr(clean, fit).means_, atol=0.03
        )


def test_codes_are_missing_in_old_and_new_rows_unless_denied(tmp_path):
    X = pd.DataFrame(blobs(200, 2, 2)[0], columns=["a", "b"])
    X.loc[::20, "a"] = -999
    compare(X, 2, **QUICK).save(tmp_path / "result.nc")
    result = load(tmp_path / "result.nc")
    assert (result.findings[0].kind, result.summary()["missing_cells"]) == ("missing_codes", 10)
    pd.testing.assert_frame_equal(result.predict(X), result.predict(X.replace(-999, np.nan)))
    assert not np.isnan(decided(X, 2, na=None, noise=False)[0].values).any()
    assert np.isnan(decided(X.replace(-999, 0.25), 2, na={"a": 0.25})[0].values).sum() == 10


def scattered(seed):
    rng, X = np.random.default_rng(seed), blobs(300, 2, 3, seed=seed)[0]
    low, high = X.min(axis=0), X.max(axis=0)
    return np.vstack([X, rng.uniform(2 * low - high, 2 * high - low, (rng.integers(2, 40), 2))])


def heavy(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(400, 2)) / np.sqrt(rng.chisquare(3, (400, 1)) / 3)
    return rows + 12 * rng.integers(2, size=(400, 1))


def skewed(seed):
    return np.exp(blobs(300, 2, 2, gap=4, seed=seed)[0] / 1.5)


@pytest.mark.parametrize(
    ("table", "part"), [(scattered, "noise"), (heavy, "nu"), (skewed, "transform")]
)
def test_the_planted_departure_is_chosen(table, part):
    assert_rate(lambda seed: bool(getattr(decided(table(seed))[1], part)), at_least=4, of=5)


def test_with_k_given_scatter_gets_noise_and_a_missed_group_does_not():
    assert_rate(lambda seed: decided(scattered(seed), 3)[1].noise, at_least=9, of=10)
    assert_rate(
        lambda seed: not decided(blobs(300, 2, 4, seed=seed)[0], 2)[1].noise, at_least=10, of=10
    )
    assert decided(PETALS, 3)[1] == ("normal", None, False, None)


def test_with_k_given_a_better_model_is_named_and_not_fitted():
    result = compare(pd.DataFrame(skewed(0), columns=["a", "b"]), 2, **QUICK)
    assert result.summary()["model"]["transform"] is None
    (finding,) = [each for each in result.findings if each.kind == "better_model"]
    assert "-k 2 --transform a=log,b=log" in finding


def test_cells_beyond_a_limit_are_censored_and_never_blanked():
    x = np.random.default_rng(0).normal(1, 1, 300).round(2)
    cells = np.where(x <= 1.2, "<1.2", np.where(x >= 2.5, "> 2.5", x.astype(str)))
    table = read_table(io.StringIO("titre\n" + "\n".join(cells)))
    found = select(table, 2, bayes=False)
    assert (found.n_components, found.model["limits"]) == (1, {"titre": (1.2, 2.5)})
    assert select(np.clip(x, 1.2, 2.5), 2, bayes=False).table.equals(found.table)
    with pytest.raises(InputError, match="write that limit") as refusal:
        make_dataset(table.replace("> 2.5", "n.d."))
    assert "empty" not in str(refusal.value)


def test_k_does_not_grow_with_sampling_weights():
    X, rng = blobs(300, 2, 2)[0], np.random.default_rng(0)
    for weights in (rng.integers(300, 2000, 300), rng.uniform(300, 2000, 300)):
        found = select(X, 4, sample_weight=weights, covariance_types="full", bayes=False)
        assert (found.n_components, found.findings[0].kind) == (2, "sampling_weights")
    assert not decided(X, 2)[0].sampling_weights


def test_the_outlier_flag_is_calibrated_and_catches_absurd_rows():
    X = blobs(200_300, 3, 2)[0]
    result = compare(X[:300], 2, **QUICK)
    assert result.predict(X[300:])["outlier"].mean() < 3e-4
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        absurd = result.predict(X[:3] + np.array([[9, -9, 9], [0, 0, 1e4], [np.nan, -1e200, 0]]))
    assert absurd["outlier"].all()
    assert np.isfinite(result.rows["log_density"]).all()


def test_a_group_that_lacks_a_column_has_no_estimate_there():
    X, labels = blobs(200, 2, 2, gap=14)
    X[:, 0] += 30 * labels
    X[labels == 1, 1] = np.nan
    result = compare(X, 2, **QUICK)
    unknown = result.table["em"].isna()
    assert result.table[unknown]["parameter"].tolist() == ["mean", "sd", "correlation"]
    assert result.table[~unknown]["information_se"].notna().all()
    assert np.isnan(result.summary()["em"]["means"][1][1])
    assert len(result.optima) < 30


def test_every_part_is_saved_and_drawn(tmp_path):
    X = pd.DataFrame(np.maximum(skewed(1), 0.3), columns=["a", "b"])
    settings = {
        "family": "t",
        "nu": "shared",
        "noise": True,
        "transform": {"a": "log", "b": "power"},
    }
    weights = np.random.default_rng(0).uniform(1, 2, len(X))
    result = compare(X, 2, sample_weight=weights, limits=None, budget=1, **settings, **QUICK)
    result.write(tmp_path)
    again = load(tmp_path)
    assert repr(again) == repr(result)
    pd.testing.assert_frame_equal(again.predict(X), result.predict(X))
    assert again.em.get_params()["transform"] == settings["transform"]
    np.testing.assert_allclose(again.bayes.nu_, result.bayes.nu_)


@pytest.mark.parametrize(
    ("name", "k", "expected"),
    [
        ("heavy_tails", 3, {"family": "t"}),
        ("lognormal", 1, {"transform": {"a": "log", "b": "log"}}),
        ("less_than", 2, {"limits": {"log_titre": (0.6, None)}}),
        ("at_limit", 2, {"limits": {"log_titre": (0.6, None)}}),
    ],
)
def test_the_hard_cases_choose_their_model(name, k, expected):
    found = select(read_table(shared("cases") / f"{name}.csv"), 5, bayes=False)
    assert (found.n_components, {key: found.model[key] for key in expected}) == (k, expected)


def test_a_nu_that_is_as_good_as_infinite_is_no_gap_between_the_fits():
    X = np.random.default_rng(0).uniform(size=(300, 3)).sum(axis=1)  # tails lighter than normal
    (nu,) = compare(X, 1, family="t", **QUICK).table.query("parameter == 'nu'").itertuples()
    assert nu.em > 10 * nu.posterior_mean
    assert 0 < nu.gap_sd < 3
