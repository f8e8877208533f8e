"""Turning the user's `*_init` arguments into one start."""

from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..kernels.m_step import maximise_once
from ..mixture.parameters import Components, Moments, Parameters
from ..mixture.shown import as_modelled, shown
from .problem import Problem
from .starts import RandomStarts


def _m_step(
    problem: Problem, sizes: Array, means: Array, products: Array, noise: float | None = None
) -> Parameters:
    """From each group's size, mean, and sums of products about that mean."""
    spec = problem.spec
    moments, about = Moments.of(spec, sizes, products, noise), Parameters.of(spec, 0.0, means, 0.0)
    vector = maximise_once(moments.vector, about.vector, spec.layout, spec.form, problem.data.floor)
    return Parameters(spec, vector)


def from_partition(problem: Problem, values: Array, counts: Array, labels: Array) -> Parameters:
    """The M step on a partition of standardised rows. A missing cell counts as its group's mean."""
    spec = problem.spec
    n_components, d = spec.n_components, spec.n_columns
    sizes, means = np.zeros(n_components), np.zeros((n_components, d))
    products = np.zeros((n_components, d, d))
    for k in range(n_components):
        group, own_counts = values[labels == k], counts[labels == k]
        observed = np.maximum(own_counts @ ~np.isnan(group), 1e-300)
        means[k] = own_counts @ np.nan_to_num(group) / observed
        centred = np.nan_to_num(group - means[k])
        sizes[k], products[k] = own_counts.sum(), centred.T * own_counts @ centred
    return _m_step(problem, sizes, means, products, counts[labels < 0].sum() or None)


def start_from_labels(problem: Problem, labels: Any, n_input_rows: int) -> Parameters:
    data, n_components = problem.data, problem.spec.n_components
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if problem.spec.parts.noise and classes[0] == -1:
        classes, codes = classes[1:], codes - 1
    if codes.shape != (n_input_rows,) or len(classes) != n_components:
        raise InputError(
            f"labels_init has {codes.size} labels in {len(classes)} classes. Give one for each of "
            f"the {n_input_rows} rows, in {n_components} classes."
        )
    values = data.scaling.standardise(data.values)
    return from_partition(problem, values, data.counts, data.aligned(codes))


def _numbers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(value, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} has shape {array.shape}. Give finite numbers of shape {shape}.")
    return array


def _given_weights(weights: Any, n_components: int) -> Array:
    weights = _numbers("weights_init", weights, (n_components,))
    if weights.min() <= 0 or abs(weights.sum() - 1) > 1e-6:
        raise InputError("weights_init must be positive and sum to 1.")
    return weights


def _given_covariances(problem: Problem, precisions: Any) -> Array:
    """Takes K x d x d for any form, and scikit-learn's shorter shapes for its four."""
    n_components, d = problem.spec.n_components, problem.spec.n_columns
    full_shape, array = (n_components, d, d), np.asarray(precisions, dtype=float)
    if array.shape == (n_components,):
        array = array[:, None, None] * np.eye(d)
    elif array.shape == (n_components, d) and problem.spec.form.diagonal:
        array = array[:, :, None] * np.eye(d)
    elif array.shape == (d, d):
        array = np.broadcast_to(array, full_shape)
    try:
        roots = np.linalg.inv(np.linalg.cholesky(_numbers("precisions_init", array, full_shape)))
    except np.linalg.LinAlgError:
        raise InputError(
            "precisions_init is not positive definite. Give inverses of covariance matrices."
        ) from None
    return roots.mT @ roots


def _covariances_around(problem: Problem, means: Array) -> Array:
    """Those of the rows nearest each mean. Where too few are, the columns' own variances."""
    data, spec = problem.data, problem.spec
    centres = data.scaling.standardise(means)
    distances = [np.nansum(np.square(data.glimpse - centre), axis=1) for centre in centres]
    nearest = np.argmin(distances, axis=0)
    fitted = from_partition(problem, data.glimpse, np.ones(len(nearest)), nearest)
    too_few = np.bincount(nearest, minlength=spec.n_components) <= spec.n_columns
    fitted.covariances[too_few] = np.eye(spec.n_columns)
    return fitted.in_user_units(data.scaling).covariances


def start_from_parameters(
    problem: Problem, weights: Any, means: Any, precisions: Any, rng: np.random.Generator
) -> Parameters:
    """Any of the three may be None."""
    spec, scaling = problem.spec, problem.data.scaling
    if means is None:
        means = shown(RandomStarts(problem, rng).draw(1)[0][0], scaling).means
    means = _numbers("means_init", means, (spec.n_components, spec.n_columns))
    if weights is None:
        weights = np.full(spec.n_components, 1 / spec.n_components)
    if precisions is None:
        means = means if scaling.transform is None else scaling.transform.forward(means)
        covariances = _covariances_around(problem, means)
    else:
        seen = Components(weights, means, _given_covariances(problem, precisions))
        _, means, covariances = as_modelled(seen, scaling)
    given = Components(_given_weights(weights, spec.n_components), means, covariances)
    start = Parameters.from_user_units(spec, scaling, given)
    if problem.max_iter > 0:
        return start
    # The first step would impose the form. With no steps, the start is the fit and must obey it.
    products = start.weights[:, None, None] * start.covariances
    return _m_step(problem, start.weights, start.means, products)
