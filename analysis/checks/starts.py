"""Whether the start matters: what one ordinary start gives, and how sure the search is."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.kernels.kmeans import kmeans_centres
from ...em.mixture.parameters import Parameters
from ...em.mixture.predictor import Predictor
from ...em.search.optima import Optima
from ...em.search.partitions import Partitions, filled, sample_of_rows
from ...em.search.runs import Runs, run_em
from ...em.search.spurious import assess
from ..core.agreement import share_reassigned
from ..core.finding import Finding, search_in_words
from ..core.settings import SETTINGS
from .check import Cause, Check

_SETTINGS = SETTINGS.ordinary_starts


@dataclass(frozen=True)
class Starts(Check):
    optima: Optima
    ordinary: pd.DataFrame  # one line for each ordinary start; none with one component
    gain_from_draws: float  # in log-likelihood, over the search's own best

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ordinary_starts": self.ordinary} if len(self.ordinary) else {}

    def _in_words(self) -> str:
        missed, total = self.ordinary[self.ordinary["missed"]], len(self.ordinary)
        text = (
            "One ordinary start, k-means and then EM, gave EM's clustering in "
            f"{total - len(missed)} of {total} tries."
        )
        if len(missed):
            typical = missed.sort_values("shortfall").iloc[len(missed) // 2]
            shortfall = typical["shortfall"]
            height = f"{shortfall:,.1f} lower in log-likelihood"
            if shortfall < 0.05:
                height = "just as likely" if shortfall > -0.05 else "likelier"
            if typical["spurious"]:
                height += ", but spurious" if shortfall < 0.05 else ", is spurious"
            text += (
                f" A typical miss is {height}, and "
                f"assigns {typical['share_reassigned']:.0%} of the rows differently."
            )
        return text if self.gain_from_draws else f"{text} {search_in_words(self.optima)}"

    def cause(self) -> Cause | None:
        """If an ordinary start usually ends at a clustering that the data clearly reject."""
        is_far = self.ordinary["shortfall"] > EM_SETTINGS.search.rival_gap
        if (self.ordinary["missed"] & is_far).sum() <= _SETTINGS.usually * len(self.ordinary):
            return None
        advice = "If you refit with another tool, use many starts and check its log-likelihood."
        return Cause("start", "the start", self._in_words(), advice, "landscape")

    def finding(self) -> Finding | None:
        """The same facts, where the start is not to blame."""
        return Finding(self._in_words(), "search", "landscape") if len(self.ordinary) else None

    def improvement(self) -> Finding | None:
        if not self.gain_from_draws:
            return None
        found = self.optima.log_likelihoods[0]
        searched = found - self.gain_from_draws
        text = (
            f"EM's own search ended at log L {searched:.2f}. "
            f"Posterior draws led EM to a better optimum, {found:.2f}, which is the one reported."
        )
        if self.gain_from_draws < _SETTINGS.telling_gain:
            return Finding(text, "search", "landscape")
        return Finding(f"The start matters. {text}", "start", "landscape")


def _kmeans_partitions(
    rows: Array, n_components: int, count: int, rng: np.random.Generator
) -> Array:
    """In the user's units and from greedy k-means++, as scikit-learn starts."""
    centred = rows - rows.mean(axis=0)
    centred /= np.abs(centred).max()
    uniforms = rng.random((count, n_components, 2 + int(np.log(n_components))))
    seeds = kmeans_centres(np.ascontiguousarray(centred.T), np.ones(len(rows)), uniforms)
    with warnings.catch_warnings(action="ignore"):  # of a cluster that empties
        runs = [
            kmeans2(centred, centred[each], _SETTINGS.kmeans_steps, minit="matrix")
            for each in seeds
        ]
    return np.array([labels for _, labels in runs])


def _finished_if_close(optima: Optima, runs: Runs, threads: int) -> Runs:
    """One that is still creeping up a flat top was stopped too soon, not started badly."""
    shortfall = optima.runs.log_likelihood[0] - runs.log_likelihood
    creeping = np.flatnonzero(~runs.converged & (shortfall < EM_SETTINGS.search.rival_gap))
    if len(creeping):
        problem = replace(
            optima.problem, tol=SETTINGS.basins.tol, max_iter=SETTINGS.basins.max_iter
        )
        runs[creeping] = run_em(problem, runs.parameters[creeping], threads=threads)
    return runs[runs.succeeded]


def _ordinary_starts(optima: Optima, context: Context) -> pd.DataFrame:
    problem = replace(
        optima.problem, tol=_SETTINGS.tol, max_iter=_SETTINGS.max_iter, accelerate=False
    )
    data, n_components, rng = problem.data, problem.spec.n_components, context.rng
    affordable = _SETTINGS.budget / (_SETTINGS.typical_steps * problem.cost)
    count = int(np.clip(affordable, _SETTINGS.least, _SETTINGS.most))
    rows = sample_of_rows(data, n_components, rng)
    partitions = Partitions(rows, _kmeans_partitions(filled(rows, rng), n_components, count, rng))
    runs = run_em(problem, Parameters.join(partitions.as_starts(problem)), threads=context.threads)
    runs = _finished_if_close(optima, runs[runs.succeeded], context.threads)

    def labels(mixture: Parameters) -> Array:
        return Predictor(mixture[None], data.scaling, data.names).labels(rows)

    best = labels(optima.best)
    reassigned = [share_reassigned(best, labels(runs.parameters[s])) for s in range(len(runs))]
    shortfall = optima.runs.log_likelihood[0] - runs.log_likelihood
    flaws = assess(problem, runs.parameters, runs.log_likelihood)
    return _table(shortfall, np.array(reassigned), (flaws.too_few | flaws.redundant).any(axis=1))


def _table(shortfall: Array, reassigned: Array, spurious: Array) -> pd.DataFrame:
    missed = reassigned >= SETTINGS.findings.rival_reassigned
    table = pd.DataFrame({"shortfall": shortfall, "share_reassigned": reassigned})
    return table.assign(missed=missed, spurious=spurious)


def check_starts(optima: Optima, gain_from_draws: float, context: Context) -> Starts:
    if optima.problem.spec.n_components == 1:
        return Starts(optima, _table(*np.zeros((3, 0))), 0.0)
    return Starts(optima, _ordinary_starts(optima, context), gain_from_draws)
