"""What the sampler's moves cost, in nominal seconds."""

from ..core.settings import SETTINGS
from ..posterior.target import Target
from .chain import Plan
from .collapsed import is_worthwhile
from .walks import n_walks

_COSTS = SETTINGS.costs


def sweep_cost(target: Target) -> float:
    data, n_components, d = target.data, target.spec.n_components, target.spec.n_columns
    per_label = _COSTS.per_label
    if data.row_weights is not None:
        per_label *= _COSTS.counted_labels_factor * n_components
    if target.spec.layout.student:
        per_label *= _COSTS.student_labels_factor
    per_component = _COSTS.per_component_draw + _COSTS.per_covariance_entry * d**2 + d**3
    nanoseconds = per_label * data.n_held + n_components * per_component
    if is_worthwhile(target):
        per_chance = _COSTS.per_collapsed_chance + _COSTS.per_collapsed_entry * d**2
        n_passes = SETTINGS.gibbs.collapsed_scans + 1
        nanoseconds += n_passes * data.n_held * n_components * per_chance
    return data.pass_cost(target.spec.layout) + 1e-9 * nanoseconds


def jump_cost(target: Target, n_terms: int = 0) -> float:
    likelihood = _COSTS.likelihood_share_of_pass * target.data.pass_cost(target.spec.layout)
    proposal = _COSTS.per_proposal_entry * (n_terms + 1) * target.size**2
    return likelihood + 1e-9 * (proposal + _COSTS.per_coordinate * target.size)


def draw_cost(target: Target, n_terms: int, plan: Plan) -> float:
    """Of one kept draw. Scoring the point after sweeps costs as much as a jump."""
    sweeps, jump = plan.sweeps * sweep_cost(target), jump_cost(target, n_terms)
    walks = n_walks(target) * jump_cost(target)
    if not (plan.jumps or walks):
        return plan.cycles * sweeps + jump
    scoring = jump if plan.sweeps else 0.0
    return plan.cycles * (sweeps + walks + plan.jumps * jump + scoring)
