"""Log densities and their gradients, from plain arrays. PyTensor's compiled graphs call these.

Every array comes flat. Invalid parameters give a log density of -inf, and a gradient of zero.
"""

import math

import numpy as np

from ...em.kernels.block import BLOCK, LOG_DENSITY, Rows, load_block, workspace
from ...em.kernels.compiler import Matrix, ReadOnlyVector, Stack, Vector, entry, routine
from ...em.kernels.components import all_derivatives, derivatives, factorise
from ...em.kernels.e_step import expect
from ...em.kernels.layout import N_STUDENT_EXTRAS, NORMAL, OWN_NU, TAIL, Layout, extra, matrices
from ...em.kernels.linalg import LOG_2PI, log_diagonal, lower_gram
from ...em.kernels.moments import add_moments
from ...em.kernels.observe import begin_pass
from . import inverse_wishart

_WEIGHTS_TOLERANCE = 1e-5  # in their sum, as `pm.Mixture` allows


@routine
def _fill(values: Vector, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@routine
def _fill_lines(matrix: Matrix, flat: ReadOnlyVector) -> None:
    for i in range(len(flat)):
        matrix[i // matrix.shape[1], i % matrix.shape[1]] = flat[i]


@routine
def _pack(flat: ReadOnlyVector, stack: Stack, first: int, count: int) -> None:
    """Square matrices, into the leading corners of some of a stack."""
    d = stack.shape[1] - 1
    for k in range(count):
        for i in range(d):
            for j in range(d):
                stack[first + k, i, j] = flat[(k * d + i) * d + j]


@entry
def mixture(
    cells: ReadOnlyVector,
    row_weights: ReadOnlyVector,
    weights: ReadOnlyVector,
    means: ReadOnlyVector,
    covariances: ReadOnlyVector,
    others: ReadOnlyVector,
    limits: ReadOnlyVector,
    noise_terms: ReadOnlyVector,
    diagonal: bool,
    incomplete: bool,
    log_density: Vector,
    by_weight: Vector,
    by_mean: Vector,
    by_covariance: Vector,
    by_others: Vector,
    membership: Vector,
) -> None:
    """Each row's log density, and the gradient of their weighted sum, in one pass.

    `cells` run down each column in turn. `row_weights` may be empty, for ones. So may `membership`,
    which is (row, component). If `log_density` has room for only one value, it gets their sum.
    `others` holds any nu of each component, and then any noise weight. They, the `limits` and the
    `noise_terms` of `Rows` are all empty for a plain mixture.
    """
    n_components = len(weights)
    d = len(means) // n_components
    n_rows = len(cells) // d
    noise = len(noise_terms) > 0
    student = len(others) > noise
    sizes = N_STUDENT_EXTRAS * student, int(noise)
    layout = Layout(n_components, d, diagonal, *sizes, OWN_NU * student, student, noise)
    vectors = np.zeros((4, extra(layout, n_components) + noise))
    scratch, by_column = np.zeros((2, d, d)), np.zeros((6, d))
    parameters, factors, moments, gradient = vectors[0], vectors[1], vectors[2], vectors[3]

    components, total = matrices(parameters, layout), 0.0
    _pack(covariances, components, 0, n_components)
    for k in range(n_components):
        components[k, d, d] = weights[k]
        total += weights[k]
        for j in range(d):
            components[k, d, j] = means[k * d + j]
        if student:
            parameters[extra(layout, k) + TAIL] = 1 / others[k]
    if noise:
        parameters[-1] = others[-1]
    sums_to_one = abs(total - 1) < _WEIGHTS_TOLERANCE
    if not (sums_to_one and factorise(parameters, layout, factors, scratch[0])):
        _fill(log_density, -np.inf)
        return

    centre, inverse_spread, own_weights = by_column[0], by_column[1], np.zeros(len(row_weights))
    own_limits, own_terms = by_column[2 : 2 + len(limits) // d], by_column[4 : 4 + 2 * noise]
    _fill_lines(own_limits, limits)
    _fill_lines(own_terms, noise_terms)
    _fill(inverse_spread, 1.0)
    for r in range(len(row_weights)):
        own_weights[r] = row_weights[r]
    rows = Rows(
        cells,
        own_weights,
        centre,
        inverse_spread,
        n_rows,
        1,
        n_rows,
        incomplete,
        own_limits,
        own_terms,
    )

    work, each_row, log_likelihood = workspace(layout), len(log_density) == n_rows, 0.0
    begin_pass(rows, factors, layout, work.gaps)
    for first in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - first)
        load_block(rows, first, size, work)
        log_likelihood += expect(factors, layout, rows, size, work, each_row)
        if each_row:
            for r in range(np.uint64(size)):
                log_density[np.uint64(first) + r] = work.per_row[LOG_DENSITY, r]
        if len(membership):
            for r in range(size):
                for k in range(n_components):
                    membership[(first + r) * n_components + k] = work.membership[k, r]
        add_moments(factors, layout, rows, False, size, work, moments)
    if not each_row:
        log_density[0] = log_likelihood

    all_derivatives(factors, moments, layout, scratch, gradient)
    if noise:
        by_others[-1] = gradient[-1] / (others[-1] * (1 - others[-1]))
    for k in range(n_components):
        found = matrices(gradient, layout)[k]
        if student:
            by_others[k] = gradient[extra(layout, k) + TAIL]
        by_weight[k] = found[d, d] / weights[k] if weights[k] > 0 else 0.0
        for i in range(d):
            by_mean[k * d + i] = found[d, i]
            for j in range(d):
                by_covariance[(k * d + i) * d + j] = found[i, j]


@entry
def inverse_wisharts(
    values: ReadOnlyVector,
    multiples: ReadOnlyVector,
    scale: ReadOnlyVector,
    dof: float,
    log_density: Vector,
    by_value: Vector,
    by_scale: Vector,
) -> None:
    """Each matrix's log density, and the gradient of the sum of their multiples, or of themselves.

    In a matrix, it is the log-likelihood of dof + d + 1 normal rows whose scatter is the scale.
    """
    count, d = len(log_density), round(math.sqrt(len(scale)))
    layout = Layout(
        count + 1, d, False, 0, 0, NORMAL, False, False
    )  # the scale is factorised as one more
    vectors, scratch = np.zeros((3, (count + 1) * (d + 1) ** 2)), np.zeros((3, d, d))
    given, factors = matrices(vectors[0], layout), matrices(vectors[1], layout)
    _pack(values, given, 0, count)
    _pack(scale, given, count, 1)
    for k in range(count + 1):
        given[k, d, d] = 1.0
    if not factorise(vectors[0], layout, vectors[1], scratch[0]):
        _fill(log_density, -np.inf)
        return

    sums, precision, inverse_scale = given[count], scratch[0], scratch[2]
    sums[d, d] = dof + d + 1
    lower_gram(factors[count], inverse_scale, d)
    constant = -dof * (log_diagonal(factors[count], d) + d * math.log(2) / 2)
    for j in range(d):
        constant -= math.lgamma((dof - j) / 2) + j * (LOG_2PI - math.log(2)) / 2
    for k in range(count):
        found = matrices(vectors[2], layout)[k]
        log_density[k] = constant + inverse_wishart.log_density(factors[k], sums, 0, d, dof)
        derivatives(factors[k], sums, sums[d, d], False, scratch, found)
        multiple = multiples[k] if len(multiples) else 1.0
        for i in range(d):
            for j in range(d):
                by_value[(k * d + i) * d + j] = multiple * found[i, j]
                by_scale[i * d + j] += multiple * (dof * inverse_scale[i, j] - precision[i, j]) / 2


@entry
def covariances_from(
    coordinates: ReadOnlyVector,
    floor: ReadOnlyVector,
    spread: ReadOnlyVector,
    cotangent: ReadOnlyVector,
    out: Vector,
) -> None:
    """From the coordinates of `inverse_wishart`, with each line of the root in its column's spread.

    If there is a cotangent G for each covariance, `out` is instead its pullback to the coordinates.
    That is (G + G') C, for the root C.
    """
    d = len(floor)
    root, covariance, own_floor = np.zeros((d, d)), np.zeros((d, d)), np.zeros(d)
    for j in range(d):
        own_floor[j] = floor[j]
    size = d * (d + 1) // 2
    for k in range(len(coordinates) // size):
        first, corner = k * size, k * d * d
        for i in range(d):
            for j in range(i + 1):
                value = coordinates[first + i * (i + 1) // 2 + j]
                root[i, j] = spread[i] * (math.exp(value) if i == j else value)
        if len(cotangent):
            for i in range(d):
                for j in range(i + 1):
                    slope = 0.0
                    for m in range(j, d):
                        both_ways = cotangent[corner + i * d + m] + cotangent[corner + m * d + i]
                        slope += both_ways * root[m, j]
                    out[first + i * (i + 1) // 2 + j] = slope * (
                        root[i, i] if i == j else spread[i]
                    )
        else:
            piece = inverse_wishart.Piece(0, d, own_floor)
            inverse_wishart.from_excess_root(root, piece, covariance, 0)
            for i in range(d):
                for j in range(d):
                    out[corner + i * d + j] = covariance[i, j]
