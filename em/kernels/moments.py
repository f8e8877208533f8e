"""Stage 4: adding a block to each component's moments.

With r a row's membership and c the row less the component's mean, the moments are

    sum r,     sum r c,     sum r c c'

Taking them about the mean, not the origin, keeps them accurate far from the origin. Missing cells
enter at their conditional mean. EM then adds r times their conditional covariance to the third
sum; the Gibbs sampler instead adds a draw with that covariance to c.
"""

from . import simd
from .block import Workspace
from .compiler import REGISTER, Matrix, Vector, routine
from .components import FEW_COLUMNS
from .layout import Layout, matrices
from .observe import centre_rows, complete_run
from .simd import WIDTH, load, splat, store


@routine
def _account_for_gaps(work: Workspace, k: int, size: int, simulate: bool, sums: Matrix) -> None:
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
            sums[i, j] += simd.total(entry)


@routine
def _add_few_columns(factor: Matrix, work: Workspace, k: int, size: int, sums: Matrix) -> None:
    """For up to `FEW_COLUMNS`, all complete. Each line of the sums then stays in registers."""
    values, membership, d = work.values, work.membership, len(work.values)
    for i in range(d):
        offsets = squares = with0 = with1 = with2 = splat(0.0)
        for r in range(0, size, WIDTH):
            offset = load(values, i, r) - factor[d, i]
            weighted = offset * load(membership, k, r)
            offsets = offsets + weighted
            squares = squares + weighted * offset
            if i > 0:
                with0 = with0 + weighted * (load(values, 0, r) - factor[d, 0])
            if i > 1:
                with1 = with1 + weighted * (load(values, 1, r) - factor[d, 1])
            if i > 2:
                with2 = with2 + weighted * (load(values, 2, r) - factor[d, 2])
        sums[d, i] += simd.total(offsets)
        sums[i, i] += simd.total(squares)
        if i > 0:
            sums[i, 0] += simd.total(with0)
        if i > 1:
            sums[i, 1] += simd.total(with1)
        if i > 2:
            sums[i, 2] += simd.total(with2)


@routine
def add_moments(
    factors: Vector,
    layout: Layout,
    incomplete: bool,
    simulate: bool,
    size: int,
    work: Workspace,
    moments: Vector,
) -> None:
    """Add the block's moments under the memberships that the workspace holds."""
    centred, weighted, membership = work.centred, work.weighted, work.membership
    d = layout.n_columns
    n_tiled = 0 if layout.diagonal else d - d % 4
    for k in range(layout.n_components):
        factor, sums = matrices(factors, layout)[k], matrices(moments, layout)[k]
        if incomplete:
            centre_rows(factor, work.values, centred, size)
            _account_for_gaps(work, k, size, simulate, sums)
        count = splat(0.0)
        for r in range(0, size, WIDTH):
            count = count + load(membership, k, r)
        sums[d, d] += simd.total(count)
        if d <= FEW_COLUMNS and not (incomplete or layout.diagonal):
            _add_few_columns(factor, work, k, size, sums)
            continue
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
            sums[d, j] += simd.total(offsets)
            if j >= n_tiled:  # a tile holds its own squares
                sums[j, j] += simd.total(squares)
        if not layout.diagonal:
            _add_products(weighted, centred, size, sums)
