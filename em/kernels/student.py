"""Student t components. Such a row is normal with covariance / u, where u ~ Gamma(nu / 2, nu / 2).

With p exact cells, at squared distance D from the centre, and L = log(1 + D / nu),

    log density   = the normal's at D = 0,  + constant(nu, p) - (nu + p) L / 2
    E(u | row)    = (nu + p) / (nu + D)
    score in nu   = (digamma((nu + p) / 2) - digamma(nu / 2) - L + 1 - E u) / 2

The means and covariances are then those of a normal fit in which each row is weighted by E u.
"""

import math

import numpy as np

from ..core.settings import SETTINGS
from . import simd
from .block import MARGINAL_CONSTANT, N_OBSERVED, NU_TERM, Workspace
from .compiler import Vector, inner, routine
from .layout import COUNT, NU_SCORE, ONE_NU, TAIL, Layout, extra
from .simd import WIDTH, load, splat, store, total
from .special import digamma, trigamma

_SETTINGS = SETTINGS.student
# A component's extras, among the factors.
NU, CONSTANT, DIGAMMAS = range(3)


@routine
def _constant(nu: float, p: float) -> float:
    return math.lgamma(0.5 * (nu + p)) - math.lgamma(0.5 * nu) - 0.5 * p * math.log(0.5 * nu)


@routine
def _digammas(nu: float, p: float) -> float:
    return digamma(0.5 * (nu + p)) - digamma(0.5 * nu)


@inner
def nu_of(factors: Vector, layout: Layout, k: int) -> float:
    return factors[extra(layout, k) + NU] if layout.student else np.inf


@routine
def factorise_tails(parameters: Vector, layout: Layout, factors: Vector) -> bool:
    for k in range(layout.n_components):
        at = extra(layout, k)
        if not 0.0 < parameters[at + TAIL] < np.inf:
            return False
        nu = factors[at + NU] = 1.0 / parameters[at + TAIL]
        factors[at + CONSTANT] = _constant(nu, float(layout.n_columns))
        factors[at + DIGAMMAS] = _digammas(nu, float(layout.n_columns))
    return True


@routine
def from_distances(
    factors: Vector,
    layout: Layout,
    peak: float,
    incomplete: bool,
    work: Workspace,
    k: int,
    size: int,
) -> None:
    """Turn -D / 2 in `membership[k]` into log(weight x density). `peak` is the normal's at 0."""
    at, per_row = extra(layout, k), work.per_row
    nu, constant, digammas = factors[at + NU], factors[at + CONSTANT], factors[at + DIGAMMAS]
    n_observed = float(layout.n_columns)
    if incomplete:
        for r in range(size):
            if per_row[N_OBSERVED, r] != n_observed:
                n_observed = per_row[N_OBSERVED, r]
                constant, digammas = _constant(nu, n_observed), _digammas(nu, n_observed)
            per_row[MARGINAL_CONSTANT, r] += constant
            per_row[NU_TERM, r] = digammas
    power, offset, nu_term = splat(nu + n_observed), splat(constant), splat(digammas)
    for r in range(0, size, WIDTH):
        if incomplete:
            power = load(per_row, N_OBSERVED, r) + nu
            offset, nu_term = load(per_row, MARGINAL_CONSTANT, r), load(per_row, NU_TERM, r)
        stretch = 1.0 - load(work.membership, k, r) * (2.0 / nu)
        log_stretch, precision = simd.log(stretch), power / (stretch * nu)
        store(work.membership, k, r, offset + peak - power * log_stretch * 0.5)
        store(work.precision, k, r, precision)
        store(work.nu_score, k, r, (nu_term - log_stretch + 1.0 - precision) * 0.5)


@routine
def weigh_by_precision(layout: Layout, work: Workspace, k: int, size: int, moments: Vector) -> None:
    """Add up the memberships and the score in nu. Then multiply each membership by its u."""
    count = score = splat(0.0)
    for r in range(0, size, WIDTH):
        membership = load(work.membership, k, r)
        count, score = count + membership, score + membership * load(work.nu_score, k, r)
        store(work.membership, k, r, membership * load(work.precision, k, r))
    moments[extra(layout, k) + COUNT] += total(count)
    moments[extra(layout, k) + NU_SCORE] += total(score)


@routine
def update_tails(moments: Vector, old: Vector, layout: Layout, new: Vector) -> None:
    """One step of Fisher scoring in 1 / nu, whose information stays finite as nu grows.

    EM's own update takes thousands of steps where nu is large. This one can overshoot, in which
    case `squarem` takes it back.
    """
    d = layout.n_columns
    for k in range(layout.n_components):
        count = score = 0.0
        for sharer in range(layout.n_components):
            if sharer == k or layout.tails == ONE_NU:
                count += moments[extra(layout, sharer) + COUNT]
                score += moments[extra(layout, sharer) + NU_SCORE]
        tail = old[extra(layout, 0 if layout.tails == ONE_NU else k) + TAIL]
        nu, limit = 1.0 / tail, _SETTINGS.largest_change
        information = 0.25 * (trigamma(0.5 * nu) - trigamma(0.5 * (nu + d)))
        information -= d * (nu + d + 4) / (2 * nu * (nu + d) * (nu + d + 2))
        step = -score / (count * information * nu * nu + 1e-300)
        tail = min(max(tail + step, tail / limit), tail * limit)
        tail = min(max(tail, 1.0 / _SETTINGS.most_nu), 1.0 / _SETTINGS.least_nu)
        new[extra(layout, k) + TAIL] = tail
