"""The least covariance allowed: S - diag(floor ** 2) must be positive semi-definite."""

import numpy as np


def against_floor(covariances, floor):
    """The variances along the principal axes, in units of the floor's. None may be under 1."""
    return np.linalg.eigvalsh(covariances / np.outer(floor, floor))


def raised_to_floor(scatters, floor):
    """The likeliest covariances that clear the floor."""
    units = np.outer(floor, floor)
    values, vectors = np.linalg.eigh(scatters / units)
    return vectors * np.maximum(values, 1)[..., None, :] @ vectors.mT * units
