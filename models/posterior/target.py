"""The distribution to be sampled: a table, a model and a prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.data.observations import Observations
from ...em.mixture.feasibility import check_distinct_rows
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ...em.search.powers import fit_model
from ...em.search.problem import Problem
from ..blocks import joint
from ..blocks.interface import Unknowns, Variable
from ..core.settings import SETTINGS
from .counted_rows import as_counted_rows, write_out
from .prior import Prior, blocks_of


@dataclass(frozen=True, eq=False)
class Target:
    data: Observations
    spec: Specification
    prior: Prior  # completed

    @classmethod
    def of(cls, data: Observations, spec: Specification, prior: Prior | None) -> Target:
        if not isinstance(prior, Prior | None):
            raise InputError(
                f"prior is {prior!r}. Give a Prior. For other priors, give a function of "
                "yours to build_model, and its model to sample_mixture or to compare(model=)."
            )
        data, spec = as_counted_rows(data), spec.for_posterior()
        check_distinct_rows(data, spec.n_components)
        return cls(
            data.suited_to(spec.form, spec.parts.noise),
            spec,
            (prior or Prior()).completed(data.values),
        )

    @classmethod
    def for_given(cls, data: Observations, spec: Specification) -> Target:
        """For draws from a user's own model. The default prior stands by, to compare them with."""
        return replace(cls.of(data, spec.containing_posterior(), None), spec=spec)

    @classmethod
    def at_best_powers(
        cls, data: Observations, spec: Specification, prior: Prior | None, context: Context
    ) -> Target:
        """The posterior is conditional on the powers that maximise the likelihood."""
        if spec.parts.n_powers:
            problem = Problem.of(data, spec.for_posterior())
            data = fit_model(problem, context).problem.data
        return cls.of(data, spec, prior)

    def with_prior(self, prior: Prior) -> Target:
        return replace(self, prior=prior.completed(self.data.values))

    def with_components(self, n_components: int) -> Target:
        return replace(self, spec=self.spec.with_components(n_components))

    @staticmethod
    def rows_of(data: Observations) -> Array:
        """The modelled rows in order, with counts written out and empty rows dropped."""
        data = as_counted_rows(data).in_input_order()
        if data.row_weights is None or data.sampling_weights:
            return data.values
        return write_out(data.values, data.row_weights)

    def observed_rows(self) -> Array:
        return self.rows_of(self.data)

    def predictor(self, stack: Parameters, threads: int = 1) -> Predictor:
        return Predictor(stack, self.data.scaling, self.data.names, threads)

    @cached_property
    def blocks(self) -> joint.Blocks:
        return blocks_of(self.prior, self.spec, self.data)

    @cached_property
    def size(self) -> int:
        """How many unconstrained coordinates there are."""
        return self.blocks.size

    @cached_property
    def log_constant(self) -> float:
        """What the compiled log density leaves out, in standardised units."""
        return self.blocks.log_constant

    def constrain(self, points: Array) -> Unknowns:
        vectors = np.empty((len(points), self.spec.layout.size))
        scales = np.empty((len(points), self.blocks.scale.size))
        points, state = np.ascontiguousarray(points), joint.new_state(self.blocks)
        joint.constrain_each(self.blocks, points, state, vectors, scales)
        return Unknowns(Parameters(self.spec, vectors), scales)

    def unconstrain(self, unknowns: Unknowns) -> Array:
        """A mixture that is not above the floor gets NaN as its first coordinate."""
        vectors, scales = map(np.ascontiguousarray, (unknowns.mixtures.vector, unknowns.scales))
        points, state = np.empty((len(vectors), self.size)), joint.new_state(self.blocks)
        joint.unconstrain_each(self.blocks, vectors, scales, state, points)
        return points

    def log_prior(self, mixtures: Parameters) -> Array:
        """For comparing priors: up to a constant, and with any learned scale integrated out.

        It is a density in the coordinates, which are the same under every prior.
        """
        vectors, out = np.ascontiguousarray(mixtures.vector), np.empty(len(mixtures))
        scratch = joint.new_state(self.blocks), np.empty(self.size)
        joint.log_prior_without_scale(self.blocks, vectors, *scratch, out)
        return out

    def points_near(self, optima: Parameters) -> Array:
        """Starts near EM optima: clear of the floor, and with a scale that suits them."""
        settings, blocks, mixtures = SETTINGS.starting, self.blocks, optima.copy()
        diagonal = np.diag_indices(self.spec.n_columns)
        mixtures.covariances[..., *diagonal] += settings.above_floor * self.data.floor**2
        mixtures.covariances[..., *diagonal] *= 1 + 1e-9  # where the floor is lost in rounding
        mixtures.weights[...] = np.maximum(mixtures.weights, settings.least_weight)
        if self.spec.n_nus:
            mixtures.tails[...] = 1 / np.clip(mixtures.nu, *settings.nu_range)[..., None]
        mixtures.shared[...] = np.maximum(mixtures.shared, 0.5 / self.data.total_weight)
        precisions = np.linalg.inv(mixtures.covariances).diagonal(axis1=-2, axis2=-1)
        scales = blocks.covariances.dof / precisions.mean(axis=1)[:, : blocks.scale.size]
        return self.unconstrain(Unknowns(mixtures, scales))

    def variables(self, unknowns: Unknowns) -> dict[str, Variable]:
        """The PyMC model's variables, in the user's units."""
        found: dict[str, Variable] = {}
        for block in self.blocks.in_coordinate_order():
            found |= block.variables(unknowns, self.data.scaling)
        return found

    def read_others(self, variables: Any, mixtures: Parameters) -> None:
        """Give the mixtures the nu and the noise weight that these variables hold."""
        if self.spec.n_nus:
            mixtures.tails[...] = 1 / np.reshape(
                np.asarray(variables["nu"]), (len(mixtures), -1, 1)
            )
        if self.spec.parts.noise:
            mixtures.shared[...] = np.reshape(np.asarray(variables["noise_weight"]), (-1, 1))

    def from_variables(self, posterior: Any) -> Unknowns:
        """From a trace's posterior group, with all chains end to end."""
        arrays = (np.concatenate(posterior[name].values) for name in Components._fields)
        mixtures = Parameters.from_user_units(self.spec, self.data.scaling, Components(*arrays))
        self.read_others(posterior, mixtures)
        scales = self.blocks.scale.from_variables(posterior, len(mixtures), self.data.scaling)
        return Unknowns(mixtures, scales)
