"""Whether the model is too big for the data: in its parameters, or in its components."""

from dataclasses import dataclass

import numpy as np

from ...em.search.optima import Optima
from ..core.facts import Facts
from ..core.finding import Finding
from ..core.settings import SETTINGS
from ..selection.cell import score_cell
from .check import Check
from .landscape import Landscape
from .memberships import Memberships
from .parameters import Estimates

_SETTINGS = SETTINGS.findings


@dataclass(frozen=True)
class EnoughData(Check):
    n_rows: float
    n_parameters: int
    estimates: Estimates
    memberships: Memberships

    def facts(self) -> Facts:
        return {"n_effective": self.n_rows}

    def finding(self) -> Finding | None:
        if self.n_rows >= _SETTINGS.rows_per_parameter * self.n_parameters:
            return None
        gap, ratio, wider = self.estimates.largest_gap, self.estimates.width_ratio, ""
        if ratio > _SETTINGS.mentioned_ratio:
            wider = f", and its means are {ratio:.1f} times as uncertain as EM says"
        return Finding(
            f"There are too few rows to trust EM's precision: {self.n_rows:.0f} rows for "
            f"{self.n_parameters} parameters. EM's memberships average "
            f"{self.memberships.em_certainty:.0%} where the posterior gives them "
            f"{self.memberships.posterior_certainty:.0%}. The posterior puts {gap.where} "
            f"{gap.sds:.1f} sds from EM's value{wider}. Report the posterior.",
            "too_little_data",
            "intervals",
        )


@dataclass(frozen=True)
class OneFewer(Check):
    n_components: int
    bic_saved: float | None  # None where there is no proper fit with one component fewer
    landscape: Landscape

    def facts(self) -> Facts:
        return {"bic_saved_by_one_fewer": self.bic_saved}

    def finding(self) -> Finding | None:
        if self.bic_saved is None or self.bic_saved <= 0:
            return None
        return Finding(
            f"{self.n_components} components look like too many: BIC is {self.bic_saved:.1f} "
            f"better with {self.n_components - 1}, and EM's optimum holds "
            f"{self.landscape.mass_of_em_optimum:.0%} of the posterior. "
            "Try fewer, or let mixlens choose.",
            "too_many_components",
            "landscape",
        )


def check_enough_data(optima: Optima, estimates: Estimates, memberships: Memberships) -> EnoughData:
    problem = optima.problem
    return EnoughData(problem.data.total_weight, problem.spec.n_parameters, estimates, memberships)


def check_one_fewer(optima: Optima, landscape: Landscape, rng: np.random.Generator) -> OneFewer:
    data, spec, saved = optima.problem.data, optima.problem.spec, None
    if spec.n_components > 1:
        smaller = spec.with_components(spec.n_components - 1)
        cell = score_cell(data, smaller, rng, share_of_budget=_SETTINGS.one_fewer_budget)
        saved = optima.criteria.bic - cell.bic if cell.proper else None
    return OneFewer(spec.n_components, saved, landscape)
