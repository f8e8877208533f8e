"""Principal axes and common axes."""

import numpy as np
import pytest
from em_helpers import random_covariances
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.rotations import align_common_axes, diagonalise, from_axes, onto_axes
from oracles import algebra
from scipy import stats


@kernel
def _decompose(symmetric, axes, descending, rotated, spare, values, rebuilt):
    onto_axes(axes, symmetric, rotated, spare)
    diagonalise(rotated, axes, descending)
    for j in range(len(values)):
        values[j] = rotated[j, j]
    from_axes(axes, values, rebuilt)


@kernel
def _align(rotated, variances, counts, axes):
    align_common_axes(rotated, variances, counts, axes)


def decompose(symmetric, axes, descending=True):
    axes, values = axes.copy(), np.zeros(len(axes))
    rotated, spare, rebuilt = np.zeros((3, *axes.shape))
    _decompose(symmetric, axes, descending, rotated, spare, values, rebuilt)
    return values, axes, rebuilt


def assert_same_axes(found, expected, tolerance):
    """An axis and its negative are the same."""
    np.testing.assert_allclose(np.abs(found @ expected.T), np.eye(len(found)), atol=tolerance)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("from_other_axes", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3, 5, 12, 30])
def test_jacobi_finds_the_principal_axes(d, from_other_axes, descending):
    rng = np.random.default_rng(d)
    symmetric = random_covariances(1, d, rng)[0]
    start = np.linalg.qr(rng.normal(size=(d, d)))[0] if from_other_axes else np.eye(d)
    values, axes, rebuilt = decompose(symmetric, start, descending)
    expected_values, expected_axes = algebra.principal_axes(symmetric)
    order = np.arange(d) if descending else np.argsort(-values)
    np.testing.assert_allclose(values[order], expected_values, rtol=1e-11)
    assert_same_axes(axes[order], expected_axes, 1e-8)
    np.testing.assert_allclose(rebuilt, symmetric, atol=1e-11)


@pytest.mark.parametrize(
    "symmetric", [np.eye(3), np.ones((3, 3)), np.zeros((3, 3)), np.diag([1.0, 2.0, 3.0])]
)
def test_equal_zero_and_ascending_eigenvalues(symmetric):
    values, axes, rebuilt = decompose(symmetric, np.eye(3))
    np.testing.assert_allclose(values, algebra.principal_axes(symmetric)[0], atol=1e-14)
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-14)
    np.testing.assert_allclose(rebuilt, symmetric, atol=1e-14)


def test_small_eigenvalues_stay_accurate_when_columns_differ_in_scale():
    unscaled, scales = random_covariances(1, 4, np.random.default_rng(0))[0], [1e-6, 1e6, 1, 1e-3]
    values = decompose(unscaled * np.outer(scales, scales), np.eye(4))[0]
    expected = np.linalg.slogdet(unscaled)[1] + 2 * np.log(scales).sum()
    assert np.log(values).sum() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("k", "d"), [(1, 2), (3, 2), (2, 3), (4, 6)])
def test_a_round_turns_each_plane_of_the_common_axes_by_its_best_angle(k, d):
    rng = np.random.default_rng(d)
    scatters, variances = random_covariances(k, d, rng), rng.uniform(0.3, 3, (k, d))
    counts, axes = rng.uniform(5, 50, k), stats.ortho_group.rvs(d, random_state=rng).copy()
    expected = algebra.align_common_axes(axes, scatters, variances, counts)
    rotated = axes @ scatters @ axes.T
    _align(rotated, variances, counts, axes)
    assert_same_axes(axes, expected, 1e-5)
    np.testing.assert_allclose(rotated, axes @ scatters @ axes.T, atol=1e-12)
