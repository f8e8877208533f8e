"""Whether the data support this many components."""

from dataclasses import dataclass

import numpy as np

from ...em.core.wording import counted
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ...em.search.multistart import Approach
from ...em.search.optima import Optima
from ...em.search.split_merge import with_one_fewer, with_one_more
from ..core.facts import Facts
from ..core.settings import SETTINGS
from ..selection.cell import Cell, score_cell
from .check import Cause, Check

_SETTINGS = SETTINGS.findings


@dataclass(frozen=True)
class ModelSize(Check):
    spec: Specification
    n_rows: float
    bic_saved_by_one_fewer: float | None  # None where that has no proper fit
    supported: int  # the K at which BIC stops improving, going down from the fitted one
    bic_saved: float  # by that K
    certainty: float  # its rows' mean largest membership

    def facts(self) -> Facts:
        return {"n_effective": self.n_rows, "bic_saved_by_one_fewer": self.bic_saved_by_one_fewer}

    @property
    def has_fewer(self) -> bool:
        return self.supported < self.spec.n_components

    def surplus(self) -> Cause:
        evidence = (
            f"{self.spec.n_components} components are more than the data support: BIC is "
            f"{self.bic_saved:,.1f} better with {self.supported}."
        )
        advice = f"Fit {counted(self.supported, 'component')}, or let mixlens choose how many."
        return Cause("too_many_components", "the model", evidence, advice, "landscape")


def _neighbour(cell: Cell, optima: Optima, change: int, rng: np.random.Generator) -> Cell:
    assert cell.best is not None
    starts = with_one_more(cell.best) if change > 0 else with_one_fewer(cell.best)
    approach = Approach(starts=starts, use_views=False)
    return score_cell(optima.problem.data, starts.spec, rng, approach, _SETTINGS.neighbour_budget)


def bic_saved_by_one_more(optima: Optima, rng: np.random.Generator) -> float:
    """Or 0, if that has no proper fit."""
    fitted = Cell.of(optima)
    larger = _neighbour(fitted, optima, +1, rng)
    return fitted.bic - larger.bic if larger.proper else 0.0


def check_model_size(optima: Optima, rng: np.random.Generator) -> ModelSize:
    data, spec = optima.problem.data, optima.problem.spec
    fitted = best = Cell.of(optima)
    saved_by_one_fewer = None
    while best.spec.n_components > 1:
        smaller = _neighbour(best, optima, -1, rng)
        if best is fitted and smaller.proper:
            saved_by_one_fewer = fitted.bic - smaller.bic
        if not (smaller.proper and smaller.bic < best.bic):
            break
        best = smaller

    assert best.best is not None
    membership = Predictor(best.best[None], data.scaling, data.names).membership(
        data.scaling.unstandardise(data.glimpse)
    )
    return ModelSize(
        spec=spec,
        n_rows=data.total_weight,
        bic_saved_by_one_fewer=saved_by_one_fewer,
        supported=best.spec.n_components,
        bic_saved=fitted.bic - best.bic,
        certainty=float(membership.max(axis=1).mean()),
    )
