"""The table of BIC over K and the forms."""

import numpy as np
import pytest
from mixlens.analysis import compare, select
from mixlens.em import EMMixture
from samples import blobs, features, ring, shared


def test_selection_widens_its_range_and_ranks_by_bic(assert_rate):
    def finds_ten(seed):
        X = ring(10, 30, seed)
        table, k = select(X, covariance_types=["EII", "full"], bayes=False, random_state=seed)
        if k != 10:
            return False
        assert table["n_components"].max() == 12
        best = EMMixture(10, covariance_type="EII", random_state=seed).fit(X)
        np.testing.assert_allclose(
            table.loc[0, ["bic", "icl"]].astype(float), [best.bic(X), best.icl(X)], atol=0.02
        )
        return True

    assert_rate(0.85, finds_ten)


@pytest.mark.slow
def test_the_bic_table_is_at_least_mclusts():
    for name, expected in shared("reference/mclust_default_fits.csv").groupby("data"):
        table = select(features(f"data/{name}.csv"), 5, bayes=False, plain=True).table
        expected["form"] = expected["form"].replace({"E": "EEE", "V": "VVV"})
        both = expected.merge(table, on=["form", "n_components"], suffixes=("_mclust", ""))
        assert len(both) == len(expected)
        assert (both["log_likelihood"] > both["log_likelihood_mclust"] - 0.01).all()


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
def test_select_compare_and_the_estimator_agree_about_one_model(seed):
    X = blobs(150, 3, 2, seed=seed)[0]  # four components are too many, so optima abound
    line = select(X, [4], covariance_types=["full"], bayes=False, random_state=seed).table.iloc[0]
    alone = EMMixture(4, random_state=seed).fit(X)
    assert line["proper"] == (not alone.optima_["spurious"][0])
    assert line["log_likelihood"] >= alone.log_likelihood_ - 1e-6
    result = compare(X, 4, draws=100, budget=0, random_state=seed)
    if result.em.log_likelihood_ != pytest.approx(alone.log_likelihood_, abs=1e-4):
        assert any(f"ended at log L {alone.log_likelihood_:.2f}" in f for f in result.findings)


def test_the_fit_that_is_reported_is_the_tables_winner():
    result = compare(blobs(120, 2, 2)[0], draws=100, budget=0)
    table = result.tables["selection"].set_index(["n_components", "form"])
    line = table.loc[result.n_components, result.fit.spec.form.code]
    assert line["log_likelihood"] == pytest.approx(result.em.log_likelihood_, abs=1e-6)
