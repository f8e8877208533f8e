"""The comparison for a user's own model, or for its draws."""

import json

import numpy as np
import pandas as pd
import pytest
from arviz_base import from_dict
from mixlens.analysis import compare, load
from mixlens.em import InputError
from mixlens.models import Prior, sample_mixture
from samples import PETALS, blobs
from user_models import with_sds


def foreign(result, kept=slice(None), **statistics):
    """The draws as another program would name and write them."""
    raw = result.bayes.idata_["raw_posterior"]
    found = {
        "theta": raw["weights"],
        "mu": raw["means"],
        "L": np.linalg.cholesky(raw["covariances"]),
    }
    posterior = {name: np.asarray(values)[:, kept] for name, values in found.items()}
    return from_dict(
        {"posterior": posterior} | ({"sample_stats": statistics} if statistics else {})
    )


@pytest.fixture(scope="module")
def given(petals):
    return compare(PETALS, trace=foreign(petals))


def test_a_trace_gives_the_comparison_that_its_sampler_gave(given, petals):
    assert (given.n_components, given.findings[0].kind) == (3, "rival_optima")
    assert given.bayes.converged_
    np.testing.assert_allclose(given.table["posterior_mean"], petals.table["posterior_mean"], 1e-3)
    assert "'theta' as the weights, 'mu' as the means and 'L' as the Cholesky" in given.notes[0]


def test_checks_that_cannot_apply_are_named(given):
    notes = " ".join(given.notes)
    assert "other priors was skipped" in notes
    assert "Held-out prediction was skipped" in notes


def test_it_is_written_and_loaded_with_the_users_own_variables(given, petals, tmp_path):
    given.write(tmp_path)
    loaded = load(tmp_path)
    assert repr(loaded) == repr(given)
    pd.testing.assert_frame_equal(loaded.predict(PETALS), given.predict(PETALS))
    saved = loaded.bayes.idata_["given_posterior"]["L"]
    np.testing.assert_array_equal(saved, foreign(petals)["posterior"]["L"])


def test_divergences_reach_the_report(petals):
    diverging = np.arange(4000).reshape(4, 1000) % 500 == 0
    result = compare(PETALS, trace=foreign(petals, diverging=diverging))
    assert not result.bayes.converged_
    assert result.findings[0].kind == "not_converged"
    assert "diverged in 8 of 4,000 draws" in result.findings[0]


def test_chains_that_agree_on_one_of_several_modes_are_caught(petals):
    """The draws are those that part the species."""
    trace = foreign(petals)
    middle_length = np.median(np.concatenate(trace["posterior"]["mu"].values)[..., 0], axis=1)
    kept = np.flatnonzero(middle_length < 4.35)[:1000].reshape(4, 250)
    draws = {name: np.concatenate(x.values)[kept] for name, x in trace["posterior"].items()}
    result = compare(PETALS, trace=from_dict({"posterior": draws}))
    assert "missed_modes" in [finding.kind for finding in result.findings]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (PETALS[:, ::-1], {}, "does not describe this table"),
        (PETALS * 10, {}, "does not describe this table"),
        (PETALS[:, :1], {}, "no weights, means and scales of a mixture in 1 column"),
        (PETALS, {"n_components": 2}, "has 3 components"),
        (PETALS, {"prior": Prior()}, "has its own prior"),
    ],
)
def test_a_trace_of_something_else_is_refused(rows, options, message, petals):
    with pytest.raises(InputError, match=message):
        compare(rows, trace=foreign(petals), **options)


def test_a_function_as_the_prior_is_pointed_to_model():
    with pytest.raises(InputError, match="model="):
        compare(PETALS, 3, prior=lambda: None)


def test_a_model_of_other_rows_is_refused():
    with pytest.raises(InputError, match="observes other values"):
        compare(PETALS, model=with_sds(PETALS[:100], 2))


@pytest.mark.slow
def test_a_model_is_sampled_unless_its_trace_comes_too(tmp_path):
    X = np.random.default_rng(0).normal(size=(150, 2)) + 8 * blobs(150, 2, 2)[1][:, None]
    model = with_sds(X, 2)
    sampled, trace = compare(X, model=model), sample_mixture(model, random_seed=1)
    del trace["mixture"]  # as if another sampler had made it
    brought = compare(X, model=model, trace=trace)
    for result in (sampled, brought):
        assert (result.em.covariance_type, result.findings[0].kind) == ("spherical", "agree")
        assert result.bayes.model_ is model
    np.testing.assert_allclose(
        brought.bayes.weights_, trace["posterior"]["w"].mean(("chain", "draw"))
    )
    sampled.write(tmp_path)
    assert "centre" in load(tmp_path).bayes.idata_["given_posterior"]
    json.dumps(sampled.summary(), allow_nan=False)
