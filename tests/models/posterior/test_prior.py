"""The user's prior: its defaults, its checks and its draws."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.models import Prior
from samples import PETALS
from scipy import stats


def assert_mean(draws, expected):
    assert (np.abs(draws.mean(axis=0) - expected) < 4.5 * stats.sem(draws)).all()


def test_prior_draws_follow_the_prior(seed):
    prior = Prior(mean=[1, 2], mean_sd=3, dof=12, scale=[[9, 3], [3, 18]])
    draws = prior.sample(PETALS, 2, 40_000, random_state=seed)
    covariances, expected = draws["covariances"].mean(axis=1), [[1, 1 / 3], [1 / 3, 2]]
    assert_mean(covariances, expected)
    assert_mean(np.square(draws["rows"] - [1, 2]), [10, 11])
    np.testing.assert_allclose(covariances.mean(axis=0), expected, atol=0.03)
    np.testing.assert_allclose(draws["rows"].var(axis=0), [10, 11], rtol=0.05)


def test_defaults_come_from_the_observed_ranges():
    prior = Prior(concentration=3).completed([[1, np.nan], [6, 10], [2, 30]])
    assert (prior.concentration, prior.dof, prior.scale, prior.scale_shape) == (3, 4, None, 0.5)
    found = prior.mean, prior.mean_sd, prior.scale_mean
    np.testing.assert_allclose(found, [[3.5, 20], [5, 20], [1, 16]])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("concentration", 0),
        ("mean", np.nan),
        ("mean_sd", [1, -1]),
        ("dof", 1),
        ("scale", [[1, 0.5], [0, 1]]),
        ("scale_shape", "wide"),
        ("scale_mean", [1, 2, 3]),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(InputError, match=f"prior's {name} is"):
        Prior(**{name: value}).completed(PETALS)
