"""R-hat, effective sample sizes and standard errors."""

import arviz_stats as azs
import numpy as np
import pytest
from mixlens.models.core.convergence import Convergence, standard_error
from oracles import convergence as oracle
from scipy import signal


def autoregression(rho, shape, rng):
    return signal.lfilter([1], [1, -rho], rng.normal(size=shape), axis=1)


def awkward_chains(shape, rng):
    """Wandering, tied, independent, sticky, antithetic, and apart in place or in width."""
    own = np.arange(shape[0])[:, None]
    kinds = [rng.normal(size=shape).cumsum(1), rng.poisson(3, shape), rng.normal(size=shape)]
    kinds += [autoregression(0.9, shape, rng), autoregression(-0.9, shape, rng)]
    return np.dstack([*kinds, rng.normal(own, 1, shape), rng.normal(0, 1 + own, shape)])


@pytest.mark.parametrize("shape", [(4, 500), (1, 301), (3, 102), (2, 1400)])
def test_diagnostics_equal_the_formulas(shape, rng):
    values = awkward_chains(shape, rng)
    found, each = Convergence.of(values), np.moveaxis(values, 2, 0)
    expected = np.transpose([oracle.diagnostics(chains) for chains in each])
    np.testing.assert_allclose([found.rhat, found.ess_bulk, found.ess_tail], expected, rtol=1e-9)
    errors = [oracle.standard_error(chains) for chains in each]
    np.testing.assert_allclose(standard_error(values), errors, rtol=1e-9)


def test_diagnostics_equal_arvizs(rng):
    values = awkward_chains((4, 500), rng)
    ours, theirs = Convergence.of(values), azs.base.array_stats
    np.testing.assert_allclose(ours.rhat, theirs.rhat(values, 0, 1), rtol=1e-9)
    np.testing.assert_allclose(ours.ess_bulk, theirs.ess(values, 0, 1, method="bulk"), rtol=1e-6)
    tail = theirs.ess(values, 0, 1, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(ours.ess_tail, tail, rtol=1e-6)


def test_standard_errors_match_the_scatter_of_repeated_runs(rng):
    runs = autoregression(0.7, (4, 1000, 400), rng)
    scores = runs.mean(axis=(0, 1)) / standard_error(runs)
    assert scores.std() == pytest.approx(1, abs=4.5 / np.sqrt(2 * len(scores)))


def test_parameters_are_judged_apart_however_many_there_are(rng):
    values = rng.normal(size=(2, 40, 30, 10))
    alone = Convergence.of(values[..., -1, :])
    np.testing.assert_allclose(Convergence.of(values).rhat[-10:], alone.rhat, rtol=1e-12)


def test_a_constant_passes_and_chains_too_short_to_judge_do_not(rng):
    assert Convergence.of(np.ones((4, 200, 1))).passed
    assert not Convergence.of(rng.normal(size=(400, 3, 1))).passed
