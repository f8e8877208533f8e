"""The compiled sampler is exact, crosses between modes, and says when it has not converged."""

import itertools
import json
import pickle

import arviz_stats as azs
import numpy as np
import pytest
from geweke import FORMS, MOVES, largest_z
from mixlens.em import EMMixture, FitWarning, InputError
from mixlens.models import BayesianMixture, Prior
from mixlens.models.convergence import Convergence, standard_error
from mixlens.models.estimator import starting_optima
from mixlens.models.sampler import sample
from mixlens.models.target import Target
from samples import PETALS, blobs, features, log_joint, ring, shared, with_gaps
from scipy import special, stats

IRIS_PRIOR = Prior(4, [3.95, 1.3], [5.9, 2.4], 4, np.diag([0.30955027, 0.05771329]))


def fit(X, k, counts=None, **settings):
    return BayesianMixture(k, **{"random_state": 0, **settings}).fit(X, sample_weight=counts)


def means_and_errors(model):
    draws = model.idata_["posterior"]
    values = np.dstack([draws[name].values.reshape(4, model.draws, -1) for name in draws.data_vars])
    return values.mean(axis=(0, 1)), standard_error(values)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("form", FORMS)
def test_moves_keep_the_posterior(form, move, gaps):
    assert largest_z(form, move, gaps, 2500) < 4.5


def test_geweke_catches_broken_moves():
    def wrong_dof(target, proposal):
        vars(target)["model"] = target.model._replace(dof=target.model.dof + 1)
        return target, proposal

    def wrong_density(target, proposal):
        return target, proposal._replace(whitening=0.4 * proposal.whitening)

    assert largest_z("full", "sweeps", False, 2500, sabotage=wrong_dof) > 6
    assert largest_z("full", "jumps", False, 2500, sabotage=wrong_density) > 6


def enumerated(x, prior, floor):
    """The log weight of every labelling of a few values into two groups, and the prior's mass."""
    log_variance = np.linspace(np.log(max(floor**2, 1e-5)), 12, 4001)
    variance, step = np.exp(log_variance), np.diff(log_variance)[0]
    density = stats.invgamma(prior.dof / 2, scale=prior.scale / 2).pdf(variance) * variance * step
    density[[0, -1]] /= 2

    def marginal(own):
        n, total = len(own), variance + len(own) * prior.mean_sd**2
        offsets = own - prior.mean
        distance = (offsets @ offsets - prior.mean_sd**2 * offsets.sum() ** 2 / total) / variance
        logs = distance + (n - 1) * log_variance + np.log(total) + n * np.log(2 * np.pi)
        return special.logsumexp(np.log(density / density.sum() + 1e-300) - logs / 2)

    labels, alpha = (
        np.array(list(itertools.product([False, True], repeat=len(x)))),
        prior.concentration,
    )
    sizes = special.betaln(alpha + labels.sum(1), alpha + (~labels).sum(1)) - special.betaln(
        alpha, alpha
    )
    return labels, sizes + [marginal(x[z]) + marginal(x[~z]) for z in labels]


@pytest.mark.parametrize("resolution", [0, 1.6])
def test_evidence_equals_enumeration(resolution):
    x, prior = np.array([-2.1, -1.7, -1.2, 0.3, 1.9, 2.2, 2.4]), Prior(1.5, 0, 3, 4, 1.5)
    estimate, error = fit(x[:, None], 2, prior=prior, resolution=resolution).log_evidence()
    assert error < 0.1
    assert estimate == pytest.approx(
        special.logsumexp(enumerated(x, prior, resolution / 2)[1]), abs=4 * error
    )


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_mode_masses_are_right_when_every_chain_starts_in_the_smaller():
    x = np.repeat([-10.0, -0.3, 10.0], 4) + np.tile([-0.3, -0.1, 0.1, 0.3], 3)
    prior = Prior(4, 0, 10, 10, 10.0)
    labels, logs = enumerated(x, prior, 0)
    expected = special.softmax(logs)[labels[:, 0] == labels[:, 5]].sum()
    assert 0.6 < expected < 0.95
    target, rng = Target.of(x[:, None], 2, "full", prior, 0), np.random.default_rng(0)
    smaller = EMMixture(2, labels_init=x > -5).fit(x[:, None])._mixtures(target.data.scaling)
    draws = sample(target, starting_optima(target, rng, 1), 4, 1000, 30, rng, 1, starts=smaller)
    chances = np.array(
        [
            special.softmax(log_joint(x[[0, 5], None], *target.data.scaling.unpack(m)), 1)
            for m in draws.mixtures[::4]
        ]
    )
    together = (chances[:, 0] * chances[:, 1]).sum(axis=1).reshape(4, -1, 1)
    assert together.mean() == pytest.approx(expected, abs=4 * standard_error(together)[0])


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_agrees_with_jags_on_iris(sampler):
    reference = json.loads(shared("reference/iris_petal_posterior.json").read_text())
    expected = next(value for value in reference.values() if "weight[0]" in str(value))
    draws = 1000 if sampler == "auto" else 10_000
    posterior = fit(PETALS, 3, prior=IRIS_PRIOR, resolution=0, sampler=sampler, draws=draws).idata_[
        "posterior"
    ]
    means, sds = (
        posterior["means"].values,
        np.sqrt(posterior["covariances"].values.diagonal(0, 3, 4)),
    )
    found = {"weight": posterior["weights"].values}
    for j, name in enumerate(("length", "width")):
        found |= {f"mean_{name}": means[..., j], f"sd_{name}": sds[..., j]}
    for name, values in found.items():
        values = np.take_along_axis(values, means[..., 0].argsort(axis=2), axis=2)
        for k, error in enumerate(standard_error(values)):
            jags = expected[f"{name}[{k}]"]
            assert abs(values[..., k].mean() - jags["mean"]) < 4 * np.hypot(error, jags["mcse"]), (
                name
            )


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
def test_agrees_with_posteriordb(sampler):
    model = fit(features("data/low_dim_gauss_mix.csv"), 2, sampler=sampler)
    found = [*model.means_[:, 0], *np.sqrt(model.covariances_.ravel()), model.weights_[0]]
    gaps = np.abs(np.subtract(found, [-2.7335, 2.8698, 1.028, 1.024, 0.6215]))
    assert (gaps < np.array([0.042, 0.055, 0.031, 0.040, 0.0155]) / 3).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("galaxies", [-235.37, -226.85, -226.11, -225.83, -225.75]),
        ("enzyme", [-76.5, -74.2, -74.3]),
    ],
)
def test_evidence_agrees_with_published_values(name, expected):
    X = features(f"data/{name}.csv")
    found = [
        fit(X, k, prior=Prior.richardson_green(X)).log_evidence()[0]
        for k in range(2, 2 + len(expected))
    ]
    np.testing.assert_allclose(found, expected, atol=0.5)


def test_distant_groups_keep_their_own_spread():
    X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [1000]], 200, axis=0)
    np.testing.assert_allclose(
        np.sqrt(fit(X, 2).covariances_.ravel()), [X[:200].std(), X[200:].std()], rtol=0.05
    )


def test_every_chain_finds_all_six_groups():
    means = fit(ring(), 6).idata_["posterior"]["means"].values.mean(axis=1)
    centres = ring().reshape(6, -1, 2).mean(axis=1)
    assert np.linalg.norm(means[:, :, None] - centres, axis=3).min(axis=1).max() < 0.2


@pytest.mark.parametrize(
    ("name", "k"),
    [("far_apart", 2), ("ring_of_six", 6), ("same_first_mean", 2), ("missing_cells", 3)],
)
def test_reference_cases_converge_near_em(name, k):
    X = features(f"cases/{name}.csv")
    model, em = fit(X, k), EMMixture(k, random_state=0).fit(X)
    assert model.converged_
    assert model.score(X) == pytest.approx(em.score(X), abs=0.08)
    if name == "far_apart":
        np.testing.assert_allclose(np.sqrt(model.covariances_), 1.1, atol=0.2)


def test_tied_data_stay_above_the_floor():
    model = fit(features("data/fishery.csv"), 4)
    assert model.converged_
    assert model.idata_["posterior"]["covariances"].min() > (0.25 / 2) ** 2


def test_a_group_on_the_floor_is_sampled():
    X = blobs(160, 2, 2)[0].round(1)
    X[X[:, 0] < np.median(X[:, 0]) - 2, 1] = -5.0
    model = fit(X, 3)
    assert model.converged_
    assert 0.05**2 < model.covariances_[:, 1, 1].min() < 0.06**2


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_counts_equal_rows_written_out(gaps):
    X, counts = with_gaps(blobs(30, 2, 2)[0], gaps), np.arange(30) % 4 * 12
    X[0] = 900
    (a, a_error), (b, b_error) = map(
        means_and_errors, (fit(X, 2, counts), fit(np.repeat(X, counts, 0), 2))
    )
    assert (np.abs(a - b) < 4.5 * np.hypot(a_error, b_error)).all()


def test_the_default_prior_has_no_units():
    X, scale = blobs()[0], np.array([1e-5, 1e4])
    np.testing.assert_allclose(
        fit((X + 50) * scale, 3).means_ / scale - 50, fit(X, 3).means_, atol=0.02
    )


def test_draws_repeat_on_any_number_of_threads_and_pickle():
    first, second = fit(PETALS, 3, n_jobs=1), fit(PETALS, 3, n_jobs=3)
    assert first.idata_.identical(second.idata_)
    assert pickle.loads(pickle.dumps(first)).idata_.identical(first.idata_)


def test_diagnostics_equal_arvizs():
    rng = np.random.default_rng(0)
    values = np.dstack(
        [rng.normal(size=(4, 500)).cumsum(1), rng.poisson(3, (4, 500)), rng.normal(size=(4, 500))]
    )
    ours, theirs = Convergence.of(values), azs.base.array_stats
    np.testing.assert_allclose(ours.rhat, theirs.rhat(values, 0, 1), rtol=1e-9)
    np.testing.assert_allclose(ours.ess_bulk, theirs.ess(values, 0, 1, method="bulk"), rtol=1e-6)
    tail = theirs.ess(values, 0, 1, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(ours.ess_tail, tail, rtol=1e-6)


def test_a_spent_budget_is_reported():
    with pytest.warns(FitWarning, match=r"has not converged.*budget is spent"):
        model = fit(blobs(3000, 4, 1)[0], 5, budget=0)
    assert not model.converged_
    assert not model.idata_["posterior"].attrs["converged"]


def test_predictions_average_over_the_draws():
    X = blobs(gap=3)[0]
    model, new = fit(X, 3, draws=250), with_gaps(X[:9], 0.3)
    draws = [
        np.concatenate(model.idata_["posterior"][name].values)
        for name in ("weights", "means", "covariances")
    ]
    joint = np.array([log_joint(new, *each) for each in zip(*draws, strict=True)])
    chances = special.softmax(joint, axis=2)
    np.testing.assert_allclose(model.predict_proba(new), chances.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(
        model.score_samples(new), special.logsumexp(joint, (0, 2)) - np.log(1000), atol=1e-10
    )
    np.testing.assert_allclose(
        model.predict_proba_interval(new, 0.8), np.quantile(chances, [0.1, 0.9], 0), atol=0.01
    )


def test_prior_draws_follow_the_prior():
    draws = Prior(mean=[1, 2], mean_sd=3, dof=12, scale=[[9, 3], [3, 18]]).sample(
        PETALS, 2, 20_000, random_state=0
    )
    np.testing.assert_allclose(
        draws["covariances"].mean(axis=(0, 1)), [[1, 1 / 3], [1 / 3, 2]], atol=0.03
    )
    np.testing.assert_allclose(draws["rows"].var(axis=0), [10, 11], rtol=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        {"prior": Prior(dof=0.5)},
        {"prior": Prior(mean=[1, 2, 3])},
        {"prior": Prior(scale=[[1, 2], [2, 1]])},
        {"covariance_type": "VEV"},
        {"sampler": "gibbs"},
        {"draws": 10**8},
        {"counts": np.full(150, 0.5)},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        fit(PETALS, 3, **settings)
