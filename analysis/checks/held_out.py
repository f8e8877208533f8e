"""Both fits scored on the same held-out rows, by cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.search.maximum import find_optima, usual_budget
from ...em.search.multistart import Approach
from ...em.search.problem import Problem
from ...models.estimators.posterior import Sampling, sample_posterior
from ...models.mcmc.costs import sweep_cost
from ...models.posterior.prior import Prior
from ...models.posterior.target import Target
from ..core.finding import Finding
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS
from .check import Check

_SETTINGS = SETTINGS.held_out


@dataclass(frozen=True)
class HeldOut(Check):
    """The log density of each held-out row under each fit. Both are empty if it was skipped."""

    em: Array
    posterior: Array
    em_as_fitted: float = np.nan  # its mean log density of the rows that it was fitted to

    @property
    def difference(self) -> float:
        return float((self.posterior - self.em).mean()) if len(self.em) else np.nan

    @property
    def standard_error(self) -> float:
        return float((self.posterior - self.em).std(ddof=1) / np.sqrt(len(self.em)))

    @property
    def overfit(self) -> float:
        """What EM loses on a new row, both against the posterior and against its own rows."""
        return min(self.difference, self.em_as_fitted - self.em.mean()) if len(self.em) else np.nan

    @property
    def overfits(self) -> bool:
        settings = SETTINGS.findings
        if not self.overfit > settings.overfit:
            return False
        return self.difference > settings.clear_of_error * self.standard_error

    def tables(self) -> dict[str, pd.DataFrame]:
        if not len(self.em):
            return {}
        line = {
            "held_out_rows": len(self.em),
            "em": self.em.mean(),
            "posterior": self.posterior.mean(),
            "difference": self.difference,
            "se": self.standard_error,
        }
        return {"held_out": pd.DataFrame([line])}

    def finding(self) -> Finding | None:
        if not len(self.em):
            return None
        lead, error, settings = abs(self.difference), self.standard_error, SETTINGS.findings
        if not lead > max(settings.prediction_errors * error, settings.prediction_gap):
            return None
        return Finding(
            f"{'The posterior' if self.difference > 0 else 'EM'} predicts held-out rows better, "
            f"by {lead:.3f} (standard error {error:.3f}) in log density a row.",
            "prediction",
            "held_out",
        )


def _score_fold(
    whole: Target, prior: Prior | None, train: Array, test: Array, context: Context
) -> tuple[Array, float]:
    """Both fits' log densities, with both made afresh, and EM's mean on its own rows."""
    data = whole.data.with_rows(train)
    target = Target.of(data, whole.spec, prior)
    problem = Problem(target.data, target.spec, _SETTINGS.tol, _SETTINGS.max_iter)
    budget = _SETTINGS.share_of_usual_budget * usual_budget(problem)
    optima = find_optima(problem, context.with_budget(budget), Approach(persistent=False))
    one_run = Sampling(draws=_SETTINGS.draws, chains=_SETTINGS.chains, budget=0.0)
    draws = sample_posterior(target, one_run, context.quiet(), optima, thorough=False).draws
    predictors = (
        target.predictor(stack, context.threads)
        for stack in (optima.parameters[:1], draws.mixtures)
    )
    scores = np.array([predictor.log_density(test) for predictor in predictors])
    return scores, optima.log_likelihoods[0] / len(train)


def skipped_for_given() -> HeldOut:
    note = (
        "Held-out prediction was skipped, and with it the check for overfitting: it would have to "
        "refit your model. arviz.loo works on the result."
    )
    return HeldOut(np.zeros(0), np.zeros(0), notes=[note])


def check_held_out(target: Target, prior: Prior | None, context: Context) -> HeldOut:
    """`prior` is as the user gave it, so that each fold completes it from its own rows."""
    sample = RowSample.of(target, _SETTINGS.most_rows, context.rng)
    rows = context.rng.permutation(sample.values)
    folds, n_folds = np.arange(len(rows)) % _SETTINGS.folds, min(_SETTINGS.folds, len(rows))
    sweep = sweep_cost(target) * len(rows) / target.data.total_weight
    if sweep > _SETTINGS.dear_sweep and len(rows) > _SETTINGS.many_rows:
        n_folds = 1
    try:
        results = [
            _score_fold(target, prior, rows[folds != fold], rows[folds == fold], context)
            for fold in range(n_folds)
        ]
    except InputError as error:
        note = f"Held-out prediction was skipped. In one fold: {error}"
        return HeldOut(np.zeros(0), np.zeros(0), notes=[note])
    scores, as_fitted = zip(*results, strict=True)
    em, posterior = np.hstack(scores)
    notes = sample.notes("Held-out prediction")
    if n_folds == 1:
        notes.append(f"To save time, only one fold of {len(em):,} rows was held out.")
    return HeldOut(em, posterior, float(np.mean(as_fitted)), notes=notes)
