"""t components, noise and censoring in the posterior: Geweke's test, and equality with PyMC."""

from dataclasses import replace
from typing import NamedTuple

import geweke
import numpy as np
import pytest
from mixlens.em import EMMixture
from mixlens.em.data.observations import Observations
from mixlens.em.mixture.specification import Parts, Specification
from mixlens.models import BayesianMixture, build_model
from mixlens.models.blocks.prior_draws import draw_prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.mcmc.chain import Plan
from mixlens.models.posterior.target import Target
from oracles import extended
from scipy import stats


class Case(NamedTuple):
    parts: Parts
    censored: bool = False
    form: str = "full"
    n_columns: int = 2


T, SHARED, FIXED = Parts("t"), Parts("t", "shared"), Parts("t", 2.0)
CASES = {
    "t": Case(T),
    "shared-nu-tied": Case(SHARED, form="tied"),
    "fixed-nu-diag": Case(FIXED, form="diag"),
    "noise": Case(Parts(noise=True)),
    "censored": Case(Parts(), True),
    "censored-1": Case(Parts(), True, n_columns=1),
    "censored-diag-4": Case(Parts(), True, "diag", 4),
    "censored-t-1": Case(FIXED, True, n_columns=1),
    "everything": Case(FIXED._replace(noise=True), True),
}


def target_of(case, n_rows, gaps, rng):
    d = case.n_columns
    values, names = rng.normal(0.3, 1.5, (n_rows, d)), [f"x{j}" for j in range(d)]
    values[:3] = [[0.3], [-5], [5]]  # the last two span the noise
    limits = dict.fromkeys(range(d), (-0.7, 1.8)) if case.censored else None
    data = Observations.prepare(values, None, names, 0.3, None, limits)
    spec = Specification.of(2, case.form, d, case.parts)
    target = Target.of(data, spec, geweke.learned_scale(np.zeros(d), np.ones(d)))
    return replace(target, data=replace(target.data, incomplete=gaps))


def statistics(target, unknowns, tables):
    mixtures = unknowns.mixtures
    predictors = (target.predictor(mixtures[s : s + 1]) for s in range(len(mixtures)))
    heights = [
        each.log_density(table).sum() for each, table in zip(predictors, tables, strict=True)
    ]
    parts = [mixtures.means, np.square(mixtures.means), np.log(mixtures.variances), mixtures.tails]
    parts.append(mixtures.covariances[..., -1, :1] / mixtures.variances.mean(axis=2, keepdims=True))
    others = mixtures.weights.max(axis=1), mixtures.shared, heights
    return np.column_stack([*(part.mean(axis=1) for part in parts), *others])


def largest_z(case, plan, gaps, count):
    rng = np.random.default_rng(0)
    target = target_of(case, 10, gaps, rng)
    sampler = geweke._sampler(target, geweke.Trial(plan, 10), rng)
    before = draw_prior(target.blocks, target.spec, count, rng)
    missing = (np.arange(target.data.values.size).reshape(10, -1) % 5 == 0) & gaps
    tables = [target.predictor(before.mixtures[s : s + 1]).sample(10, rng)[0] for s in range(count)]
    if (box := target.data.scaling.box) is not None:
        # A real table lies inside its box. A choice that sees only the table keeps the posterior.
        (inside,) = np.nonzero(((box[0] <= tables) & (tables <= box[1])).all(axis=(1, 2)))
        before = before.at(inside)
        tables, count = np.array(tables)[inside], len(inside)
        assert count > 500
    tables = np.where(missing, np.nan, tables)
    points = sampler.density.template.points_inside(target, before)
    geweke._move(target, sampler, plan, points, tables, rng)
    changes = statistics(target, target.constrain(points), tables) - statistics(
        target, before, tables
    )
    return np.max(np.abs(changes.mean(axis=0)) / (changes.std(axis=0) + 1e-9) * np.sqrt(count))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("plan", "gaps"), [(Plan(3), False), (Plan(2, 3), True)], ids=["sweeps", "both"]
)
def test_the_moves_keep_the_posterior(name, plan, gaps):
    assert largest_z(CASES[name], plan, gaps and CASES[name].n_columns > 1, 2000) < geweke.LIMIT


@pytest.mark.thorough
@pytest.mark.parametrize("name", CASES)
def test_they_keep_it_over_many_replicates(name):
    assert largest_z(CASES[name], Plan(6), CASES[name].n_columns > 1, 15_000) < geweke.LIMIT


def skewed_rows():
    rng = np.random.default_rng(0)
    X = np.exp(rng.standard_t(5, (60, 2)) / 3 + 1.5 * rng.integers(2, size=(60, 1)))
    X[::9, 1] = np.nan
    return X, rng.uniform(0.5, 2, 60)


SETTINGS = {
    "t": {"family": "t"},
    "shared-noise": {"family": "t", "nu": "shared", "noise": True, "covariance_type": "diag"},
    "censored-power": {"limits": {0: (0.8, 6), 1: (0.8, None)}, "transform": "power"},
    "everything": {
        "family": "t",
        "nu": 4,
        "noise": True,
        "limits": {0: (0.8, 6)},
        "transform": "log",
    },
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("weighted", [False, True])
def test_pymc_has_the_tuned_samplers_density(name, weighted):
    """Both are in unconstrained coordinates that differ linearly, so they differ by a constant."""
    import pymc as pm
    from mixlens.models.pymc.compiled import CompiledModel

    X, weights = skewed_rows()
    fit = BayesianMixture(2, draws=20, chains=1, budget=0, random_state=0, **SETTINGS[name])
    fit.fit(X, sample_weight=weights if weighted else None)
    draws, model = fit.idata_["posterior"].to_dataset().isel(chain=0), fit.model_
    if "nu" in draws:
        draws["nu_excess"] = draws["nu"] - 1

    def point_at(s):
        values = {each: draws[each.name].values[s] for each in model.free_RVs}
        forward = (
            model.rvs_to_transforms[each].forward(x, *each.owner.inputs)
            for each, x in values.items()
        )
        return np.concatenate(
            [np.ravel(pm.pytensorf.pt.as_tensor(x).eval(mode="FAST_COMPILE")) for x in forward]
        )

    compiled, points = CompiledModel(model), [point_at(s) for s in (0, 7, 19)]
    gaps = [compiled.log_density(p) for p in points] - fit.idata_["sample_stats"]["lp"].values[
        0, [0, 7, 19]
    ]
    assert np.ptp(gaps) < 1e-7
    direction = np.random.default_rng(0).normal(size=compiled.size) * 1e-6
    rise = compiled.log_density(points[0] + direction) - compiled.log_density(points[0] - direction)
    assert 2 * compiled.gradient(points[0]) @ direction == pytest.approx(rise, rel=1e-4)


@pytest.mark.slow
def test_the_pymc_likelihood_is_the_oracles_and_draws_obey_the_limits():
    import pymc as pm

    X = skewed_rows()[0][:12]
    model = build_model(X, 2, family="t", noise=True, limits={0: (1.0, 5.0)})
    values = {
        "weights": [0.3, 0.7],
        "means": [[1.0, 1], [4, 5]],
        "nu_excess": [2.0, 7],
        "noise_weight": 0.1,
    }
    values["covariances"] = [[[1, 0.4], [0.4, 1]], [[2, -1], [-1, 3.0]]]
    fixed = pm.do(model, {name: np.array(x) for name, x in values.items()}, prune_vars=True)
    *_, limits, box, _ = (each.eval() for each in fixed["x"].owner.inputs[2:])
    arrays = (
        0.9 * np.array(values["weights"]),
        *map(np.array, (values["means"], values["covariances"])),
    )
    expected = [extended.log_density(row, *arrays, [3, 8], 0.1, limits, box) for row in X]
    np.testing.assert_allclose(pm.logp(fixed["x"], X).eval(), expected, atol=1e-7)
    drawn = pm.draw(fixed["x"], 50, random_seed=0)[..., 0]
    assert (drawn.min(), drawn.max()) == (1.0, 5.0)


@pytest.mark.slow
def test_nuts_agrees_with_the_tuned_sampler():
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (200, 1)) + 9 * rng.integers(2, size=(200, 1))
    settings = {
        "family": "t",
        "noise": True,
        "limits": {0: (-1, None)},
        "draws": 500,
        "random_state": 0,
    }
    tuned, nuts = (
        BayesianMixture(2, sampler=s, **settings).fit(X).idata_["posterior"]
        for s in ("auto", "nuts")
    )
    for name in ("means", "nu", "noise_weight"):
        first, second = (each[name].values.reshape(4, 500, -1) for each in (tuned, nuts))
        error = np.hypot(standard_error(first), standard_error(second))
        assert (np.abs(first.mean(axis=(0, 1)) - second.mean(axis=(0, 1))) < 4.5 * error).all()


def test_the_evidence_of_a_censored_t_is_the_integral():
    from mixlens.models import Prior

    x = np.maximum(np.random.default_rng(0).standard_t(3, 40), -0.5)
    prior = Prior(mean=0, mean_sd=2, dof=4, scale=3)
    settings = {"family": "t", "limits": {0: (-0.5, None)}, "resolution": 0, "random_state": 0}
    estimate, error = BayesianMixture(1, prior=prior, **settings).fit(x[:, None]).log_evidence()
    grids = np.linspace(-1.5, 1.5, 41), np.linspace(-3, 2.5, 41), np.linspace(-4, 5.5, 41)
    mean, log_variance, log_excess = np.meshgrid(*grids, indexing="ij", sparse=True)
    rows = stats.t(1 + np.exp(log_excess), mean, np.exp(log_variance / 2))
    joint = sum(rows.logcdf(each) if each == -0.5 else rows.logpdf(each) for each in x)
    joint += stats.norm.logpdf(mean, 0, 2) + log_variance + log_excess
    joint += stats.invgamma.logpdf(np.exp(log_variance), 2, scale=1.5)
    joint += stats.gamma.logpdf(np.exp(log_excess), 2, scale=10)
    expected = np.log(np.exp(joint).sum() * np.prod([grid[1] - grid[0] for grid in grids]))
    assert estimate == pytest.approx(expected, abs=4.5 * error + 0.01)


def test_under_sampling_weights_the_posterior_has_the_effective_size():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 1)), 100 * rng.lognormal(size=600)
    means = (
        BayesianMixture(1, random_state=0)
        .fit(X, sample_weight=weights)
        .idata_["posterior"]["means"]
    )
    em = EMMixture(1).fit(X, sample_weight=weights)
    assert float(means.mean()) == pytest.approx(em.means_.item(), abs=0.01)
    expected = np.sqrt(em.covariances_.item() * (weights @ weights)) / weights.sum()
    assert float(means.std()) == pytest.approx(expected, rel=0.08)
