"""Compiled random draws, against SciPy's distributions."""

import numpy as np
import pytest
from mixlens.em.kernels.compiler import kernel
from mixlens.models.core import variates
from scipy import stats

NORMAL, GAMMA, BINOMIAL, CATEGORY, ACCEPT = range(5)


@kernel
def _fill(kind, given, rng, out):
    for i in range(len(out)):
        if kind == NORMAL:
            out[i] = variates.draw_normal(rng)
        elif kind == GAMMA:
            out[i] = variates.draw_gamma(rng, given[0])
        elif kind == BINOMIAL:
            out[i] = variates.draw_binomial(rng, given[0], given[1])
        elif kind == CATEGORY:
            out[i] = variates.draw_category(rng, given)
        else:
            out[i] = variates.accept(rng, given[0])


def draw(kind, rng, *given):
    out = np.empty(50_000)
    _fill(kind, np.array(given, dtype=float), rng, out)
    return out


def assert_follows(draws, distribution, rng):
    """A whole number is spread evenly over its step of the distribution function."""
    quantiles = distribution.cdf(draws)
    if hasattr(distribution, "pmf"):
        assert distribution.pmf(draws).all()
        quantiles -= rng.random(len(draws)) * distribution.pmf(draws)
    assert stats.kstest(quantiles, "uniform", method="asymp").pvalue > 1e-5


def test_normal(rng):
    assert_follows(draw(NORMAL, rng), stats.norm, rng)


@pytest.mark.parametrize("shape", [0.05, 0.5, 0.99, 1, 2.5, 40, 1e7])
def test_gamma(shape, rng):
    assert_follows(draw(GAMMA, rng, shape), stats.gamma(shape), rng)


def test_a_gamma_draw_that_would_underflow_has_a_log(rng):
    assert (draw(GAMMA, rng, 1e-3) > 0).all()


@pytest.mark.parametrize(
    ("count", "chance"), [(1, 0.3), (16, 0.8), (17, 0.5), (18, 0.1), (1000, 0.003), (10**6, 0.6)]
)
def test_binomial(count, chance, rng):
    assert_follows(draw(BINOMIAL, rng, count, chance), stats.binom(count, chance), rng)


@pytest.mark.parametrize(("count", "chance"), [(0, 0.5), (5, 0), (5, 1), (500, 0), (500, 1)])
def test_a_certain_binomial(count, chance, rng):
    assert (draw(BINOMIAL, rng, count, chance) == count * chance).all()


@pytest.mark.parametrize("chances", [[3.0], [0, 2, 0, 5, 1, 0], [1e-200, 3e-200]])
def test_category(chances, rng):
    expected = stats.rv_discrete(values=(range(len(chances)), np.divide(chances, sum(chances))))
    assert_follows(draw(CATEGORY, rng, *chances), expected, rng)


@pytest.mark.parametrize(
    ("log_ratio", "chance"), [(np.log(0.3), 0.3), (0, 1), (np.inf, 1), (-np.inf, 0), (np.nan, 0)]
)
def test_the_metropolis_test(log_ratio, chance, rng):
    assert_follows(draw(ACCEPT, rng, log_ratio), stats.bernoulli(chance), rng)
