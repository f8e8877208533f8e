"""Algebra on the leading d x d corner of small matrices, where LAPACK's overhead dominates."""

import math

import numpy as np

from .jit import Array, Matrix, Stack, inner, routine

LOG_2PI = math.log(2 * math.pi)


@routine
def cholesky(matrix: Matrix, lower: Matrix, d: int) -> bool:
    """Factor from the lower triangle, in place if wished. False if it is not positive definite."""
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


@inner
def log_diagonal(matrix: Matrix, d: int) -> float:
    """The sum of the logs of the diagonal, with few calls of log."""
    result, product = 0.0, 1.0
    for j in range(d):
        product *= matrix[j, j]
        if not 1e-100 < product < 1e100:
            result += math.log(product)
            product = 1.0
    return result + math.log(product)


@inner
def copy(source: Array, target: Array) -> None:
    """Between contiguous arrays; far quicker to compile than slice assignment."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inner
def clear(target: Array) -> None:
    for i in range(target.size):
        target.flat[i] = 0.0


@routine
def factorise(parameters: Stack, diagonal: bool, factors: Stack, scratch: Matrix) -> bool:
    """Parameters to factors (see `blocks`). False unless they describe a mixture."""
    d = parameters.shape[1] - 1
    for k in range(len(parameters)):
        component, factor = parameters[k], factors[k]
        if not component[d, d] > 0.0:
            return False
        if diagonal:
            for j in range(d):
                if not component[j, j] > 0.0:
                    return False
                factor[j, j] = 1.0 / math.sqrt(component[j, j])
        elif cholesky(component, scratch, d):
            invert_lower(scratch, factor, d)
        else:
            return False
        for j in range(d + 1):
            factor[d, j] = component[d, j]
        factor[d, d] = log_diagonal(factor, d + 1) - 0.5 * d * LOG_2PI
    return True
