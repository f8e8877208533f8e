"""One labelling's region of the parameter space.

The posterior is the same under all K! labellings, so chains and proposals work in just one: where
leaving the labels alone is the best match to a fixed template. The cost of matching a component to
a template's is the sum of ((feature - centre) / sd)^2 over its means, log variances and log weight.
"""

import math
from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.data.scaling import Scaling
from ...em.kernels.compiler import Indices, Matrix, Stack, Vector, kernel, routine
from ...em.kernels.layout import Layout, matrices, permute_components
from ...em.kernels.linalg import copy
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.assignment import AssignmentScratch, assign, assign_all, assignment_scratch
from ..posterior.target import Target


def _features(mixtures: Parameters) -> Array:
    logs = np.log(mixtures.variances), np.log(mixtures.weights)[..., None]
    return np.concatenate([mixtures.means, *logs], axis=-1)


class Template(NamedTuple):
    """Each is (component, feature)."""

    centres: Matrix
    inverse_sds: Matrix

    @classmethod
    def of(cls, mixtures: Parameters) -> Template:
        """From draws that share one labelling. A lone mixture supplies its own sds."""
        features = _features(mixtures)
        sds = features.std(axis=0)
        if len(mixtures) == 1:
            sds = np.ones_like(sds)
            sds[:, : mixtures.spec.n_columns] = np.sqrt(mixtures.variances[0])
        centres, inverse_sds = features.mean(axis=0), 1 / np.maximum(sds, 1e-50)
        return cls(np.ascontiguousarray(centres), np.ascontiguousarray(inverse_sds))

    def in_user_units(self, scaling: Scaling) -> Template:
        d, centres, inverse_sds = len(scaling.spread), self.centres.copy(), self.inverse_sds.copy()
        centres[:, :d] = scaling.unstandardise(centres[:, :d])
        centres[:, d:-1] += 2 * np.log(scaling.spread)
        inverse_sds[:, :d] /= scaling.spread
        return Template(centres, inverse_sds)

    def best_orders(self, mixtures: Parameters) -> Array:
        """The permutations that bring each mixture into the region."""
        features = _features(mixtures)
        costs = [
            np.square((features - centre) * inverse_sd).sum(axis=-1)
            for centre, inverse_sd in zip(self.centres, self.inverse_sds, strict=True)
        ]
        return assign_all(np.stack(costs, axis=1))[0]

    def points_inside(self, target: Target, unknowns: Unknowns) -> Array:
        return target.unconstrain(unknowns.take_components(self.best_orders(unknowns.mixtures)))


class RegionScratch(NamedTuple):
    cost: Matrix
    order: Indices
    unpermuted: Vector
    assignment: AssignmentScratch


def region_scratch(layout: Layout) -> RegionScratch:
    n = layout.n_components
    order = np.zeros(n, dtype=np.int64)
    return RegionScratch(np.zeros((n, n)), order, np.zeros(layout.size), assignment_scratch(n))


@routine
def is_inside(components: Stack, template: Template, scratch: RegionScratch) -> bool:
    """Also leaves the best order of the components in `scratch.order`."""
    n_components, d = len(components), components.shape[1] - 1
    for old in range(n_components):
        for new in range(n_components):
            scratch.cost[new, old] = 0.0
        for f in range(2 * d + 1):
            # The weight ends the diagonal, after the variances.
            value = components[old, d, f] if f < d else math.log(components[old, f - d, f - d])
            for new in range(n_components):
                gap = (value - template.centres[new, f]) * template.inverse_sds[new, f]
                scratch.cost[new, old] += gap**2
    assign(scratch.cost, scratch.order, scratch.assignment)
    unchanged = True
    for k in range(n_components):
        unchanged = unchanged and scratch.order[k] == k
    return unchanged


@kernel
def order_of_one(
    weights: Array, means: Array, covariances: Array, template: Template, scratch: RegionScratch
) -> None:
    """As `Template.best_orders`, at a small part of its cost for one mixture."""
    n_components, d = means.shape
    components = scratch.unpermuted[: n_components * (d + 1) ** 2].reshape(-1, d + 1, d + 1)
    for k in range(n_components):
        components[k, d, d] = weights[k]
        for j in range(d):
            components[k, d, j], components[k, j, j] = means[k, j], covariances[k, j, j]
    is_inside(components, template, scratch)


@routine
def bring_inside(
    parameters: Vector, layout: Layout, template: Template, scratch: RegionScratch, labels: Indices
) -> bool:
    """Permute the components, and the chain's own labels for them. True if they had to move."""
    components, order = matrices(parameters, layout), scratch.order
    if is_inside(components, template, scratch):
        return False
    copy(parameters, scratch.unpermuted)
    permute_components(scratch.unpermuted, order, layout, parameters)
    for k in range(layout.n_components):
        order[k] = labels[order[k]]
    for k in range(layout.n_components):
        labels[k] = order[k]
    return True
