"""The marginal likelihood by bridge sampling (Meng and Wong 1996).

The integral is taken over one labelling's region and multiplied by K!. The regions tile the space
exactly, so the answer is right whether or not the chains switched labels.

With l = log(posterior / proposal) at N1 posterior draws and at N2 proposals, log Z solves

    sum over proposals of expit(l + log(N1 / N2) - log Z)
        = sum over draws of expit(log Z - log(N1 / N2) - l)
"""

import numpy as np
from scipy.special import expit

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.threads import TIME_SLICE
from ..blocks.prior_draws import log_mass_above_floor
from ..core.convergence import standard_error
from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Density, log_densities_at
from .costs import jump_cost
from .draws import Draws
from .jumps import Proposal, jump_scratch
from .proposal import fit_proposal
from .region import Template

_SETTINGS = SETTINGS.evidence
_BISECTIONS = 80
_BRACKET = 20.0  # beyond every log ratio by this much, one side of the equation vanishes


def _log_ratios(
    target: Target,
    template: Template,
    proposal: Proposal,
    points: Array,
    rng: np.random.Generator,
    draw_afresh: bool,
) -> Array:
    """At each point, or at as many fresh proposals."""
    log_density, log_proposed = np.empty((2, len(points)))
    shared = Density.of(target, template), proposal, jump_scratch(proposal, target.size), rng
    size = int(TIME_SLICE / jump_cost(target)) + 1
    for first in range(0, len(points), size):
        span = slice(first, first + size)
        log_densities_at(*shared, draw_afresh, points[span], log_density[span], log_proposed[span])
    return log_density + target.log_constant - log_proposed


def _bridge(at_draws: Array, at_proposals: Array) -> tuple[float, float]:
    """log Z and its variance, from log ratios at draws [chain, draw] and at proposals."""
    odds = np.log(at_draws.size / at_proposals.size)
    finite = np.concatenate([ratios[np.isfinite(ratios)] for ratios in (at_draws, at_proposals)])
    low, high = finite.min() - _BRACKET, finite.max() + _BRACKET
    for _ in range(_BISECTIONS):
        log_z = (low + high) / 2
        left, right = expit(at_proposals + odds - log_z), expit(log_z - odds - at_draws)
        if left.sum() > right.sum():
            low = log_z
        else:
            high = log_z
    from_proposals = left.var() / left.size / left.mean() ** 2
    from_draws = (standard_error(right[..., None])[0] / right.mean()) ** 2
    return log_z, float(from_proposals + from_draws)


def log_evidence(target: Target, draws: Draws, rng: np.random.Generator) -> tuple[float, float]:
    """The estimate, in the user's units, and its standard error."""
    size, limits = target.size, SETTINGS.limits
    if size > min(limits.proposal_coordinates, len(draws) // limits.evidence_draws_per_coordinate):
        raise InputError(
            f"The evidence of a model with {size} parameters needs at least "
            f"{limits.evidence_draws_per_coordinate} draws for each, and is limited to "
            f"{limits.proposal_coordinates} parameters. Raise `draws`, or use BIC."
        )
    template = Template.of(draws.mixtures)
    points = draws.by_chain(template.points_inside(target, draws.unknowns))
    halves = [np.ascontiguousarray(half) for half in np.array_split(points, 2, axis=1)]
    affordable = int(_SETTINGS.seconds / jump_cost(target))
    estimates = []
    # A proposal fitted to the very draws it is judged on would bias the estimate.
    for fitted, judged in (halves, halves[::-1]):
        proposal = fit_proposal(target, fitted.reshape(-1, size), rng)
        if affordable <= _SETTINGS.ample_densities:
            judged = judged[:, :: _SETTINGS.thinning]
        flat = np.ascontiguousarray(judged).reshape(-1, size)
        n_proposals = np.clip(affordable, len(flat), _SETTINGS.most_proposals_per_draw * len(flat))
        at_draws = _log_ratios(target, template, proposal, flat, rng, draw_afresh=False)
        blank = np.empty((n_proposals, size))
        at_proposals = _log_ratios(target, template, proposal, blank, rng, draw_afresh=True)
        estimates.append(_bridge(at_draws.reshape(judged.shape[:2]), at_proposals))
    log_zs, variances = np.transpose(estimates)
    truncation, truncation_error = log_mass_above_floor(target.blocks, rng)
    constant = target.spec.log_labellings + target.data.log_jacobian - truncation
    # The halves share draws, so their errors are not taken as independent.
    variance = max(variances.mean(), log_zs.var()) + truncation_error**2
    return float(log_zs.mean() + constant), float(np.sqrt(variance))
