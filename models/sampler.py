"""Running the chains: scouting the modes, tuning the jumps, and going on until they converge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..em.blocks import workspace
from ..em.climb import SLICE
from ..em.errors import InputError
from ..em.jit import Array
from ..em.threads import in_parallel
from .assignment import permute
from .by_parameters import identity
from .chain import Proposal, run_chain
from .collapsed import SCANS, clusters_for, helps
from .convergence import MIN_ESS
from .draws import Draws
from .proposal import (
    MAX_COORDINATES,
    fit_proposal,
    into_region,
    region_order,
    spare_for,
    template_of,
    without_jumps,
)
from .target import Target

type Progress = Callable[[str, float], None]

_SCOUT_DRAWS = 200
_SLOW_JUMP = 2e-4


@dataclass(frozen=True)
class Plan:
    """A draw is kept after `cycles` cycles of `sweeps` Gibbs sweeps and `jumps` jumps."""

    sweeps: int = 1
    jumps: int = 0
    cycles: int = 1


def step_costs(target: Target, n_parts: int = 0) -> tuple[float, float]:
    """Rough seconds for a sweep and for a jump."""
    data, k = target.data, target.n_components
    one_pass = data.cost(k, target.form.diagonal)
    labels = 2e-9 * data.n * (1 if data.weights is None else 4 * k)
    sweep = one_pass + labels + k * 1e-9 * (400 + 15 * data.d**2 + data.d**3)
    if helps(target):
        sweep += 1e-9 * (SCANS + 1) * data.n * k * (20 + 0.1 * data.d**2)
    return sweep, 0.6 * one_pass + 1e-10 * (n_parts + 1) * target.size**2 + 2e-8 * target.size


def _draw_cost(target: Target, proposal: Proposal, plan: Plan) -> float:
    sweep, jump = step_costs(target, len(proposal.shares))
    rescoring = jump * bool(plan.sweeps and plan.jumps)
    return plan.cycles * (plan.sweeps * sweep + plan.jumps * jump + rescoring) + jump * (
        not plan.jumps
    )


@dataclass
class Chains:
    """Where each chain stands. Each has a generator of its own, so threads change nothing."""

    target: Target
    points: Array
    labels: Array
    rngs: list[np.random.Generator]
    threads: int
    progress: Progress | None = None
    spent: float = 0.0

    @classmethod
    def at(cls, target: Target, points: Array, rng: np.random.Generator, threads: int) -> "Chains":
        rngs = [
            np.random.default_rng(np.random.SFC64(s)) for s in rng.integers(2**63, size=len(points))
        ]
        return cls(target, points.copy(), identity(len(points), target.n_components), rngs, threads)

    def run(self, proposal: Proposal, plan: Plan, count: int, stage: str = "") -> Draws:
        target, n_chains = self.target, len(self.points)
        kept = np.empty((n_chains, count, target.size))
        labels = np.empty((n_chains, count, target.n_components), dtype=np.int64)
        density = np.empty((n_chains, count))
        cost = _draw_cost(target, proposal, plan)
        # A draw that is slow by itself is made in several calls, each overwriting the last.
        calls = min(int(cost / SLICE) + 1, plan.cycles)
        stride, accepted = int(SLICE / cost) + 1, 0

        def advance(job: tuple[int, slice]) -> int:
            c, span = job
            return run_chain(
                target.data.rows, target.model, proposal, self.rngs[c], self.points[c],
                self.labels[c], plan.sweeps, plan.jumps, plan.cycles // calls, target.state(),
                workspace(target.n_components, target.data.d), spare_for(target, proposal),
                clusters_for(target), kept[c, span], labels[c, span], density[c, span],
            )  # fmt: skip

        for first in range(0, count, stride):
            for _ in range(calls):
                jobs = [(c, slice(first, first + stride)) for c in range(n_chains)]
                if min(results := in_parallel(advance, jobs, self.threads)) < 0:
                    raise InputError(
                        "A covariance became too near singular to sample. Remove extreme outliers "
                        "or dependent columns, or give the columns' resolution."
                    )
                accepted += sum(results)
            if self.progress:
                self.progress(stage, min((first + stride) / count, 1.0))
        self.spent += cost * count * n_chains
        tried = n_chains * count * plan.cycles * plan.jumps
        settings = {
            "sweeps_per_draw": plan.sweeps * plan.cycles,
            "jumps_per_draw": plan.jumps * plan.cycles,
            "jump_acceptance": accepted / max(tried, 1),
        }
        mixtures, scales = target.constrain(kept.reshape(-1, target.size))
        permutations = labels.reshape(len(mixtures), -1)
        return Draws(n_chains, mixtures, scales, density.ravel(), permutations, {}, settings)

    def adapt(self, draws: Draws, optimum: Array, ess: float, rng: np.random.Generator) -> Proposal:
        """Fit the template and proposal to relabelled draws; move the chains into its region."""
        target, template = self.target, template_of(draws.mixtures)
        mixtures, scales = target.constrain(self.points)
        self.labels = permute(self.labels, region_order(mixtures, template))
        self.points = into_region(target, mixtures, scales, template)
        if target.size > MAX_COORDINATES:
            return without_jumps(template)
        points = into_region(target, draws.mixtures, draws.scales, template)
        points = points[np.isfinite(points[:, 0])]
        return fit_proposal(target, points, template, rng, optimum, ess)


def scout(
    target: Target,
    optima: Array,
    n_chains: int,
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None = None,
) -> tuple[Draws, Chains]:
    """Short Gibbs runs from each optimum: the draws of those that found mass, and chains there."""
    points = target.starts_at(optima)
    points = points[np.isfinite(points).all(axis=1)]
    points = np.resize(points, (max(len(points), n_chains), target.size))
    scouts = replace(Chains.at(target, points, rng, threads), progress=progress)
    plan = Plan(int(np.clip(0.002 / (step_costs(target)[0] * _SCOUT_DRAWS), 1, 4)))
    found = scouts.run(without_jumps(template_of(optima[:1])), plan, _SCOUT_DRAWS, "warming up")
    level = found.by_chain(found.density)[:, _SCOUT_DRAWS // 4 :].mean(axis=1)
    # Height is only a guide to mass: a lower mode may be the wider one.
    viable = np.flatnonzero(level > level.max() - 8 - np.sqrt(target.size))
    viable = viable[np.argsort(-level[viable], kind="stable")]
    kept = found.by_chain(np.arange(len(found.density)))[viable, _SCOUT_DRAWS // 4 :].ravel()
    parts = found.mixtures[kept], found.scales[kept], found.density[kept], found.permutations[kept]
    chosen = np.resize(viable, n_chains)
    chains = Chains.at(target, scouts.points[chosen], rng, threads)
    chains = replace(chains, labels=scouts.labels[chosen], progress=progress, spent=scouts.spent)
    return Draws(len(viable), *parts).relabelled(), chains


def _choose_plan(target: Target, proposal: Proposal, trial: Draws) -> Plan:
    """Share the time between sweeps and jumps by how often jumps are accepted."""
    if not len(proposal.shares):
        return Plan()
    sweep, jump = step_costs(target, len(proposal.shares))
    acceptance = trial.settings["jump_acceptance"]
    if acceptance > 0.08:
        return Plan(jumps=int(np.clip(0.7 / acceptance, 1, 4 if jump < 2e-5 else 2)))
    if acceptance > 0.01:
        return Plan(sweeps=max(1, round(jump / sweep)), jumps=1)
    return Plan(sweeps=int(np.clip(10 * jump / sweep, 1, 1000)), jumps=1)


def sample(
    target: Target,
    optima: Array,
    n_chains: int,
    n_draws: int,
    budget: float,
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None = None,
    starts: Array | None = None,
) -> Draws:
    """Relabelled draws. Chains start from the EM `optima` that hold mass, or from `starts`.

    A run that has not converged becomes warm-up for a longer, more thinned one, so the kept draws
    all come from one fixed Markov chain.
    """
    draws, chains = scout(target, optima, n_chains, rng, threads, progress)
    if starts is not None:
        chains.points = np.resize(target.starts_at(starts), chains.points.shape)
    scouted, quick = draws, step_costs(target)[1] < 2e-5
    proposal = chains.adapt(draws, optima[0], 1.0, rng)
    plan = Plan(jumps=bool(len(proposal.shares)) * (3 if quick else 1))
    draws = chains.run(proposal, plan, 500 if quick else 150, "tuning").relabelled()
    stage, per_draw, ess = "sampling", 0.0, 1.0
    while True:
        proposal = chains.adapt(_with_scouts(draws, scouted), optima[0], ess, rng)
        plan = _choose_plan(target, proposal, draws)
        if per_draw:
            plan = replace(
                plan, cycles=max(1, round(per_draw / _draw_cost(target, proposal, plan)))
            )
        elif plan.sweeps > 1:
            plan = Plan()  # jumps that so rarely succeed are worth trying only in a long run
        elif draws.settings["jump_acceptance"] > 0.5 and step_costs(target)[1] > _SLOW_JUMP:
            plan = Plan(sweeps=0, jumps=1)  # the proposal is near exact, and sweeps are dear
        draws = chains.run(proposal, plan, n_draws, stage).relabelled()
        per_draw, ess = _draw_cost(target, proposal, plan), draws.convergence.min_ess
        room = (budget - chains.spent) / (per_draw * n_draws * n_chains)
        # Thinning cannot give more effective draws than are kept.
        too_few = n_draws < 50 or (ess > 0.5 * len(draws.density) and ess < MIN_ESS)
        if draws.convergence.passed or too_few or room < 1.5:
            draws.settings["budget_spent"] = int(room < 1.5 and not draws.convergence.passed)
            return draws
        growth = float(np.clip(min(1200, n_draws * n_chains) / ess, 2, 4))
        per_draw, stage = (
            per_draw * (room if room < 2.5 * growth else growth),
            "sampling for longer",
        )


def _with_scouts(draws: Draws, scouted: Draws) -> Draws:
    """Keep a few scouts' draws, so that a mode the chains have not visited stays on offer."""
    chosen = scouted.thinned(len(draws.mixtures) // 6)
    extra = scouted.mixtures[chosen]
    order = region_order(extra, template_of(draws.mixtures))
    mixtures = np.concatenate([draws.mixtures, permute(extra, order)])
    return replace(
        draws, mixtures=mixtures, scales=np.vstack([draws.scales, scouted.scales[chosen]])
    )
