"""A move that relabels rows with the parameters integrated out, for many columns and few rows.

There each row pulls its own component's covariance towards itself, and plain Gibbs sweeps seldom
let it leave. With a flat prior on the means and no floor, the full form's parameters integrate out
exactly. A reversible scan under that model is the proposal; the Metropolis step then only has to
correct for the real prior on the means and for the floor.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..em import simd
from ..em.blocks import BLOCK, Rows, Workspace, expect, load_block
from ..em.jit import Indices, Matrix, Random, Stack, Vector, inner, routine
from ..em.linalg import cholesky, clear, copy, invert_lower, log_diagonal, lower_gram
from ..em.simd import WIDTH, load, splat, store
from .density import Model, State, complete
from .gibbs import draw_block, draw_gamma, draw_normal
from .target import Target

SCANS = 2


class Clusters(NamedTuple):
    values: Matrix  # standardised rows; none where the move is not used
    labels: Indices
    sums: Stack  # per cluster: scale + scatter, mean and size, laid out as parameters are
    inverses: Stack
    log_roots: Vector  # half the log determinant of scale + scatter
    size_terms: Vector  # what a cluster's size adds to the log chance of joining it
    chances: Vector
    offsets: Matrix
    pulls: Matrix
    before: Stack


def helps(target: Target) -> bool:
    data = target.data
    plain = target.form.name == "full" and not data.incomplete and data.weights is None
    return plain and target.n_components > 1 and data.n < 3 * target.n_components * data.d**2


def clusters_for(target: Target) -> Clusters:
    data, k, d, dof = target.data, target.n_components, target.data.d, target.model.dof
    values = data.values[: data.n * helps(target)]
    values = np.ascontiguousarray((values - data.scaling.shift) / data.scaling.scale)
    n = np.maximum(np.arange(len(values) + 1), 1)
    terms = np.log(n + target.model.concentration) + d / 2 * np.log(n / (n + 1))
    terms += gammaln((dof + n) / 2) - gammaln((dof + n - d) / 2)
    sums, before = np.zeros((2, k, d + 1, d + 1))
    labels, (log_roots, chances) = np.zeros(len(values), dtype=np.int64), np.zeros((2, k))
    padded = -(-d // WIDTH) * WIDTH
    (offsets, pulls), inverses = np.zeros((2, k, padded)), np.zeros((k, d, padded))
    return Clusters(
        values, labels, sums, inverses, log_roots, terms, chances, offsets, pulls, before
    )


@routine
def _pick(chances: Vector, rng: Random) -> int:
    total = 0.0
    for chance in chances:
        total += chance
    rest = total * rng.random()
    for k in range(len(chances) - 1):
        rest -= chances[k]
        if rest < 0.0:
            return k
    return len(chances) - 1


@routine
def _summarise(clusters: Clusters, scale: Matrix) -> bool:
    """False if a cluster is empty."""
    sums, offset, d = clusters.sums, clusters.offsets[0], len(scale)
    clear(sums)
    for r in range(len(clusters.values)):
        own = sums[clusters.labels[r]]
        own[d, d] += 1.0
        share = 1.0 / own[d, d]
        for i in range(np.uint64(d)):
            offset[i] = clusters.values[r, i] - own[d, i]
            own[d, i] += share * offset[i]
            weighted = (1.0 - share) * offset[i]
            for j in range(i + np.uint64(1)):
                own[i, j] += weighted * offset[j]
    for k in range(len(sums)):
        if sums[k, d, d] == 0.0:
            return False
        for i in range(d):
            for j in range(i + 1):
                sums[k, i, j] += scale[i, j]
    return True


@inner
def _distance(
    row: Vector, mean: Vector, inverse: Matrix, offsets: Matrix, pulls: Matrix, k: int
) -> float:
    """Also leaves row - mean in offsets[k], and the inverse times that in pulls[k]."""
    for i in range(len(row)):
        offsets[k, i] = row[i] - mean[i]
    distance = splat(0.0)
    for first in range(0, len(row), WIDTH):
        pull = splat(0.0)
        for j in range(len(row)):
            pull = pull + load(inverse, j, first) * (row[j] - mean[j])
        store(pulls, k, first, pull)
        distance = distance + pull * load(offsets, k, first)
    return simd.total(distance)


@routine
def _shift(clusters: Clusters, r: int, k: int, change: float) -> None:
    """Add a row to a cluster (+1) or take it out (-1), by Sherman and Morrison's formula."""
    d, offsets, pulls = clusters.values.shape[1], clusters.offsets, clusters.pulls
    distance = _distance(
        clusters.values[r], clusters.sums[k, d], clusters.inverses[k], offsets, pulls, k
    )
    size = clusters.sums[k, d, d] + change
    weight = change * (size - change) / size
    clusters.sums[k, d, d] = size
    clusters.log_roots[k] += 0.5 * math.log(1.0 + weight * distance)
    for i in range(d):
        clusters.sums[k, d, i] += change * clusters.offsets[k, i] / size
        multiple = weight * clusters.pulls[k, i] / (1.0 + weight * distance)
        for j in range(d):
            clusters.inverses[k, i, j] -= multiple * clusters.pulls[k, j]


@inner
def _scan(clusters: Clusters, dof: float, rng: Random) -> None:
    """Forwards or backwards with equal chance, which makes the scan reversible."""
    (n, d), chances = clusters.values.shape, clusters.chances
    forwards = rng.random() < 0.5
    for step in range(n):
        r = step if forwards else n - 1 - step
        own, peak = clusters.labels[r], -np.inf
        if clusters.sums[own, d, d] < 2.0:
            continue
        for k in range(len(chances)):
            mean, inverse = clusters.sums[k, d], clusters.inverses[k]
            distance = _distance(
                clusters.values[r], mean, inverse, clusters.offsets, clusters.pulls, k
            )
            size = mean[d]
            if k == own:
                size -= 1.0
                left = max(1.0 - distance * (size + 1.0) / size, 1e-300)
                chances[k] = 0.5 * (dof + size - 1.0) * math.log(left)
            else:
                chances[k] = -0.5 * (dof + size) * math.log(1.0 + distance * size / (size + 1.0))
            chances[k] += clusters.size_terms[int(size)] - clusters.log_roots[k]
            peak = max(peak, chances[k])
        for k in range(len(chances)):
            chances[k] = math.exp(chances[k] - peak) if chances[k] > peak - 37.0 else 0.0
        new = _pick(chances, rng)
        if new != own:
            _shift(clusters, r, own, -1.0)
            _shift(clusters, r, new, 1.0)
            clusters.labels[r] = new


@routine
def _redraw(clusters: Clusters, model: Model, state: State, rng: Random) -> bool:
    """Parameters given the labels under the flat prior, and whether to accept them."""
    mixture, sums, root, d = state.mixture, clusters.sums, state.square[1], len(model.mean)
    total = log_ratio = 0.0
    for k in range(len(mixture)):
        size, noise = sums[k, d, d], clusters.offsets[k]
        for i in range(d):
            for j in range(i + 1):
                state.square[0, i, j] = sums[k, i, j]
        if not draw_block(model, mixture[k], 0, model.dof + size - 1.0, state.square, rng):
            return False
        cholesky(mixture[k], root, d)
        for i in range(d):
            noise[i], mean = draw_normal(rng) / math.sqrt(size), sums[k, d, i]
            for j in range(i + 1):
                mean += root[i, j] * noise[j]
            change = (mixture[k, d, i] - model.mean[i]) ** 2 - (mean - model.mean[i]) ** 2
            log_ratio += 0.5 * change / model.mean_sd[i] ** 2
            mixture[k, d, i] = mean
        mixture[k, d, d] = draw_gamma(rng, model.concentration + size)
        total += mixture[k, d, d]
    for k in range(len(mixture)):
        mixture[k, d, d] /= total
    return math.log(rng.random()) < log_ratio


@routine
def collapsed_move(
    rows: Rows, model: Model, state: State, rng: Random, work: Workspace, clusters: Clusters
) -> None:
    d, lower, inverse = len(model.mean), state.square[0], state.square[1]
    for first in range(0, rows.length, BLOCK):
        size = min(BLOCK, rows.length - first)
        load_block(rows, first, size, work)
        expect(state.factors, False, False, size, work)
        for r in range(size):
            for k in range(len(clusters.chances)):
                clusters.chances[k] = work.membership[k, r]
            clusters.labels[first + r] = _pick(clusters.chances, rng)
    if not _summarise(clusters, state.scale):
        return
    for k in range(len(clusters.sums)):
        if not cholesky(clusters.sums[k], lower, d):
            return
        clusters.log_roots[k] = log_diagonal(lower, d)
        invert_lower(lower, inverse, d)
        lower_gram(inverse, clusters.inverses[k], d)
    for _ in range(SCANS):
        _scan(clusters, model.dof, rng)
    _summarise(clusters, state.scale)
    copy(state.mixture, clusters.before)
    if not (_redraw(clusters, model, state, rng) and complete(model, state)):
        copy(clusters.before, state.mixture)
        complete(model, state)
