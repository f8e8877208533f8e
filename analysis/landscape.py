"""The bridge between the fits: which EM optimum each posterior draw lies under."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..em.climb import Summits, climb
from ..em.fit import Fit, put_in_order
from ..em.jit import Array
from ..em.quantities import match_components, quantities, quantity_table
from ..em.search import fingerprints, rank
from ..models.convergence import standard_error
from ..models.draws import Draws

_CLIMB_BUDGET = 3.0  # nominal seconds
_LEAST_OWN_DRAWS = 30


@dataclass
class Basins:
    chosen: Array  # the draws that were followed uphill
    optimum: Array  # where each of them ended; -1 for none of the known optima


def _climb_from(fit: Fit, draws: Draws, most: int) -> tuple[Array, Summits]:
    problem = replace(fit.problem, tol=1e-9, max_iter=1000)
    steps = max(30, 2 * int(fit.optima.summits.n_steps[0]))
    chosen = draws.thinned(int(np.clip(_CLIMB_BUDGET / (steps * problem.cost), 24, most)))
    return chosen, climb(problem, draws.mixtures[chosen])


def _nearest(fit: Fit, ends: Summits) -> tuple[Array, Array]:
    """For each run, the optimum that is closest in likelihood and shape, and whether it is it."""
    known, data = fit.optima.summits, fit.problem.data
    marks = np.abs(fingerprints(ends.mixtures)[:, None] - fingerprints(known.mixtures)).max(axis=2)
    slack = max(1e-7 * data.total, 1e-4)
    distance = np.maximum(np.abs(ends.likelihood[:, None] - known.likelihood) / slack, marks / 0.1)
    return distance.argmin(axis=1), distance.min(axis=1) <= 1.5


def explore_basins(fit: Fit, draws: Draws) -> tuple[Fit, Basins]:
    """Run EM from posterior draws. Optima that only they reach are added to the fit."""
    chosen, ends = _climb_from(fit, draws, 2000)
    new = ends[~_nearest(fit, ends)[1] & np.isfinite(ends.likelihood)]
    if len(new):
        known = fit.optima
        starts = np.concatenate([known.starts, np.zeros(len(new))])
        optima = rank(fit.problem, Summits.join([known.summits, new]), starts, known.n_starts)
        put_in_order(optima)
        fit = Fit(fit.problem, optima)
    return fit, Basins(chosen, _nearest(fit, ends)[0])


def locate(fit: Fit, draws: Draws) -> Basins:
    """The basins of another posterior's draws, among the optima already known."""
    chosen, ends = _climb_from(fit, draws, 600)
    nearest, same = _nearest(fit, ends)
    return Basins(chosen, np.where(same, nearest, -1))


def masses(basins: Basins, draws: Draws, n_optima: int) -> tuple[Array, Array]:
    """Each basin's share of the posterior, and its Monte Carlo standard error."""
    inside = (basins.optimum[:, None] == np.arange(n_optima)).astype(float)
    # A basin that every draw or no draw reached is still known only to about one draw.
    return inside.mean(axis=0), np.hypot(standard_error(draws.by_chain(inside)), 1 / len(inside))


def within_basins(fit: Fit, draws: Draws, basins: Basins) -> pd.DataFrame:
    """Each well-visited optimum against the draws of its own basin, and against all the draws."""
    problem, tables = fit.problem, []
    reference = draws.mixtures.mean(axis=0)

    def described(mixtures: Array) -> Array:
        return quantities(*problem.data.scaling.unpack(mixtures), problem.form.diagonal)

    everything = described(draws.mixtures[basins.chosen])
    counts = np.bincount(basins.optimum)
    for index in np.argsort(-counts, kind="stable")[:6]:
        if counts[index] < min(_LEAST_OWN_DRAWS, counts.max()):
            break
        optimum = fit.optima.summits.mixtures[index]
        estimate = described(optimum[match_components(reference, optimum)])
        own = everything[basins.optimum == index]
        table = quantity_table(problem.data.names, problem.n_components, problem.form.diagonal)
        table.insert(0, "optimum", index)
        tables.append(
            table.assign(
                em=estimate,
                basin_mean=own.mean(axis=0),
                basin_sd=own.std(axis=0),
                gap_in_basin=gaps(estimate, own),
                gap_overall=gaps(estimate, everything),
            )
        )
    return pd.concat(tables, ignore_index=True)


def gaps(estimate: Array, draws: Array) -> Array:
    """How many posterior sds each estimate lies above the posterior mean."""
    spread = draws.std(axis=0)
    return (estimate - draws.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
