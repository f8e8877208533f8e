"""The bridge between the fits: from each posterior draw, which optimum EM reaches."""

from dataclasses import dataclass, replace

import numpy as np

from ...em.core.arrays import Array
from ...em.mixture.parameters import Parameters
from ...em.search.multistart import polish
from ...em.search.optima import Optima, separations, signatures
from ...em.search.runs import Runs, run_em
from ...models.core.convergence import standard_error
from ...models.mcmc.draws import Draws
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.basins
UNKNOWN = -1
_NO_INFORMATION = 0.5  # the largest standard error that a share can have


@dataclass(frozen=True)
class Basins:
    followed: Array  # the draws from which EM was run
    optimum: Array  # where each of them ended, or UNKNOWN

    def masses(self, draws: Draws, members: Array) -> tuple[Array, Array]:
        """For sets of optima, members[optimum, set]: their mass, and its Monte Carlo error."""
        inside = (members[self.optimum] & (self.optimum != UNKNOWN)[:, None]).astype(float)
        # A basin that no draw reached may still hold three draws' worth, which is two errors.
        errors = np.hypot(standard_error(draws.by_chain(inside)), 1.5 / len(inside))
        if draws.n_unweighed_modes or _are_apart(draws.by_chain(inside).mean(axis=1)):
            errors[:] = _NO_INFORMATION
        return inside.mean(axis=0), errors


def _are_apart(shares: Array) -> bool:
    """From shares[chain, set]. If so, they show only where the chains happened to start."""
    return bool(((shares.max(axis=0) == 1) & (shares.min(axis=0) == 0)).any())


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


def optimum_of(optima: Optima, ends: Runs) -> Array:
    """For each run, the known optimum at which it ended, or UNKNOWN."""
    known, reached = signatures(optima.problem, optima.runs), signatures(optima.problem, ends)
    distances = separations(reached, known)
    is_there = ends.succeeded & (distances.min(axis=1) <= _SETTINGS.same_optimum)
    return np.where(is_there, distances.argmin(axis=1), UNKNOWN)


def explore_basins(optima: Optima, draws: Draws, threads: int) -> tuple[Optima, Basins]:
    """Run EM from posterior draws. Optima that only they reach are added to those known."""
    followed, ends = _follow(optima, draws, _SETTINGS.most_draws, threads)
    is_new = (optimum_of(optima, ends) == UNKNOWN) & ends.succeeded
    if len(doubtful := np.flatnonzero(is_new & ends.converged)):
        ends[doubtful] = _past_saddles(optima, ends[doubtful], threads)
    if is_new.any():
        optima = polish(optima.problem, optima.including(ends[is_new]), threads)
    return optima.with_components_in_order(), Basins(followed, optimum_of(optima, ends))


def locate(optima: Optima, draws: Draws, threads: int) -> Basins:
    """The basins of another posterior's draws, among the optima already known."""
    followed, ends = _follow(optima, draws, _SETTINGS.most_draws_for_other_prior, threads)
    return Basins(followed, optimum_of(optima, ends))
