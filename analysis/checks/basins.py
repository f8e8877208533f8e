"""The bridge between the fits: from each posterior draw, which optimum EM reaches."""

from dataclasses import dataclass, replace

import numpy as np

from ...em.core.arrays import Array
from ...em.mixture.parameters import Parameters
from ...em.search.optima import Optima, separation, signatures
from ...em.search.runs import Runs, run_em
from ...models.core.convergence import standard_error
from ...models.mcmc.draws import Draws
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.basins
UNKNOWN = -1


@dataclass(frozen=True)
class Basins:
    followed: Array  # the draws from which EM was run
    optimum: Array  # where each of them ended, or UNKNOWN

    def masses(self, draws: Draws, n_optima: int) -> tuple[Array, Array]:
        """Each basin's share of the posterior, and its Monte Carlo standard error."""
        inside = (self.optimum[:, None] == np.arange(n_optima)).astype(float)
        # A basin that every draw or no draw reached is still known only to about one draw.
        errors = np.hypot(standard_error(draws.by_chain(inside)), 1 / len(inside))
        return inside.mean(axis=0), errors


def _climb(optima: Optima, starts: Parameters, threads: int) -> Runs:
    problem = replace(optima.problem, tol=_SETTINGS.tol, max_iter=_SETTINGS.max_iter)
    return run_em(problem, starts, threads=threads)


def _follow(optima: Optima, draws: Draws, most: int, threads: int) -> tuple[Array, Runs]:
    typical_steps = max(_SETTINGS.least_typical_steps, 2 * int(optima.runs.n_steps[0]))
    affordable = _SETTINGS.budget / (typical_steps * optima.problem.cost)
    followed = draws.thinned(int(np.clip(affordable, _SETTINGS.least_draws, most)))
    return followed, _climb(optima, draws.mixtures[followed], threads)


def _past_saddles(optima: Optima, ends: Runs, threads: int) -> Runs:
    """Accelerated EM can stop at a saddle. After a nudge it goes on, but returns to a maximum."""
    data, nudged = optima.problem.data, ends.parameters.copy()
    sizes = np.maximum(nudged.weights * data.effective_rows, 1)
    standard_errors = np.sqrt(nudged.variances / sizes[..., None])
    # Any direction will do, so the user's stream of random numbers is left alone.
    directions = np.random.default_rng(0).standard_normal(standard_errors.shape)
    nudged.means[...] += _SETTINGS.nudge * standard_errors * directions
    again = _climb(optima, nudged, threads)
    higher = again.log_likelihood > ends.log_likelihood + _SETTINGS.least_rise * data.unit_weight
    ends[higher] = again[higher]
    return ends


def _nearest(optima: Optima, ends: Runs) -> tuple[Array, Array]:
    """For each run, the closest known optimum, and whether the run ended at it."""
    known, reached = signatures(optima.problem, optima.runs), signatures(optima.problem, ends)
    distances = separation(reached[:, None], known)
    return distances.argmin(axis=1), distances.min(axis=1) <= _SETTINGS.same_optimum


def explore_basins(optima: Optima, draws: Draws, threads: int) -> tuple[Optima, Basins]:
    """Run EM from posterior draws. Optima that only they reach are added to those known."""
    followed, ends = _follow(optima, draws, _SETTINGS.most_draws, threads)
    unconfirmed = np.flatnonzero(~_nearest(optima, ends)[1] & ends.succeeded & ends.converged)
    if len(unconfirmed):
        ends[unconfirmed] = _past_saddles(optima, ends[unconfirmed], threads)
    new = ends[~_nearest(optima, ends)[1] & ends.succeeded]
    if len(new):
        optima = optima.including(new).with_components_in_order()
    return optima, Basins(followed, _nearest(optima, ends)[0])


def locate(optima: Optima, draws: Draws, threads: int) -> Basins:
    """The basins of another posterior's draws, among the optima already known."""
    followed, ends = _follow(optima, draws, _SETTINGS.most_draws_for_other_prior, threads)
    nearest, same = _nearest(optima, ends)
    return Basins(followed, np.where(same, nearest, UNKNOWN))
