"""The marginal likelihood by bridge sampling (Meng and Wong 1996).

The integral is taken over one labelling's region and multiplied by K!. The regions tile the space
exactly, so the answer is right whether or not the chains switched labels.
"""

import numpy as np
from scipy.special import expit, gammaln

from ..em.blocks import workspace
from ..em.errors import InputError
from ..em.jit import Array
from .chain import Proposal, weigh
from .convergence import standard_error
from .draws import Draws
from .proposal import MAX_COORDINATES, fit_proposal, into_region, spare_for, template_of
from .sampler import step_costs
from .target import Target


def densities(
    target: Target, proposal: Proposal, points: Array, rng: np.random.Generator, fresh: bool
) -> Array:
    """The log target and log proposal at each point, or at as many fresh proposals."""
    out = np.empty((2, len(points)))
    work = (
        target.state(),
        workspace(target.n_components, target.data.d),
        spare_for(target, proposal),
    )
    stride = int(0.2 / step_costs(target)[1]) + 1
    for first in range(0, len(points), stride):
        span = slice(first, first + stride)
        weigh(
            target.data.rows, target.model, proposal, rng, fresh, points[span], *work, *out[:, span]
        )
    return out


def _bridge(posterior: Array, proposed: Array) -> tuple[float, float]:
    """From log(target / proposal) at posterior draws [chain, draw] and at proposals."""
    odds = np.log(posterior.size / proposed.size)
    finite = np.concatenate([ratios[np.isfinite(ratios)] for ratios in (posterior, proposed)])
    low, high = finite.min() - 20, finite.max() + 20
    for _ in range(80):
        level = (low + high) / 2
        outward, inward = expit(proposed + odds - level), expit(level - odds - posterior)
        low, high = (level, high) if outward.sum() > inward.sum() else (low, level)
    variance = outward.var() / outward.size / outward.mean() ** 2
    return level, float(variance + (standard_error(inward[..., None])[0] / inward.mean()) ** 2)


def log_evidence(target: Target, draws: Draws, rng: np.random.Generator) -> tuple[float, float]:
    if target.size > min(MAX_COORDINATES, len(draws.mixtures) // 4):
        raise InputError(
            f"The evidence of a model with {target.size} parameters needs at least 4 draws for "
            f"each, and is limited to {MAX_COORDINATES} parameters. Raise `draws`, or use BIC."
        )
    template = template_of(draws.mixtures)
    points = draws.by_chain(into_region(target, draws.mixtures, draws.scales, template))
    halves = [np.ascontiguousarray(half) for half in np.array_split(points, 2, axis=1)]
    affordable = int(0.1 / step_costs(target)[1])
    estimates = []
    # A proposal fitted to the very draws it is judged on would bias the estimate.
    for fitted, judged in (halves, halves[::-1]):
        proposal = fit_proposal(target, fitted.reshape(-1, target.size), template, rng)
        judged = judged[:, :: 1 if affordable > 500 else 4]
        flat = np.ascontiguousarray(judged).reshape(-1, target.size)
        blank = np.empty((np.clip(affordable, len(flat), 8 * len(flat)), target.size))
        posterior = np.subtract(*densities(target, proposal, flat, rng, False))
        proposed = np.subtract(*densities(target, proposal, blank, rng, True))
        estimates.append(_bridge(posterior.reshape(judged.shape[:2]), proposed))
    levels, variances = np.transpose(estimates)
    truncation, truncation_error = target.log_mass_above_floor(rng)
    constant = gammaln(target.n_components + 1) + target.data.log_jacobian - truncation
    # The halves share draws, so their errors are not taken as independent.
    variance = max(variances.mean(), levels.var()) + truncation_error**2
    return float(levels.mean() + constant), float(np.sqrt(variance))
