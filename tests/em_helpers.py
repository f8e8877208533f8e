"""Short ways to build the values of `mixlens.em`, for its tests."""

import numpy as np
from mixlens.em import EMMixture
from mixlens.em.core.validation import default_names
from mixlens.em.data.observations import Observations
from mixlens.em.data.scaling import Scaling
from mixlens.em.mixture.parameters import Components, Moments, Parameters
from mixlens.em.mixture.specification import Specification
from mixlens.em.search.problem import Problem


def fit(X, k=3, seed=0, row_weights=None, **settings):
    return EMMixture(k, random_state=seed, **settings).fit(X, sample_weight=row_weights)


def random_covariances(k, d, rng):
    roots = rng.normal(size=(k, d, d))
    return (roots @ roots.mT / d + 0.3 * np.eye(d)) * rng.uniform(0.5, 2, (k, 1, 1))


def random_mixture(k, d, diagonal=False, seed=0):
    """Its components overlap, so that memberships are not all 0 or 1."""
    rng = np.random.default_rng(seed)
    covariances = random_covariances(k, d, rng) * (np.eye(d) if diagonal else 1)
    return Components(rng.dirichlet(np.full(k, 5)), rng.normal(size=(k, d)) / d**0.5, covariances)


def random_rows(n, d, gaps=False, seed=0):
    """With gaps, neighbours share a pattern in runs of 1 to 40 rows. Some rows may be empty."""
    rng = np.random.default_rng(seed)
    values = 1.5 * rng.normal(size=(n, d))
    if gaps:
        patterns = rng.random((12, d)) < 0.3
        patterns[0, 0] = True
        runs = np.repeat(np.arange(n) % 12, rng.choice([1, 1, 2, 7, 40], n))[:n]
        values[patterns[runs]] = np.nan
    return values


def random_row_weights(n, seed=0):
    """Fractions, and some zeros."""
    return np.random.default_rng(seed).exponential(size=n) * (np.arange(n) % 7 != 3)


def as_parameters(mixture, form="VVV"):
    k, d = mixture[1].shape[-2:]
    return Parameters.of(Specification.of(k, form, d), *mixture)


def as_given(values, row_weights=None, floor=1e-6, kind=Observations):
    """Observations in their own units and order, as an oracle sees them."""
    d, incomplete = values.shape[1], bool(np.isnan(values).any())
    scaling = Scaling(np.zeros(d), np.ones(d), np.zeros(d), np.full(d, floor))
    return kind(values, row_weights, None, default_names(d), incomplete, scaling)


def moments_under(data, parameters, threads=1):
    """The log-likelihood of one mixture, and the data's moments under its memberships."""
    spec = parameters.spec
    log_likelihood, moments = data.sum_moments(parameters.factors(), spec.layout, threads)
    return log_likelihood, Moments(spec, moments)


def prepared(values, row_weights=None, resolution="auto"):
    return Observations.prepare(values, row_weights, default_names(values.shape[1]), resolution)


def problem_of(values, k, form="VVV", **care):
    return Problem.of(prepared(values), Specification.of(k, form, values.shape[1]), **care)


def assert_same_mixture(found, expected, tolerance=1e-10):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def assert_rate(rule, at_least, of):
    """The rule must hold on this many of the first seeds."""
    failed = [seed for seed in range(of) if not rule(seed)]
    assert of - len(failed) >= at_least, f"it fails on seeds {failed} of {of}"
