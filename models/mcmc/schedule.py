"""The whole run: pilots, tuning, and then longer and longer runs until the chains converge.

A run has converged if it passes R-hat and ESS, and every known mode is weighed. One that has not
becomes warm-up for a more thinned one, so the kept draws all come from one fixed Markov chain.
"""

import numpy as np

from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Plan
from .chains import Chains
from .collapsed import is_worthwhile
from .costs import draw_cost, jump_cost, sweep_cost
from .draws import Draws
from .jumps import Proposal
from .modes import Modes
from .partition_jumps import PartitionTerms
from .pilots import Pilot
from .proposal import fit_proposal
from .region import Template

_SETTINGS = SETTINGS.schedule


def _adapt(chains: Chains, modes: Modes, known: Unknowns, ess: float) -> tuple[Template, Proposal]:
    """Fit a region and a proposal to relabelled draws, and move the chains into that region."""
    target, template, proposal = chains.target, Template.of(known.mixtures), Proposal.none()
    chains.move_into(template)
    if target.size <= SETTINGS.limits.proposal_coordinates:
        points, best = template.points_inside(target, known), modes.best_optimum
        best = best.take_components(template.best_orders(best[None])[0])
        proposal = fit_proposal(
            target, points[np.isfinite(points[:, 0])], chains.context.rng, best, ess
        )
    if len(modes.distinct) > 1 and is_worthwhile(target):
        stacks = [pilot.unknowns for pilot in modes.distinct]
        stacks = [stack.take_components(template.best_orders(stack.mixtures)) for stack in stacks]
        proposal = proposal._replace(partitions=PartitionTerms.of(target, stacks))
    return template, proposal


def _with_some_pilot_draws(draws: Draws, modes: Modes) -> Unknowns:
    """So that a mode which the chains have not visited stays on offer."""
    extra = Unknowns.join([pilot.unknowns for pilot in modes.distinct])
    most = max(len(draws) // SETTINGS.proposal.draws_per_pilot_draw, SETTINGS.islands.least_draws)
    extra = extra.at(slice(None, None, -(-len(extra.mixtures) // most)))
    orders = Template.of(draws.mixtures).best_orders(extra.mixtures)
    return Unknowns.join([draws.unknowns, extra.take_components(orders)])


def _share_time(target: Target, proposal: Proposal, acceptance: float) -> Plan:
    """Between sweeps and jumps, by how often jumps are accepted."""
    if not proposal.n_terms:
        return Plan()
    if target.data.sampling_weights:  # under which a sweep is not exact
        return Plan(sweeps=0, jumps=_SETTINGS.most_other_jumps)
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


def thinning_can_help(draws: Draws) -> bool:
    """It cannot give more effective draws than are kept."""
    ess = draws.convergence.min_ess
    too_few_kept = _SETTINGS.nearly_independent * len(draws) < ess < SETTINGS.convergence.min_ess
    return len(draws) // draws.n_chains >= _SETTINGS.least_draws_to_thin and not too_few_kept


def growth(draws: Draws, affordable: float) -> float:
    """How many times longer the next run should be."""
    wanted = min(_SETTINGS.aimed_ess, len(draws)) / draws.convergence.min_ess
    factor = float(np.clip(wanted, *_SETTINGS.growth))
    return affordable if affordable < _SETTINGS.last_run_margin * factor else factor


def _put_into(chains: Chains, missed: list[Pilot]) -> None:
    """Up to half of the chains, so that the next proposal is fitted to those modes too."""
    for c, pilot in enumerate(missed[: len(chains.points) // 2]):
        chains.points[c] = pilot.end


def run_until_converged(chains: Chains, modes: Modes, n_draws: int) -> Draws:
    """Relabelled draws. It gives up when the budget of the chains' context is spent."""
    target, budget = chains.target, chains.context.budget
    assert budget is not None
    template, proposal = _adapt(chains, modes, modes.draws(), ess=1.0)
    cheap = jump_cost(target) < _SETTINGS.cheap_jump
    n_tuning, jumps = _SETTINGS.cheap_tuning if cheap else _SETTINGS.other_tuning
    plan = Plan(jumps=jumps if proposal.n_terms else 0)
    draws = chains.run(template, proposal, plan, n_tuning, "tuning").relabelled()

    seconds_per_draw, ess = None, 1.0
    while True:
        template, proposal = _adapt(chains, modes, _with_some_pilot_draws(draws, modes), ess)
        acceptance = draws.tuning["jump_acceptance"]
        if seconds_per_draw is None:
            plan, stage = _first_plan(target, proposal, acceptance), "sampling"
        else:
            plan = _longer_plan(target, proposal, acceptance, seconds_per_draw)
            stage = "sampling for longer"
        draws = chains.run(template, proposal, plan, n_draws, stage).relabelled()

        passed, left = draws.convergence.passed, budget - chains.spent - modes.spent
        missed = modes.unweighed(draws, (template, proposal, plan), left / 2) if passed else []
        n_unweighed = max(len(missed), modes.more_may_exist) if passed else None
        cost = draw_cost(target, proposal.n_terms, plan)
        affordable = (budget - chains.spent - modes.spent) / (cost * len(draws))
        budget_spent, converged = affordable < _SETTINGS.least_growth, n_unweighed == 0
        if converged or budget_spent or not (n_unweighed or thinning_can_help(draws)):
            draws.tuning["budget_spent"] = int(budget_spent and not converged)
            if n_unweighed is None:
                n_unweighed = len(modes.not_entered_by(draws))
            draws.tuning["unweighed_modes"] = int(n_unweighed)
            return draws
        _put_into(chains, missed)
        seconds_per_draw, ess = cost * growth(draws, affordable), draws.convergence.min_ess


def sample(modes: Modes, n_chains: int, n_draws: int) -> Draws:
    return run_until_converged(modes.chains(n_chains), modes, n_draws)
