"""Small triangular algebra, against LAPACK."""

import numpy as np
import pytest
from em_helpers import random_covariances
from mixlens.em.kernels.compiler import kernel
from mixlens.em.kernels.linalg import cholesky, copy_corner, invert_lower, log_diagonal, lower_gram
from oracles.algebra import cholesky_family

UNTOUCHED = 77.0


@kernel
def _invert(matrix, d, in_place, lower, inverse_lower, inverse):
    if in_place:
        copy_corner(matrix, lower, d)
    if not cholesky(lower if in_place else matrix, lower, d):
        return np.nan
    invert_lower(lower, inverse_lower, d)
    lower_gram(inverse_lower, inverse, d)
    return log_diagonal(lower, d)


def invert(matrix, in_place=False):
    """In the corners of larger matrices, as the kernels work."""
    d = len(matrix)
    outputs = np.full((3, d + 2, d + 2), UNTOUCHED)
    return outputs, _invert(np.pad(matrix, (0, 2), constant_values=np.nan), d, in_place, *outputs)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 8, 9, 17, 40])
def test_factor_inverse_and_determinant(d, in_place):
    matrix = random_covariances(1, d, np.random.default_rng(d))[0]
    outputs, log_determinant = invert(np.tril(matrix), in_place)
    lower, inverse_lower, inverse = outputs[:, :d, :d]
    found = np.tril(lower), inverse_lower, inverse, log_determinant
    for ours, theirs in zip(found, cholesky_family(matrix), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert (outputs[:, d:] == UNTOUCHED).all() and (outputs[:, :, d:] == UNTOUCHED).all()


@pytest.mark.parametrize("scale", [1e-80, 1e80])
def test_a_determinant_beyond_a_float_has_its_log(scale):
    matrix = scale * random_covariances(1, 30, np.random.default_rng(0))[0]
    assert invert(matrix)[1] == pytest.approx(cholesky_family(matrix)[3], rel=1e-13)


@pytest.mark.parametrize("corner", [0.5, 1.0, -1.0, np.nan])
def test_a_matrix_that_is_not_positive_definite_is_refused(corner):
    assert np.isnan(invert(np.array([[1.0, 1.0], [1.0, corner]]))[1])
