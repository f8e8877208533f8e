"""Traces that PyMC really sampled, with chains started in different orders.

Relabelling must leave each draw's log density as it was, and report the R-hat that ArviZ finds.
"""

import arviz as az
import numpy as np
import pytest
from mixlens.models import diagnose_switching, relabel

pytestmark = pytest.mark.slow
ORDERS = [[0, 1, 2], [1, 2, 0], [1, 0, 2]]


def normal_mixture(pm, rng):
    centres = np.array([-3.0, 1, 6])
    x, groups = rng.normal(size=(200, 3)), rng.choice(3, 200, p=[0.5, 0.3, 0.2])
    y = rng.normal(centres[groups], np.array([0.5, 0.8, 0.6])[groups]) + x @ [0.2, -0.1, 0.3]
    mu, sigma = pm.Normal("mu", 0, 5, shape=3), pm.HalfNormal("sigma", 1, shape=3)
    shift = pm.math.dot(x, pm.Normal("beta", 0, 0.3, shape=3))
    pm.NormalMixture("y", pm.Dirichlet("w", np.full(3, 5)), mu + shift[:, None], sigma, observed=y)
    return [{"mu": centres[order], "sigma": np.full(3, 0.6)} for order in ORDERS]


def lkj_mixture(pm, rng):
    centres, groups = np.array([[0.0, 0], [8, 1], [3, 9]]), rng.choice(3, 240, p=[0.5, 0.3, 0.2])
    roots = np.array([[[1, 0], [0.5, 0.5]], [[0.5, 0], [-0.5, 1]], [[1.2, 0], [0, 0.8]]])
    rows = centres[groups] + np.einsum("nij,nj->ni", roots[groups], rng.normal(size=(240, 2)))
    mu, parts = pm.Normal("mu", 3, 5, shape=(3, 2)), []
    for k in range(3):
        chol, _, _ = pm.LKJCholeskyCov(f"chol_{k}", n=2, eta=2, sd_dist=pm.HalfNormal.dist(1.5))
        parts.append(pm.MvNormal.dist(mu[k], chol=chol))
    pm.Mixture("y", pm.Dirichlet("w", np.full(3, 5)), parts, observed=rows)
    return [{"mu": centres[order]} for order in ORDERS]


def hidden_markov_model(pm, rng):
    import pytensor
    import pytensor.tensor as pt

    centres, moves = np.array([-4.0, 0, 5]), [[0.8, 0.15, 0.05], [0.3, 0.6, 0.1], [0.1, 0.2, 0.7]]
    states = [0]
    for _ in range(149):
        states.append(rng.choice(3, p=moves[states[-1]]))
    y = rng.normal(centres[states], 0.7)
    mu, sigma = pm.Normal("mu", 0, 5, shape=3), pm.HalfNormal("sigma", 1)
    log_moves = pt.log(pm.Dirichlet("P", np.full((3, 3), 2.0)))
    emitted = pm.logp(pm.Normal.dist(mu, sigma), y[:, None])
    forward = pytensor.scan(
        lambda now, before, log_moves: now + pt.logsumexp(before[:, None] + log_moves, axis=0),
        emitted[1:],
        emitted[0] + pt.log(pm.Dirichlet("start", np.full(3, 2.0))),
        log_moves,
        return_updates=False,
    )
    pm.Potential("y", pt.logsumexp(forward[-1]))
    return [{"mu": centres[order], "sigma": 0.7} for order in ORDERS]


def log_densities(pm, model, posterior):
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    logp, names = plain.compile_logp(), [each.name for each in plain.free_RVs]
    draws = posterior.to_dataset()[names].isel(draw=slice(None, None, 5))
    places = np.ndindex(draws.sizes["chain"], draws.sizes["draw"])
    return np.array([logp({name: draws[name].values[at] for name in names}) for at in places])


@pytest.mark.parametrize("build", [normal_mixture, lkj_mixture, hidden_markov_model])
def test_the_density_is_unchanged_and_the_chains_agree(build, seed, rng):
    import pymc as pm

    with pm.Model() as model:
        starts = build(pm, rng)
        tree = pm.sample(
            500,
            tune=500,
            chains=3,
            cores=1,
            initvals=starts,
            init="adapt_diag",
            nuts_sampler="pymc",
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )
    mended, found = relabel(tree), diagnose_switching(tree)
    before, after = (log_densities(pm, model, each["posterior"]) for each in (tree, mended))
    assert np.isfinite(before).all()
    np.testing.assert_allclose(after, before, rtol=1e-9)
    for summary, each in ((found.before, tree), (found.after, mended)):
        rhat = max(float(variable.max()) for variable in az.rhat(each).data_vars.values())
        assert summary["max_rhat"] == pytest.approx(rhat, abs=1e-6)
    assert (found.verdict, found.before["max_rhat"] > 1.2) == ("labels only", True)
