"""The M step: moments to parameters, for every covariance form, above the floor.

From a component's moments n = sum r, s = sum r c and T = sum r c c', taken about its old mean,

    weight = n / sum_k n_k      mean = old mean + s / n      scatter W = (T - s s' / n) / n

A form with free or tied covariances takes W, or the pooled W, raised to the floor. That is the
exact maximum. The other forms go through `decomposition`.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.forms import EQUAL, IDENTITY, VARIABLE, Form
from ..core.settings import SETTINGS
from .compiler import Matrix, Stack, Vector, kernel, routine
from .components import count_of
from .decomposition import DecompositionScratch, decompose, decomposition_scratch, pool
from .floor import FloorScratch, floor_scratch, raise_to_floor, shortfall
from .layout import FIXED_NU, TAIL, Layout, extra, matrices
from .linalg import cholesky, copy_corner, invert_lower, log_diagonal, lower_gram
from .student import update_tails

_LEAST_NOISE = SETTINGS.noise.least_weight
_LEAST_COUNT = 1e-200  # so that an empty component divides by something


class Scratch(NamedTuple):
    counts: Vector
    scatter: Stack
    root: Matrix  # a Cholesky factor, then a precision
    inverse_root: Matrix
    floor: FloorScratch
    decomposition: DecompositionScratch


def m_step_scratch(layout: Layout) -> Scratch:
    n_components, d = layout.n_components, layout.n_columns
    return Scratch(
        counts=np.zeros(n_components),
        scatter=np.zeros((n_components, d, d)),
        root=np.zeros((d, d)),
        inverse_root=np.zeros((d, d)),
        floor=floor_scratch(d),
        decomposition=decomposition_scratch(n_components, d),
    )


@routine
def _read_moments(
    moments: Vector,
    layout: Layout,
    old: Stack,
    diagonal: bool,
    counts: Vector,
    scatter: Stack,
    new: Stack,
) -> None:
    """The new weights and means, and each component's count and scatter."""
    n_components, d, sums = layout.n_components, layout.n_columns, matrices(moments, layout)
    total = 0.0
    for k in range(n_components):
        counts[k] = max(count_of(moments, layout, k), _LEAST_COUNT)
        total += counts[k]
    for k in range(n_components):
        per_row, per_precision = 1.0 / counts[k], 1.0 / max(sums[k, d, d], _LEAST_COUNT)
        new[k, d, d] = counts[k] / total
        for i in range(d):
            shift = sums[k, d, i] * per_precision
            new[k, d, i] = old[k, d, i] + shift
            for j in range(i + 1):
                if diagonal and j < i:
                    value = 0.0
                else:
                    value = (sums[k, i, j] - shift * sums[k, d, j]) * per_row
                scatter[k, i, j] = scatter[k, j, i] = value


@routine
def _update_others(
    moments: Vector, old: Vector, layout: Layout, counts: Vector, new: Vector
) -> None:
    """The degrees of freedom and the noise weight."""
    if layout.tails == FIXED_NU:
        for k in range(layout.n_components):
            new[extra(layout, k) + TAIL] = old[extra(layout, k) + TAIL]
    elif layout.student:
        update_tails(moments, old, layout, new)
    if layout.noise:
        at = extra(layout, layout.n_components)
        total = moments[at]
        for k in range(layout.n_components):
            total += counts[k]
        new[at] = min(max(moments[at] / total, _LEAST_NOISE), 1.0 - _LEAST_NOISE)


@routine
def _discrepancy(
    components: Stack, counts: Vector, scatter: Stack, root: Matrix, inverse_root: Matrix
) -> float:
    """sum_k n_k (log det S_k + trace(inverse(S_k) W_k)), which the covariances S minimise."""
    d, result = len(root), 0.0
    for k in range(len(counts)):
        if not cholesky(components[k], root, d):
            return np.inf
        value = 2.0 * log_diagonal(root, d)
        invert_lower(root, inverse_root, d)
        precision = root
        lower_gram(inverse_root, precision, d)
        for i in range(d):
            for j in range(d):
                value += precision[i, j] * scatter[k, i, j]
        result += counts[k] * value
    return result


@routine
def _inflate_to_floor(form: Form, floor: Vector, scratch: FloorScratch, components: Stack) -> bool:
    """Enlarge volumes, which keeps the form, until the floor holds. True if any had to grow."""
    d, diagonal = len(floor), form.orientation == IDENTITY
    largest = 1.0
    for k in range(len(components)):
        largest = max(largest, shortfall(components[k], floor, diagonal, scratch))
    if not largest > 1.0:
        return False
    for k in range(len(components)):
        factor = largest
        if form.volume == VARIABLE:
            factor = shortfall(components[k], floor, diagonal, scratch)
        for i in range(d):
            for j in range(d):
                components[k, i, j] *= factor
    return True


@routine
def maximise(
    moments: Vector,
    old: Vector,
    fallback: Vector,
    layout: Layout,
    form: Form,
    floor: Vector,
    axes: Stack,
    scratch: Scratch,
    new: Vector,
) -> None:
    """Turn moments taken about the means of `old` into the parameters `new`.

    `fallback` is a mixture of this form, or is empty. Where the floor binds and the form has no
    exact solution, its covariances are kept if they fit better, so the likelihood cannot fall.
    """
    n_components, d = layout.n_components, layout.n_columns
    before, after = matrices(old, layout), matrices(new, layout)
    counts, scatter, diagonal = scratch.counts, scratch.scatter, form.orientation == IDENTITY
    _read_moments(moments, layout, before, diagonal, counts, scatter, after)
    if layout.student or layout.noise:
        _update_others(moments, old, layout, counts, new)

    free_or_tied = form.shape == form.volume and (diagonal or form.orientation == form.volume)
    if free_or_tied and form.volume == EQUAL:
        pool(scatter, counts, scatter[0])
        raise_to_floor(scatter[0], floor, diagonal, scratch.floor)
        for k in range(n_components):
            copy_corner(scatter[0], after[k], d)
        return
    if free_or_tied:
        for k in range(n_components):
            raise_to_floor(scatter[k], floor, diagonal, scratch.floor)
            copy_corner(scatter[k], after[k], d)
        return

    decompose(form, scatter, counts, floor, axes, scratch.decomposition, after)
    floor_binds = _inflate_to_floor(form, floor, scratch.floor, after)
    if not floor_binds or form.shape == IDENTITY:  # for a sphere, inflating is exact
        return

    # Inflating a whole covariance for one thin direction is wasteful. Raise each scatter first.
    for k in range(n_components):
        raise_to_floor(scatter[k], floor, diagonal, scratch.floor)
    decompose(form, scatter, counts, floor, axes, scratch.decomposition, after)
    _inflate_to_floor(form, floor, scratch.floor, after)
    if len(fallback):
        _read_moments(moments, layout, before, diagonal, counts, scatter, after)
        kept, root, inverse_root = matrices(fallback, layout), scratch.root, scratch.inverse_root
        found = _discrepancy(after, counts, scatter, root, inverse_root)
        if not found <= _discrepancy(kept, counts, scatter, root, inverse_root):
            for k in range(n_components):
                copy_corner(kept[k], after[k], d)


@kernel
def _maximise_once(
    moments: Array,
    old: Array,
    layout: Layout,
    form: Form,
    floor: Array,
    axes: Array,
    scratch: Scratch,
    new: Array,
) -> None:
    maximise(moments, old, old[:0], layout, form, floor, axes, scratch, new)


def maximise_once(moments: Array, old: Array, layout: Layout, form: Form, floor: Array) -> Array:
    """From Python: one M step, with nothing carried over from an earlier one."""
    scratch, new = m_step_scratch(layout), np.zeros(layout.size)
    _maximise_once(moments, old, layout, form, floor, np.zeros(scratch.scatter.shape), scratch, new)
    return new
