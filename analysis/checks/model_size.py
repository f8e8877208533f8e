"""Whether the data support this many components."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, expit

from ...em.mixture.predictor import Predictor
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
    n_components: int
    n_rows: float
    bic_saved_by_one_fewer: float | None  # None where that has no proper fit
    supported: int  # the K at which BIC stops improving, going down from the fitted one
    bic_saved: float  # by that K
    certainty: float  # its rows' mean largest membership
    resolving_power: float  # how many sds apart two halves of its largest group must be, to show

    def facts(self) -> Facts:
        return {"n_effective": self.n_rows, "bic_saved_by_one_fewer": self.bic_saved_by_one_fewer}

    def surplus(self) -> Cause | None:
        if self.supported == self.n_components:
            return None
        evidence = (
            f"{self.n_components} components are more than the data support: BIC is "
            f"{self.bic_saved:,.1f} better with {self.supported}."
        )
        advice = f"Fit {self.supported} (-k {self.supported}), or let mixlens choose."
        return Cause("too_many_components", "the model", evidence, advice, "landscape")


def _gain_by_parting(separation: float) -> float:
    """In log-likelihood a row, when two equal normals this many sds apart each get a component."""
    noise, weights = np.polynomial.hermite_e.hermegauss(41)
    membership = expit(separation * (noise + separation / 2))
    doubt = weights @ (entr(membership) + entr(1 - membership)) / weights.sum()
    return np.log1p(separation**2 / 4) / 2 - np.log(2) + doubt


def resolving_power(n_rows: float, price: float) -> float:
    """The least separation at which that gain, on these rows, pays this price."""
    widest = 1e6
    if n_rows * _gain_by_parting(widest) <= price:
        return np.inf
    return brentq(lambda separation: n_rows * _gain_by_parting(separation) - price, 0, widest)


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
    n_more = spec.with_components(2).n_parameters - spec.with_components(1).n_parameters
    largest_group = best.best.weights.max() * data.effective_rows
    return ModelSize(
        n_components=spec.n_components,
        n_rows=data.total_weight,
        bic_saved_by_one_fewer=saved_by_one_fewer,
        supported=best.spec.n_components,
        bic_saved=fitted.bic - best.bic,
        certainty=float(membership.max(axis=1).mean()),
        resolving_power=resolving_power(largest_group, n_more / 2 * np.log(data.effective_rows)),
    )
