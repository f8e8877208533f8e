"""A move that relabels rows with the parameters integrated out, for many columns and few rows.

There each row pulls its own component's covariance towards itself, and plain Gibbs sweeps seldom
let it leave. With a flat prior on the means and no floor, the full form's parameters integrate out
exactly. A reversible scan under that model is the proposal; the Metropolis step then only has to
correct for the real prior on the means and for the floor.

Take a cluster of n other rows with mean m, and let A be the scale plus their scatter. A row x joins
it with a chance that is the Dirichlet's term times a Student t density:

    (n + a) (n / (n + 1))^(d/2) Gamma((dof + n) / 2) / Gamma((dof + n - d) / 2)
        * det(A)^(-1/2) * (1 + q n / (n + 1))^(-(dof + n) / 2),      q = (x - m)' inverse(A) (x - m)

A whole partition's chance is the product of these over the rows, added one at a time. That lets the
move also jump to a partition from another mode.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ...em.kernels import simd
from ...em.kernels.block import BLOCK, Rows, Workspace, load_block
from ...em.kernels.compiler import Indices, Matrix, Random, Stack, Vector, inner, routine
from ...em.kernels.components import factorise
from ...em.kernels.e_step import expect
from ...em.kernels.layout import Layout, matrices
from ...em.kernels.linalg import cholesky, copy, copy_corner, invert_lower, log_diagonal, lower_gram
from ...em.kernels.simd import WIDTH, load, splat, store
from ..blocks import means, weights
from ..blocks.joint import Blocks, State
from ..blocks.scale import log_prior as log_prior_of_scale
from ..core.settings import SETTINGS
from ..core.variates import accept, draw_category, draw_normal
from ..distributions.inverse_wishart import Piece, WishartScratch, try_draw
from ..posterior.target import Target
from .partition_jumps import PartitionProposal, PartitionTerms, log_chance, propose_partition

_N_SCANS = SETTINGS.gibbs.collapsed_scans
_JUMP_CHANCE = SETTINGS.partition_jumps.chance
_NEGLIGIBLE = -37.0  # a log chance that adds nothing to 1


class Clusters(NamedTuple):
    """The rows, a partition of them, and what the formula needs of each cluster."""

    values: Matrix  # standardised; there are none where the move is not used
    labels: Indices
    sizes: Vector
    means: Matrix
    scatter: Stack  # A
    inverses: Stack  # of A, with lines padded to whole vectors
    half_log_determinants: Vector
    size_terms: Vector  # the log of the formula's first line, for each n
    chances: Vector
    offsets: Matrix  # x - m, padded
    solved: Matrix  # inverse(A) (x - m), padded
    parameters_before: Vector
    cumulative_size_terms: Vector  # their sum from 1 to n - 1
    proposal: PartitionProposal
    scale_before: Matrix


def is_worthwhile(target: Target) -> bool:
    data, spec = target.data, target.spec
    applies = spec.form.name == "full" and not data.rows.incomplete and data.row_weights is None
    applies = applies and not (spec.layout.student or spec.layout.noise)
    most_rows = SETTINGS.gibbs.collapsed_rows_factor * spec.n_components * spec.n_columns**2
    return applies and spec.n_components > 1 and data.n_held < most_rows


def clusters_for(target: Target, terms: PartitionTerms) -> Clusters:
    n_components, d, blocks = target.spec.n_components, target.spec.n_columns, target.blocks
    values = np.zeros((0, d))
    if is_worthwhile(target):
        values = np.ascontiguousarray(target.data.scaling.standardise(target.data.values))
    n, dof = np.maximum(np.arange(len(values) + 1), 1), blocks.covariances.dof
    size_terms = np.log(n + blocks.weights.concentration) + d / 2 * np.log(n / (n + 1))
    size_terms += gammaln((dof + n) / 2) - gammaln((dof + n - d) / 2)
    padded = -(-d // WIDTH) * WIDTH
    return Clusters(
        values=values,
        labels=np.zeros(len(values), dtype=np.int64),
        sizes=np.zeros(n_components),
        means=np.zeros((n_components, d)),
        scatter=np.zeros((n_components, d, d)),
        inverses=np.zeros((n_components, d, padded)),
        half_log_determinants=np.zeros(n_components),
        size_terms=size_terms,
        chances=np.zeros(n_components),
        offsets=np.zeros((n_components, padded)),
        solved=np.zeros((n_components, padded)),
        parameters_before=np.zeros(target.spec.layout.size),
        cumulative_size_terms=np.append([0.0, 0.0], size_terms[1:].cumsum()),
        proposal=PartitionProposal.of(terms, n_components),
        scale_before=np.zeros((d, d)),
    )


@routine
def _draw_partition(
    rows: Rows, factors: Vector, layout: Layout, work: Workspace, clusters: Clusters, rng: Random
) -> None:
    for first in range(0, rows.length, BLOCK):
        size = min(BLOCK, rows.length - first)
        load_block(rows, first, size, work)
        expect(factors, layout, rows, size, work, False)
        for r in range(size):
            for k in range(layout.n_components):
                clusters.chances[k] = work.membership[k, r]
            clusters.labels[first + r] = draw_category(rng, clusters.chances)


@routine
def _summarise(clusters: Clusters, scale: Matrix) -> bool:
    """Each cluster's size, mean and A, by Welford's updates. False if a cluster is empty."""
    n_components, d = clusters.means.shape
    offset = clusters.offsets[0]
    for k in range(n_components):
        clusters.sizes[k] = 0.0
        for i in range(d):
            clusters.means[k, i] = 0.0
        copy_corner(scale, clusters.scatter[k], d)
    for r in range(len(clusters.values)):
        k = clusters.labels[r]
        mean, scatter = clusters.means[k], clusters.scatter[k]
        clusters.sizes[k] += 1.0
        share = 1.0 / clusters.sizes[k]
        for i in range(np.uint64(d)):
            offset[i] = clusters.values[r, i] - mean[i]
            mean[i] += share * offset[i]
            weighted = (1.0 - share) * offset[i]
            for j in range(i + np.uint64(1)):
                scatter[i, j] += weighted * offset[j]
    for k in range(n_components):  # noqa: SIM110  # numba cannot compile a generator
        if clusters.sizes[k] == 0.0:
            return False
    return True


@inner
def _distance(
    row: Vector, mean: Vector, inverse: Matrix, offsets: Matrix, solved: Matrix, k: int
) -> float:
    """q. Also fills offsets[k] and solved[k]."""
    for i in range(len(row)):
        offsets[k, i] = row[i] - mean[i]
    distance = splat(0.0)
    for first in range(0, len(row), WIDTH):
        product = splat(0.0)
        for j in range(len(row)):
            product = product + load(inverse, j, first) * (row[j] - mean[j])
        store(solved, k, first, product)
        distance = distance + product * load(offsets, k, first)
    return simd.total(distance)


@routine
def _move_row(clusters: Clusters, k: int, change: float) -> None:
    """Add the row last measured to a cluster (+1) or take it out (-1).

    A changes by a multiple of (x - m)(x - m)', so its inverse follows by Sherman and Morrison.
    """
    d, offset, solved = clusters.values.shape[1], clusters.offsets[k], clusters.solved[k]
    distance = 0.0
    for i in range(d):
        distance += offset[i] * solved[i]
    size = clusters.sizes[k] + change
    multiple = change * (size - change) / size
    clusters.sizes[k] = size
    clusters.half_log_determinants[k] += 0.5 * math.log(1.0 + multiple * distance)
    for i in range(d):
        clusters.means[k, i] += change * offset[i] / size
        factor = multiple * solved[i] / (1.0 + multiple * distance)
        for j in range(d):
            clusters.inverses[k, i, j] -= factor * solved[j]


@routine
def _scan(clusters: Clusters, dof: float, rng: Random) -> None:
    """Relabel each row in turn: forwards or backwards with equal chance, which is reversible."""
    n, chances = len(clusters.values), clusters.chances
    forwards = rng.random() < 0.5
    for step in range(n):
        r = step if forwards else n - 1 - step
        own, largest = clusters.labels[r], -np.inf
        if clusters.sizes[own] < 2.0:  # under a flat prior, no cluster may empty
            continue
        for k in range(len(chances)):
            mean, inverse, size = clusters.means[k], clusters.inverses[k], clusters.sizes[k]
            q = _distance(clusters.values[r], mean, inverse, clusters.offsets, clusters.solved, k)
            if k == own:
                # The same formula, in terms of the cluster as it stands with the row inside.
                size -= 1.0
                determinant_ratio = max(1.0 - q * (size + 1.0) / size, 1e-300)
                chances[k] = 0.5 * (dof + size - 1.0) * math.log(determinant_ratio)
            else:
                chances[k] = -0.5 * (dof + size) * math.log(1.0 + q * size / (size + 1.0))
            chances[k] += clusters.size_terms[int(size)] - clusters.half_log_determinants[k]
            largest = max(largest, chances[k])
        for k in range(len(chances)):
            log_ratio = chances[k] - largest
            chances[k] = math.exp(log_ratio) if log_ratio > _NEGLIGIBLE else 0.0
        new = draw_category(rng, chances)
        if new != own:
            _move_row(clusters, own, -1.0)
            _move_row(clusters, new, 1.0)
            clusters.labels[r] = new


@routine
def _factorise(clusters: Clusters, scale: Matrix, scratch: WishartScratch) -> bool:
    """Summarise the clusters, and invert each A. False if that cannot be done."""
    d = clusters.values.shape[1]
    if not _summarise(clusters, scale):
        return False
    for k in range(len(clusters.sizes)):
        if not cholesky(clusters.scatter[k], scratch.root, d):
            return False
        clusters.half_log_determinants[k] = log_diagonal(scratch.root, d)
        invert_lower(scratch.root, scratch.inverse, d)
        lower_gram(scratch.inverse, clusters.inverses[k], d)
    return True


@routine
def _log_importance(clusters: Clusters, blocks: Blocks, scale: Matrix) -> float:
    """The chance of the partition and scale under the model, over that under the proposal."""
    result = log_prior_of_scale(blocks.scale, scale)
    for k in range(len(clusters.sizes)):
        size = clusters.sizes[k]
        result += clusters.cumulative_size_terms[int(size)]
        result -= (blocks.covariances.dof + size - 1.0) * clusters.half_log_determinants[k]
    return result - log_chance(clusters.proposal, clusters.labels, scale)


@routine
def _jump(
    clusters: Clusters, blocks: Blocks, scale: Matrix, scratch: WishartScratch, rng: Random
) -> bool:
    """Whether it is accepted."""
    before = _log_importance(clusters, blocks, scale)
    if not propose_partition(clusters.proposal, clusters.labels, scale, rng):
        return False
    if not _factorise(clusters, scale, scratch):
        return False
    return accept(rng, _log_importance(clusters, blocks, scale) - before)


@routine
def _redraw(
    clusters: Clusters, blocks: Blocks, components: Stack, scratch: WishartScratch, rng: Random
) -> bool:
    """Parameters given the labels under the flat prior, and whether to accept them."""
    d, root = blocks.layout.n_columns, scratch.root
    piece = Piece(0, d, blocks.covariances.floor)
    log_prior_before = means.log_prior(blocks.means, components)
    for k in range(blocks.layout.n_components):
        size, noise = clusters.sizes[k], clusters.offsets[k]
        copy_corner(clusters.scatter[k], scratch.scale, d)
        if not try_draw(piece, blocks.covariances.dof + size - 1.0, scratch, components[k], rng):
            return False
        cholesky(components[k], root, d)
        for i in range(d):
            noise[i], mean = draw_normal(rng) / math.sqrt(size), clusters.means[k, i]
            for j in range(i + 1):
                mean += root[i, j] * noise[j]
            components[k, d, i] = mean
        weights.gibbs_step(blocks.weights, k, size, components, rng)
    weights.normalise(components)
    return accept(rng, means.log_prior(blocks.means, components) - log_prior_before)


@routine
def _move(
    jumps: bool,
    rows: Rows,
    blocks: Blocks,
    state: State,
    work: Workspace,
    scratch: WishartScratch,
    clusters: Clusters,
    rng: Random,
) -> None:
    layout, dof = blocks.layout, blocks.covariances.dof
    _draw_partition(rows, state.factors, layout, work, clusters, rng)
    if not _factorise(clusters, state.scale, scratch):
        return
    copy(state.parameters, clusters.parameters_before)
    copy_corner(state.scale, clusters.scale_before, layout.n_columns)
    accepted = True
    if jumps:
        accepted = _jump(clusters, blocks, state.scale, scratch, rng)
    else:
        for _ in range(_N_SCANS):
            _scan(clusters, dof, rng)
        _summarise(clusters, state.scale)  # afresh, since the scans update only the inverses

    components = matrices(state.parameters, layout)
    accepted = accepted and _redraw(clusters, blocks, components, scratch, rng)
    if not (accepted and factorise(state.parameters, layout, state.factors, state.root)):
        copy(clusters.parameters_before, state.parameters)
        copy_corner(clusters.scale_before, state.scale, layout.n_columns)
        factorise(state.parameters, layout, state.factors, state.root)


@routine
def collapsed_move(
    rows: Rows,
    blocks: Blocks,
    state: State,
    work: Workspace,
    scratch: WishartScratch,
    clusters: Clusters,
    rng: Random,
) -> None:
    """Scans, and sometimes a jump before them."""
    if len(clusters.proposal.terms.memberships) and rng.random() < _JUMP_CHANCE:
        _move(True, rows, blocks, state, work, scratch, clusters, rng)
    _move(False, rows, blocks, state, work, scratch, clusters, rng)
