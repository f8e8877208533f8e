"""Bayesian second opinions on K: the evidence, and leave-one-out prediction."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.core.wording import in_words
from ...em.data.observations import Observations
from ...em.mixture.feasibility import obstacle
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ...models.estimators.posterior import Sampling, sample_posterior
from ...models.mcmc.costs import sweep_cost
from ...models.mcmc.evidence import log_evidence
from ...models.posterior.prior import Prior
from ...models.posterior.target import Target
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.second_opinions
_SKIPPED = "The evidence and PSIS-LOO were not computed"


@dataclass(frozen=True)
class BayesianOpinions:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)


def leave_one_out(predictor: Predictor, rows: Array) -> tuple[Array, Array]:
    """Each row's log density by Pareto-smoothed importance sampling, and its Pareto k."""
    from arviz_stats.base import array_stats

    chunks = predictor.chunks(rows, memberships=False)
    log_density = np.hstack([chunk.log_density for chunk in chunks]).T
    log_importance, pareto_k = array_stats.psislw(log_density, r_eff=1.0, axis=-1)
    weighted = logsumexp(log_importance + log_density, axis=1)
    return weighted - logsumexp(log_importance, axis=1), pareto_k


class _Scores(NamedTuple):
    line: dict[str, Any]
    loo_by_row: Array


def _score(target: Target, rows: Array, budget: float, context: Context) -> _Scores:
    draws = sample_posterior(target, Sampling(budget=budget), context.quiet()).draws
    estimate, error = log_evidence(target, draws, context.rng)
    predictor = target.predictor(draws.mixtures[draws.thinned(_SETTINGS.loo_draws)])
    loo_by_row, pareto_k = leave_one_out(predictor, rows)
    line = {
        "n_components": target.spec.n_components,
        "form": target.spec.form.code,
        "converged": draws.converged,
        "log_evidence": estimate,
        "evidence_se": error,
        "high_pareto_k": int((pareto_k > _SETTINGS.high_pareto_k).sum()),
    }
    return _Scores(line, loo_by_row)


def _score_each_size(
    best: Target, sizes: list[int] | None, rows: Array, budget: float, context: Context
) -> list[_Scores]:
    """Without `sizes`, from 1 to a little past the best K, and on while the evidence rises."""
    best_k, found = best.spec.n_components, []
    pending = list(sizes or range(1, best_k + _SETTINGS.beyond_bic + 1))
    for n_done, k in enumerate(pending, 1):
        target = best.with_components(k)
        if obstacle(target.data, target.spec) or k > target.data.n_held:
            break
        found.append(_score(target, rows, budget, context))
        evidences = [scores.line["log_evidence"] for scores in found]
        may_widen = sizes is None and k == pending[-1] and k < best_k + _SETTINGS.most_beyond_bic
        if may_widen and evidences[-1] == max(evidences):
            pending.append(k + 1)
        context.report("weighing the evidence", n_done / len(pending))
    return found


def _as_table(found: list[_Scores]) -> pd.DataFrame:
    table = pd.DataFrame([scores.line for scores in found])
    probabilities = softmax(table["log_evidence"])
    if probabilities[~table["converged"]].sum() > _SETTINGS.most_unconverged_share:
        probabilities[:] = np.nan
    table.insert(5, "posterior_probability", probabilities)
    by_row = np.array([scores.loo_by_row for scores in found])
    differences = by_row - by_row[by_row.sum(axis=1).argmax()]
    return table.assign(
        elpd_loo=by_row.sum(axis=1),
        loo_difference=differences.sum(axis=1),
        loo_difference_se=differences.std(axis=1) * np.sqrt(by_row.shape[1]),
    )


def bayesian_opinions(
    data: Observations,
    best: Specification,
    prior: Prior | None,
    sizes: list[int] | None,
    insist: bool,
    context: Context,
) -> BayesianOpinions:
    """For the form of `best`. Unless the user insists, they are computed only if that is quick."""
    budget = _SETTINGS.insisted_budget if insist else _SETTINGS.budget
    try:
        target = Target.of(data, best, prior)
        n_sweeps = _SETTINGS.typical_sweeps * (best.n_components + _SETTINGS.beyond_bic)
        if not insist and n_sweeps * sweep_cost(target) > _SETTINGS.affordable:
            return BayesianOpinions(
                notes=[f"{_SKIPPED}, as they would be slow here. Ask with --bayes."]
            )
        rows = RowSample.of(target, _SETTINGS.loo_rows, context.rng)
        found = _score_each_size(target, sizes, rows.values, budget, context)
    except InputError as error:
        return BayesianOpinions(notes=[f"{_SKIPPED}. {error}"])
    if not found:
        return BayesianOpinions(notes=[f"{_SKIPPED}: there are too few rows."])
    table, notes = _as_table(found), rows.notes("PSIS-LOO")
    if not table["converged"].all():
        unconverged = in_words([str(k) for k in table["n_components"][~table["converged"]]])
        notes.append(f"The runs for K = {unconverged} did not converge, so they get no vote.")
    return BayesianOpinions(table, notes)
