"""Where the chains start: EM's optima, and short pilot runs that show which of them hold mass."""

import numpy as np

from ...em.core.context import Context
from ...em.mixture.parameters import Parameters
from ...em.search.maximum import find_optima, usual_budget
from ...em.search.problem import Problem
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Plan
from .chains import Chains
from .costs import sweep_cost
from .draws import Draws
from .jumps import Proposal
from .region import Template

_SETTINGS = SETTINGS.starting


def starting_optima(target: Target, context: Context) -> Parameters:
    """EM optima that are worth a pilot run: the best proper ones, then others."""
    problem = Problem(target.data, target.spec, _SETTINGS.tol, _SETTINGS.max_iter)
    budget = _SETTINGS.share_of_usual_budget * usual_budget(problem)
    runs = find_optima(problem, context.with_budget(budget)).runs
    lowest = runs.log_likelihood[0] - _SETTINGS.likelihood_gap - target.size / 2
    return runs.parameters[runs.log_likelihood > lowest]


def run_pilots(
    target: Target, optima: Parameters, n_chains: int, context: Context
) -> tuple[Draws, Chains]:
    """The relabelled draws of the pilots that found mass, and chains placed where those ended."""
    points = target.points_near(optima[: _SETTINGS.most_optima])
    points = points[np.isfinite(points).all(axis=1)]
    points = np.resize(points, (max(len(points), n_chains), target.size))
    pilots, n_draws = Chains.at(target, points, context), _SETTINGS.pilot_draws
    thinning = _SETTINGS.pilot_seconds / (sweep_cost(target) * n_draws)
    plan = Plan(sweeps=int(np.clip(thinning, 1, _SETTINGS.pilot_thinning)))
    draws = pilots.run(Template.of(optima[:1]), Proposal.none(), plan, n_draws, "warming up")

    warm = draws.by_chain(np.arange(len(draws)))[:, _SETTINGS.pilot_warm_up :]
    heights = draws.log_density[warm].mean(axis=1)
    viable = np.flatnonzero(heights > heights.max() - _SETTINGS.density_gap - np.sqrt(target.size))
    viable = viable[np.argsort(-heights[viable], kind="stable")]
    kept = warm[viable].ravel()
    found = Draws(
        len(viable), draws.unknowns.at(kept), draws.log_density[kept], draws.permutations[kept]
    )

    chosen = np.resize(viable, n_chains)
    chains = Chains.at(target, pilots.points[chosen], context)
    chains.labels, chains.spent = pilots.labels[chosen], pilots.spent
    return found.relabelled(), chains
