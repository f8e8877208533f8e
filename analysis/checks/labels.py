"""Label switching: in the chains, and in EM from fresh starts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...em.core.context import Context
from ...em.mixture.matching import match_components
from ...em.search.optima import Optima
from ...em.search.runs import run_em
from ...em.search.starts import RandomStarts
from ...models.labels.switching import Switching
from ..core.facts import Facts
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS
from .both_fits import BothFits
from .check import Check

_SETTINGS = SETTINGS.labels


@dataclass(frozen=True)
class Labels(Check):
    switching: Switching
    em_orders: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"em_orders": self.em_orders} if len(self.em_orders) else {}

    def facts(self) -> Facts:
        found = self.switching
        return {
            "switching": {
                "swaps": found.swaps,
                "chain_permutations": found.chain_permutations,
                "before": found.before,
                "after": found.after,
                "label_free_rhat": found.label_free_rhat,
                "ambiguity": float(found.ambiguity.mean()),
                "blurred_pairs": found.blurred_pairs,
                "agreement": found.agreement,
                "verdict": found.verdict,
                "text": str(found),
            }
        }


def _em_orders(optima: Optima, context: Context) -> pd.DataFrame:
    """The order in which fresh starts return the components: on the data, then on a resample."""
    problem = replace(
        optima.problem, tol=_SETTINGS.restart_tol, max_iter=_SETTINGS.restart_max_iter
    )
    rng, lines = context.rng, []
    if problem.data.n_held > SETTINGS.shapes.rows:
        problem = replace(problem, data=problem.data.subsample(SETTINGS.shapes.rows, rng))
    n_runs = _SETTINGS.restarts if problem.cost < _SETTINGS.dear_pass else _SETTINGS.dear_restarts
    for number in range(n_runs // 2):
        for kind in ("restart", "bootstrap"):
            data = problem.data
            if kind == "bootstrap":
                data = data.reweighted(data.counts * rng.exponential(size=data.n_held))
            own = replace(problem, data=data)
            run = run_em(own, *RandomStarts(own, rng).draw(1), threads=context.threads)
            if run.succeeded[0]:
                components = np.argsort(match_components(optima.best, run.parameters[0]))
                means = data.scaling.unstandardise(run.parameters.means[0])
                lines += [(kind, number, k, c, means[k, 0]) for k, c in enumerate(components)]
    return pd.DataFrame(lines, columns=["kind", "run", "returned_as", "component", "first_mean"])


def check_labels(fits: BothFits, context: Context) -> Labels:
    from ...models.labels.traces import diagnosis, layout_of  # EM alone does not need xarray

    sample = RowSample.of(fits.posterior.target, _SETTINGS.rows, context.rng)
    layout = layout_of(fits.posterior.tree, "component", sample.values)
    switching = diagnosis(layout, layout.permutations("parameters"), "parameters")
    notes = sample.notes("The comparison of relabelling methods")
    return Labels(switching, _em_orders(fits.optima, context), notes=notes)
