"""`MvNormalMixture` is `pm.Mixture` of `pm.MvNormal`: in value, in gradient and in its draws."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from em_helpers import random_mixture, random_rows
from mixlens.em import InputError
from mixlens.models import MvNormalMixture, build_model
from mixlens.models.distributions.pymc_ops import MixturePass
from oracles.pymc_density import by_pm_mixture, written_out
from samples import PETALS, blobs, log_likelihood, with_gaps
from scipy import stats


def ours(rows, weights, means, covariances):
    return pm.logp(MvNormalMixture.dist(weights, means, covariances), rows)


def value_and_gradient(density, rows, mixture, multiples):
    """Through the softmax and the roots, so that every direction leads to a valid mixture."""
    point = np.log(mixture.weights), mixture.means, np.linalg.cholesky(mixture.covariances)
    logits, means, roots = inputs = [pt.tensor(shape=each.shape) for each in point]
    each_row = density(rows, pt.special.softmax(logits, axis=0), means, roots @ roots.mT)
    gradient = pt.grad((each_row * multiples).sum(), inputs)
    return pytensor.function(inputs, [each_row, *gradient])(*point)


def assert_equal_to(oracle, rows, mixture, multiples):
    both = (value_and_gradient(each, rows, mixture, multiples) for each in (ours, oracle))
    for found, expected in zip(*both, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("oracle", [by_pm_mixture, written_out])
@pytest.mark.parametrize(
    ("n", "d", "k", "gaps"),
    [(300, 1, 2, False), (300, 2, 3, True), (9, 4, 1, False), (40, 3, 4, True), (30, 9, 2, False)],
)
def test_value_and_gradient(oracle, n, d, k, gaps, rng, interpreted):
    assert_equal_to(oracle, random_rows(n, d, gaps), random_mixture(k, d), rng.normal(size=n))


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [False, True])
def test_value_and_gradient_when_compiled(gaps):
    assert_equal_to(by_pm_mixture, random_rows(600, 2, gaps), random_mixture(3, 2), 1.0)


def test_rows_may_be_unknowns_themselves(interpreted):
    values, mixture, rows = random_rows(20, 3), random_mixture(2, 3), pt.matrix()
    found = pt.grad(ours(rows, *mixture).sum(), rows).eval({rows: values})
    step = 1e-6 * np.eye(60).reshape(60, 20, 3)
    changes = [
        log_likelihood(values + s, *mixture) - log_likelihood(values - s, *mixture) for s in step
    ]
    np.testing.assert_allclose(found.ravel(), np.divide(changes, 2e-6), atol=1e-6)


def test_the_value_and_the_gradient_of_a_model_are_one_pass():
    model = build_model(PETALS, 3)
    graph = pytensor.graph.FunctionGraph(outputs=[model.logp(), model.dlogp()])
    pytensor.compile.get_default_mode().optimizer.rewrite(graph)
    assert sum(isinstance(node.op, MixturePass) for node in graph.apply_nodes) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.array([0.5, 0.6])},
        {"weights": np.array([1.5, -0.5])},
        {"covariances": np.array([np.eye(2), [[1, 2], [2, 1]]])},
    ],
)
def test_invalid_parameters_have_no_density(change, interpreted):
    mixture = random_mixture(2, 2)._replace(**change)
    assert (ours(random_rows(5, 2), *mixture).eval() == -np.inf).all()


def test_roots_shared_matrices_and_lists_mean_the_same(interpreted):
    rows, (weights, means, (shared, _)) = random_rows(10, 3), random_mixture(2, 3)
    root = np.linalg.cholesky(shared)
    for given in ({"cov": shared}, {"chol": root}, {"chol": [pt.as_tensor(root)] * 2}):
        found = pm.logp(MvNormalMixture.dist(weights, list(means), **given), rows).eval().sum()
        assert found == pytest.approx(log_likelihood(rows, weights, means, np.array([shared] * 2)))


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, np.ma.masked_invalid])
def test_missing_cells_are_integrated_out_and_not_imputed(wrap, interpreted):
    rows, mixture = random_rows(50, 3, gaps=True), random_mixture(2, 3)
    with pm.Model() as model:
        MvNormalMixture("x", *mixture, observed=wrap(rows))
    assert not model.free_RVs
    assert model.logp().eval() == pytest.approx(log_likelihood(rows, *mixture))


def test_forward_draws_follow_the_density(rng, interpreted):
    weights, means, covariances = mixture = random_mixture(3, 2)
    draws = pm.draw(MvNormalMixture.dist(*mixture, size=20_000), random_seed=rng)
    for along in rng.normal(size=(3, 2)):
        parts = stats.norm(means @ along, np.sqrt(covariances @ along @ along))
        assert stats.kstest(parts.cdf((draws @ along)[:, None]) @ weights, "uniform").pvalue > 1e-5


def test_a_diagonal_form_ignores_the_rest_of_a_users_matrices_in_its_draws_too(rng, interpreted):
    def correlated():
        return pt.as_tensor(np.array([[[1, 0.9], [0.9, 1]]]))

    def at_zero():
        return pt.zeros((1, 2))

    X = blobs(3000, 2, 1)[0]
    model = build_model(X, 1, covariance_type="diag", means=at_zero, covariances=correlated)
    assert stats.pearsonr(*pm.draw(model["x"], random_seed=rng).T).pvalue > 1e-5


@pytest.mark.slow
def test_nutpie_samples_it_and_no_observation_is_invented(seed):
    X, labels = blobs(300, 2, 2)
    rows, centres = with_gaps(X, 0.1), np.array([X[labels == k].mean(axis=0) for k in (0, 1)])
    with pm.Model():
        means = pm.Normal("means", centres, 1)
        roots = [
            pm.LKJCholeskyCov(f"root_{k}", n=2, eta=2, sd_dist=pm.HalfNormal.dist(2))[0]
            for k in (0, 1)
        ]
        MvNormalMixture("x", pm.Dirichlet("w", [2, 2]), means, chol=roots, observed=rows)
        trace = pm.sample(500, nuts_sampler="nutpie", chains=2, random_seed=seed, progressbar=False)
        new = pm.sample_posterior_predictive(trace, random_seed=seed, progressbar=False)
    draws = trace["posterior"]["means"].values
    assert (np.abs(draws.mean(axis=(0, 1)) - centres) < 2 * draws.std(axis=(0, 1))).all()
    np.testing.assert_array_equal(new["observed_data"]["x"], rows)
    assert np.isfinite(new["posterior_predictive"]["x"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mu": np.zeros((2, 2))}, "either cov or chol"),
        ({"mu": np.zeros(2), "cov": np.eye(2)}, r"mu has 1 dimensions. Give it the shape \(K, n_"),
        ({"mu": np.zeros((2, 1)), "cov": np.eye(1), "observed": np.zeros(5)}, "rows by columns"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pm.Model(), pytest.raises(InputError, match=message):
        MvNormalMixture("x", [0.5, 0.5], **arguments)
