"""Short runs, each of which shows one mode of the posterior: where it lies, and how heavy it is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...em.core.arrays import Array
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Plan
from .chains import Chains
from .costs import sweep_cost
from .jumps import Proposal
from .proposal import normal_entropy
from .region import Template

_SETTINGS = SETTINGS.pilots


class Weighable(Protocol):
    @property
    def height(self) -> float: ...

    @property
    def end(self) -> Array: ...

    @property
    def rough_log_mass(self) -> float: ...


def enters(others: Array, points: Array) -> bool:
    """Whether any of the others lies in the ball that holds half of a pilot's later points."""
    earlier, later = np.array_split(points, 2)
    centre, sds = np.nanmean(earlier, axis=0), np.nanstd(points, axis=0) + 1e-100

    def distances(some: Array) -> Array:
        return np.square((some - centre) / sds).sum(axis=1)

    return bool((distances(others) <= np.nanmedian(distances(later))).any())


@dataclass(frozen=True, eq=False)
class Pilot:
    target: Target
    unknowns: Unknowns  # its draws after warm-up
    height: float  # their mean log density
    end: Array  # the chain's last point
    labels: Array  # and its own labels there

    @cached_property
    def _in_one_labelling(self) -> Parameters:
        mixtures = self.unknowns.mixtures
        return mixtures.take_components(Template.of(mixtures[-1:]).best_orders(mixtures))

    @property
    def mean(self) -> Parameters:
        return self._in_one_labelling.mean()

    @cached_property
    def _template(self) -> Template:
        return Template.of(self._in_one_labelling)

    @cached_property
    def _points(self) -> Array:
        return self._template.points_inside(self.target, self.unknowns)

    @cached_property
    def rough_log_mass(self) -> float:
        """The log mass of a mode is its mean log density plus its entropy."""
        return self.height + normal_entropy(self._points, self.target.blocks.coordinate_groups())

    def is_entered_by(self, others: Unknowns) -> bool:
        step = max(len(others.mixtures) // _SETTINGS.first_glance, 1)
        for some in (others.at(slice(None, None, each)) for each in dict.fromkeys((step, 1))):
            if enters(self._template.points_inside(self.target, some), self._points):
                return True
        return False


def pilots_from(
    chains: Chains, template: Template, proposal: Proposal, plan: Plan, stage: str
) -> list[Pilot]:
    draws = chains.run(template, proposal, plan, _SETTINGS.draws, stage)
    warm = draws.by_chain(np.arange(len(draws)))[:, _SETTINGS.warm_up :]
    return [
        Pilot(chains.target, draws.unknowns.at(own), draws.log_density[own].mean(), end, labels)
        for own, end, labels in zip(warm, chains.points, chains.labels, strict=True)
    ]


def by_sweeps_alone(chains: Chains, reference: Parameters) -> list[Pilot]:
    """In the region of a reference mixture."""
    thinning = _SETTINGS.seconds / (sweep_cost(chains.target) * _SETTINGS.draws)
    plan = Plan(sweeps=int(np.clip(thinning, 1, _SETTINGS.most_thinning)))
    return pilots_from(chains, Template.of(reference[None]), Proposal.none(), plan, "warming up")


def could_hold_mass[P: Weighable](pilots: list[P]) -> list[P]:
    """All but those that trail far behind the highest, both in height and in rough mass.

    Neither is enough alone: a low mode may be a wide one, and a pilot that wanders looks too wide.
    """
    root_size = np.sqrt(len(pilots[0].end))
    margin = _SETTINGS.margin + _SETTINGS.margin_per_root_coordinate * root_size
    least_height = max(pilot.height for pilot in pilots) - margin
    high = [pilot for pilot in pilots if pilot.height >= least_height]
    if len(high) == len(pilots):
        return high
    least_mass = np.median([pilot.rough_log_mass for pilot in high]) - margin
    return [pilot for pilot in pilots if pilot in high or pilot.rough_log_mass >= least_mass]
