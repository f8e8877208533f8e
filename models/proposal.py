"""Fitting the jump proposal, a mixture of Student t densities, to earlier draws."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from ..em.climb import Problem, climb
from ..em.data import Data, row_results
from ..em.forms import Form
from ..em.jit import Array
from ..em.scaling import Scaling
from ..em.starts import RandomStarts
from .assignment import assign_all, assignment_space, permute
from .chain import TAIL_DOF, Proposal, Spare, features
from .target import Target

MAX_COORDINATES = 1200  # beyond this an independent proposal is never accepted
_MOST_PARTS = 12


def template_of(mixtures: Array) -> Array:
    """From draws that share one labelling."""
    values = features(mixtures)
    spread = values.std(axis=0)
    if len(mixtures) == 1:
        d = mixtures.shape[-1] - 1
        spread = np.ones_like(spread)
        spread[:, :d] = np.exp(values[0, :, d:-1] / 2)
    return np.stack([values.mean(axis=0), 1 / np.maximum(spread, 1e-100)])


def region_order(mixtures: Array, template: Array) -> Array:
    """The permutations that bring each draw into the template's region."""
    values = features(mixtures)
    costs = [np.square((values - c) * s).sum(axis=-1) for c, s in zip(*template, strict=True)]
    return assign_all(np.stack(costs, axis=1))[0]


def into_region(target: Target, mixtures: Array, scales: Array, template: Array) -> Array:
    return target.unconstrain(permute(mixtures, region_order(mixtures, template)), scales)


def without_jumps(template: Array) -> Proposal:
    return Proposal(np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0, 0)), np.zeros((0, 0)),
                    np.zeros(0), template)  # fmt: skip


def spare_for(target: Target, proposal: Proposal) -> Spare:
    k, side = target.n_components, target.data.d + 1
    return Spare(
        np.zeros((k, side, side)),
        np.zeros((k, k)),
        assignment_space(k),
        np.zeros(k, dtype=np.int64),
        np.zeros(target.size),
        np.zeros(proposal.whitening.shape[1]),
    )


def _cluster(points: Array, n_parts: int, rng: np.random.Generator) -> Array:
    """Memberships (part, draw) from a few steps of our own EM on the draws."""
    size, spread = points.shape[1], points.std(axis=0) + 1e-100
    scaling = Scaling(points.mean(axis=0), spread, np.zeros(size), 1e-3 * spread)
    data = Data(points, None, [""] * size, False, scaling)
    problem = Problem(data, Form.named("full"), n_parts, tol=1e-3, max_iter=10)
    found = climb(problem, *RandomStarts(problem, rng).draw(1))
    if not np.isfinite(found.likelihood[0]):
        return np.ones((1, len(points)))
    return np.hstack([part[0] for _, _, part in row_results(data.rows, found.mixtures, False)])


def _shrunk_moments(points: Array, weights: Array, related: Array, n: float) -> tuple[Array, Array]:
    """Mean and covariance, with correlations that `n` draws cannot tell from noise shrunk away."""
    used = weights > 1e-3
    points, weights = points[used], weights[used] / weights[used].sum()
    mean = weights @ points
    covariance = (points - mean).T * weights @ (points - mean)
    spread = np.sqrt(covariance.diagonal()) + 1e-100
    correlation = covariance / np.outer(spread, spread)
    if not related.all():
        noise = min(1.0, 1 / (n * np.square(correlation[~related]).mean() + 1e-300))
        correlation[~related] *= 1 - noise
    np.fill_diagonal(correlation, 1 + 1e-9)
    return mean, correlation * np.outer(spread, spread)


def fit_proposal(
    target: Target, points: Array, template: Array, rng: np.random.Generator
) -> Proposal:
    size = target.size
    n_parts = int(np.clip(len(points) // (15 * size), 1, _MOST_PARTS))
    memberships = _cluster(points, n_parts, rng) if n_parts > 1 else np.ones((1, len(points)))
    counts = memberships.sum(axis=1)
    large = counts >= min(2 * size + 2, counts.max())
    memberships, counts = memberships[large], counts[large]
    related = target.coordinate_groups[:, None] == target.coordinate_groups
    parts = [
        _shrunk_moments(points, weights, related, count / 2)
        for weights, count in zip(memberships, counts, strict=True)
    ]
    centres, covariances = map(np.array, zip(*parts, strict=True))
    roots = np.linalg.cholesky(covariances)
    inverses = np.array([solve_triangular(root, np.eye(size), lower=True) for root in roots])
    whitening = np.concatenate([inverses, -inverses @ centres[..., None]], axis=2)
    # Small modes are proposed more often than they occur, or the chain would stick in them.
    shares = counts**0.7 / (counts**0.7).sum()
    constant = gammaln((TAIL_DOF + size) / 2) - gammaln(TAIL_DOF / 2)
    constant -= size / 2 * np.log(TAIL_DOF * np.pi)
    constants = constant + np.log(shares) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    whitening = np.ascontiguousarray(whitening.reshape(-1, size + 1).T)
    return Proposal(shares, centres, roots, whitening, constants, template)
