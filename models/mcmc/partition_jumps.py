"""A proposal for the whole partition of the rows, which crosses between modes in many columns.

There a proposal for the parameters is never accepted, but most rows are sure of their component
within a mode. So each term of this proposal labels every row independently, by its mean
memberships r in one mode. A partition's chance must not depend on how its clusters are numbered.
Each term therefore offers only the numbering that suits it best, and

    q(partition) = the mean over terms of  max over numberings z of  prod_i r[i, z_i]

A learned scale differs between modes too, so each term also draws it, from Gamma densities.
"""

import math
from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import Indices, Matrix, Random, Stack, routine
from ...em.mixture.likelihood import evaluate_rows
from ...em.mixture.parameters import Parameters
from ..blocks.interface import Unknowns
from ..core.assignment import AssignmentScratch, assign, assignment_scratch
from ..core.settings import SETTINGS
from ..core.variates import draw_category, draw_gamma
from ..posterior.target import Target

_SETTINGS = SETTINGS.partition_jumps


class PartitionTerms(NamedTuple):
    memberships: Stack  # (term, row, component)
    log_memberships: Stack
    scale_shape: float
    scale_rates: Matrix  # (term, column); there are no columns where the scale is fixed

    @classmethod
    def of(cls, target: Target, stacks: list[Unknowns]) -> PartitionTerms:
        """One for each stack of draws. It leaves every row a small chance of any label."""
        stray, scale = _SETTINGS.stray_rows / target.data.n_held, target.blocks.scale
        memberships = np.array([_mean_memberships(target, stack.mixtures) for stack in stacks])
        memberships = (1 - stray) * memberships + stray / target.spec.n_components
        memberships = np.ascontiguousarray(memberships)
        shape = _SETTINGS.share_of_scale_shape * (scale.shape + scale.determinant_power)
        rates = shape / np.array([stack.scales.mean(axis=0) for stack in stacks])
        return cls(memberships, np.log(memberships), shape, rates)

    @classmethod
    def none(cls) -> PartitionTerms:
        return cls(np.zeros((0, 0, 0)), np.zeros((0, 0, 0)), 1.0, np.zeros((0, 0)))


def _mean_memberships(target: Target, stack: Parameters) -> Array:
    chunks = evaluate_rows(target.data.rows, stack[:: len(stack) // _SETTINGS.draws + 1])
    return np.hstack([chunk.membership.mean(axis=0) for chunk in chunks]).T


class PartitionProposal(NamedTuple):
    """The terms, with one chain's scratch memory."""

    terms: PartitionTerms
    cost: Matrix
    order: Indices
    assignment: AssignmentScratch

    @classmethod
    def of(cls, terms: PartitionTerms, n_components: int) -> PartitionProposal:
        cost, order = np.zeros((n_components, n_components)), np.zeros(n_components, dtype=np.int64)
        return cls(terms, cost, order, assignment_scratch(n_components))


@routine
def _log_chance_under(proposal: PartitionProposal, term: int, labels: Indices) -> float:
    """Of the best numbering, which it leaves in `proposal.order`."""
    cost, n_components = proposal.cost, len(proposal.order)
    for new in range(n_components):
        for old in range(n_components):
            cost[new, old] = 0.0
    for r in range(len(labels)):
        for new in range(n_components):
            cost[new, labels[r]] -= proposal.terms.log_memberships[term, r, new]
    assign(cost, proposal.order, proposal.assignment)
    result = 0.0
    for new in range(n_components):
        result -= cost[new, proposal.order[new]]
    return result


@routine
def log_chance(proposal: PartitionProposal, labels: Indices, scale: Matrix) -> float:
    """log q of a partition and of the log of the scale, up to a constant."""
    largest, total, rates = -np.inf, 0.0, proposal.terms.scale_rates
    for term in range(len(proposal.terms.memberships)):
        value = _log_chance_under(proposal, term, labels)
        for j in range(rates.shape[1]):
            in_units = rates[term, j] * scale[j, j]
            value += proposal.terms.scale_shape * math.log(in_units) - in_units
        if value > largest:
            largest, total = value, total * math.exp(largest - value) + 1.0
        else:
            total += math.exp(value - largest)
    return largest + math.log(total)


@routine
def propose_partition(
    proposal: PartitionProposal, labels: Indices, scale: Matrix, rng: Random
) -> bool:
    """False if the labels came out in a numbering that their term does not offer."""
    term = int(rng.random() * len(proposal.terms.memberships))
    for r in range(len(labels)):
        labels[r] = draw_category(rng, proposal.terms.memberships[term, r])
    for j in range(proposal.terms.scale_rates.shape[1]):
        scale[j, j] = (
            draw_gamma(rng, proposal.terms.scale_shape) / proposal.terms.scale_rates[term, j]
        )
    _log_chance_under(proposal, term, labels)
    unchanged = True
    for k in range(len(proposal.order)):
        unchanged = unchanged and proposal.order[k] == k
    return unchanged
