"""Fitting the jump proposal, a mixture of Student t densities, to earlier draws."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from ..em.climb import Problem, climb
from ..em.data import Data, row_results
from ..em.forms import Form
from ..em.information import probe
from ..em.jit import Array
from ..em.scaling import Scaling
from ..em.starts import RandomStarts
from .assignment import assign_all, assignment_space, permute
from .chain import Proposal, Spare, features
from .target import Target

MAX_COORDINATES = 1200  # beyond this an independent proposal is never accepted
_MOST_PARTS = 12


class Part(NamedTuple):
    share: float
    centre: Array
    covariance: Array


def template_of(mixtures: Array) -> Array:
    """From draws that share one labelling."""
    values = features(mixtures)
    spread = values.std(axis=0)
    if len(mixtures) == 1:
        d = mixtures.shape[-1] - 1
        spread = np.ones_like(spread)
        spread[:, :d] = np.exp(values[0, :, d:-1] / 2)
    return np.stack([values.mean(axis=0), 1 / np.maximum(spread, 1e-50)])


def region_order(mixtures: Array, template: Array) -> Array:
    """The permutations that bring each draw into the template's region."""
    values = features(mixtures)
    costs = [np.square((values - c) * s).sum(axis=-1) for c, s in zip(*template, strict=True)]
    return assign_all(np.stack(costs, axis=1))[0]


def into_region(target: Target, mixtures: Array, scales: Array, template: Array) -> Array:
    return target.unconstrain(permute(mixtures, region_order(mixtures, template)), scales)


def without_jumps(template: Array) -> Proposal:
    vector, matrix, stack = (np.zeros((0,) * rank) for rank in (1, 2, 3))
    return Proposal(1.0, vector, matrix, stack, matrix, vector, template)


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


def _parts_from_draws(target: Target, points: Array, rng: np.random.Generator) -> list[Part]:
    size = target.size
    n_parts = int(np.clip(len(points) // (15 * size), 1, _MOST_PARTS))
    memberships = _cluster(points, n_parts, rng) if n_parts > 1 else np.ones((1, len(points)))
    counts = memberships.sum(axis=1)
    related = target.coordinate_groups[:, None] == target.coordinate_groups
    # Small modes are proposed more often than they occur, or the chain would stick in them.
    parts = [
        Part(count**0.7, *_shrunk_moments(points, weights, related, count / 2))
        for weights, count in zip(memberships, counts, strict=True)
        if count >= min(2 * size + 2, counts.max())
    ]
    # So would it in a tail that no part covers.
    mean, covariance = _shrunk_moments(points, np.ones(len(points)), related, len(points) / 2)
    total = sum(part.share for part in parts)
    parts.append(Part(0.08 * total, mean, covariance * (1 + 15 / size)))
    return [part._replace(share=part.share / total) for part in parts]


def _part_from_curvature(target: Target, optimum: Array, points: Array, share: float) -> list[Part]:
    """With many rows the posterior is near normal, and the observed information gives its shape."""
    if target.data.total < 30 * target.size or target.size > 600:
        return []
    information, tangents = probe(Problem(target.data, target.form, target.n_components), optimum)
    ones = np.ones((len(tangents), target.n_scales))
    ahead, behind = (target.unconstrain(optimum + step * tangents, ones) for step in (1e-6, -1e-6))
    if not np.isfinite(ahead + behind).all() or np.linalg.eigvalsh(information)[0] <= 0:
        return []
    slopes = (ahead - behind) / 2e-6
    mean, covariance = (ahead[0] + behind[0]) / 2, slopes.T @ np.linalg.solve(information, slopes)
    scales = np.arange(target.size - target.n_scales, target.size)
    mean[scales], covariance[scales, scales] = points[:, scales].mean(0), points[:, scales].var(0)
    return [Part(share, mean, covariance + 1e-9 * np.diag(covariance.diagonal()))]


def fit_proposal(
    target: Target,
    points: Array,
    template: Array,
    rng: np.random.Generator,
    optimum: Array | None = None,
    ess: float = 1.0,
) -> Proposal:
    """From draws in the template's region, and while they are few, from the EM `optimum` too."""
    size, parts = target.size, _parts_from_draws(target, points, rng)
    if optimum is not None and ess < 30 * size:
        optimum = optimum[region_order(optimum[None], template)[0]]
        parts += _part_from_curvature(target, optimum, points, min(5 * size / ess, 10))
    shares, centres, covariances = map(np.array, zip(*parts, strict=True))
    shares, roots = shares / shares.sum(), np.linalg.cholesky(covariances)
    inverses = np.array([solve_triangular(root, np.eye(size), lower=True) for root in roots])
    whitening = np.concatenate([inverses, -inverses @ centres[..., None]], axis=2)
    whitening = np.ascontiguousarray(whitening.reshape(-1, size + 1).T)
    dof = 6 + size / 3  # in many dimensions, heavy tails would put most proposals at a wrong radius
    constant = gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * np.log(dof * np.pi)
    constants = constant + np.log(shares) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return Proposal(dof, shares, centres, roots, whitening, constants, template)
