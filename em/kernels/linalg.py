"""Algebra on the leading d x d corner of small matrices, where LAPACK's overhead dominates."""

import math

import numpy as np

from .compiler import Matrix, Vector, routine

LOG_2PI = math.log(2 * math.pi)


@routine
def cholesky(matrix: Matrix, lower: Matrix, d: int) -> bool:
    """matrix = lower @ lower.T. False if it is not positive definite.

    Only the lower triangles are read and written, and they may be the same memory.
    """
    for i in range(np.uint64(d)):
        for j in range(i + np.uint64(1)):
            rest = matrix[i, j]
            for m in range(j):
                rest -= lower[i, m] * lower[j, m]
            if j < i:
                lower[i, j] = rest / lower[j, j]
            elif rest > 0.0:
                lower[i, i] = math.sqrt(rest)
            else:
                return False
    return True


@routine
def invert_lower(lower: Matrix, inverse: Matrix, d: int) -> None:
    """inverse @ lower = I, by forward substitution."""
    for i in range(np.uint64(d)):
        for j in range(np.uint64(d)):
            inverse[i, j] = 0.0
        reciprocal = 1.0 / lower[i, i]
        for m in range(i):
            multiple = lower[i, m] * reciprocal
            for j in range(m + np.uint64(1)):
                inverse[i, j] -= multiple * inverse[m, j]
        inverse[i, i] = reciprocal


@routine
def lower_gram(lower: Matrix, product: Matrix, d: int) -> None:
    """product = lower.T @ lower"""
    for i in range(d):
        for j in range(i + 1):
            value = 0.0
            for m in range(i, d):
                value += lower[m, i] * lower[m, j]
            product[i, j] = product[j, i] = value


@routine
def log_diagonal(matrix: Matrix, d: int) -> float:
    """The sum of the logs of the diagonal. Entries are multiplied while that is safe."""
    result, product = 0.0, 1.0
    for j in range(d):
        product *= matrix[j, j]
        if not 1e-100 < product < 1e100:
            result += math.log(product)
            product = 1.0
    return result + math.log(product)


@routine
def copy_corner(source: Matrix, target: Matrix, d: int) -> None:
    """target[:d, :d] = source[:d, :d]"""
    for i in range(np.uint64(d)):
        for j in range(np.uint64(d)):
            target[i, j] = source[i, j]


@routine
def copy(source: Vector, target: Vector) -> None:
    """target[:] = source, which compiles far more slowly when written so."""
    for i in range(np.uint64(len(source))):
        target[i] = source[i]


@routine
def clear(target: Vector) -> None:
    for i in range(np.uint64(len(target))):
        target[i] = 0.0
