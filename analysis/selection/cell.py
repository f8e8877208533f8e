"""One cell of the table of models: a quick fit of one K and form, and its criteria."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.data.observations import Observations
from ...em.mixture.feasibility import check_distinct_rows, obstacle
from ...em.mixture.parameters import Parameters
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ...em.search.maximum import find_optima, usual_budget
from ...em.search.multistart import Approach
from ...em.search.optima import Optima
from ...em.search.problem import Problem
from ..core.settings import SETTINGS


@dataclass(frozen=True)
class Cell:
    """The numbers are NaN where the model could not be fitted."""

    spec: Specification
    note: str  # why it is not proper
    proper: bool = False
    log_likelihood: float = np.nan
    bic: float = np.nan
    icl: float = np.nan
    best: Parameters | None = None
    penalty: float = 0.0  # for narrow components, on the scale of BIC

    @classmethod
    def of(cls, optima: Optima) -> Cell:
        data, spec, criteria = optima.problem.data, optima.problem.spec, optima.criteria
        predictor = Predictor(optima.parameters[:1], data.scaling, data.names)
        proper = spec.is_single or not optima.spurious[0]
        return cls(
            spec,
            note="" if proper else optima.describe_flaw(),
            proper=proper,
            log_likelihood=float(criteria.log_likelihood),
            bic=criteria.bic,
            icl=criteria.icl(float(data.counts @ predictor.log_certainty(data.values))),
            best=optima.best,
            penalty=float(2 * optima.assessment.penalty[0].sum() / data.unit_weight),
        )

    def beats(self, other: Cell) -> bool:
        return (self.proper, -self.bic) > (other.proper, -other.bic)

    def line(self) -> dict[str, Any]:
        return {
            "n_components": self.spec.n_components,
            "form": self.spec.form.code,
            "n_parameters": self.spec.n_parameters,
            "log_likelihood": self.log_likelihood,
            "bic": self.bic,
            "icl": self.icl,
            "proper": self.proper,
            "note": self.note,
        }


def quick_fit(
    data: Observations, spec: Specification, seed: Any, approach: Approach, share_of_budget: float
) -> Optima:
    """On one thread, and within its budget."""
    settings = SETTINGS.grid
    tol = min(settings.tolerance / data.effective_rows, settings.loosest_tol)
    problem = Problem.of(data, spec, tol=tol, max_iter=settings.max_iter)
    context = Context(np.random.default_rng(seed), budget=share_of_budget * usual_budget(problem))
    return find_optima(problem, context, replace(approach, persistent=False))


def score_cell(
    data: Observations, spec: Specification, seed: Any, approach: Approach, share_of_budget: float
) -> Cell:
    try:
        spec.check_size()
        check_distinct_rows(data, spec.n_components)
        if reason := obstacle(data, spec):
            return Cell(spec, reason)
        return Cell.of(quick_fit(data, spec, seed, approach, share_of_budget))
    except InputError as error:
        return Cell(spec, str(error))
