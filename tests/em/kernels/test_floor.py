"""Raising covariances to the floor."""

import numpy as np
import pytest
from em_helpers import random_covariances
from mixlens.em.kernels.floor import raised_to_floor
from oracles import floor as oracle


@pytest.mark.parametrize("height", [0.6, 1.0, 9.0])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 9, 20])
def test_only_the_directions_that_fall_short_are_raised(d, height):
    rng = np.random.default_rng(d)
    covariances, floor = random_covariances(6, d, rng), height * rng.uniform(0.7, 1.3, d)
    expected = oracle.raised_to_floor(covariances, floor)
    np.testing.assert_allclose(raised_to_floor(covariances, floor), expected, atol=1e-10)


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_singular_scatters_in_very_unequal_units(rank):
    roots, floor = np.random.default_rng(rank).normal(size=(4, rank)), np.logspace(-9, 9, 4)
    units = np.outer(floor, floor)
    expected = oracle.raised_to_floor(roots @ roots.T, np.ones(4))
    found = raised_to_floor(roots @ roots.T * units, floor)
    np.testing.assert_allclose(found / units, expected, atol=1e-11)


def test_wide_columns_do_not_excuse_a_thin_direction():
    found = raised_to_floor(np.array([[4.0, 3.9], [3.9, 4.0]]), np.ones(2))
    np.testing.assert_allclose(np.linalg.eigvalsh(found), [1, 7.9])


def test_covariances_above_the_floor_are_left_exactly_as_they_are():
    covariances = random_covariances(6, 4, np.random.default_rng(0)).reshape(2, 3, 4, 4)
    np.testing.assert_array_equal(raised_to_floor(covariances, np.full(4, 0.3)), covariances)
