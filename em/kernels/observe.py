"""Stage 1: what a component sees of a row, which is c = x - mean.

Split the columns into observed (o) and missing (m), and let P be the component's precision. Given
the observed cells, the missing ones are normal with

    mean        c_m = -inverse(P_mm) P_mo c_o
    covariance  inverse(P_mm)

A row completed with that mean lies exactly as far from the centre as its observed part does under
the marginal covariance. So the complete-data density serves, once it is corrected by

    marginal constant = m log(2 pi) / 2 - log det(P_mm) / 2
"""

import math

import numpy as np

from .block import MARGINAL_CONSTANT, N_OBSERVED, Gaps, Rows, Workspace
from .compiler import Matrix, Vector, inner, routine
from .layout import Layout, matrices
from .linalg import LOG_2PI, cholesky, invert_lower, lower_gram
from .simd import WIDTH, load, splat, store


@inner
def begin_pass(rows: Rows, factors: Vector, layout: Layout, gaps: Gaps) -> None:
    """Call once for each mixture, before its blocks."""
    if rows.incomplete:
        components = matrices(factors, layout)
        for k in range(layout.n_components):
            lower_gram(components[k], gaps.precisions[k], layout.n_columns)


@inner
def centre_rows(factor: Matrix, values: Matrix, centred: Matrix, size: int) -> None:
    d = len(values)
    for j in range(d):
        mean = splat(factor[d, j])
        for r in range(0, size, WIDTH):
            store(centred, j, r, load(values, j, r) - mean)


@routine
def complete_run(values: Matrix, centred: Matrix, gaps: Gaps, k: int, first: int) -> int:
    """Give the run at `first` its conditional means under component k.

    Returns how many columns it lacks, and leaves their covariance and its root in `gaps`.
    """
    missing, precision, covariance = gaps.columns, gaps.precisions[k], gaps.covariance
    n_missing = 0
    for j in range(len(values)):
        if math.isnan(values[j, first]):
            missing[n_missing] = j
            n_missing += 1
    if n_missing == 0:
        return 0

    for a in range(n_missing):
        for b in range(a + 1):
            covariance[a, b] = precision[missing[a], missing[b]]
    cholesky(covariance, covariance, n_missing)
    invert_lower(covariance, gaps.root, n_missing)
    lower_gram(gaps.root, covariance, n_missing)

    run = range(np.uint64(first), np.uint64(gaps.run_end[first]))
    for a in range(n_missing):
        for r in run:
            centred[missing[a], r] = 0.0
    for j in range(len(values)):
        if math.isnan(values[j, first]):
            continue
        for a in range(n_missing):
            slope = 0.0
            for b in range(n_missing):
                slope -= covariance[a, b] * precision[missing[b], j]
            for r in run:
                centred[missing[a], r] += slope * centred[j, r]
    return n_missing


@routine
def complete_rows(work: Workspace, k: int, size: int) -> None:
    """Complete every centred row under component k, and note its marginal constant."""
    gaps, first = work.gaps, 0
    while first < size:
        constant, n_missing = 0.0, complete_run(work.values, work.centred, gaps, k, first)
        for a in range(n_missing):
            constant += 0.5 * LOG_2PI + math.log(gaps.root[a, a])
        end = gaps.run_end[first]
        for r in range(first, end):
            work.per_row[MARGINAL_CONSTANT, r] = constant
            work.per_row[N_OBSERVED, r] = len(work.values) - n_missing
        first = end
