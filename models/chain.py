"""The Markov chain: Gibbs sweeps, alternating with independent jumps that cross between modes.

The posterior is the same under all K! labellings, so the chain works in one of them: the region
where leaving the labels alone is the best match to a fixed template. A sweep that leaves the region
is permuted back, and the permutation is recorded; a jump that leaves it is refused.
"""

import math
from typing import NamedTuple

import numpy as np

from ..em.blocks import Rows, Workspace
from ..em.jit import Array, Indices, Matrix, Random, Stack, Vector, inner, kernel, routine
from ..em.linalg import copy
from .assignment import assign
from .collapsed import Clusters, collapsed_move
from .density import Model, State, complete, constrain, log_density, unconstrain
from .gibbs import draw_gamma, draw_moments, draw_normal, draw_parameters


class Proposal(NamedTuple):
    """A mixture of Student t densities, and the template that fixes the labelling."""

    dof: float
    shares: Vector
    centres: Matrix
    roots: Stack
    whitening: Matrix  # the transposed inverse roots side by side, then a row of offsets
    log_constants: Vector
    template: Stack  # centre and inverse spread of each component's `features`


class Spare(NamedTuple):
    moments: Stack
    cost: Matrix
    space: Matrix
    order: Indices
    noise: Vector
    whitened: Vector


@routine
def _in_region(mixture: Stack, template: Stack, spare: Spare) -> bool:
    """Also leaves the best order of the components in `spare.order`."""
    n_components, d = len(mixture), mixture.shape[1] - 1
    for old in range(n_components):
        for new in range(n_components):
            spare.cost[new, old] = 0.0
        for f in range(2 * d + 1):
            value = mixture[old, d, f] if f < d else math.log(mixture[old, f - d, f - d])
            for new in range(n_components):
                spare.cost[new, old] += ((value - template[0, new, f]) * template[1, new, f]) ** 2
    assign(spare.cost, spare.order, spare.space)
    unchanged = True
    for k in range(n_components):
        unchanged = unchanged and spare.order[k] == k
    return unchanged


def features(mixtures: Array) -> Array:
    """Means, log variances and the log weight, as `_in_region` reads them."""
    logs = np.log(mixtures.diagonal(axis1=-2, axis2=-1))
    return np.concatenate([mixtures[..., -1, :-1], logs], axis=-1)


@routine
def _log_proposal(point: Vector, proposal: Proposal, whitened: Vector) -> float:
    size, whitening = len(point), proposal.whitening
    for i in range(np.uint64(len(whitened))):
        whitened[i] = whitening[size, i]
    for j in range(size):
        value = point[j]
        for i in range(np.uint64(len(whitened))):
            whitened[i] += whitening[j, i] * value
    peak, mass = -np.inf, 0.0
    for c in range(len(proposal.shares)):
        distance = 0.0
        for i in range(np.uint64(c * size), np.uint64((c + 1) * size)):
            distance += whitened[i] ** 2
        term = proposal.log_constants[c] - 0.5 * (proposal.dof + size) * math.log(
            1 + distance / proposal.dof
        )
        if term > peak:
            peak, mass = term, mass * math.exp(peak - term) + 1.0
        elif term > peak - 36.0:
            mass += math.exp(term - peak)
    return peak + math.log(mass)


@routine
def _propose(proposal: Proposal, rng: Random, noise: Vector, point: Vector) -> None:
    c, rest = 0, rng.random() - proposal.shares[0]
    while rest > 0.0 and c < len(proposal.shares) - 1:
        c += 1
        rest -= proposal.shares[c]
    stretch = math.sqrt(0.5 * proposal.dof / draw_gamma(rng, 0.5 * proposal.dof))
    for i in range(len(point)):
        noise[i] = stretch * draw_normal(rng)
        value = proposal.centres[c, i]
        for j in range(np.uint64(i + 1)):
            value += proposal.roots[c, i, j] * noise[j]
        point[i] = value


@inner
def _log_target(
    point: Vector, rows: Rows, model: Model, template: Stack, state: State, work: Workspace,
    spare: Spare,
) -> float:  # fmt: skip
    if not (constrain(point, model, state) and _in_region(state.mixture, template, spare)):
        return -np.inf
    value = log_density(point, rows, model, state, work)
    return value if math.isfinite(value) else -np.inf


@inner
def _return_to_region(
    model: Model, template: Stack, state: State, spare: Spare, labels: Indices
) -> None:
    if not _in_region(state.mixture, template, spare):
        copy(state.mixture, spare.moments)
        for k in range(len(labels)):
            copy(spare.moments[spare.order[k]], state.mixture[k])
            spare.order[k] = labels[spare.order[k]]
        copy(spare.order, labels)
        complete(model, state)


@kernel
def run_chain(
    rows: Rows,
    model: Model,
    proposal: Proposal,
    rng: Random,
    point: Array,
    labels: Array,
    sweeps: int,
    jumps: int,
    cycles: int,
    state: State,
    work: Workspace,
    spare: Spare,
    clusters: Clusters,
    kept: Array,
    kept_labels: Array,
    kept_density: Array,
) -> int:
    """Fill `kept` with a draw after every `cycles` cycles of some sweeps, then some jumps.

    `point` and `labels` (the chain's own label for each component) are updated in place. Returns
    the number of jumps accepted, or -1 if a covariance became too near singular to compute with.
    """
    candidate, accepted, density, guess = np.zeros(len(point)), 0, 0.0, 0.0
    constrain(point, model, state)
    for s in range(len(kept)):
        for cycle in range(cycles):
            for _ in range(sweeps):
                if len(clusters.values):
                    collapsed_move(rows, model, state, rng, work, clusters)
                draw_moments(rows, state.factors, model.block == 1, rng, work, spare.moments)
                if not draw_parameters(model, state, spare.moments, rng):
                    return -1
            if jumps == 0 and cycle < cycles - 1:
                continue
            if sweeps or s == cycle == 0:
                _return_to_region(model, proposal.template, state, spare, labels)
                if not unconstrain(state, model, point):
                    return -1
                density = log_density(point, rows, model, state, work)
                guess = _log_proposal(point, proposal, spare.whitened) if jumps else 0.0
            for _ in range(jumps):
                _propose(proposal, rng, spare.noise, candidate)
                new = _log_target(candidate, rows, model, proposal.template, state, work, spare)
                new_guess = _log_proposal(candidate, proposal, spare.whitened)
                if math.log(rng.random()) < new - new_guess - density + guess:
                    copy(candidate, point)
                    density, guess, accepted = new, new_guess, accepted + 1
            if jumps:
                constrain(point, model, state)
        copy(point, kept[s])
        copy(labels, kept_labels[s])
        kept_density[s] = density
    return accepted


@kernel
def weigh(
    rows: Rows,
    model: Model,
    proposal: Proposal,
    rng: Random,
    fresh: bool,
    points: Array,
    state: State,
    work: Workspace,
    spare: Spare,
    log_target: Array,
    log_proposal: Array,
) -> None:
    """Both log densities at each point; with `fresh`, at new draws from the proposal."""
    for s in range(len(points)):
        if fresh:
            _propose(proposal, rng, spare.noise, points[s])
        log_target[s] = _log_target(points[s], rows, model, proposal.template, state, work, spare)
        log_proposal[s] = _log_proposal(points[s], proposal, spare.whitened)
