"""The whole run on a PyMC model: pilots, tuning, and then longer runs until the chains converge.

It follows `mcmc.schedule`. A run must also be free of divergences; if it is not, the next one takes
smaller steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.assignment import identity
from ..core.settings import SETTINGS
from ..mcmc.draws import Draws
from ..mcmc.jumps import Proposal
from ..mcmc.modes import Modes
from ..mcmc.pilots import could_hold_mass, enters
from ..mcmc.proposal import fit_to_draws
from ..mcmc.region import Template
from ..mcmc.schedule import growth, thinning_can_help
from .chain import Chain, Moves, Run, Space
from .compiled import CompiledModel
from .pilots import ModelPilot, find_pilots

_SETTINGS = SETTINGS.nuts


@dataclass(frozen=True, eq=False)
class ModelDraws:
    """The runs of all the chains, end to end."""

    space: Space
    runs: list[Run]

    @cached_property
    def points(self) -> Array:
        return np.vstack([run.points for run in self.runs])

    @cached_property
    def _relabelled(self) -> tuple[Draws, Array]:
        space, runs = self.space, self.runs
        mixtures, n_draws = space.mixtures_at(self.points), len(self.points)
        statistics = {
            name: np.concatenate([run.statistics[name] for run in runs])
            for name in runs[0].statistics
        }
        log_density = statistics.pop("lp") - space.target.data.log_jacobian
        tuning = {
            "divergences": int(statistics["diverging"].sum()),
            "jump_acceptance": sum(run.n_accepted / max(run.n_jumps, 1) for run in runs)
            / len(runs),
        }
        unknowns = Unknowns(mixtures, np.zeros((n_draws, 0)))
        labels = identity(n_draws, mixtures.spec.n_components)
        draws = Draws(len(runs), unknowns, log_density, labels, statistics, tuning)
        if space.symmetry is None:
            return draws.judged_with(self.points), self.points
        draws = draws.relabelled()
        if not space.is_exchangeable:  # its labels mean something, so the commonest are kept
            labellings, counts = np.unique(draws.permutations, axis=0, return_counts=True)
            draws = draws.reordered(np.argsort(labellings[counts.argmax()]))
        points = space.symmetry.each_permuted(self.points, draws.permutations)
        return draws.judged_with(points), points

    @property
    def draws(self) -> Draws:
        """The mixtures, relabelled if the model's variables can be permuted to match."""
        return self._relabelled[0]

    @property
    def relabelled_points(self) -> Array:
        return self._relabelled[1]

    def points_inside(self, template: Template) -> Array:
        return _inside(self.space, self.points, self.draws.as_sampled.mixtures, template)

    @property
    def cost(self) -> float:
        """In nominal seconds."""
        gradient, jump = _costs(self.space)
        return sum(run.n_gradients * gradient + run.n_jumps * jump for run in self.runs)


def _costs(space: Space) -> tuple[float, float]:
    """Of a gradient and of a jump."""
    data = space.target.data
    one_pass = space.target.spec.layout.pass_cost(int(data.total_weight), data.incomplete)
    return one_pass + _SETTINGS.python_per_gradient, one_pass + _SETTINGS.python_per_jump


def _inside(space: Space, points: Array, mixtures: Parameters, template: Template) -> Array:
    return space.permuted(points, template.best_orders(mixtures))


def _pilot_inside(pilot: ModelPilot, template: Template) -> Array:
    return _inside(pilot.space, pilot.run.points, pilot.mixtures, template)


def _fit_moves(last: ModelDraws, pilots: list[ModelPilot], rng: np.random.Generator) -> Moves:
    """To the last draws, and to those of any pilot whose mode they missed."""
    compiled, template = last.space.compiled, Template.of(last.draws.mixtures)
    points = last.points_inside(template)
    if compiled.size > SETTINGS.limits.proposal_coordinates:
        return Moves(np.diag(points.var(axis=0) + 1e-100), template)
    shown = [_pilot_inside(pilot, template) for pilot in pilots]
    points = np.vstack([points, *(own for own in shown if not enters(points, own))])
    proposal = fit_to_draws(points, compiled.variable_of_coordinate, rng)
    return Moves(_narrow_average(proposal), template, proposal, _SETTINGS.first_jumps)


def _narrow_average(proposal: Proposal) -> Array:
    """The harmonic mean of the modes' covariances, so that steps suit the narrowest of them."""
    shares, inverse_roots = proposal.shares[:-1], np.linalg.inv(proposal.roots[:-1])
    precision = np.tensordot(shares / shares.sum(), inverse_roots.mT @ inverse_roots, 1)
    covariance = np.linalg.inv(precision)
    return (covariance + covariance.T) / 2


def _jumps_for(last: ModelDraws) -> int:
    gradient, jump = _costs(last.space)
    as_long_as_nuts = np.mean([run.gradients_per_cycle for run in last.runs]) * gradient / jump
    acceptance = last.draws.tuning["jump_acceptance"]
    if acceptance < SETTINGS.schedule.fair_acceptance:
        as_long_as_nuts /= SETTINGS.schedule.rare_jump_ratio
    return max(round(min(_SETTINGS.accepted_per_cycle / (acceptance + 1e-9), as_long_as_nuts)), 1)


def _run_all(
    chains: list[Chain], moves: Moves, n_draws: int, context: Context, stage: str
) -> ModelDraws:
    runs: list[Run] = []
    for chain in chains:

        def report(n_done: int) -> None:
            if n_done % 50 == 0:
                context.report(stage, (len(runs) + n_done / n_draws) / len(chains))

        runs.append(chain.run(moves, n_draws, report))
    return ModelDraws(chains[0].space, runs)


def _missed(last: ModelDraws, pilots: list[ModelPilot], moves: Moves) -> list[ModelPilot]:
    assert moves.template is not None
    points = last.points_inside(moves.template)
    return [each for each in pilots if not enters(points, _pilot_inside(each, moves.template))]


def _unweighed(
    last: ModelDraws, pilots: list[ModelPilot], moves: Moves, rng: np.random.Generator
) -> list[ModelPilot]:
    """The modes that the draws missed, and that a chain which is put into them cannot leave."""
    witnesses = []
    for pilot in _missed(last, pilots, moves):
        chain = Chain(pilot.space, pilot.end, rng)
        witnesses.append(ModelPilot(pilot.space, chain, chain.run(moves, _SETTINGS.pilot_draws)))
    viable = could_hold_mass(pilots + witnesses)
    return _missed(last, [each for each in witnesses if each in viable], moves)


def _chains_from(
    pilots: list[ModelPilot], viable: list[ModelPilot], n_chains: int, rng: np.random.Generator
) -> list[Chain]:
    """Each goes on from its own pilot. If that found no mass, it takes another's, in its labels."""
    chains = []
    for c in range(n_chains):
        own, other = pilots[c % len(pilots)], viable[c % len(viable)]
        if own in viable:
            chains.append(Chain(own.space, own.end, rng))
        else:
            order = Template.of(own.mixtures[-1:]).best_orders(other.mixtures[-1:])
            chains.append(Chain(own.space, own.space.permuted(other.end[None], order)[0], rng))
    return chains


def sample_model(compiled: CompiledModel, modes: Modes, n_chains: int, n_draws: int) -> ModelDraws:
    """`modes` are those of the same rows under the default prior, and say where to start."""
    context, rng = modes.context, modes.context.rng
    assert context.budget is not None
    pilots, is_complete = find_pilots(compiled, modes)
    viable = could_hold_mass(pilots)
    chains = _chains_from(pilots, viable, n_chains, rng)
    last = ModelDraws(pilots[0].space, [pilot.run for pilot in viable])
    last = _run_all(chains, _fit_moves(last, [], rng), _SETTINGS.tuning_draws, context, "tuning")

    spent, cycles, stage = modes.spent + last.cost, 1, "sampling with NUTS"
    target_accepts = list(_SETTINGS.target_accepts)
    while True:
        moves = _fit_moves(last, viable, rng)
        jumps = _jumps_for(last) if moves.proposal.n_terms else 0
        moves = moves._replace(jumps=jumps, cycles=cycles, target_accept=target_accepts[0])
        last = _run_all(chains, moves, n_draws, context, stage)
        draws, spent, stage = last.draws, spent + last.cost, "sampling for longer"

        passed = draws.convergence.passed
        missed = _unweighed(last, viable, moves, rng) if passed else _missed(last, viable, moves)
        affordable = (context.budget - spent) / last.cost
        draws.tuning.update(
            nuts_steps_per_draw=cycles,
            jumps_per_draw=jumps * cycles,
            unconverged_values=draws.convergence.n_failed,
            unweighed_modes=max(len(missed), int(not is_complete)),
        )
        wants_longer = bool(missed) if passed else thinning_can_help(draws)
        wants_smaller_steps = draws.n_divergences > 0 and len(target_accepts) > 1
        budget_spent = affordable < SETTINGS.schedule.least_growth
        draws.tuning["budget_spent"] = int(budget_spent and not draws.converged)
        if budget_spent or not (wants_longer or wants_smaller_steps):
            return last
        if wants_smaller_steps:
            target_accepts.pop(0)
        elif cycles == 1:  # the first run's proposal came from few draws, so less is needed
            cycles = 2
        else:
            cycles = max(round(cycles * growth(draws, affordable)), cycles + 1)
