"""Drawing what a labelled row hides: its precision under a t component, and its censored cells.

`em.kernels.moments` completes hidden cells as their conditional mean plus V' times `work.noise`,
where V'V is their conditional covariance. So each draw here ends as a change to that noise.
"""

import math

from ...em.kernels.block import N_OBSERVED, Rows, Workspace
from ...em.kernels.censoring import censored_in, describe_censored
from ...em.kernels.compiler import Random, Stack, Vector, inner, optional, routine
from ...em.kernels.layout import Layout, matrices
from ...em.kernels.linalg import cholesky, invert_lower, lower_gram
from ...em.kernels.observe import centre_rows, complete_run
from ...em.kernels.special import log_tail
from ...em.kernels.student import nu_of
from ..core.settings import SETTINGS
from ..core.variates import accept, draw_gamma, draw_normal, draw_normal_above

_TRIES, _SWEEPS = SETTINGS.gibbs.censored_tries, SETTINGS.gibbs.censored_sweeps


@routine
def _draw_precision_given(gap: float, shape: float, rate: float, rng: Random) -> float:
    """u ~ Gamma(shape, rate), given that a standard normal exceeds gap sqrt(u). By rejection."""
    tilt = 0.5 * max(gap, 0.0) ** 2
    while True:
        u = draw_gamma(rng, shape) / (rate + tilt)
        if accept(rng, log_tail(gap * math.sqrt(u)) + (tilt * u + math.log(2.0) if tilt else 0.0)):
            return u


@routine
def _draw_by_sweeps(
    memory: Stack, n: int, shape: float, rate: float, u: float, n_sweeps: int, rng: Random
) -> float:
    """Each score given the others, in turn. One sweep is exact for independent normal cells."""
    cells = censored_in(memory)
    scores, inverse = cells.orthant.mean, cells.bends
    for i in range(n):
        scores[i] = max(scores[i], cells.gaps[i] * math.sqrt(u))
    for _ in range(n_sweeps):
        square = 0.0
        for i in range(n):
            centre, sd = scores[i], 1.0 / math.sqrt(inverse[i, i])
            for j in range(n):
                centre -= inverse[i, j] * scores[j] * sd * sd
            least = (cells.gaps[i] * math.sqrt(u) - centre) / sd
            scores[i] = centre + sd * draw_normal_above(rng, least)
        if shape > 0.0:
            for i in range(n):
                for j in range(n):
                    square += scores[i] * inverse[i, j] * scores[j] / u
            before, u = u, draw_gamma(rng, shape + 0.5 * n) / (rate + 0.5 * square)
            for i in range(n):
                scores[i] *= math.sqrt(u / before)
    return u


@routine
def _draw_scores(
    memory: Stack, n: int, independent: bool, shape: float, rate: float, rng: Random
) -> float:
    """The censored cells' standard scores, left in `orthant.mean`. Returns u; `shape` 0 fixes it.

    The cell that is farthest from its limit is drawn beyond it, and the others given that one,
    until all lie beyond. That is exact. Where it keeps failing, sweeps take over.
    """
    cells = censored_in(memory)
    orthant = cells.orthant
    scores, normals, root, u, lead = orthant.mean, orthant.column, orthant.covariance, 1.0, 0
    cholesky(orthant.correlations, root, n)
    invert_lower(root, orthant.bends, n)
    lower_gram(orthant.bends, cells.bends, n)
    for i in range(n):
        scores[i] = 0.0
        lead = i if cells.gaps[i] > cells.gaps[lead] else lead
    if independent and shape == 0.0:
        return _draw_by_sweeps(memory, n, shape, rate, u, 1, rng)
    for _ in range(_TRIES):
        if shape > 0.0:
            u = _draw_precision_given(cells.gaps[lead], shape, rate, rng)
        for i in range(n):
            normals[i], scores[i] = draw_normal(rng), 0.0
            for j in range(i + 1):
                scores[i] += root[i, j] * normals[j]
        shift = draw_normal_above(rng, cells.gaps[lead] * math.sqrt(u)) - scores[lead]
        all_beyond = True
        for i in range(n):
            scores[i] += orthant.correlations[i, lead] * shift
            all_beyond = all_beyond and (i == lead or scores[i] >= cells.gaps[i] * math.sqrt(u))
        if all_beyond:
            return u
    return _draw_by_sweeps(memory, n, shape, rate, u, _SWEEPS, rng)


@inner
def _impose_scores(work: Workspace, n: int, n_hidden: int, r: int) -> None:
    """Condition the row's standard normal noise on its giving the censored cells those scores."""
    cells, hidden, root = censored_in(work.censored), work.gaps.columns, work.gaps.root
    shortfalls = cells.orthant.mean
    for i in range(n):
        place = int(cells.places[i])
        for a in range(place, n_hidden):
            shortfalls[i] -= cells.per_sd[i] * root[a, place] * work.noise[hidden[a], r]
    for i in range(n):
        multiple, place = 0.0, int(cells.places[i])
        for j in range(n):
            multiple += cells.bends[i, j] * shortfalls[j]
        for a in range(place, n_hidden):
            work.noise[hidden[a], r] += multiple * cells.per_sd[i] * root[a, place]


@optional
def draw_latent(
    rows: Rows, factors: Vector, layout: Layout, k: int, size: int, work: Workspace, rng: Random
) -> None:
    """For the rows that are labelled k. One with hidden cells stands for a single copy."""
    factor, nu, first = matrices(factors, layout)[k], nu_of(factors, layout, k), 0
    if rows.incomplete:
        centre_rows(factor, work.values, work.centred, size)
    while first < size:
        end, n_hidden = size, 0
        if rows.incomplete:
            end = work.gaps.run_end[first]
            n_hidden = complete_run(work.values, work.centred, work.gaps, k, first)
        for r in range(first, end):
            copies = work.membership[k, r]
            if copies == 0.0:
                continue
            shape, rate, u = 0.0, 0.0, 1.0
            if layout.student:
                shape = 0.5 * (nu + (work.per_row[N_OBSERVED, r] if n_hidden else layout.n_columns))
                rate = shape / work.precision[k, r]
            n = describe_censored(work, factor, n_hidden, r) if len(rows.limits) else 0
            if n:
                u = _draw_scores(work.censored, n, layout.diagonal, shape, rate, rng)
                _impose_scores(work, n, n_hidden, r)
            elif layout.student:
                copies = max(copies, 1.0)
                u = draw_gamma(rng, copies * shape) / (copies * rate)  # their mean
            work.precision[k, r] = u
            for a in range(n_hidden):
                work.noise[work.gaps.columns[a], r] /= math.sqrt(u)
        first = end
