"""Stage 4: adding a block to each component's moments.

With r a row's membership and c the row less the component's mean, the moments are

    sum r,     sum r c,     sum r c c'

Taking them about the mean, not the origin, keeps them accurate far from the origin. Missing cells
enter at their conditional mean. EM then adds r times their conditional covariance to the third
sum; the Gibbs sampler instead adds a draw with that covariance to c.
"""

from . import simd
from .block import Rows, Workspace
from .censoring import truncate_run
from .compiler import REGISTER, Matrix, Vector, routine
from .components import FEW_COLUMNS
from .layout import Layout, extra, matrices
from .observe import centre_rows, complete_run
from .simd import WIDTH, load, load_one, splat, splat_one, store, total
from .student import nu_of, weigh_by_precision


@routine
def _account_for_gaps(
    work: Workspace,
    layout: Layout,
    factor: Matrix,
    nu: float,
    k: int,
    size: int,
    censored: bool,
    simulate: bool,
    sums: Matrix,
) -> None:
    gaps, missing, first = work.gaps, work.gaps.columns, 0
    while first < size:
        end = gaps.run_end[first]
        n_missing = complete_run(work.values, work.centred, gaps, k, first)
        run_membership = 0.0
        for r in range(first, end):
            run_membership += work.membership[k, r]
        for a in range(n_missing):
            for b in range(a + 1):
                if simulate:
                    for r in range(first, end):
                        work.centred[missing[b], r] += gaps.root[a, b] * work.noise[missing[a], r]
                else:
                    sums[missing[a], missing[b]] += run_membership * gaps.covariance[a, b]
        if censored and n_missing and not simulate:
            truncate_run(work, layout, factor, nu, k, n_missing, first, sums)
        first = end


@routine
def _add_products(weighted: Matrix, centred: Matrix, size: int, sums: Matrix) -> None:
    """Add weighted @ centred.T: in tiles of four by four, then what is left below the diagonal."""
    d = len(centred)
    n_tiled = d - d % 4
    for i in range(0, n_tiled, 4):
        for j in range(0, i + 1, 4):
            line0 = line1 = line2 = line3 = splat(0.0)
            for r in range(0, size, REGISTER):
                columns = simd.load_stacked(centred, j, r)
                line0 = line0 + columns * simd.load_repeated(weighted, i, r)
                line1 = line1 + columns * simd.load_repeated(weighted, i + 1, r)
                line2 = line2 + columns * simd.load_repeated(weighted, i + 2, r)
                line3 = line3 + columns * simd.load_repeated(weighted, i + 3, r)
            simd.add_stacked(sums, i, j, line0)
            simd.add_stacked(sums, i + 1, j, line1)
            simd.add_stacked(sums, i + 2, j, line2)
            simd.add_stacked(sums, i + 3, j, line3)
    for i in range(n_tiled, d):
        for j in range(i):
            entry = splat(0.0)
            for r in range(0, size, WIDTH):
                entry = entry + load(weighted, i, r) * load(centred, j, r)
            sums[i, j] += total(entry)


@routine
def _add_few_columns(
    factor: Matrix, values: Matrix, membership: Matrix, k: int, size: int, sums: Matrix
) -> None:
    """For up to `FEW_COLUMNS`, all complete. Written out, the sums stay in registers."""
    d = len(values)
    count = s0 = s1 = s2 = s3 = splat_one(0.0)
    t00 = t10 = t11 = t20 = t21 = t22 = t30 = t31 = t32 = t33 = splat_one(0.0)
    for r in range(0, size, REGISTER):
        share, c0 = load_one(membership, k, r), load_one(values, 0, r) - factor[d, 0]
        weighted = share * c0
        count, s0, t00 = count + share, s0 + weighted, t00 + weighted * c0
        if d > 1:
            c1 = load_one(values, 1, r) - factor[d, 1]
            weighted = share * c1
            s1, t10, t11 = s1 + weighted, t10 + weighted * c0, t11 + weighted * c1
            if d > 2:
                c2 = load_one(values, 2, r) - factor[d, 2]
                weighted = share * c2
                s2, t20 = s2 + weighted, t20 + weighted * c0
                t21, t22 = t21 + weighted * c1, t22 + weighted * c2
    sums[d, d] += total(count)
    sums[d, 0] += total(s0)
    sums[0, 0] += total(t00)
    if d > 1:
        sums[d, 1] += total(s1)
        sums[1, 0] += total(t10)
        sums[1, 1] += total(t11)
    if d > 2:
        sums[d, 2] += total(s2)
        sums[2, 0] += total(t20)
        sums[2, 1] += total(t21)
        sums[2, 2] += total(t22)
    if d > 3:  # in a loop of its own, since some processors have only 16 registers
        for r in range(0, size, REGISTER):
            c3 = load_one(values, 3, r) - factor[d, 3]
            weighted = load_one(membership, k, r) * c3
            s3, t33 = s3 + weighted, t33 + weighted * c3
            t30 = t30 + weighted * (load_one(values, 0, r) - factor[d, 0])
            t31 = t31 + weighted * (load_one(values, 1, r) - factor[d, 1])
            t32 = t32 + weighted * (load_one(values, 2, r) - factor[d, 2])
        sums[d, 3] += total(s3)
        sums[3, 0] += total(t30)
        sums[3, 1] += total(t31)
        sums[3, 2] += total(t32)
        sums[3, 3] += total(t33)


@routine
def add_moments(
    factors: Vector,
    layout: Layout,
    rows: Rows,
    simulate: bool,
    size: int,
    work: Workspace,
    moments: Vector,
) -> None:
    """Add the block's moments under the memberships that the workspace holds."""
    centred, weighted, membership = work.centred, work.weighted, work.membership
    d, incomplete = layout.n_columns, rows.incomplete
    n_tiled = 0 if layout.diagonal else d - d % 4
    if layout.noise:
        count = splat(0.0)
        for r in range(0, size, WIDTH):
            count = count + load(membership, layout.n_components, r)
        moments[extra(layout, layout.n_components)] += total(count)
    for k in range(layout.n_components):
        factor, sums = matrices(factors, layout)[k], matrices(moments, layout)[k]
        if incomplete:
            centre_rows(factor, work.values, centred, size)
            nu, censored = nu_of(factors, layout, k), len(rows.limits) > 0
            _account_for_gaps(work, layout, factor, nu, k, size, censored, simulate, sums)
        if layout.student:
            weigh_by_precision(layout, work, k, size, moments)
        if d <= FEW_COLUMNS and not (incomplete or layout.diagonal):
            _add_few_columns(factor, work.values, membership, k, size, sums)
            continue
        count = splat(0.0)
        for r in range(0, size, WIDTH):
            count = count + load(membership, k, r)
        sums[d, d] += total(count)
        for j in range(d):
            # Complete rows are centred here, on the way, which saves a trip through memory.
            source = centred if incomplete else work.values
            mean = splat(0.0 if incomplete else factor[d, j])
            offsets = squares = splat(0.0)
            for r in range(0, size, WIDTH):
                offset = load(source, j, r) - mean
                product = offset * load(membership, k, r)
                store(centred, j, r, offset)
                store(weighted, j, r, product)
                offsets = offsets + product
                squares = squares + product * offset
            sums[d, j] += total(offsets)
            if j >= n_tiled:  # a tile holds its own squares
                sums[j, j] += total(squares)
        if not layout.diagonal:
            _add_products(weighted, centred, size, sums)
