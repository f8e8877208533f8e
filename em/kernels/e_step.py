"""The E step on one block: stages 1 and 2 for each component, then stage 3, normalising.

With a_k = log(weight x density) of a row under component k, and v the row's weight,

    log density  = log sum_k exp(a_k)
    membership_k = v exp(a_k - log density)

Where only the log-likelihood is wanted, and rows have no weights, one log serves the whole block.
"""

from . import simd
from .block import LOG_DENSITY, MARGINAL_CONSTANT, NOISE, ROW_WEIGHT, Rows, Workspace
from .censoring import add_log_chances
from .compiler import Matrix, Vector, routine
from .components import FEW_COLUMNS, log_joint, log_joint_of_few
from .layout import Layout, extra, matrices
from .observe import centre_rows, complete_rows
from .simd import WIDTH, load, splat, store
from .student import from_distances, nu_of


@routine
def _normalise(membership: Matrix, per_row: Matrix, size: int, each_row: bool) -> float:
    n_components = len(membership)
    log_likelihood, product = splat(0.0), splat(1.0)
    for r in range(0, size, WIDTH):
        # The largest term is taken out first, so that exp cannot overflow.
        largest = load(membership, 0, r)
        for k in range(1, n_components):
            largest = simd.maximum(largest, load(membership, k, r))
        total = splat(0.0)
        for k in range(n_components):
            term = simd.exp(load(membership, k, r) - largest)
            store(membership, k, r, term)
            total = total + term
        row_weight = load(per_row, ROW_WEIGHT, r)
        normaliser = row_weight / total
        for k in range(n_components):
            store(membership, k, r, load(membership, k, r) * normaliser)
        if each_row:
            log_density = largest + simd.log(total)
            store(per_row, LOG_DENSITY, r, log_density)
            log_likelihood = log_likelihood + row_weight * log_density
        else:  # each weight is 1, or 0 for padding, and each total lies between 1 and K
            log_likelihood = log_likelihood + row_weight * largest
            product = product * (row_weight * (total - 1.0) + 1.0)
    return simd.total(log_likelihood if each_row else log_likelihood + simd.log(product))


@routine
def expect(
    factors: Vector, layout: Layout, rows: Rows, size: int, work: Workspace, each_row: bool
) -> float:
    """Fill in each row's memberships, and its log density if asked. Returns their weighted sum."""
    incomplete, d, membership = rows.incomplete, layout.n_columns, work.membership
    for k in range(layout.n_components):
        factor = matrices(factors, layout)[k]
        peak = 0.0 if layout.student else factor[d, d]
        if d <= FEW_COLUMNS and not (incomplete or layout.diagonal):
            log_joint_of_few(factor, peak, work.values, membership, k, size)
        else:
            centre_rows(factor, work.values, work.centred, size)
            if incomplete:
                complete_rows(work, k, size)
            log_joint(factor, peak, layout.diagonal, work.centred, membership, k, size)
        if layout.student:
            from_distances(factors, layout, factor[d, d], incomplete, work, k, size)
        elif incomplete:
            for r in range(size):
                membership[k, r] += work.per_row[MARGINAL_CONSTANT, r]
        if len(rows.limits):
            add_log_chances(work, layout, factor, nu_of(factors, layout, k), k, size)
    if layout.noise:
        log_weight = factors[extra(layout, layout.n_components)]
        for r in range(0, size, WIDTH):
            store(membership, layout.n_components, r, load(work.per_row, NOISE, r) + log_weight)
    return _normalise(membership, work.per_row, size, each_row or len(rows.row_weights) > 0)
