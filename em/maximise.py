"""The M-step: moments to parameters, for every covariance form, above the floor."""

import math
from typing import NamedTuple

import numpy as np

from .forms import EQUAL, IDENTITY, VARIABLE, Form
from .jit import Matrix, Stack, Vector, inner, routine
from .linalg import cholesky, copy, invert_lower, log_diagonal, lower_gram
from .rotations import align_common_axes, diagonalise, from_axes, onto_axes, reset_axes


class Scratch(NamedTuple):
    scatter: Stack  # each component's own covariance estimate
    rotated: Stack
    square: Stack  # three spare matrices
    variances: Matrix
    volumes: Vector
    counts: Vector


def scratch(n_components: int, d: int) -> Scratch:
    stacks = (np.zeros((size, d, d)) for size in (n_components, n_components, 3))
    return Scratch(*stacks, np.zeros((n_components, d)), *np.zeros((2, n_components)))  # type: ignore[call-arg]


@routine
def clears_floor(covariance: Matrix, floor: Vector, diagonal: bool, spare: Matrix) -> bool:
    """Whether covariance - diag(floor ** 2) is positive definite."""
    for i in range(len(floor)):
        for j in range(0 if diagonal else i):
            spare[i, j] = covariance[i, j]
        spare[i, i] = covariance[i, i] - floor[i] ** 2
        if not spare[i, i] > 0.0:
            return False
    return diagonal or cholesky(spare, spare, len(floor))


@routine
def _raise_to_floor(
    covariance: Matrix, floor: Vector, diagonal: bool, clip: bool, square: Stack
) -> float:
    """The factor by which a covariance falls short of the floor; with `clip`, also mend it."""
    d = len(floor)
    rescaled, axes, values = square[0], square[1], square[2, 0]
    if clears_floor(covariance, floor, diagonal, rescaled):
        return 1.0
    for i in range(d):
        for j in range(d):
            rescaled[i, j] = covariance[i, j] / (floor[i] * floor[j])
    reset_axes(axes)
    diagonalise(rescaled, axes, False)
    shortfall = 1.0
    for j in range(d):
        shortfall = max(shortfall, 1.0 / max(rescaled[j, j], 1e-100))
        values[j] = max(rescaled[j, j], 1.0)
    if clip:
        from_axes(axes, values, covariance)
        for i in range(d):
            for j in range(d):
                covariance[i, j] *= floor[i] * floor[j]
    return shortfall


@routine
def _fit_variances(form: Form, least: float, work: Scratch) -> None:
    """The best volumes and shapes along the current axes."""
    variances, volumes, counts = work.variances, work.volumes, work.counts
    n_components, d = variances.shape
    for k in range(n_components):
        volumes[k] = 1.0
        for j in range(d):
            work.rotated[k, j, j] = max(work.rotated[k, j, j], least)
    for _ in range(200):
        for k in range(n_components):
            if form.shape == EQUAL and k > 0:
                copy(variances[0], variances[k])
                continue
            log_size = 0.0
            for j in range(d):
                value = work.rotated[k, j, j] if form.shape == VARIABLE else 1.0
                if form.shape == EQUAL:
                    value = 0.0
                    for m in range(n_components):
                        value += counts[m] * work.rotated[m, j, j] / volumes[m]
                variances[k, j] = value
                log_size += math.log(value)
            size = math.exp(log_size / d)
            for j in range(d):
                variances[k, j] /= size
        change = pooled = count = 0.0
        for k in range(n_components):
            volume = 0.0
            for j in range(d):
                volume += work.rotated[k, j, j] / (d * variances[k, j])
            change = max(change, abs(volume / volumes[k] - 1.0))
            volumes[k] = volume
            pooled += counts[k] * volume
            count += counts[k]
        # Only variable volumes under an equal shape have no closed form.
        if form.volume == EQUAL or form.shape != EQUAL or change < 1e-10:
            break
    for k in range(n_components):
        for j in range(d):
            variances[k, j] *= volumes[k] if form.volume == VARIABLE else pooled / count


@inner
def _pool(work: Scratch, pooled: Matrix) -> None:
    n_components, d = work.variances.shape
    for i in range(d):
        for j in range(d):
            value = count = 0.0
            for k in range(n_components):
                value += work.counts[k] * work.scatter[k, i, j]
                count += work.counts[k]
            pooled[i, j] = value / count


@routine
def _decompose(form: Form, floor: Vector, axes: Stack, work: Scratch, out: Stack) -> float:
    """Fit volume, shape and orientation to the scatter; return the worst shortfall from the floor.

    `axes` carries the orientations from one step to the next, and is zero at first.
    """
    n_components, d = work.variances.shape
    least, fresh = np.inf, True
    for j in range(d):
        least = min(least, 1e-6 * floor[j] ** 2)
        fresh = fresh and axes[0, 0, j] == 0.0
    for k in range(n_components):
        if fresh or form.orientation == IDENTITY:
            reset_axes(axes[k])
    if fresh and form.orientation == EQUAL:
        _pool(work, work.square[0])
        diagonalise(work.square[0], axes[0], False)
    for k in range(n_components):
        if form.orientation == IDENTITY:
            copy(work.scatter[k], work.rotated[k])
        else:
            own = axes[k if form.orientation == VARIABLE else 0]
            onto_axes(own, work.scatter[k], work.rotated[k], work.square[0])
        if form.orientation == VARIABLE:
            diagonalise(work.rotated[k], axes[k], True)
    _fit_variances(form, least, work)
    for _ in range((30 if fresh else 3) if form.orientation == EQUAL else 0):
        align_common_axes(work.rotated, work.variances, work.counts, axes[0])
        _fit_variances(form, least, work)
    diagonal, worst = form.orientation == IDENTITY, 1.0
    for k in range(n_components):
        from_axes(axes[k if form.orientation == VARIABLE else 0], work.variances[k], out[k])
        work.volumes[k] = _raise_to_floor(out[k], floor, diagonal, False, work.square)
        worst = max(worst, work.volumes[k])
    for k in range(n_components if worst > 1.0 else 0):
        for i in range(d):
            for j in range(d):
                out[k, i, j] *= work.volumes[k] if form.volume == VARIABLE else worst
    return worst


@routine
def _read_moments(moments: Stack, at: Stack, diagonal: bool, work: Scratch, out: Stack) -> None:
    d = moments.shape[1] - 1
    total = 0.0
    for k in range(len(moments)):
        work.counts[k] = max(moments[k, d, d], 1e-200)
        total += work.counts[k]
    for k in range(len(moments)):
        per_row = 1.0 / work.counts[k]
        out[k, d, d] = work.counts[k] / total
        for i in range(d):
            step = moments[k, d, i] * per_row
            out[k, d, i] = at[k, d, i] + step
            for j in range(i + 1):
                value = (moments[k, i, j] - step * moments[k, d, j]) * per_row
                work.scatter[k, i, j] = work.scatter[k, j, i] = 0.0 if diagonal and j < i else value


@inner
def _misfit(parameters: Stack, work: Scratch) -> float:
    """Minus twice the part of the expected log-likelihood that depends on the covariances."""
    n_components, d = work.variances.shape
    lower, inverse = work.square[0], work.square[1]
    result = 0.0
    for k in range(n_components):
        if not cholesky(parameters[k], lower, d):
            return np.inf
        value = 2.0 * log_diagonal(lower, d)
        invert_lower(lower, inverse, d)
        lower_gram(inverse, lower, d)
        for i in range(d):
            for j in range(d):
                value += lower[i, j] * work.scatter[k, i, j]
        result += work.counts[k] * value
    return result


@inner
def _set_covariance(source: Matrix, target: Matrix, d: int) -> None:
    for i in range(d):
        for j in range(d):
            target[i, j] = source[i, j]


@routine
def maximise(
    moments: Stack,
    at: Stack,
    previous: Stack,
    form: Form,
    floor: Vector,
    axes: Stack,
    work: Scratch,
    out: Stack,
) -> None:
    """Turn moments taken about the means of `at` into parameters.

    `previous` is a mixture of this form, or is empty. Where the floor binds and the form has no
    exact solution, its covariances are kept if they fit better, so the likelihood cannot fall.
    """
    n_components, d = work.variances.shape
    diagonal = form.orientation == IDENTITY
    _read_moments(moments, at, diagonal, work, out)
    if form.shape == form.volume and (diagonal or form.orientation == form.volume):
        if form.volume == EQUAL:
            _pool(work, work.scatter[0])
        for k in range(n_components):
            own = work.scatter[k if form.volume == VARIABLE else 0]
            if k == 0 or form.volume == VARIABLE:
                _raise_to_floor(own, floor, diagonal, True, work.square)
            _set_covariance(own, out[k], d)
    elif _decompose(form, floor, axes, work, out) > 1.0 and form.shape != IDENTITY:
        for k in range(n_components):
            _raise_to_floor(work.scatter[k], floor, diagonal, True, work.square)
        _decompose(form, floor, axes, work, out)
        _read_moments(moments, at, diagonal, work, out)
        if len(previous) and not _misfit(out, work) <= _misfit(previous, work):
            for k in range(n_components):
                _set_covariance(previous[k], out[k], d)
