"""A file that the first release wrote opens whole."""

from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import load
from samples import fitted, log_likelihood

SAVED = Path(__file__).parents[1] / "saved"
SHAPES = {
    "optima": (4, 13),
    "rows": (60, 15),
    "classes": (2, 7),
    "parameters": (18, 20),
    "basins": (18, 9),
    "fit_checks": (18, 8),
    "priors": (5, 8),
    "held_out": (1, 5),
    "em_orders": (120, 5),
    "selection": (9, 9),
    "evidence": (5, 10),
}
FIGURES = [
    *("fit", "landscape", "posterior", "forest", "intervals", "memberships", "priors"),
    *("predictive", "shapes", "selection", "traces", "averages", "permutations", "em_orders"),
    "co_clustering",
]

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # few machines have a Japanese font


@pytest.fixture(scope="module")
def loaded():
    return load(SAVED / "format_1.nc")


def test_tables(loaded):
    assert {name: table.shape for name, table in loaded.tables.items()} == SHAPES
    assert loaded.optima["matched"].tolist() == [75, 90, 64, 90]
    assert loaded.rows["known_class"][0] == "=y"
    assert loaded.table["posterior_sd"][0] == pytest.approx(0.07055, abs=1e-5)


def test_findings_and_summary(loaded):
    assert [(finding.kind, finding.figure) for finding in loaded.findings] == [
        ("wider_posterior", "intervals"),
        ("known_classes", "landscape"),
        ("choice_of_k", "selection"),
    ]
    assert loaded.findings[1].startswith("EM matches 75 of 90 rows")
    summary = loaded.summary()
    assert (summary["n_rows"], summary["total_weight"], summary["missing_cells"]) == (60, 90, 6)
    assert summary["bayes"]["converged"]
    assert "3 components, tied covariances, log L -295.507, BIC 640.5" in repr(loaded)


def test_the_em_estimator_has_the_likelihood_of_the_saved_rows(loaded):
    em, dataset = loaded.em, loaded.dataset
    assert (em.n_components, em.covariance_type) == (3, "tied")
    assert list(em.feature_names_in_) == ["a/b", "長さ"]
    assert em.log_likelihood_ == pytest.approx(-295.507226)
    assert log_likelihood(
        dataset.values, *fitted(em), row_weights=dataset.row_weights
    ) == pytest.approx(-295.507226)


def test_the_bayesian_estimator_has_the_saved_draws(loaded):
    bayes, means = loaded.bayes, loaded.table[loaded.table["parameter"] == "mean"]
    draws = bayes.idata_["posterior"]["means"].values
    assert draws.shape == (2, 300, 3, 2)
    assert (bayes.chains, bayes.draws, bayes.converged_) == (2, 300, True)
    np.testing.assert_allclose(bayes.means_.ravel(), means["posterior_mean"])
    np.testing.assert_allclose(draws.std(axis=(0, 1)).ravel(), means["posterior_sd"])


def test_predictions(loaded):
    expected = pd.read_csv(SAVED / "format_1_predictions.csv")
    rows = expected[loaded.dataset.names]
    np.testing.assert_allclose(
        loaded.predict(rows)[["em_p0", "posterior_p0"]],
        expected[["em_p0", "posterior_p0"]],
        atol=1e-9,
    )
    for estimator, column in ((loaded.em, "em_p0"), (loaded.bayes, "posterior_p0")):
        np.testing.assert_allclose(estimator.predict_proba(rows)[:, 0], expected[column], atol=1e-9)


def test_the_report_and_every_figure_are_written_and_the_result_saved_again(loaded, tmp_path):
    loaded.write(tmp_path)
    assert loaded.figures == FIGURES
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == set(FIGURES)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html.count("<img") == len(FIGURES)
    assert all(finding in unescape(html) for finding in loaded.findings)
    assert repr(load(tmp_path)) == repr(loaded)
