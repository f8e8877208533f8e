"""Draws from the whole prior, on which Geweke's test rests, and the mass that the floor leaves."""

import numpy as np
import pytest
from geweke import MODELS
from mixlens.em import InputError
from mixlens.models import Prior
from mixlens.models.blocks.prior_draws import draw_prior, log_mass_above_floor
from oracles import prior as oracle
from samples import PETALS
from scipy import stats
from targets import target_for

COUNT, K = 8000, 2


def covariances_by_scipy(prior, form, rng):
    """Untruncated: [draw, component, column, column], and the scales behind them."""
    d = len(prior.mean)
    if prior.scale is None:
        shape, rate = oracle.scale_prior(prior, form)
        scales = stats.gamma.rvs(shape, size=(COUNT, np.size(rate)), random_state=rng) / rate
        scales = scales[..., None] * np.eye(d)
    else:
        scales = np.broadcast_to(prior.scale, (COUNT, d, d))
    if form == "spherical":
        scales = scales.diagonal(0, 1, 2).mean(axis=1)[:, None, None] * np.eye(d)
    roots = np.linalg.cholesky(scales)[:, None]
    if form in ("full", "tied"):
        units = stats.invwishart.rvs(prior.dof, np.eye(d), (COUNT, K), rng)
        units = units[:, [0] * K] if form == "tied" else units
    else:
        shape, size = (prior.dof - d + 1) / 2, (COUNT, K, d if form == "diag" else 1, 1)
        units = stats.invgamma.rvs(shape, scale=0.5, size=size, random_state=rng) * np.eye(d)
        roots = np.sqrt(scales * np.eye(d))[:, None]
    return roots @ units @ roots.mT, scales


@pytest.mark.parametrize("name", MODELS)
def test_draws_and_mass_are_those_of_rejection_from_scipys(name, rng):
    form, make_prior = MODELS[name]
    prior = make_prior(PETALS.mean(0), PETALS.std(0))
    target = target_for(PETALS, K, form, prior, resolution=PETALS.std(0))
    covariances, scales = covariances_by_scipy(prior := target.prior, form, rng)
    kept = oracle.above_floor(covariances, target.data.scaling.floor).all(axis=1)

    log_mass, error = log_mass_above_floor(target.blocks, rng)
    error = np.hypot(error, np.sqrt((1 - kept.mean()) / kept.sum()))
    assert log_mass == pytest.approx(np.log(kept.mean()), abs=4.5 * error)

    a = prior.concentration
    expected = {
        "weights": stats.dirichlet.rvs([a] * K, COUNT, rng),
        "means": stats.norm.rvs(prior.mean, prior.mean_sd, (COUNT, K, 2), random_state=rng),
        "covariances": covariances[kept],
    }
    if prior.scale is None:
        expected["scale"] = scales[kept].diagonal(0, 1, 2)[:, : target.blocks.scale.size]
    found = target.variables(draw_prior(target.blocks, target.spec, COUNT, rng))
    for variable, theirs in expected.items():
        ours, theirs = found[variable].values.reshape(COUNT, -1), theirs.reshape(len(theirs), -1)
        chances = stats.ks_2samp(ours, theirs, method="asymp").pvalue
        assert len(chances) * chances.min() > 1e-5, variable


def test_a_prior_that_lies_below_the_floor_is_refused(seed):
    with pytest.raises(InputError, match="lies below the floor"):
        Prior(dof=50, scale=1e-6).sample(PETALS, 2, 10, random_state=seed)
