"""Standard errors and percentile intervals from refitting resamples of the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.context import Context
from ..core.settings import SETTINGS
from ..core.threads import distribute
from ..data.observations import Observations
from ..mixture.matching import matched_to
from ..mixture.parameters import Parameters
from ..mixture.quantities import quantities
from ..search.optima import Optima
from ..search.problem import Problem
from ..search.runs import run_em
from .intervals import estimate_table

_MOST_JOBS = 50
_WORTH_A_THREAD = 2e-5  # nominal seconds for a pass; below this, Python's share dominates


def _resample(data: Observations, rng: np.random.Generator) -> Observations:
    """The same rows, weighted by how often each was drawn."""
    if data.sampling_weights:
        drawn = rng.integers(data.n_held, size=data.n_held)
        return data.reweighted(data.counts * np.bincount(drawn, minlength=data.n_held))
    n = round(data.effective_rows)
    if data.row_weights is None:
        counts = np.bincount(rng.integers(n, size=n), minlength=n)
    else:
        counts = rng.multinomial(n, data.row_weights / data.total_weight)
    return data.reweighted(counts * data.unit_weight)


def _refit(problem: Problem, starts: Parameters, seeds: Array) -> list[tuple[Parameters, bool]]:
    """For each resample that can be fitted: its best fit, matched, and whether that is proper."""
    fits = []
    for seed in seeds:
        resampled = replace(problem, data=_resample(problem.data, np.random.default_rng(seed)))
        runs = run_em(resampled, starts)
        if runs.succeeded.any():
            optima = Optima.ranked(resampled, runs, np.ones(len(runs)), len(runs))
            fits.append((matched_to(starts[0], optima.best), not optima.spurious[0]))
    return fits


def bootstrap_table(
    problem: Problem, starts: Parameters, level: float, n_resamples: int, context: Context
) -> pd.DataFrame:
    """`starts` is the fit and then its rivals, so that a resample may change optimum.

    The table's `attrs["n_collapsed"]` counts the resamples that had no proper fit.
    """
    settings, data = SETTINGS.uncertainty, problem.data
    rough = replace(
        problem,
        tol=max(problem.tol, settings.bootstrap_tolerance / data.effective_rows),
        max_iter=min(problem.max_iter, settings.bootstrap_max_iter),
    )
    seeds = context.rng.integers(2**63, size=n_resamples)
    jobs = [(rough, starts, some) for some in np.array_split(seeds, min(n_resamples, _MOST_JOBS))]
    threads = context.threads if problem.cost > _WORTH_A_THREAD else 1
    fits = [fit for batch in distribute(_refit, jobs, threads) for fit in batch]
    values = quantities(Parameters.join([starts[:0], *(fit for fit, _ in fits)]), data.scaling)
    lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    errors = values.std(axis=0, ddof=1)
    table = estimate_table(data, starts[0]).assign(se=errors, lower=lower, upper=upper)
    table.attrs["n_collapsed"] = n_resamples - sum(is_proper for _, is_proper in fits)
    return table


def collapse_caution(table: pd.DataFrame, n_resamples: int) -> str | None:
    if not (n_collapsed := table.attrs["n_collapsed"]):
        return None
    return (
        f"In {n_collapsed} of {n_resamples} bootstrap resamples a component collapsed onto tied "
        "values or a few rows. The intervals include those fits."
    )
