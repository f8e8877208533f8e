"""Short NUTS runs from each promising start, which show a PyMC model's modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.mixture.parameters import Components, Parameters
from ...em.search.optima import separations, signatures
from ..core.settings import SETTINGS
from ..labels.by_parameters import by_clustering
from ..labels.methods import gaussian_features
from ..mcmc.modes import Modes
from ..mcmc.pilots import enters
from ..mcmc.proposal import normal_entropy
from .chain import Chain, Moves, Run, Space
from .compiled import CompiledModel
from .starts import (
    Start,
    covariance_from_curvature,
    density_gap,
    in_each_likely_labelling,
    start_at,
)
from .symmetry import find_symmetry

_SETTINGS = SETTINGS.model_starts


@dataclass(frozen=True, eq=False)
class ModelPilot:
    space: Space
    chain: Chain
    run: Run

    @property
    def height(self) -> float:
        return float(self.run.statistics["lp"].mean())

    @property
    def end(self) -> Array:
        return self.run.points[-1]

    @cached_property
    def mixtures(self) -> Parameters:
        return self.space.mixtures_at(self.run.points)

    @cached_property
    def rough_log_mass(self) -> float:
        points = self.space.permuted(
            self.run.points, by_clustering(gaussian_features(self.mixtures))
        )
        return self.height + normal_entropy(points, self.space.compiled.variable_of_coordinate)


def _other_mixtures(modes: Modes) -> Parameters:
    """The middle of each mode under the default prior, and EM's likeliest optima."""
    target, optima = modes.target, modes.optima
    lowest = optima.runs.log_likelihood[0] - SETTINGS.starting.likelihood_gap - target.size / 2
    likely = ~optima.spurious & (optima.runs.log_likelihood > lowest)
    is_own = (separations(signatures(optima.problem, optima.runs), modes.of_own_starts) <= 1).any(1)
    points = target.points_near(optima.parameters[likely & ~is_own][: _SETTINGS.other_optima])
    lifted = target.constrain(points[np.isfinite(points).all(axis=1)]).mixtures
    return Parameters.join([*(pilot.mean for pilot in modes.distinct), lifted])


def _each(mixtures: Parameters, modes: Modes) -> list[Components]:
    stack = mixtures.in_user_units(modes.target.data.scaling)
    return [stack.at(s) for s in range(len(mixtures))]


def pilot_from(space: Space, start: Start, rng: np.random.Generator) -> ModelPilot:
    chain, settings = Chain(space, start.point, rng), SETTINGS.nuts
    covariance = covariance_from_curvature(space.compiled, start)
    moves = Moves(covariance, tree_depth=settings.pilot_tree_depth)
    return ModelPilot(space, chain, chain.run(moves, settings.pilot_draws))


def find_pilots(compiled: CompiledModel, modes: Modes) -> tuple[list[ModelPilot], bool]:
    """Under an exchangeable prior the chains' own come first. Also whether none was left out."""
    rng, own, others = modes.context.rng, modes.own_starts, _other_mixtures(modes)
    starts = [start_at(compiled, mixture) for mixture in _each(own, modes)]
    middle = max(starts, key=lambda start: start.height)
    nearby = middle.point + 0.1 * middle.units * rng.standard_normal((3, compiled.size))
    space, is_complete = Space(compiled, modes.target, find_symmetry(compiled, nearby)), True

    more: list[Start] = []
    if space.is_exchangeable:
        more = [start_at(compiled, mixture) for mixture in _each(others, modes)]
    else:
        starts = []
        for mixture in _each(Parameters.join([own[:1], others]), modes):
            found, were_all_tried = in_each_likely_labelling(compiled, mixture)
            more, is_complete = more + found, is_complete and were_all_tried
    highest = max(start.height for start in starts + more)
    if highest == -np.inf:
        raise InputError(
            "The model's log density is not finite at any of EM's optima. Check that its priors "
            "allow the data's means and spreads; model.debug() names the variable at fault."
        )
    more = [start for start in more if start.height > highest - density_gap(compiled)]
    more.sort(key=lambda start: -start.height)

    modes.context.report("warming up")
    pilots = [pilot_from(space, start, rng) for start in starts if start.height > -np.inf]
    most = len(pilots) + _SETTINGS.most_pilots
    for start in more:
        if any(enters(start.point[None], pilot.run.points) for pilot in pilots):
            continue
        if len(pilots) == most:
            return pilots, False
        pilots.append(pilot_from(space, start, rng))
    return pilots, is_complete and not modes.more_may_exist
