"""One chain on a PyMC model: PyMC's NUTS within a mode, and Metropolis jumps between modes.

Both leave the model's own density unchanged. NUTS runs in the chain's own labelling, and may switch
labels as it would anywhere. Under an exchangeable prior, one proposal serves every labelling: the
point is permuted into one labelling's region, jumps within it, and is permuted back.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiag, QuadPotentialFull

from ...em.core.arrays import Array
from ...em.mixture.parameters import Components, Parameters
from ..core.settings import SETTINGS
from ..mcmc.jumps import Proposal, jump_scratch, log_proposals_at
from ..mcmc.region import Template, order_of_one, region_scratch
from ..posterior.target import Target
from .compiled import CompiledModel
from .symmetry import Symmetry

_SETTINGS = SETTINGS.nuts


@dataclass(frozen=True, eq=False)
class Space:
    """A model's points, with what is needed to compare their labellings."""

    compiled: CompiledModel
    target: Target  # the same rows, whose units and costs are borrowed
    symmetry: Symmetry | None

    @property
    def is_exchangeable(self) -> bool:
        return self.symmetry is not None and self.symmetry.is_exchangeable

    def standardised(self, mixtures: Components) -> Parameters:
        return Parameters.from_user_units(self.target.spec, self.target.data.scaling, mixtures)

    def mixtures_at(self, points: Array) -> Parameters:
        return self.standardised(self.compiled.values_at(points)[0])

    def permuted(self, points: Array, order: Array) -> Array:
        """To points of the same density. So where the prior tells labels apart, nothing moves."""
        if self.symmetry is None or not self.is_exchangeable:
            return points
        if order.ndim == 1:
            return self.symmetry.permuted(points, order)
        return self.symmetry.each_permuted(points, order)


class Moves(NamedTuple):
    """A draw is kept after `cycles` cycles of one NUTS step and `jumps` jumps."""

    covariance: Array  # NUTS's inverse mass matrix, within the template's region
    template: Template | None = None
    proposal: Proposal = Proposal.none()
    jumps: int = 0
    cycles: int = 1
    target_accept: float = _SETTINGS.target_accepts[0]
    tree_depth: int = 10


class Run(NamedTuple):
    points: Array  # in the chain's own labelling
    statistics: dict[str, Array]
    n_gradients: int
    n_jumps: int
    n_accepted: int
    gradients_per_cycle: float


class Chain:
    def __init__(self, space: Space, point: Array, rng: np.random.Generator) -> None:
        self.space, self.point = space, point.copy()
        self.rng = np.random.default_rng(rng.integers(2**63))
        self._scratch = region_scratch(space.target.spec.layout)
        self.height = space.compiled.log_density(point)
        self.step_size = 0.5 / space.compiled.size**0.25

    def _order_into_region(self, point: Array, moves: Moves) -> Array:
        if moves.template is None or not self.space.is_exchangeable:
            return np.arange(self.space.target.spec.n_components)
        order_of_one(*self.space.compiled.mixture_at(point), self._template, self._scratch)
        return self._scratch.order.copy()

    def _nuts_for(self, moves: Moves) -> Any:
        compiled, back = self.space.compiled, np.argsort(self._order_into_region(self.point, moves))
        covariance = self.space.permuted(self.space.permuted(moves.covariance, back).T, back)
        if compiled.size <= _SETTINGS.dense_coordinates:
            potential = QuadPotentialFull(covariance, rng=self.rng)
        else:
            potential = QuadPotentialDiag(covariance.diagonal().copy(), rng=self.rng)
        return pm.NUTS(
            model=compiled.model,
            logp_dlogp_func=compiled.with_gradient,
            initial_point=compiled.initial_values,
            potential=potential,
            step_scale=self.step_size * compiled.size**0.25,
            target_accept=moves.target_accept,
            max_treedepth=moves.tree_depth,
            early_max_treedepth=_SETTINGS.pilot_tree_depth,
            rng=self.rng.spawn(1)[0],
        )

    def _jump(self, moves: Moves) -> int:
        """Returns how many jumps were accepted."""
        space, order = self.space, self._order_into_region(self.point, moves)
        points = np.empty((moves.jumps + 1, len(self.point)))
        log_proposed = np.empty(moves.jumps + 1)
        points[0] = space.permuted(self.point[None], order)
        scratch = jump_scratch(moves.proposal, len(self.point))
        log_proposals_at(moves.proposal, scratch, self.rng, 1, points, log_proposed)
        present, n_accepted = 0, 0
        for s, allowance in enumerate(self.rng.exponential(size=moves.jumps), start=1):
            height = space.compiled.log_density(points[s])
            gain = height - log_proposed[s] - self.height + log_proposed[present]
            if gain > -allowance and (np.diff(self._order_into_region(points[s], moves)) > 0).all():
                present, self.height, n_accepted = s, height, n_accepted + 1
        if present:
            self.point = space.permuted(points[present][None], np.argsort(order))[0]
        return n_accepted

    @np.errstate(all="ignore")  # trajectories and candidates may overflow; both are then refused
    def run(self, moves: Moves, n_draws: int, report: Any = lambda done: None) -> Run:
        """The step size is tuned first, in draws that are not kept."""
        if moves.template is not None:
            self._template = moves.template.in_user_units(self.space.target.data.scaling)
        nuts, compiled = self._nuts_for(moves), self.space.compiled
        points, n_gradients, n_jumps, n_accepted = np.empty((n_draws, compiled.size)), 0, 0, 0
        statistics = {name: np.zeros(n_draws) for name in ("lp", "step_size", "energy")}
        statistics |= {"diverging": np.zeros(n_draws, bool), "n_steps": np.zeros(n_draws, int)}
        for s in range(-_SETTINGS.step_tuning, n_draws):
            if s == 0:
                nuts.stop_tuning()
            for _ in range(moves.cycles if s >= 0 else 1):
                end, (step,) = nuts.astep(compiled.raveled(self.point))
                self.point, self.height = end.data, float(step["model_logp"])
                n_gradients += step["tree_size"] + 1
                if moves.jumps:
                    n_jumps, n_accepted = n_jumps + moves.jumps, n_accepted + self._jump(moves)
                if s >= 0:
                    statistics["diverging"][s] |= step["diverging"]
                    statistics["n_steps"][s] += step["tree_size"]
            if s >= 0:
                points[s], statistics["lp"][s] = self.point, self.height
                statistics["energy"][s], statistics["step_size"][s] = step["energy"], nuts.step_size
                report(s + 1)
        self.step_size = float(nuts.step_size)
        per_cycle = statistics["n_steps"].mean() / moves.cycles
        return Run(points, statistics, n_gradients, n_jumps, n_accepted, per_cycle)
