"""The options that describe the model give what the library gives."""

import json

import numpy as np
import pandas as pd
import pytest
from mixlens.em import EMMixture
from samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
TABLE = pd.DataFrame(np.exp(blobs(300, 2, 2)[0] / 8).round(4), columns=["a", "b c"])
LOW, HIGH = TABLE["a"].quantile([0.1, 0.95]).round(2)


def fitted_by(run, file, *options):
    status, printed, errors = run("em", file, "-k", 2, "--json", *options)
    assert status == 0, errors
    return json.loads(printed)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["--family", "t", "--nu", "shared"], {"family": "t", "nu": "shared"}),
        (["--nu", "4"], {"family": "t", "nu": 4}),
        (["--noise"], {"noise": True}),
        (["--transform", "log"], {"transform": "log"}),
        (["--transform", "a=power,b c=0.5"], {"transform": {"a": "power", "b c": 0.5}}),
        (["--limits", f"a={LOW}:{HIGH}"], {"limits": {"a": (LOW, HIGH)}}),
        (["--limits", f"a=:{HIGH}"], {"limits": {"a": (None, HIGH)}}),
    ],
)
def test_each_option_reaches_the_fit(run, options, settings):
    TABLE.to_csv("table.csv", index=False)
    expected = EMMixture(2, random_state=0, **settings).fit(TABLE).log_likelihood_
    found = fitted_by(run, "table.csv", *options)
    assert found["em"]["log_likelihood"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "n_missing"),
    [([], 10), (["--na", "-999,9999"], 10), (["--na", "a=-999"], 10), (["--plain"], 0)],
)
def test_codes_are_found_declared_or_denied(run, options, n_missing):
    TABLE.assign(a=TABLE["a"].mask(TABLE.index < 10, -999)).to_csv("table.csv", index=False)
    assert fitted_by(run, "table.csv", *options)["missing_cells"] == n_missing


@pytest.mark.parametrize("option", ["--limits", "--na", "--nu", "--transform"])
def test_an_option_that_cannot_be_read_gets_an_example(run, option):
    status, _, errors = run("em", "petals.csv", "-k", 2, option, "many")
    assert status != 0
    assert f"Write it as in {option} " in errors


def test_a_long_folder_has_its_codes_and_limits_read_from_a_sample(run, tmp_path):
    X = blobs(60_000, 2, 2)[0]
    low = np.quantile(X[:, 0], 0.1).round(2)
    table = pd.DataFrame({"a": np.maximum(X[:, 0], low), "b": X[:, 1]})
    (tmp_path / "parts").mkdir()
    coded = table.assign(b=table["b"].mask(table.index % 50 == 0, -999))
    for part in range(2):
        coded[part::2].to_parquet(f"parts/{part}.parquet", index=False)
    model = EMMixture(2, limits={"a": (low, None)}, random_state=0)
    expected = model.fit(coded.replace(-999, np.nan)).log_likelihood_
    assert fitted_by(run, "parts")["em"]["log_likelihood"] == pytest.approx(expected, abs=0.01)
