"""Elementary functions, triangular factors and rotations."""

import itertools

import numpy as np
from scipy import optimize


def bounded_exp(x):
    return np.exp(np.maximum(x, -300))


def cholesky_family(matrix):
    """The lower factor L, its inverse, the matrix's inverse, and log det L."""
    lower = np.linalg.cholesky(matrix)
    return lower, np.linalg.inv(lower), np.linalg.inv(matrix), np.linalg.slogdet(matrix)[1] / 2


def principal_axes(symmetric):
    """The eigenvalues, largest first, and one eigenvector in each row."""
    values, vectors = np.linalg.eigh(symmetric)
    return values[::-1], vectors.T[::-1]


def plane_rotation(d, i, j, angle):
    rotation = np.eye(d)
    rotation[np.ix_([i, j], [i, j])] = [
        [np.cos(angle), np.sin(angle)],
        [-np.sin(angle), np.cos(angle)],
    ]
    return rotation


def misalignment(axes, scatters, variances, counts):
    """sum_k n_k trace(D W_k D' / variances_k), for the common axes in the rows of D."""
    along_axes = (axes @ scatters @ axes.T).diagonal(axis1=1, axis2=2)
    return counts @ (along_axes / variances).sum(axis=1)


def align_common_axes(axes, scatters, variances, counts):
    """Turn each plane in order, by the angle that a line search finds best."""

    def loss(angle, axes, i, j):
        turned = plane_rotation(len(axes), i, j, angle) @ axes
        return misalignment(turned, scatters, variances, counts)

    grid = np.linspace(-np.pi / 2, np.pi / 2, 17)
    for i, j in itertools.combinations(range(len(axes)), 2):
        near = min(grid, key=lambda angle: loss(angle, axes, i, j))
        angle = optimize.minimize_scalar(loss, (near - 0.2, near + 0.2), args=(axes, i, j)).x
        axes = plane_rotation(len(axes), i, j, angle) @ axes
    return axes
