"""Several chains, run side by side on threads."""

from dataclasses import dataclass

import numpy as np

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.core.threads import TIME_SLICE, in_parallel
from ..core.assignment import identity, permute
from ..posterior.target import Target
from .chain import SINGULAR, Density, MoveScratch, Plan, run_chain
from .costs import draw_cost
from .draws import Draws
from .jumps import Proposal
from .region import Template


@dataclass
class Chains:
    """Where each chain stands. Each has a generator of its own, so threads change nothing."""

    target: Target
    context: Context
    points: Array
    labels: Array  # each chain's own label for each component
    rngs: list[np.random.Generator]
    spent: float = 0.0  # nominal seconds

    @classmethod
    def at(cls, target: Target, points: Array, context: Context) -> Chains:
        seeds = context.rng.integers(2**63, size=len(points))
        rngs = [np.random.default_rng(np.random.SFC64(seed)) for seed in seeds]
        labels = identity(len(points), target.spec.n_components)
        return cls(target, context, points.copy(), labels, rngs)

    def move_into(self, template: Template) -> None:
        """Permute each chain into a new template's region."""
        unknowns = self.target.constrain(self.points)
        orders = template.best_orders(unknowns.mixtures)
        self.labels = permute(self.labels, orders)
        self.points = self.target.unconstrain(unknowns.take_components(orders))

    def run(
        self, template: Template, proposal: Proposal, plan: Plan, n_draws: int, stage: str = ""
    ) -> Draws:
        target, n_chains = self.target, len(self.points)
        points = np.empty((n_chains, n_draws, target.size))
        labels = np.empty((n_chains, n_draws, target.spec.n_components), dtype=np.int64)
        log_density = np.empty((n_chains, n_draws))
        densities = [Density.of(target, template) for _ in range(n_chains)]
        scratches = [MoveScratch.of(target, proposal) for _ in range(n_chains)]
        cost = draw_cost(target, proposal.n_terms, plan)
        draws_per_call = int(TIME_SLICE / cost) + 1
        # A draw that is slow by itself is made in several calls, each overwriting the last.
        calls_per_draw = min(int(cost / TIME_SLICE) + 1, plan.cycles)
        shares = np.array_split(np.arange(plan.cycles), calls_per_draw)
        parts = [Plan(int(plan.sweeps), int(plan.jumps), len(share)) for share in shares]

        def advance(job: tuple[int, slice, Plan]) -> int:
            c, span, part = job
            position = self.rngs[c], self.points[c], self.labels[c]
            kept = points[c, span], labels[c, span], log_density[c, span]
            return run_chain(densities[c], proposal, part, scratches[c], *position, *kept)

        n_accepted = 0
        for first in range(0, n_draws, draws_per_call):
            for part in parts:
                jobs = [(c, slice(first, first + draws_per_call), part) for c in range(n_chains)]
                results = in_parallel(advance, jobs, self.context.threads)
                if SINGULAR in results:
                    raise InputError(
                        "A covariance became too near singular to sample. Remove extreme outliers "
                        "or dependent columns, or give the columns' resolution."
                    )
                n_accepted += sum(results)
            self.context.report(stage, min((first + draws_per_call) / n_draws, 1.0))

        self.spent += cost * n_draws * n_chains
        n_jumps = n_chains * n_draws * plan.cycles * plan.jumps
        return Draws(
            n_chains,
            target.constrain(points.reshape(-1, target.size)),
            log_density.ravel() + target.log_constant,
            labels.reshape(n_chains * n_draws, -1),
            tuning={
                "sweeps_per_draw": plan.sweeps * plan.cycles,
                "jumps_per_draw": plan.jumps * plan.cycles,
                "jump_acceptance": n_accepted / max(n_jumps, 1),
            },
        )
