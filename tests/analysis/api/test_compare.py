"""`compare`, from its arguments to its result."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import agreement, compare, load
from mixlens.em.data.observations import Observations
from mixlens.models import Prior
from samples import blobs, with_gaps
from scipy import stats


def test_iris_shows_that_the_best_likelihood_is_not_the_species(petals):
    assert petals.optima.query("posterior_mass > 0.01")["matched"].tolist() == [121, 133, 147]
    assert "rival_optima" in [finding.kind for finding in petals.findings]
    assert petals.bayes.converged_
    own = petals.tables["basins"][["gap_in_basin", "gap_overall"]].abs().mean()
    assert own["gap_in_basin"] < own["gap_overall"]


def test_the_table_holds_both_fits_in_one_order(petals):
    means = petals.table[petals.table["parameter"] == "mean"]
    draws = petals.bayes.idata_["posterior"]["means"].values.reshape(-1, 6)
    np.testing.assert_allclose(means["em"], petals.em.means_.ravel())
    np.testing.assert_allclose(
        means["gap_sd"], (means["em"] - draws.mean(axis=0)) / draws.std(axis=0)
    )
    assert (petals.rows["em_component"] == petals.rows["posterior_component"]).mean() > 0.7


def test_an_unconverged_run_says_so_first_and_everywhere():
    result = compare(blobs(200, 1, 1)[0], 2, draws=20, budget=0)  # too few draws to pass
    assert result.findings[0].kind == "not_converged"
    of_em_alone = ("em_caution", "advice", "set_aside", "start")
    others = [each for each in result.findings[1:] if each.kind not in of_em_alone]
    assert all(each.startswith("Provisional") for each in others)
    assert any("uote no posterior number" in each for each in result.findings)
    assert not result.table["converged"].any()
    assert "NOT CONVERGED" in repr(result)


def test_rows_line_up_with_the_input_through_gaps_weights_and_an_index():
    X, labels = blobs(120, gap=30)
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


def test_a_users_prior_moves_the_posterior_alone_and_is_kept(tmp_path):
    x = np.random.default_rng(0).normal(size=100) + 30 * (np.arange(100) >= 20)
    result = compare(x, 2, prior=Prior(concentration=50))
    # No row's group is in doubt, so the posterior of a weight is a beta distribution.
    exact, line = stats.beta(50 + 20, 50 + 80), result.table.iloc[0]
    error = exact.std() / np.sqrt(line["ess_bulk"])
    assert line["em"] == pytest.approx(0.2)
    assert line["posterior_mean"] == pytest.approx(exact.mean(), abs=4 * error)
    assert line["posterior_sd"] == pytest.approx(exact.std(), abs=4 * error)
    result.save(tmp_path / "result.nc")
    for each in (result, load(tmp_path)):
        assert each.bayes.prior.concentration == each.bayes.prior_.concentration == 50
        assert each.bayes.prior.dof is None


@pytest.mark.parametrize("n_components", [2, "auto"])
def test_the_whole_table_is_prepared_once(monkeypatch, n_components):
    lengths, prepare = [], Observations.prepare

    def counted(values, *arguments, **named):
        lengths.append(len(values))
        return prepare(values, *arguments, **named)

    monkeypatch.setattr(Observations, "prepare", counted)
    result = compare(blobs(4500, 1, 2)[0], n_components, covariance_type="tied", draws=200)
    assert result.em.n_components == result.bayes.n_components
    assert lengths.count(4500) == 1
