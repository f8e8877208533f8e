"""Findings, basin masses and the choice of K."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import agreement, compare, select
from mixlens.analysis.fit_checks import shape
from mixlens.analysis.scripts.findings_check import SITUATIONS
from mixlens.em import EMMixture, InputError
from samples import PETALS, SPECIES, blobs, features, ring, shared, with_gaps
from scipy import stats
from sklearn.metrics import adjusted_rand_score


@pytest.fixture(scope="module")
def petals():
    return compare(PETALS, 3, SPECIES)


def test_iris_shows_that_the_best_likelihood_is_not_the_species(petals):
    optima = petals.optima
    assert optima["matched"][:3].tolist() == [121, 133, 147]
    assert optima["posterior_mass"].sum() == pytest.approx(1)
    assert "rival_optima" in [finding.kind for finding in petals.findings]
    assert petals.bayes.converged_
    own = petals.tables["basins"][["gap_in_basin", "gap_overall"]].abs().mean()
    assert own["gap_in_basin"] < own["gap_overall"]


def test_basin_masses_repeat_within_their_error(petals):
    first, second = petals.optima[:3], compare(PETALS, 3, random_state=1).optima[:3]
    error = np.hypot(first["posterior_mass_se"], second["posterior_mass_se"])
    assert (np.abs(first["posterior_mass"] - second["posterior_mass"]) < 4 * error).all()


def test_the_table_holds_both_fits_in_one_order(petals):
    means = petals.table[petals.table["parameter"] == "mean"]
    draws = petals.bayes.idata_["posterior"]["means"].values.reshape(-1, 6)
    np.testing.assert_allclose(means["em"], petals.em.means_.ravel())
    np.testing.assert_allclose(
        means["gap_sd"], (means["em"] - draws.mean(axis=0)) / draws.std(axis=0)
    )
    assert (petals.rows["em_component"] == petals.rows["posterior_component"]).mean() > 0.7


@pytest.mark.parametrize("kind", SITUATIONS)
def test_a_planted_situation_raises_its_own_finding(kind):
    X, k = SITUATIONS[kind](np.random.default_rng(0))
    kinds = {finding.kind for finding in compare(X, k).findings}
    assert kinds & {name.split(":")[0] for name in SITUATIONS} == {kind.split(":")[0]}
    assert "prior_sensitive" not in kinds or kind == "rival_optima"


def test_an_unconverged_run_says_so_first_and_everywhere():
    result = compare(blobs(1500, 3, 1)[0], 4, draws=40, budget=0)
    assert result.findings[0].kind == "not_converged"
    assert all(
        each.startswith("Provisional") for each in result.findings[1:] if each.kind != "em_caution"
    )
    assert not result.table["converged"].any()
    assert "NOT CONVERGED" in repr(result)


def test_rows_line_up_with_the_input_through_gaps_weights_and_an_index():
    X, labels = blobs(120, gap=12)
    table = pd.DataFrame(
        with_gaps(X, 0.05), columns=["a", "b"], index=[f"r{i}" for i in range(120)]
    )
    table.iloc[7] = np.nan
    result = compare(table.assign(n=np.arange(120) % 3, kind=labels), 3, "kind", sample_weight="n")
    assert result.rows["index"].tolist() == list(table.index)
    assert result.rows["em_component"].isna().tolist() == table.isna().all(axis=1).tolist()
    assert agreement(labels, result.rows["em_component"].astype(float)).adjusted_rand > 0.95


def test_a_subsample_is_declared():
    result = compare(blobs(21_000)[0], 3, draws=200)
    assert sum("of the 21,000 rows" in note for note in result.notes) == 3
    assert result.bayes.idata_["observed_data"].sizes["row"] == 21_000


def test_statistics_equal_their_references():
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 90))
    assert agreement(a, a * (b > 0)).adjusted_rand == pytest.approx(
        adjusted_rand_score(a, a * (b > 0))
    )
    values = with_gaps(rng.gamma(2, size=(50, 2)))
    np.testing.assert_allclose(shape(values), stats.lmoment(values, [3, 4], nan_policy="omit"))


def test_selection_widens_its_range_and_ranks_by_bic():
    X = ring(10, 30)
    table, k = select(X, covariance_types=["EII", "full"], bayes=False)
    assert k == 10
    assert table["n_components"].max() == 12
    best = EMMixture(10, covariance_type="EII", random_state=0).fit(X)
    np.testing.assert_allclose(
        table.loc[0, ["bic", "icl"]].astype(float), [best.bic(X), best.icl(X)], atol=0.02
    )


def test_every_criterion_finds_two_clear_groups():
    chosen = select(blobs(200, 2, 2)[0], 4, ratio_tests=39)
    assert set(chosen.votes().values()) == {2}
    assert len(chosen.votes()) == 5
    assert chosen.bayes["posterior_probability"].sum() == pytest.approx(1)


def test_loo_equals_arvizs():
    import arviz_stats as azs
    import xarray as xr
    from mixlens.analysis.second_opinions import _loo
    from mixlens.models import BayesianMixture
    from samples import log_joint
    from scipy.special import logsumexp

    X = blobs(40, 2, 2)[0]
    fit = BayesianMixture(2, draws=300, random_state=0).fit(X)
    draws = [
        np.concatenate(fit.idata_["posterior"][name].values)
        for name in ("weights", "means", "covariances")
    ]
    pointwise = np.array(
        [logsumexp(log_joint(X, *each), axis=1) for each in zip(*draws, strict=True)]
    )
    fit.idata_["log_likelihood"] = xr.Dataset(
        {"x": (("chain", "draw", "row"), pointwise.reshape(4, 300, -1))}
    )
    assert _loo(fit._target, fit._draws, X)[0].sum() == pytest.approx(
        azs.loo(fit.idata_, reff=1).elpd
    )


@pytest.mark.parametrize("n", [8, 10, 15, 20])
def test_a_tiny_sample_does_not_get_a_component_for_each_row(n):
    assert select(blobs(n, 2, 1)[0], bayes=False).n_components <= n // 3


def test_logs_of_rounded_values_do_not_get_a_component_for_each_value():
    x = np.exp(np.random.default_rng(0).normal(1.5, 0.5, (2000, 1))).round()
    assert select(np.log(x), bayes=False).n_components <= 2


def test_normalised_weights_choose_the_same_k():
    assert select(blobs()[0], 6, sample_weight=np.full(300, 1 / 300), bayes=False).n_components == 3


def test_selection_refuses_a_dependent_column():
    X = blobs()[0]
    with pytest.raises(InputError, match="linear combination"):
        select(np.column_stack([X, X.sum(axis=1)]))


@pytest.mark.parametrize(
    ("name", "k"), [("whole_numbers", 1), ("long_thin", 2), ("ring_of_six", 6)]
)
def test_reference_cases_get_their_k(name, k):
    assert select(features(f"cases/{name}.csv"), bayes=False).n_components == k


def test_the_bic_table_is_at_least_mclusts():
    for name, expected in shared("reference/mclust_default_fits.csv").groupby("data"):
        table = select(features(f"data/{name}.csv"), 5, bayes=False).table
        expected["form"] = expected["form"].replace({"E": "EEE", "V": "VVV"})
        both = expected.merge(table, on=["form", "n_components"], suffixes=("_mclust", ""))
        assert len(both) == len(expected)
        assert (both["log_likelihood"] > both["log_likelihood_mclust"] - 0.01).all()
