"""The M step for forms that constrain volume, shape or orientation (Celeux and Govaert 1995).

With n_k a component's count and W_k its scatter, the covariances S_k = v_k D_k A_k D_k' minimise

    sum_k n_k (log det S_k + trace(inverse(S_k) W_k))

Given the axes D_k, let w_k be the diagonal of W_k along them. Then

    shape    Variable: A_k ~ w_k      Equal: A ~ sum_k n_k w_k / v_k      (scaled so that det A = 1)
    volume   Variable: v_k = mean(w_k / A_k)      Equal: the mean of those, weighted by n_k

Variable axes are the eigenvectors of W_k. Equal axes have no closed form, so rotations alternate
with the formulas above.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.forms import EQUAL, IDENTITY, VARIABLE, Form
from ..core.settings import SETTINGS
from .compiler import Matrix, Stack, Vector, routine
from .linalg import copy, copy_corner
from .rotations import align_common_axes, diagonalise, from_axes, onto_axes, reset_axes

_SETTINGS = SETTINGS.m_step


class DecompositionScratch(NamedTuple):
    rotated: Stack  # each scatter, along its axes
    variances: Matrix  # along the axes; while they are being fitted, the shapes
    volumes: Vector
    pooled: Matrix
    half_product: Matrix


def decomposition_scratch(n_components: int, d: int) -> DecompositionScratch:
    return DecompositionScratch(
        rotated=np.zeros((n_components, d, d)),
        variances=np.zeros((n_components, d)),
        volumes=np.zeros(n_components),
        pooled=np.zeros((d, d)),
        half_product=np.zeros((d, d)),
    )


@routine
def pool(scatter: Stack, counts: Vector, pooled: Matrix) -> None:
    """pooled = sum_k n_k W_k / sum_k n_k. It may be one of the scatters."""
    for i in range(len(pooled)):
        for j in range(len(pooled)):
            value = total = 0.0
            for k in range(len(counts)):
                value += counts[k] * scatter[k, i, j]
                total += counts[k]
            pooled[i, j] = value / total


@routine
def _fit_shapes(shape: int, counts: Vector, scratch: DecompositionScratch) -> None:
    rotated, shapes = scratch.rotated, scratch.variances
    n_components, d = shapes.shape
    for k in range(n_components):
        if shape == EQUAL and k > 0:
            copy(shapes[0], shapes[k])
            continue
        log_determinant = 0.0
        for j in range(d):
            if shape == IDENTITY:
                value = 1.0
            elif shape == VARIABLE:
                value = rotated[k, j, j]
            else:
                value = 0.0
                for other in range(n_components):
                    value += counts[other] * rotated[other, j, j] / scratch.volumes[other]
            shapes[k, j] = value
            log_determinant += math.log(value)
        geometric_mean = math.exp(log_determinant / d)
        for j in range(d):
            shapes[k, j] /= geometric_mean


@routine
def _fit_variances(form: Form, least: float, counts: Vector, scratch: DecompositionScratch) -> None:
    """The best volumes and shapes along the present axes, multiplied together."""
    rotated, variances, volumes = scratch.rotated, scratch.variances, scratch.volumes
    n_components, d = variances.shape
    for k in range(n_components):
        volumes[k] = 1.0
        for j in range(d):
            rotated[k, j, j] = max(rotated[k, j, j], least)

    has_closed_form = form.volume == EQUAL or form.shape != EQUAL
    for _ in range(_SETTINGS.volume_rounds):
        _fit_shapes(form.shape, counts, scratch)
        largest_change = pooled = total = 0.0
        for k in range(n_components):
            volume = 0.0
            for j in range(d):
                volume += rotated[k, j, j] / (d * variances[k, j])
            largest_change = max(largest_change, abs(volume / volumes[k] - 1.0))
            volumes[k] = volume
            pooled += counts[k] * volume
            total += counts[k]
        if has_closed_form or largest_change < _SETTINGS.volume_tolerance:
            break

    for k in range(n_components):
        volume = volumes[k] if form.volume == VARIABLE else pooled / total
        for j in range(d):
            variances[k, j] *= volume


@routine
def decompose(
    form: Form,
    scatter: Stack,
    counts: Vector,
    floor: Vector,
    axes: Stack,
    scratch: DecompositionScratch,
    components: Stack,
) -> None:
    """Write the form's best covariances into the corners of `components`.

    `axes` carries the orientations from one step to the next. `forget_axes` starts them afresh.
    """
    n_components, d = scratch.variances.shape
    least, afresh = np.inf, True
    for j in range(d):
        least = min(least, _SETTINGS.least_variance * floor[j] ** 2)
        afresh = afresh and axes[0, 0, j] == 0.0
    if afresh or form.orientation == IDENTITY:
        for k in range(n_components):
            reset_axes(axes[k])
    if afresh and form.orientation == EQUAL:
        pool(scatter, counts, scratch.pooled)
        diagonalise(scratch.pooled, axes[0], False)

    for k in range(n_components):
        if form.orientation == IDENTITY:
            copy_corner(scatter[k], scratch.rotated[k], d)
        elif form.orientation == EQUAL:
            onto_axes(axes[0], scatter[k], scratch.rotated[k], scratch.half_product)
        else:
            onto_axes(axes[k], scatter[k], scratch.rotated[k], scratch.half_product)
            diagonalise(scratch.rotated[k], axes[k], True)
    _fit_variances(form, least, counts, scratch)
    if form.orientation == EQUAL:
        for _ in range(_SETTINGS.first_axis_rounds if afresh else _SETTINGS.later_axis_rounds):
            align_common_axes(scratch.rotated, scratch.variances, counts, axes[0])
            _fit_variances(form, least, counts, scratch)

    for k in range(n_components):
        own_axes = axes[k] if form.orientation == VARIABLE else axes[0]
        from_axes(own_axes, scratch.variances[k], components[k])


@routine
def forget_axes(axes: Stack) -> None:
    """A first axis of zeros, which no rotation has, marks the axes as unknown."""
    for j in range(axes.shape[1]):
        axes[0, 0, j] = 0.0
