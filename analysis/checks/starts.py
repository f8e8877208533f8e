"""Whether the start matters: what one ordinary start gives, and how sure the search is."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.core.wording import counted
from ...em.kernels.kmeans import kmeans_centres
from ...em.mixture.parameters import Parameters
from ...em.mixture.predictor import Predictor
from ...em.search.fit import Fit
from ...em.search.optima import Optima
from ...em.search.partitions import Partitions, filled, sample_of_rows
from ...em.search.runs import run_em
from ..core.agreement import share_reassigned
from ..core.finding import Finding
from ..core.settings import SETTINGS
from .check import Cause, Check

_SETTINGS = SETTINGS.ordinary_starts


def search_in_words(fit: Fit) -> str:
    """How often the best optimum was replicated, and whether the search stopped on its budget."""
    starts = counted(fit.n_starts, "start")
    if fit.n_replications:
        text = f"The search reached this optimum from {fit.n_replications:,} of its {starts}"
    else:
        text = f"None of the search's {starts} reached this optimum directly"
    if fit.budget_spent:
        text += ", and it stopped on its budget"
    if fit.n_replications < EM_SETTINGS.search.least_replications:
        text += ", so a better one may exist"
    return text + "."


@dataclass(frozen=True)
class Starts(Check):
    fit: Fit
    ordinary: pd.DataFrame  # one line for each ordinary start
    gain_from_draws: float  # in log-likelihood, over the search's own best

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ordinary_starts": self.ordinary} if len(self.ordinary) else {}

    @property
    def _missed(self) -> pd.DataFrame:
        return self.ordinary[self.ordinary["missed"]]

    def _ordinary_in_words(self) -> str:
        missed, total = self._missed, len(self.ordinary)
        text = (
            f"One ordinary start, k-means and then EM, gave EM's clustering in "
            f"{total - len(missed)} of {total} tries."
        )
        if len(missed):
            typical = missed.sort_values("log_likelihood").iloc[len(missed) // 2]
            text += (
                f" A typical miss lies {self.fit.log_likelihood - typical['log_likelihood']:,.1f} "
                f"lower in log-likelihood, and assigns {typical['share_reassigned']:.0%} of the "
                "rows differently."
            )
        return text

    def cause(self) -> Cause | None:
        """If the posterior led past the search, or an ordinary start usually goes astray."""
        if self.gain_from_draws > 0:
            searched = self.fit.log_likelihood - self.gain_from_draws
            evidence = (
                f"EM's own search ended at log L {searched:.2f}. Posterior draws led it to a "
                f"better optimum, {self.fit.log_likelihood:.2f}, which is the one reported as EM's."
            )
            advice = "Do not expect EM alone to repeat this fit: save it, or start EM from it."
            return Cause("start", "the start", evidence, advice, "landscape")
        if len(self._missed) > _SETTINGS.usually * len(self.ordinary):
            advice = "In any other tool, use many starts, and check the log-likelihood."
            evidence = f"{self._ordinary_in_words()} {search_in_words(self.fit)}"
            return Cause("start", "the start", evidence, advice, "landscape")
        return None

    def finding(self) -> Finding | None:
        """What there is to say of the start, where `cause` has not said it."""
        if not len(self.ordinary) or (self.cause() and not self.gain_from_draws):
            return None
        text = self._ordinary_in_words()
        if not self.gain_from_draws:
            text += f" {search_in_words(self.fit)}"
        return Finding(text, "search", "landscape")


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


def _ordinary_starts(optima: Optima, context: Context) -> pd.DataFrame:
    problem = replace(optima.problem, tol=_SETTINGS.tol, max_iter=_SETTINGS.max_iter)
    data, n_components, rng = problem.data, problem.spec.n_components, context.rng
    affordable = _SETTINGS.budget / (_SETTINGS.typical_steps * problem.cost)
    count = int(np.clip(affordable, _SETTINGS.least, _SETTINGS.most))
    rows = sample_of_rows(data, n_components, rng)
    partitions = Partitions(rows, _kmeans_partitions(filled(rows, rng), n_components, count, rng))
    runs = run_em(problem, Parameters.join(partitions.as_starts(problem)), threads=context.threads)
    runs = runs[runs.succeeded]

    def labels(mixture: Parameters) -> Array:
        return Predictor(mixture[None], data.scaling, data.names).labels(rows)

    best = labels(optima.best)
    reassigned = [share_reassigned(best, labels(runs.parameters[s])) for s in range(len(runs))]
    log_likelihood = runs.log_likelihood + data.log_jacobian
    table = pd.DataFrame({"log_likelihood": log_likelihood, "share_reassigned": reassigned})
    is_lower = log_likelihood < optima.log_likelihoods[0]
    differs = table["share_reassigned"] >= SETTINGS.findings.rival_reassigned
    return table.assign(missed=is_lower & differs)


def check_starts(optima: Optima, fit: Fit, gain_from_draws: float, context: Context) -> Starts:
    if fit.spec.n_components == 1:
        return Starts(fit, pd.DataFrame({"missed": np.zeros(0, dtype=bool)}), 0.0)
    return Starts(fit, _ordinary_starts(optima, context), gain_from_draws)
