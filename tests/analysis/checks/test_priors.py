"""The conclusions under other priors, against fresh runs under those priors."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import compare
from mixlens.analysis.checks.priors import PriorSensitivity, importance_towards, other_priors
from mixlens.analysis.core.settings import SETTINGS
from mixlens.em.core.context import Context
from mixlens.em.mixture.quantities import quantities
from mixlens.models import Prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.estimators.posterior import Sampling, sample_posterior
from samples import PETALS
from targets import target_for

# So few rows that the prior shows, in groups so far apart that their order is never in doubt.
FEW = np.random.default_rng(0).normal(size=(24, 2))
FEW[8:] = 2 * FEW[8:] + 14
OTHERS = {
    "concentration": Prior(concentration=8),
    "dof": Prior(dof=6),
    "mean": Prior(mean_sd=3.0),
    "scale mean": Prior(scale_shape=2.0, scale_mean=3.0),
    "fixed scale": Prior(scale=[6.0, 6.0]),
}


def draws_from(target, seed):
    return sample_posterior(target, Sampling(draws=2500), Context.of(seed, None)).draws


def means_and_errors(target, draws, importance=None):
    values = quantities(draws.mixtures, target.data.scaling)
    means = np.average(values, 0, importance)
    relative = 1 if importance is None else len(draws) * importance[:, None]
    return means, standard_error(draws.by_chain(relative * (values - means)))


@pytest.fixture(scope="module")
def fitted():
    target = target_for(FEW, 2)
    return target, draws_from(target, 0)


@pytest.mark.parametrize("name", OTHERS)
def test_reweighted_means_are_a_fresh_runs(fitted, name):
    target, draws = fitted
    other = target.with_prior(OTHERS[name])
    importance = importance_towards(other, target, draws.mixtures)
    assert importance is not None
    fresh = draws_from(other, 1).matched_to(draws.mixtures.mean())
    expected, fresh_errors = means_and_errors(other, fresh)

    def largest_gap(means, errors):
        return np.abs((means - expected) / np.hypot(errors, fresh_errors)).max()

    assert largest_gap(*means_and_errors(target, draws, importance)) < 4.5
    assert largest_gap(*means_and_errors(target, draws)) > 4.5  # so doing nothing would fail


def test_a_distant_prior_is_not_reweighted_to(fitted):
    target, draws = fitted
    other = target.with_prior(Prior(concentration=1000))
    assert importance_towards(other, target, draws.mixtures) is None


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("similar covariances", Prior(dof=8)),
        pytest.param("even weights", Prior(concentration=8), marks=pytest.mark.slow),
        pytest.param(
            "Richardson and Green", Prior.richardson_green(PETALS), marks=pytest.mark.slow
        ),
    ],
)
def test_the_mass_of_ems_optimum_is_a_fresh_runs(petals, name, prior):
    line = petals.tables["priors"].set_index("prior").loc[name]
    fresh = compare(PETALS, 3, prior=prior, random_state=1).optima.iloc[0]
    # Reweighting keeps at least this share of the effective draws.
    error = petals.optima["posterior_mass_se"][0] / SETTINGS.priors.least_effective_share**0.5
    assert line["mass_of_em_optimum"] == pytest.approx(
        fresh["posterior_mass"], abs=4 * np.hypot(error, fresh["posterior_mass_se"])
    )


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ((True, 0.59, 0.1, 0.0), "runs from 59% to 90%"),
        ((True, 0.61, 0.1, 0.0), None),
        ((True, 0.9, 1.2, 0.02), "weight 0 moves by 1.2 posterior sds, and 2% of the rows"),
        ((True, 0.9, 1.2, 0.005), None),
        ((True, 0.9, 0.9, 0.2), None),
        ((False, 0.1, 5.0, 0.2), None),
    ],
)
def test_the_prior_matters_if_a_converged_run_moves_the_mass_or_the_rows(other, words):
    columns = ["converged", "mass_of_em_clustering", "largest_shift_sd", "share_reassigned"]
    table = pd.DataFrame([(True, 0.9, 0.0, 0.0), other], columns=columns)
    table = table.assign(shifted_most=["", "weight 0"], mass_se=0.02)
    cause = PriorSensitivity(table).among_priors()
    assert words in cause.evidence if words else cause is None
    if words and "runs from" in words:  # but not if the errors could explain it
        assert PriorSensitivity(table.assign(mass_se=0.2)).among_priors() is None


def test_other_priors_keep_the_rest_of_the_users():
    result = compare(FEW, 2, prior=Prior(concentration=3, mean_sd=7.0), draws=100)
    priors = other_priors(result)
    del priors["Richardson and Green"]
    assert all((prior.mean_sd == 7).all() for prior in priors.values())
    assert [prior.concentration for prior in priors.values()] == [9, 3, 3]
