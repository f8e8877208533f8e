"""One Markov chain, in compiled code: cycles of Gibbs sweeps, walks and jumps.

The chain stays in one labelling's region. A sweep that leaves it is permuted back, and the
permutation is recorded; a jump that leaves it is refused.
"""

import math
from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.block import Rows, Workspace, workspace
from ...em.kernels.compiler import Indices, Random, Vector, kernel, routine
from ...em.kernels.components import factorise
from ...em.kernels.layout import matrices
from ...em.kernels.linalg import copy
from ...em.kernels.passes import run_pass
from ..blocks.joint import (
    Blocks,
    GibbsScratch,
    State,
    constrain,
    gibbs_scratch,
    gibbs_steps,
    log_prior,
    new_state,
    unconstrain,
)
from ..core.variates import accept
from ..posterior.target import Target
from .collapsed import Clusters, clusters_for, collapsed_move
from .gibbs import draw_moments
from .jumps import JumpScratch, Proposal, jump_scratch, log_proposal, propose
from .latent import draw_latent
from .region import RegionScratch, Template, bring_inside, is_inside, region_scratch
from .walks import n_walks, slow_coordinates, walk

SINGULAR = -1


class Plan(NamedTuple):
    """A draw is kept after `cycles` cycles of `sweeps` Gibbs sweeps and then `jumps` jumps."""

    sweeps: int = 1
    jumps: int = 0
    cycles: int = 1


class Density(NamedTuple):
    """All that is needed to evaluate the posterior within a region. Each chain has its own."""

    rows: Rows
    blocks: Blocks
    template: Template
    state: State
    work: Workspace
    region: RegionScratch

    @classmethod
    def of(cls, target: Target, template: Template) -> Density:
        blocks, layout = target.blocks, target.spec.layout
        scratch = new_state(blocks), workspace(layout), region_scratch(layout)
        return cls(target.data.rows, blocks, template, *scratch)


class MoveScratch(NamedTuple):
    gibbs: GibbsScratch
    clusters: Clusters
    jump: JumpScratch
    slow: Indices  # the coordinates that walk
    n_walks: int  # in each cycle
    walks_whole: bool

    @classmethod
    def of(cls, target: Target, proposal: Proposal) -> MoveScratch:
        if target.spec.layout.student or target.data.scaling.limits is not None:
            draw_latent.prepare()
        gibbs = gibbs_scratch(target.spec.layout)
        clusters, jump = (
            clusters_for(target, proposal.partitions),
            jump_scratch(proposal, target.size),
        )
        walks = slow_coordinates(target), n_walks(target), target.data.sampling_weights
        return cls(gibbs, clusters, jump, *walks)


@routine
def _log_posterior(
    rows: Rows, blocks: Blocks, state: State, work: Workspace, point: Vector
) -> float:
    """Prior times likelihood, less the prior's constant. `state` must match `point`."""
    no_moments = state.factors[:0]
    log_likelihood = run_pass(rows, 0, rows.length, state.factors, blocks.layout, work, no_moments)
    return log_likelihood + log_prior(blocks, point, state)


@routine
def _log_density_in_region(density: Density, point: Vector) -> float:
    """-inf outside. Moves the state to the point."""
    blocks, state = density.blocks, density.state
    if not constrain(blocks, point, state):
        return -np.inf
    if not is_inside(matrices(state.parameters, blocks.layout), density.template, density.region):
        return -np.inf
    value = _log_posterior(density.rows, blocks, state, density.work, point)
    return value if math.isfinite(value) else -np.inf


@kernel
def run_chain(
    density: Density,
    proposal: Proposal,
    plan: Plan,
    scratch: MoveScratch,
    rng: Random,
    point: Array,
    labels: Array,
    kept_points: Array,
    kept_labels: Array,
    kept_log_density: Array,
) -> int:
    """Fill the `kept` arrays with draws.

    `point` and `labels`, the chain's own label for each component, are updated in place. Returns
    the number of jumps accepted, or SINGULAR if a covariance could not be factorised.
    """
    rows, blocks, state, work = density.rows, density.blocks, density.state, density.work
    layout, gibbs, jump = blocks.layout, scratch.gibbs, scratch.jump
    n_accepted, log_density, log_proposed = 0, 0.0, 0.0
    constrain(blocks, point, state)
    point_is_scored = False
    for s in range(len(kept_points)):
        for cycle in range(plan.cycles):
            for _ in range(plan.sweeps):
                if len(scratch.clusters.values):
                    collapsed_move(rows, blocks, state, work, gibbs.wishart, scratch.clusters, rng)
                draw_moments(rows, state.factors, layout, work, gibbs.moments, rng)
                if not gibbs_steps(blocks, state, gibbs, rng):
                    return SINGULAR
                point_is_scored = False

            point_is_needed = plan.jumps + scratch.n_walks > 0 or cycle == plan.cycles - 1
            if point_is_needed and not point_is_scored:
                if bring_inside(state.parameters, layout, density.template, density.region, labels):
                    factorise(state.parameters, layout, state.factors, state.root)
                if not unconstrain(blocks, state, point):
                    return SINGULAR
                log_density = _log_posterior(rows, blocks, state, work, point)
                if plan.jumps > 0:
                    log_proposed = log_proposal(proposal, point, jump.whitened)
                point_is_scored = True

            for _ in range(scratch.n_walks):
                walk(scratch.slow, proposal, scratch.walks_whole, point, jump.candidate, rng)
                new_density = _log_density_in_region(density, jump.candidate)
                if accept(rng, new_density - log_density):
                    copy(jump.candidate, point)
                    log_density = new_density
            if scratch.n_walks > 0 and plan.jumps > 0:
                log_proposed = log_proposal(proposal, point, jump.whitened)

            for _ in range(plan.jumps):
                propose(proposal, jump.noise, jump.candidate, rng)
                new_density = _log_density_in_region(density, jump.candidate)
                new_proposed = log_proposal(proposal, jump.candidate, jump.whitened)
                if accept(rng, new_density - new_proposed - log_density + log_proposed):
                    copy(jump.candidate, point)
                    log_density, log_proposed = new_density, new_proposed
                    n_accepted += 1
            if plan.jumps + scratch.n_walks > 0:  # the state was left at the last candidate
                constrain(blocks, point, state)

        copy(point, kept_points[s])
        for k in range(len(labels)):
            kept_labels[s, k] = labels[k]
        kept_log_density[s] = log_density
    return n_accepted


@kernel
def log_densities_at(
    density: Density,
    proposal: Proposal,
    scratch: JumpScratch,
    rng: Random,
    draw_afresh: bool,
    points: Array,
    log_density: Array,
    log_proposed: Array,
) -> None:
    """Both log densities at each point, or at new draws from the proposal that overwrite them."""
    for s in range(len(points)):
        if draw_afresh:
            propose(proposal, scratch.noise, points[s], rng)
        log_density[s] = _log_density_in_region(density, points[s])
        log_proposed[s] = log_proposal(proposal, points[s], scratch.whitened)
