"""What every parameter block offers to Python, and the values that blocks work on."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.mixture.parameters import Parameters

COMPONENT, FEATURE, FEATURE_BIS = "component", "feature", "feature_bis"


class Unknowns(NamedTuple):
    """A value of every block, or a stack of them, in standardised units."""

    mixtures: Parameters
    scales: Array  # the diagonal of the learned scale; empty where it is fixed

    def at(self, index: Any) -> Unknowns:
        return Unknowns(self.mixtures[index], self.scales[index])

    def take_components(self, order: Array) -> Unknowns:
        return Unknowns(self.mixtures.take_components(order), self.scales)

    @classmethod
    def join(cls, parts: Sequence[Unknowns]) -> Unknowns:
        mixtures, scales = zip(*parts, strict=True)
        return cls(Parameters.join(mixtures), np.concatenate(scales))


class Variable(NamedTuple):
    """As a trace holds it, in the user's units."""

    dims: tuple[str, ...]  # apart from those of the stack
    values: Array


class Block(Protocol):
    @property
    def size(self) -> int:
        """How many unconstrained coordinates it has."""

    @property
    def log_constant(self) -> float:
        """What its compiled `log_prior` leaves out, apart from any truncation by the floor."""

    def coordinate_groups(self) -> Array:
        """A number for each coordinate. Given the labels, groups are nearly independent."""

    def variables(self, unknowns: Unknowns, scaling: Scaling) -> dict[str, Variable]:
        """Its variables in a trace, under the names that its PyMC form gives them."""

    def pymc_form(self, scaling: Scaling, earlier: dict[str, Any]) -> Any:
        """Create it in the open PyMC model. `earlier` holds the blocks made so far, by name."""
