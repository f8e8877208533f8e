"""Changes to a table, or to the way of running, that must leave the posterior as it is."""

import pickle

import numpy as np
import pytest
from mixlens.models import BayesianMixture
from mixlens.models.core.convergence import standard_error
from samples import PETALS, blobs, with_gaps


def fit(X, k, seed, counts=None, **settings):
    return BayesianMixture(k, random_state=seed, **settings).fit(X, sample_weight=counts)


def assert_same_means(first, second):
    """Of values[chain, draw, ...], within Monte Carlo error."""
    a, b = (np.reshape(values, (*values.shape[:2], -1)) for values in (first, second))
    error = np.hypot(standard_error(a), standard_error(b))
    assert (np.abs(a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) < 4.5 * error).all()


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_counts_equal_rows_written_out(gaps, seed):
    X, counts = with_gaps(blobs(30, 2, 2)[0], gaps), np.arange(30) % 4 * 12
    X[0] = 900
    counted = fit(X, 2, seed, counts).idata_["posterior"]
    written = fit(np.repeat(X, counts, 0), 2, seed).idata_["posterior"]
    for name in written.data_vars:
        assert_same_means(counted[name].values, written[name].values)


def test_the_default_prior_has_no_units(seed):
    X, units = blobs()[0], np.array([1e-5, 1e4])
    plain, other = fit(X, 3, seed), fit((X + 50) * units, 3, seed)
    a, b = plain.idata_["posterior"], other.idata_["posterior"]
    assert_same_means(a["means"].values, b["means"].values / units - 50)
    assert_same_means(a["covariances"].values, b["covariances"].values / np.outer(units, units))
    np.testing.assert_allclose(other.means_ / units - 50, plain.means_, atol=0.02)


def test_distant_groups_keep_their_own_spread(seed, rng):
    X = rng.normal(size=(400, 1)) + np.repeat([[0], [1000]], 200, axis=0)
    sds = np.sqrt(fit(X, 2, seed).covariances_.ravel())
    np.testing.assert_allclose(sds, [X[:200].std(), X[200:].std()], rtol=0.05)


def test_draws_repeat_on_any_number_of_threads_and_pickle(seed):
    first, second = fit(PETALS, 3, seed, n_jobs=1), fit(PETALS, 3, seed, n_jobs=3)
    assert first.idata_.identical(second.idata_)
    assert pickle.loads(pickle.dumps(first)).idata_.identical(first.idata_)
