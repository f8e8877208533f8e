"""Fitting the jumps' proposal to earlier draws."""

from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.core.forms import Form
from ...em.core.validation import default_names
from ...em.data.observations import Observations
from ...em.data.scaling import Scaling
from ...em.mixture.likelihood import evaluate_rows
from ...em.mixture.parameters import Parameters
from ...em.mixture.specification import Specification
from ...em.search.problem import Problem
from ...em.search.runs import run_em
from ...em.search.starts import RandomStarts
from ...em.uncertainty.information import observed_information
from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .islands import islands_of
from .jumps import Proposal

_SETTINGS = SETTINGS.proposal
_RIDGE = 1e-9  # relative to the variances, so that a scatter can be factorised


class _Term(NamedTuple):
    share: float
    centre: Array
    scatter: Array


def _cluster(points: Array, n_terms: int, rng: np.random.Generator) -> Array:
    """Memberships (term, draw), from a few steps of our own EM on the draws."""
    all_in_one = np.ones((1, len(points)))
    if n_terms == 1:
        return all_in_one
    size, sds = points.shape[1], points.std(axis=0) + 1e-100
    scaling = Scaling(points.mean(axis=0), sds, np.zeros(size), _SETTINGS.cluster_floor * sds)
    data = Observations(points, None, None, default_names(size), False, scaling)
    spec = Specification(n_terms, Form.named("full"), size)
    problem = Problem(data, spec, _SETTINGS.cluster_tol, _SETTINGS.cluster_max_iter)
    run = run_em(problem, *RandomStarts(problem, rng).draw(1))
    if not run.succeeded[0]:
        return all_in_one
    return np.hstack([chunk.membership[0] for chunk in evaluate_rows(data.rows, run.parameters)])


def _shrunk_moments(points: Array, membership: Array, groups: Array) -> tuple[Array, Array]:
    """Mean and covariance, with correlations shrunk by their noise: most between groups."""
    n_independent = _SETTINGS.independent_share * membership.sum()
    used = membership > _SETTINGS.least_membership
    points, shares = points[used], membership[used] / membership[used].sum()
    mean = shares @ points
    covariance = (points - mean).T * shares @ (points - mean)
    sds = np.sqrt(covariance.diagonal()) + 1e-100
    correlation = covariance / np.outer(sds, sds)
    related = groups[:, None] == groups
    kept = 1.0  # it can only fall, which keeps the matrix positive definite
    for pairs in (related & ~np.eye(len(sds), dtype=bool), ~related):
        if pairs.any():
            # Pure noise would give a mean square of 1 / n.
            noise_share = 1 / (n_independent * np.square(correlation[pairs]).mean() + 1e-300)
            kept = min(kept, max(1 - noise_share, 0.0))
            correlation[pairs] *= kept
    np.fill_diagonal(correlation, 1 + _RIDGE)
    return mean, correlation * np.outer(sds, sds)


def moments_of(points: Array, groups: Array) -> tuple[Array, Array]:
    """Of all the draws. Coordinates in different groups are expected to be nearly independent."""
    return _shrunk_moments(points, np.ones(len(points)), groups)


def normal_entropy(points: Array, groups: Array) -> float:
    """Of a normal density that is fitted to the draws of one mode, up to a constant."""
    points = points[np.isfinite(points[:, 0])]
    if len(groups) > SETTINGS.limits.proposal_coordinates:
        return float(np.log(points.std(axis=0) + 1e-100).sum())
    return float(np.linalg.slogdet(moments_of(points, groups)[1])[1] / 2)


def _terms_of_island(
    points: Array, groups: Array, most_terms: int, rng: np.random.Generator
) -> list[_Term]:
    size = len(groups)
    n_terms = np.clip(len(points) // (_SETTINGS.draws_per_coordinate * size), 1, most_terms)
    memberships = _cluster(points, int(n_terms), rng)
    counts = memberships.sum(axis=1)
    enough_for_a_scatter = min(2 * size + 2, counts.max())
    return [
        _Term(count**_SETTINGS.share_exponent, *_shrunk_moments(points, membership, groups))
        for membership, count in zip(memberships, counts, strict=True)
        if count >= enough_for_a_scatter
    ]


def _terms_from_draws(points: Array, groups: Array, rng: np.random.Generator) -> list[_Term]:
    terms = []
    for island in islands_of(points):
        most_terms = max(round(_SETTINGS.most_terms * len(island) / len(points)), 1)
        terms += _terms_of_island(island, groups, most_terms, rng)
    total = sum(term.share for term in terms)
    mean, covariance = moments_of(points, groups)
    wide = covariance * (1 + _SETTINGS.wide_inflation / len(groups))
    terms.append(_Term(_SETTINGS.wide_share * total, mean, wide))
    return [term._replace(share=term.share / total) for term in terms]


def _term_from_curvature(
    target: Target, optimum: Parameters, points: Array, ess: float
) -> _Term | None:
    """With many rows the posterior is near normal, and the observed information gives its shape."""
    size, n_scales, step = target.size, target.blocks.scale.size, _SETTINGS.curvature_step
    has_rows = target.data.total_weight >= _SETTINGS.curvature_rows * size
    lacks_draws = ess < _SETTINGS.curvature_until * size
    if not (has_rows and lacks_draws and size <= _SETTINGS.curvature_most_coordinates):
        return None
    information, tangents = observed_information(target.data, optimum)
    if len(tangents) + n_scales < size:  # some nu or noise weight rests on its bound
        return None
    any_scales = np.ones((len(tangents), n_scales))
    ahead, behind = (
        target.unconstrain(Unknowns(optimum.with_vector(optimum.vector + move), any_scales))
        for move in (step * tangents, -step * tangents)
    )
    if not np.isfinite(ahead + behind).all() or np.linalg.eigvalsh(information)[0] <= 0:
        return None
    slopes = (ahead - behind) / (2 * step)
    mean, covariance = (ahead[0] + behind[0]) / 2, slopes.T @ np.linalg.solve(information, slopes)
    # The likelihood says nothing of the scale, so that comes from the draws.
    scales = target.blocks.scale.first_coordinate + np.arange(n_scales)
    mean[scales], covariance[scales, scales] = points[:, scales].mean(0), points[:, scales].var(0)
    share = min(_SETTINGS.curvature_worth * size / ess, _SETTINGS.curvature_most_share)
    return _Term(share, mean, covariance + _RIDGE * np.diag(covariance.diagonal()))


def _proposal_of(terms: list[_Term]) -> Proposal:
    dof = _SETTINGS.least_dof + len(terms[0].centre) / _SETTINGS.coordinates_per_dof
    return Proposal.of(dof, *map(np.array, zip(*terms, strict=True)))


def fit_to_draws(points: Array, groups: Array, rng: np.random.Generator) -> Proposal:
    """In any model's coordinates. The last term is the wide one."""
    return _proposal_of(_terms_from_draws(points, groups, rng))


def fit_proposal(
    target: Target,
    points: Array,
    rng: np.random.Generator,
    optimum: Parameters | None = None,
    ess: float = 1.0,
) -> Proposal:
    """From draws in one region and, while their ESS is low, from an EM optimum there too."""
    terms = _terms_from_draws(points, target.blocks.coordinate_groups(), rng)
    if optimum is not None and (term := _term_from_curvature(target, optimum, points, ess)):
        terms.append(term)
    return _proposal_of(terms)
