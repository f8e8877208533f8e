"""The whole run: pilots, tuning, and then longer and longer runs until the chains converge.

A run that has not converged becomes warm-up for a more thinned one, so the kept draws all come from
one fixed Markov chain.
"""

import numpy as np

from ...em.core.context import Context
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Plan
from .chains import Chains
from .costs import draw_cost, jump_cost, sweep_cost
from .draws import Draws
from .jumps import Proposal
from .pilots import run_pilots
from .proposal import fit_proposal
from .region import Template

_SETTINGS = SETTINGS.schedule


def _adapt(
    chains: Chains, known: Unknowns, optimum: Parameters, ess: float
) -> tuple[Template, Proposal]:
    """Fit a region and a proposal to relabelled draws, and move the chains into that region."""
    target, template = chains.target, Template.of(known.mixtures)
    chains.move_into(template)
    if target.size > SETTINGS.limits.proposal_coordinates:
        return template, Proposal.none()
    points = template.points_inside(target, known)
    points = points[np.isfinite(points[:, 0])]
    optimum = optimum.take_components(template.best_orders(optimum[None])[0])
    return template, fit_proposal(target, points, chains.context.rng, optimum, ess)


def _with_some_pilot_draws(draws: Draws, pilots: Draws) -> Unknowns:
    """So that a mode which the chains have not visited stays on offer."""
    extra = pilots.unknowns.at(pilots.thinned(len(draws) // SETTINGS.proposal.draws_per_pilot_draw))
    orders = Template.of(draws.mixtures).best_orders(extra.mixtures)
    return Unknowns.join([draws.unknowns, extra.take_components(orders)])


def _share_time(target: Target, proposal: Proposal, acceptance: float) -> Plan:
    """Between sweeps and jumps, by how often jumps are accepted."""
    if not proposal.n_terms:
        return Plan()
    sweep, jump = sweep_cost(target), jump_cost(target, proposal.n_terms)
    if acceptance > _SETTINGS.good_acceptance:
        most = (
            _SETTINGS.most_cheap_jumps
            if jump < _SETTINGS.cheap_jump
            else _SETTINGS.most_other_jumps
        )
        return Plan(jumps=int(np.clip(_SETTINGS.accepted_per_cycle / acceptance, 1, most)))
    if acceptance > _SETTINGS.fair_acceptance:
        return Plan(sweeps=max(1, round(jump / sweep)), jumps=1)
    sweeps = np.clip(_SETTINGS.rare_jump_ratio * jump / sweep, 1, _SETTINGS.most_sweeps)
    return Plan(sweeps=int(sweeps), jumps=1)


def _first_plan(target: Target, proposal: Proposal, acceptance: float) -> Plan:
    plan = _share_time(target, proposal, acceptance)
    if plan.sweeps > 1:
        return Plan()  # jumps that so rarely succeed are worth trying only in a long run
    if acceptance > _SETTINGS.near_exact_acceptance and jump_cost(target) > _SETTINGS.dear_jump:
        return Plan(sweeps=0, jumps=1)
    return plan


def _longer_plan(target: Target, proposal: Proposal, acceptance: float, seconds: float) -> Plan:
    """One that spends about this long on each draw."""
    plan = _share_time(target, proposal, acceptance)
    return plan._replace(cycles=max(1, round(seconds / draw_cost(target, proposal.n_terms, plan))))


def _thinning_can_help(draws: Draws) -> bool:
    """It cannot give more effective draws than are kept."""
    ess = draws.convergence.min_ess
    too_few_kept = _SETTINGS.nearly_independent * len(draws) < ess < SETTINGS.convergence.min_ess
    return len(draws) // draws.n_chains >= _SETTINGS.least_draws_to_thin and not too_few_kept


def _growth(draws: Draws, affordable: float) -> float:
    """How many times longer the next run should be."""
    wanted = min(_SETTINGS.aimed_ess, len(draws)) / draws.convergence.min_ess
    growth = float(np.clip(wanted, *_SETTINGS.growth))
    return affordable if affordable < _SETTINGS.last_run_margin * growth else growth


def run_until_converged(chains: Chains, pilots: Draws, optimum: Parameters, n_draws: int) -> Draws:
    """Or until the budget of the chains' context is spent."""
    target, budget = chains.target, chains.context.budget
    assert budget is not None
    template, proposal = _adapt(chains, pilots.unknowns, optimum, ess=1.0)
    cheap = jump_cost(target) < _SETTINGS.cheap_jump
    n_tuning, jumps = _SETTINGS.cheap_tuning if cheap else _SETTINGS.other_tuning
    plan = Plan(jumps=jumps if proposal.n_terms else 0)
    draws = chains.run(template, proposal, plan, n_tuning, "tuning").relabelled()

    seconds_per_draw, ess = None, 1.0
    while True:
        template, proposal = _adapt(chains, _with_some_pilot_draws(draws, pilots), optimum, ess)
        acceptance = draws.tuning["jump_acceptance"]
        if seconds_per_draw is None:
            plan, stage = _first_plan(target, proposal, acceptance), "sampling"
        else:
            plan = _longer_plan(target, proposal, acceptance, seconds_per_draw)
            stage = "sampling for longer"
        draws = chains.run(template, proposal, plan, n_draws, stage).relabelled()

        cost, passed = draw_cost(target, proposal.n_terms, plan), draws.convergence.passed
        affordable = (budget - chains.spent) / (cost * len(draws))
        budget_spent = affordable < _SETTINGS.least_growth
        if passed or budget_spent or not _thinning_can_help(draws):
            draws.tuning["budget_spent"] = int(budget_spent and not passed)
            return draws
        seconds_per_draw, ess = cost * _growth(draws, affordable), draws.convergence.min_ess


def sample(
    target: Target, optima: Parameters, n_chains: int, n_draws: int, context: Context
) -> Draws:
    """Relabelled draws, from chains that start in those of EM's optima that hold mass."""
    pilots, chains = run_pilots(target, optima, n_chains, context)
    return run_until_converged(chains, pilots, optima[0], n_draws)
