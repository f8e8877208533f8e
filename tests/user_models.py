"""Mixtures as PyMC users write them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from mixlens.models import MvNormalMixture


def with_lkj_factors(X, k):
    """One variable for each component's mean, and another for its covariance."""
    with pm.Model() as model:
        spread = {"n": X.shape[1], "eta": 2, "sd_dist": pm.HalfNormal.dist(3)}
        roots = [pm.LKJCholeskyCov(f"chol_{j}", **spread)[0] for j in range(k)]
        means = [pm.Normal(f"mu_{j}", X.mean(axis=0), 2 * X.std(axis=0)) for j in range(k)]
        MvNormalMixture("x", pm.Dirichlet("w", np.full(k, 2)), means, chol=roots, observed=X)
    return model


def with_sds(X, k, prior_means=None, concentration=2):
    """A hierarchy on the means, and one sd for each component."""
    with pm.Model() as model:
        if prior_means is None:
            prior_means = pm.Normal("centre", X.mean(axis=0), X.std(axis=0))
        means = pm.Normal("mu", prior_means, 2 * X.std(axis=0), shape=(k, X.shape[1]))
        sds = pm.LogNormal("sigma", 0, 1, shape=k)
        covariances = sds[:, None, None] ** 2 * pt.eye(X.shape[1])
        weights = pm.Dirichlet("w", np.broadcast_to(concentration, k))
        MvNormalMixture("x", weights, means, covariances, observed=X)
    return model
