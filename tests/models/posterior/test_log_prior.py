"""The prior with its scale integrated out, by which draws are reweighted to another prior."""

from functools import partial

import numpy as np
import pytest
from geweke import MODELS
from mixlens.em.core.context import Context
from mixlens.models import Prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.estimators.posterior import Sampling, sample_posterior
from oracles import prior as oracle
from samples import blobs
from scipy import special
from targets import target_for

X = blobs(30, 2, 2)[0] * [1, 30]


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_numerical_integration_up_to_a_constant(name, rng, values_at):
    form, make_prior = MODELS[name]
    target = target_for(X, 2, form, make_prior(X.mean(0), X.std(0)), resolution=[0.5, 9])
    points, expected = rng.normal(size=(3, target.size)) / 2, []
    for point in points:
        jacobians = oracle.log_jacobians(form, partial(values_at, target), point)
        density = oracle.log_density_without_scale(target.prior, form, values_at(target, point))
        expected.append(density + sum(jacobians.values()) - jacobians["scale"])
    found = target.log_prior(target.constrain(points).mixtures)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-6)


def test_it_vanishes_below_the_floor():
    target = target_for(X, 2, resolution=[0.5, 9])
    mixtures = target.constrain(np.zeros((2, target.size))).mixtures
    mixtures.covariances[1, 1] = np.diag(0.99 * target.data.floor**2)
    assert (target.log_prior(mixtures) == -np.inf).tolist() == [False, True]


def means_and_errors(draws, log_importance):
    mixtures, importance = draws.mixtures, special.softmax(log_importance)[:, None]
    parts = mixtures.weights[..., None], mixtures.means, np.log(mixtures.variances)
    values = np.dstack(parts).reshape(len(draws), -1)
    means = (importance * values).sum(axis=0)
    return means, standard_error(draws.by_chain(len(draws) * importance * (values - means)))


@pytest.mark.parametrize("form", ["full", "spherical"])
@pytest.mark.parametrize(
    "other",
    [
        Prior(concentration=8, dof=6, scale_shape=3, scale_mean=5),
        Prior(concentration=8, mean_sd=2.5, dof=6, scale=5),
    ],
    ids=["learned", "fixed"],
)
def test_reweighted_draws_agree_with_a_fresh_run(form, other, rng):
    # The other priors are the narrower, so that the importances are bounded.
    first = target_for(X / [1, 30], 2, form)
    second = first.with_prior(other)
    old, new = (sample_posterior(each, Sampling(), Context(rng)).draws for each in (first, second))
    log_importance = second.log_prior(old.mixtures) - first.log_prior(old.mixtures)
    fresh, fresh_error = means_and_errors(new, np.zeros(len(new)))

    def largest_z(log_importance):
        means, error = means_and_errors(old, log_importance)
        return np.max(np.abs(means - fresh) / np.hypot(error, fresh_error))

    assert largest_z(log_importance) < 4.5 < largest_z(0 * log_importance)
