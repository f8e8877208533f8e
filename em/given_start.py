"""Turning the user's `*_init` arguments into one start."""

from typing import Any

import numpy as np

from .climb import Problem
from .errors import InputError
from .jit import Array
from .starts import from_labels


def _numbers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(value, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} has shape {array.shape}. Give finite numbers of shape {shape}.")
    return array


def _covariances(problem: Problem, precisions: Any) -> Array:
    """Takes K x d x d for any form, and scikit-learn's shorter shapes for its four."""
    n_components, d = problem.n_components, problem.data.d
    full = (n_components, d, d)
    array = np.asarray(precisions, dtype=float)
    if array.shape == (n_components,):
        array = array[:, None, None] * np.eye(d)
    elif array.shape == (n_components, d) and problem.form.diagonal:
        array = array[:, :, None] * np.eye(d)
    elif array.shape == (d, d):
        array = np.broadcast_to(array, full)
    try:
        roots = np.linalg.inv(np.linalg.cholesky(_numbers("precisions_init", array, full)))
    except np.linalg.LinAlgError:
        raise InputError("precisions_init is not positive definite. Give inverses of "
                         "covariance matrices.") from None  # fmt: skip
    return np.swapaxes(roots, 1, 2) @ roots


def start_from_labels(problem: Problem, values: Array, weights: Array | None, labels: Any) -> Array:
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if codes.shape != (len(values),) or len(classes) != problem.n_components:
        raise InputError(
            f"labels_init has {codes.size} labels in {len(classes)} classes. Give one for each of "
            f"the {len(values)} rows, in {problem.n_components} classes."
        )
    if weights is not None:
        values, codes, weights = values[weights > 0], codes[weights > 0], weights[weights > 0]
    return from_labels(problem, values, weights, codes)


def start_from_parameters(
    problem: Problem, weights: Any, means: Any, precisions: Any, drawn: Array | None
) -> Array:
    """Whatever is not given comes from the rows nearest each mean; means come from `drawn`."""
    data, n_components = problem.data, problem.n_components
    if means is None:
        assert drawn is not None
        means = data.scaling.unpack(drawn)[1]
    means = _numbers("means_init", means, (n_components, data.d))
    shares, spreads = np.full(n_components, 1 / n_components), None
    if precisions is None:
        centres = (means - data.scaling.shift) / data.scaling.scale
        distances = [np.nansum(np.square(data.survey - centre), axis=1) for centre in centres]
        nearest = np.argmin(distances, axis=0)
        values = data.survey * data.scaling.scale + data.scaling.shift
        spreads = data.scaling.unpack(from_labels(problem, values, None, nearest))[2]
        spreads[np.bincount(nearest, minlength=n_components) <= data.d] = np.diag(
            data.scaling.scale**2
        )
    if weights is not None:
        shares = _numbers("weights_init", weights, (n_components,))
        if shares.min() <= 0 or abs(shares.sum() - 1) > 1e-6:
            raise InputError("weights_init must be positive and sum to 1.")
    covariances = _covariances(problem, precisions) if spreads is None else spreads
    return data.scaling.pack(shares, means, covariances)
