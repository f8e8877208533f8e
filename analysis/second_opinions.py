"""Criteria for K other than BIC: the evidence, PSIS-LOO and the bootstrap likelihood-ratio test."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from ..em.data import Data
from ..em.errors import InputError
from ..em.feasibility import obstacle
from ..em.forms import Form
from ..em.jit import Array
from ..em.predictor import Predictor
from ..em.threads import spread
from ..models.draws import Draws
from ..models.estimator import starting_optima
from ..models.evidence import log_evidence
from ..models.sampler import Progress, sample, step_costs
from ..models.target import Target, write_out
from .dataset import Dataset
from .selection import fit_cell
from .subsets import scope, some_rows

if TYPE_CHECKING:
    from .selection import Selection

_BUDGET = 4.0  # nominal seconds for each K
_LOO_ROWS = 1000
_BEYOND_BIC = 2


def _loo(target: Target, draws: Draws, rows: Array) -> tuple[Array, Array]:
    """Each row's leave-one-out log density, and its Pareto k."""
    from arviz_stats.base import array_stats

    data, mixtures = target.data, draws.mixtures[draws.thinned(2000)]
    predictor = Predictor(mixtures, data.scaling, target.form.diagonal, data.names)
    density = np.hstack([part for _, part, _ in predictor.chunks(rows, memberships=False)]).T
    log_weights, pareto_k = array_stats.psislw(density, r_eff=1.0, axis=-1)
    return logsumexp(log_weights + density, axis=1) - logsumexp(log_weights, axis=1), pareto_k


def bayesian_criteria(
    dataset: Dataset,
    resolution: Any,
    chosen: "Selection",
    counts: Any,
    insist: bool,
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None,
) -> tuple[pd.DataFrame, list[str]]:
    """For the best form that both fits have, from K = 1 to a little past the best K."""
    best, form = chosen.best_shared()
    skipped = "The evidence and PSIS-LOO were not computed"
    records: list[dict[str, Any]] = []
    pointwise = []
    try:
        first = Target.of(
            dataset.values, best, form, None, resolution, dataset.weights, dataset.names
        )
        if not insist and 6000 * step_costs(first)[0] * (best + _BEYOND_BIC) > 4 * _BUDGET:
            return pd.DataFrame(), [f"{skipped}, as they would be slow here. Ask with --bayes."]
        rows, pending = (
            some_rows(first, _LOO_ROWS, rng),
            list(counts or range(1, best + _BEYOND_BIC + 1)),
        )
        for done, k in enumerate(pending, 1):
            if obstacle(first.data, first.form, k) or k > first.data.n:
                break
            target = replace(first, n_components=k)
            optima = starting_optima(target, rng, threads)
            draws = sample(target, optima, 4, 1000, _BUDGET * (10 if insist else 1), rng, threads)
            estimate, error = log_evidence(target, draws, rng)
            density, pareto_k = _loo(target, draws, rows)
            pointwise.append(density)
            records.append(
                {
                    "n_components": k,
                    "form": first.form.code,
                    "converged": draws.convergence.passed,
                    "log_evidence": estimate,
                    "evidence_se": error,
                    "high_pareto_k": int((pareto_k > 0.7).sum()),
                }
            )
            leads = estimate >= max(record["log_evidence"] for record in records)
            if counts is None and k == pending[-1] and leads and k < best + 6:
                pending.append(k + 1)
            if progress:
                progress("weighing the evidence", done / len(pending))
    except InputError as error:
        return pd.DataFrame(), [f"{skipped}. {error}"]
    if not records:
        return pd.DataFrame(), [f"{skipped}: there are too few rows."]
    table, scores = pd.DataFrame(records), np.array(pointwise)
    differences = scores - scores[scores.sum(axis=1).argmax()]
    table.insert(5, "posterior_probability", softmax(table["log_evidence"]))
    table = table.assign(
        elpd_loo=scores.sum(axis=1),
        loo_difference=differences.sum(axis=1),
        loo_difference_se=differences.std(axis=1) * np.sqrt(len(rows)),
    )
    return table, scope("PSIS-LOO", len(rows), first)


def _ratio(data: Data, form: Form, k: int, seed: Any) -> float:
    fewer, more = (fit_cell(data, form, size, seed, 12, 1.0) for size in (k, k + 1))
    return (
        0.0
        if more.optima.spurious[0]
        else max(2 * (more.log_likelihoods[0] - fewer.log_likelihoods[0]), 0)
    )


def _null_ratio(data: Data, null: Predictor, missing: Array, form: Form, seed: int) -> float:
    """The statistic on data simulated under the null, rounded and gapped as the real data are."""
    values, scaling = null.sample(len(missing), np.random.default_rng(seed))[0], data.scaling
    step = np.where(scaling.resolution > 0, scaling.resolution, 1)
    rounded = scaling.shift + np.rint((values - scaling.shift) / step) * step
    values = np.where(missing, np.nan, np.where(scaling.resolution > 0, rounded, values))
    simulated = Data.prepare(values, None, data.names, scaling.resolution)
    return _ratio(simulated, form, null.mixtures.shape[1], seed)


def ratio_test_table(
    data: Data, form: Form, largest: int, resamples: int, rng: np.random.Generator, threads: int
) -> pd.DataFrame:
    """McLachlan's (1987) test of K against K + 1, from K = 1 until one is not rejected at 5%."""
    missing, records = write_out(np.isnan(data.values), np.ceil(data.counts / data.unit)), []
    for k in range(1, largest):
        if obstacle(data, form, k + 1):
            break
        seed, *seeds = rng.integers(2**62, size=resamples + 1)
        fit = fit_cell(data, form, k, seed, None, 1.0)
        null = Predictor(fit.best[None], fit.problem.data.scaling, form.diagonal, data.names)
        observed = _ratio(data, form, k, seed) / data.unit
        simulated = spread(_null_ratio, [(data, null, missing, form, s) for s in seeds], threads)
        p_value = (1 + sum(value >= observed for value in simulated)) / (1 + resamples)
        records.append(
            {"n_components": k, "against": k + 1, "statistic": observed, "p_value": p_value}
        )
        if p_value > 0.05:
            break
    return pd.DataFrame(records)
