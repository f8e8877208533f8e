"""Stage 1 for censored cells, of which it is known only that they lie beyond a limit.

They are first treated as missing, which gives their normal density given the exact cells. The row's
density is then multiplied by the chance that they lie beyond their limits. With G the covariance of
the hidden cells with the censored ones' standard scores, and a and B as in `orthants`,

    the conditional mean moves by  G a,     and the conditional covariance by  G (B - a a') G'

A Student t row is normal given its precision u, so all this is averaged over u. That is an integral
over log u, where the trapezoid rule converges geometrically.
"""

import math
from typing import NamedTuple

from ..core.settings import SETTINGS
from .block import LIMITS, N_OBSERVED, ROW_WEIGHT, Workspace, hide_censored
from .compiler import Matrix, Stack, Vector, inner, optional, routine
from .layout import Layout
from .observe import complete_run
from .orthants import Orthant, orthant_in, solve_orthant
from .special import digamma

_SETTINGS = SETTINGS.censoring
# The entries of `Censored.averages`.
KEY, LOG_CHANCE, PRECISION, LOG_PRECISION = range(4)


class Censored(NamedTuple):
    """Scratch memory for the censored cells of one row."""

    limits: Matrix  # low and high, standardised
    averages: Vector
    places: Vector  # among the hidden cells
    per_sd: Vector  # 1 / conditional sd, negative for a lower limit
    gaps: Vector  # from the conditional mean to the limit, in those units
    slopes: Vector
    loadings: Matrix
    bends: Matrix
    orthant: Orthant


@inner
def censored_in(memory: Stack) -> Censored:
    limits, v = memory[LIMITS], memory[4]
    return Censored(
        limits, limits[2], v[0], v[1], v[2], v[3], memory[5], memory[6], orthant_in(memory)
    )


@inner
def describe_censored(work: Workspace, factor: Matrix, n_hidden: int, r: int) -> int:
    """How many of row r's hidden cells are censored. Leaves their gaps, G and correlations.

    `complete_run` must have been called for the row's run.
    """
    cells, hidden, covariance = censored_in(work.censored), work.gaps.columns, work.gaps.covariance
    d, n = len(work.values), 0
    for a in range(n_hidden):
        j = hidden[a]
        if work.sides[j, r] == 0.0:
            continue
        per_sd = work.sides[j, r] / math.sqrt(covariance[a, a])
        limit = cells.limits[0 if per_sd < 0.0 else 1, j]
        cells.gaps[n] = per_sd * (limit - factor[d, j] - work.centred[j, r])
        cells.places[n], cells.per_sd[n] = a, per_sd
        for b in range(n_hidden):
            cells.loadings[b, n] = covariance[b, a] * per_sd
        for i in range(n + 1):
            correlation = cells.loadings[int(cells.places[i]), n] * cells.per_sd[i]
            cells.orthant.correlations[i, n] = cells.orthant.correlations[n, i] = correlation
        n += 1
    return n


@routine
def _averaged_over_precision(
    memory: Stack, n: int, independent: bool, shape: float, rate: float
) -> float:
    """For u ~ Gamma(shape, rate): log E P. Leaves the means of u, log u, a sqrt(u) and B."""
    cells, orthant = censored_in(memory), orthant_in(memory)
    farthest = total = precision = log_precision = 0.0
    for i in range(n):
        farthest = max(farthest, cells.gaps[i])
        cells.slopes[i] = 0.0
        for j in range(n):
            cells.bends[i, j] = 0.0
    step = min(_SETTINGS.longest_step, _SETTINGS.step_in_sds / math.sqrt(shape))
    centre, first_log = math.log(shape / (rate + 0.5 * farthest**2)), 0.0
    for direction in (1, -1):
        for q in range(0 if direction == 1 else 1, _SETTINGS.most_nodes):
            log_u = centre + direction * q * step
            root = math.exp(0.5 * log_u)
            for i in range(n):
                orthant.thresholds[i] = cells.gaps[i] * root
            log_term = solve_orthant(memory, n, independent) + shape * log_u - rate * root * root
            if q == 0:
                first_log = log_term
            term = math.exp(min(log_term - first_log, 600.0))
            if not term > _SETTINGS.negligible * total:
                break
            total += term
            precision += term * root * root
            log_precision += term * log_u
            for i in range(n):
                cells.slopes[i] += term * root * orthant.slopes[i]
                for j in range(n):
                    cells.bends[i, j] += term * orthant.bends[i, j]
    cells.averages[PRECISION] = precision / total
    cells.averages[LOG_PRECISION] = log_precision / total
    for i in range(n):
        cells.slopes[i] /= total
        for j in range(n):
            cells.bends[i, j] /= total
    return first_log + math.log(total * step) + shape * math.log(rate) - math.lgamma(shape)


@inner
def _solve(work: Workspace, layout: Layout, nu: float, k: int, n: int, r: int) -> float:
    cells, orthant = censored_in(work.censored), orthant_in(work.censored)
    if layout.student:
        shape = 0.5 * (nu + work.per_row[N_OBSERVED, r])
        rate = shape / work.precision[k, r]
        return _averaged_over_precision(work.censored, n, layout.diagonal, shape, rate)
    for i in range(n):
        orthant.thresholds[i] = cells.gaps[i]
    log_chance = solve_orthant(work.censored, n, layout.diagonal)
    cells.averages[PRECISION] = 1.0
    for i in range(n):
        cells.slopes[i] = orthant.slopes[i]
        for j in range(n):
            cells.bends[i, j] = orthant.bends[i, j]
    return log_chance


@inner
def _log_chance(work: Workspace, layout: Layout, nu: float, k: int, n: int, r: int) -> float:
    """That the row's censored cells lie beyond their limits. Leaves a, B and the mean of u.

    Rows with no exact cell are alike, so the last answer is kept, under a key made of its inputs.
    """
    cells, key = censored_in(work.censored), nu if layout.student else 0.0
    for i in range(n):
        key = math.pi * key + cells.gaps[i] + math.e * cells.per_sd[i]
        for j in range(i):
            key = math.pi * key + cells.orthant.correlations[i, j]
    if work.per_row[N_OBSERVED, r] > 0 or key != cells.averages[KEY]:
        cells.averages[LOG_CHANCE] = _solve(work, layout, nu, k, n, r)
        cells.averages[KEY] = math.nan if work.per_row[N_OBSERVED, r] > 0 else key
    return cells.averages[LOG_CHANCE]


@optional
def add_log_chances(
    work: Workspace, layout: Layout, factor: Matrix, nu: float, k: int, size: int
) -> None:
    """To the log densities of the exact cells under component k."""
    first = 0
    while first < size:
        end = work.gaps.run_end[first]
        n_hidden = complete_run(work.values, work.centred, work.gaps, k, first)
        for r in range(first, end if n_hidden else first):
            n = describe_censored(work, factor, n_hidden, r)
            if n:
                work.membership[k, r] += _log_chance(work, layout, nu, k, n, r)
        first = end


@inner
def _truncate_row(
    work: Workspace,
    layout: Layout,
    factor: Matrix,
    nu: float,
    k: int,
    n_hidden: int,
    r: int,
    sums: Matrix,
) -> None:
    """Move the row's completed cells, and add to `sums` how their covariance changes."""
    cells, hidden, membership = censored_in(work.censored), work.gaps.columns, work.membership[k, r]
    if not abs(membership) > _SETTINGS.negligible * abs(work.per_row[ROW_WEIGHT, r]):
        return
    n = describe_censored(work, factor, n_hidden, r)
    if n == 0:
        return
    _log_chance(work, layout, nu, k, n, r)
    precision, column = cells.averages[PRECISION], cells.orthant.column
    if layout.student:
        work.precision[k, r] = precision
        log_terms = math.log(0.5 * nu) - digamma(0.5 * nu) + cells.averages[LOG_PRECISION]
        work.nu_score[k, r] = 0.5 * (log_terms + 1.0 - precision)
    for a in range(n_hidden):
        shift = 0.0
        for i in range(n):
            shift += cells.loadings[a, i] * cells.slopes[i] / precision
        work.centred[hidden[a], r] += shift
        for j in range(n):
            column[j] = -shift * cells.slopes[j]
            for i in range(n):
                column[j] += cells.loadings[a, i] * cells.bends[i, j]
        for b in range(a + 1):
            for j in range(n):
                sums[hidden[a], hidden[b]] += membership * column[j] * cells.loadings[b, j]


@optional
def truncate_run(
    work: Workspace,
    layout: Layout,
    factor: Matrix,
    nu: float,
    k: int,
    n_hidden: int,
    first: int,
    sums: Matrix,
) -> None:
    for r in range(first, work.gaps.run_end[first]):
        _truncate_row(work, layout, factor, nu, k, n_hidden, r, sums)


def prepare_censoring() -> None:
    """Before any pass over rows that have limits."""
    for each in (hide_censored, add_log_chances, truncate_run):
        each.prepare()
