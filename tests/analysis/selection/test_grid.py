"""The table of BIC over K and the forms."""

import numpy as np
import pytest
from mixlens.analysis import select
from mixlens.em import EMMixture
from samples import features, ring, shared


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
        table = select(features(f"data/{name}.csv"), 5, bayes=False).table
        expected["form"] = expected["form"].replace({"E": "EEE", "V": "VVV"})
        both = expected.merge(table, on=["form", "n_components"], suffixes=("_mclust", ""))
        assert len(both) == len(expected)
        assert (both["log_likelihood"] > both["log_likelihood_mclust"] - 0.01).all()
