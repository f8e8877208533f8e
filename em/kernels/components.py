"""Stage 2: the density of a component.

For a normal component with weight w, and precision U'U where U is lower triangular,

    log(w N(x)) = constant - |U c|^2 / 2,     constant = log w + log det U - d log(2 pi) / 2

`factorise` computes U and the constant once for a pass, and `log_joint` the rest for each block.
"""

import math

import numpy as np

from ..core.arrays import Array
from .compiler import Matrix, Stack, Vector, inner, kernel, routine
from .layout import COUNT, NU_SCORE, TAIL, Layout, extra, matrices
from .linalg import LOG_2PI, cholesky, invert_lower, log_diagonal, lower_gram
from .simd import WIDTH, load, splat, store
from .student import factorise_tails

FEW_COLUMNS = 4


@routine
def factorise(parameters: Vector, layout: Layout, factors: Vector, root: Matrix) -> bool:
    """Parameters to factors. False unless they describe a mixture. `root` is scratch memory."""
    d, constant = layout.n_columns, -0.5 * layout.n_columns * LOG_2PI
    if layout.student and not factorise_tails(parameters, layout, factors):
        return False
    if layout.noise:
        at = extra(layout, layout.n_components)
        if not 0.0 < parameters[at] < 1.0:
            return False
        factors[at] = math.log(parameters[at])
        constant += math.log1p(-parameters[at])
    for k in range(layout.n_components):
        component, factor = matrices(parameters, layout)[k], matrices(factors, layout)[k]
        if not component[d, d] >= 0.0:
            return False
        if layout.diagonal:
            for j in range(d):
                if not component[j, j] > 0.0:
                    return False
                factor[j, j] = 1.0 / math.sqrt(component[j, j])
        elif cholesky(component, root, d):
            invert_lower(root, factor, d)
        else:
            return False
        for j in range(d + 1):
            factor[d, j] = component[d, j]
        # The weight now ends the diagonal, so this is log det U + log w.
        factor[d, d] = log_diagonal(factor, d + 1) + constant
    return True


@kernel
def factorise_each(parameters: Array, layout: Layout, factors: Array, root: Array) -> None:
    """For a stack of mixtures. The factors of one that is not valid are NaN."""
    for s in range(len(parameters)):
        if not factorise(parameters[s], layout, factors[s], root):
            for i in range(factors.shape[1]):
                factors[s, i] = np.nan


@inner
def log_joint(
    factor: Matrix, peak: float, diagonal: bool, centred: Matrix, out: Matrix, k: int, size: int
) -> None:
    """out[k] = peak - |U c|^2 / 2 for each centred row."""
    d = len(centred)
    # Four lines of U at a time, so that each column is loaded once for four products.
    n_tiled = 0 if diagonal else d - d % 4
    for r in range(0, size, WIDTH):
        distance = splat(0.0)
        for i in range(0, n_tiled, 4):
            z0 = z1 = z2 = z3 = splat(0.0)
            for j in range(np.uint64(i + 4)):
                column = load(centred, j, r)
                z0 = z0 + column * factor[np.uint64(i), j]
                z1 = z1 + column * factor[np.uint64(i + 1), j]
                z2 = z2 + column * factor[np.uint64(i + 2), j]
                z3 = z3 + column * factor[np.uint64(i + 3), j]
            distance = distance + z0 * z0 + z1 * z1 + z2 * z2 + z3 * z3
        for i in range(np.uint64(n_tiled), np.uint64(d)):
            z = load(centred, i, r) * factor[i, i]
            if not diagonal:
                for j in range(i):
                    z = z + load(centred, j, r) * factor[i, j]
            distance = distance + z * z
        store(out, k, r, peak - distance * 0.5)


@inner
def log_joint_of_few(
    factor: Matrix, peak: float, values: Matrix, out: Matrix, k: int, size: int
) -> None:
    """The same for up to `FEW_COLUMNS`, from rows that are complete and not yet centred.

    Written out, it is nearly three times as fast: with so few columns, the loops cost more than
    the arithmetic.
    """
    d = len(values)
    for r in range(0, size, WIDTH):
        c0 = load(values, 0, r) - factor[d, 0]
        z = c0 * factor[0, 0]
        distance = z * z
        if d > 1:
            c1 = load(values, 1, r) - factor[d, 1]
            z = c0 * factor[1, 0] + c1 * factor[1, 1]
            distance = distance + z * z
            if d > 2:
                c2 = load(values, 2, r) - factor[d, 2]
                z = c0 * factor[2, 0] + c1 * factor[2, 1] + c2 * factor[2, 2]
                distance = distance + z * z
                if d > 3:
                    c3 = load(values, 3, r) - factor[d, 3]
                    z = c0 * factor[3, 0] + c1 * factor[3, 1] + c2 * factor[3, 2]
                    z = z + c3 * factor[3, 3]
                    distance = distance + z * z
        store(out, k, r, peak - distance * 0.5)


@routine
def _multiply(left: Matrix, right: Matrix, product: Matrix, d: int) -> None:
    for i in range(d):
        for j in range(np.uint64(d)):
            product[i, j] = 0.0
        for m in range(d):
            multiple = left[i, m]
            for j in range(np.uint64(d)):
                product[i, j] += multiple * right[m, j]


@routine
def derivatives(
    factor: Matrix, sums: Matrix, count: float, diagonal: bool, scratch: Stack, out: Matrix
) -> None:
    """Of the log-likelihood, in one component's log weight, mean and covariance.

    By Fisher's identity, with P the precision, n the count, and s and T the moments, they are

        n,     P s,     (P T P - n P) / 2

    `out` is laid out as the parameters are, and comes as zeros. P is left in scratch[0].
    """
    d, precision, product = len(factor) - 1, scratch[0], scratch[1]
    out[d, d] = count
    if diagonal:
        for j in range(d):
            own = precision[j, j] = factor[j, j] ** 2
            out[d, j] = own * sums[d, j]
            out[j, j] = 0.5 * own * (own * sums[j, j] - count)
        return
    lower_gram(factor, precision, d)
    for i in range(d):
        for j in range(d):
            out[d, i] += precision[i, j] * sums[d, j]
            out[i, j] = sums[max(i, j), min(i, j)]
    _multiply(precision, out, product, d)
    _multiply(product, precision, out, d)
    for i in range(d):
        for j in range(d):
            out[i, j] = 0.5 * (out[i, j] - count * precision[i, j])


@inner
def count_of(moments: Vector, layout: Layout, k: int) -> float:
    """The sum of component k's memberships."""
    if layout.student:
        return moments[extra(layout, k) + COUNT]
    return matrices(moments, layout)[k, layout.n_columns, layout.n_columns]


@routine
def all_derivatives(
    factors: Vector, moments: Vector, layout: Layout, scratch: Stack, out: Vector
) -> None:
    """Those of each component, then in each nu, and in the log odds of the noise weight."""
    total = 0.0
    for k in range(layout.n_components):
        factor, sums = matrices(factors, layout)[k], matrices(moments, layout)[k]
        count = count_of(moments, layout, k)
        total += count
        derivatives(factor, sums, count, layout.diagonal, scratch, matrices(out, layout)[k])
        if layout.student:
            out[extra(layout, k) + TAIL] = moments[extra(layout, k) + NU_SCORE]
    if layout.noise:
        at = extra(layout, layout.n_components)
        out[at] = moments[at] - (total + moments[at]) * math.exp(factors[at])


@kernel
def derivatives_of_each(
    factors: Array, moments: Array, layout: Layout, scratch: Array, out: Array
) -> None:
    all_derivatives(factors, moments, layout, scratch, out)
