"""The table of BIC and ICL over K and the forms."""

from collections.abc import Collection, Iterable
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from ...em.core.context import Context
from ...em.core.forms import ALIASES, Form
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.core.threads import distribute
from ...em.data.observations import Observations
from ...em.mixture.parameters import Parameters
from ...em.mixture.specification import Parts, Specification
from ...em.search.maximum import find_optima
from ...em.search.multistart import Approach
from ...em.search.optima import Optima
from ...em.search.partitions import Partitions, partitions_from_views
from ...em.search.powers import with_own_powers
from ...em.search.problem import Problem
from ...em.search.runs import run_em
from ...em.search.split_merge import with_one_more
from ..core.settings import SETTINGS
from .cell import Cell, score_cell

_SETTINGS = SETTINGS.grid
_FAMILIARITY = {code: rank for rank, code in enumerate(ALIASES.values())}


def _judged_together(cells: list[Cell]) -> list[Cell]:
    """As among one model's optima, none may lead only by what its spikes have not paid for."""
    proper = [cell for cell in cells if cell.proper]
    if not proper:
        return cells
    most = min(cell.bic + cell.penalty for cell in proper) + 2 * EM_SETTINGS.spurious.decisive
    fair_best = min(cell.bic for cell in proper if cell.bic + cell.penalty <= most)
    note = "it leads only through components that narrow onto tied values or a few rows"
    return [
        replace(cell, proper=False, note=note) if cell.proper and cell.bic < fair_best else cell
        for cell in cells
    ]


def _ranked(cells: Iterable[Cell]) -> pd.DataFrame:
    table = pd.DataFrame([cell.line() for cell in _judged_together(list(cells))])
    # Forms that coincide, as they do at K = 1, are listed with the familiar ones first.
    keys = table.assign(bic=table["bic"].round(2), rarity=table["form"].map(_FAMILIARITY))
    order = keys.sort_values(["proper", "bic", "rarity"], ascending=[False, True, True]).index
    table = table.loc[order].reset_index(drop=True)
    table.insert(5, "bic_difference", table["bic"] - table["bic"].iloc[0])
    return table


class Grid:
    """Every cell is fitted quickly. Those that matter are then given more care."""

    def __init__(
        self, data: Observations, parts: Parts, n_init: int | None, context: Context
    ) -> None:
        self.data, self.parts, self.n_init, self.context = data, parts, n_init, context
        self.first_rng = deepcopy(context.rng)
        self.seed = int(context.rng.integers(2**62))
        self.cells: dict[Specification, Cell] = {}
        self.partitions: dict[int, Partitions] = {}
        self.finished: dict[Specification, Optima] = {}

    def _approach(self, spec: Specification) -> Approach:
        if self.n_init is not None:
            return Approach(self.n_init)
        k = spec.n_components
        if k not in self.partitions:  # they serve every form
            rng = np.random.default_rng([self.seed, k])
            self.partitions[k] = partitions_from_views(self.data, k, rng)
        fewer = self.cells.get(spec.with_components(k - 1))
        grown = None if fewer is None or fewer.best is None else with_one_more(fewer.best)
        return Approach(starts=grown, partitions=self.partitions[k])

    def _score(self, models: Iterable[tuple[int, Form]], share_of_budget: float) -> None:
        """A cell that is scored again keeps its better result."""
        jobs = []
        for k, form in models:
            spec, seed = (
                Specification(k, form, self.data.n_columns, self.parts),
                [self.seed, k, *form],
            )
            jobs.append((self.data, spec, seed, self._approach(spec), share_of_budget))
        for cell in distribute(score_cell, jobs, self.context.threads):
            if cell.spec not in self.cells or cell.beats(self.cells[cell.spec]):
                self.cells[cell.spec] = cell

    def table(self) -> pd.DataFrame:
        """Best first."""
        return _ranked(self.cells.values())

    def fill(self, sizes: list[int] | None, forms: list[Form]) -> None:
        """Without `sizes`, the range of K grows while the best lies near its edge."""
        pending = list(sizes or range(1, _SETTINGS.first_range + 1))
        share_of_budget = min(_SETTINGS.budgets_per_k / len(forms), 1.0)
        for n_done, k in enumerate(pending, 1):
            self._score([(k, form) for form in forms], share_of_budget)
            self.context.report("choosing the number of components", n_done / len(pending))
            may_widen = sizes is None and n_done == len(pending) and k < _SETTINGS.widest_range
            if may_widen and self.table()["n_components"][0] >= k - 1:
                pending.append(k + 1)
        if self.n_init is None:
            table = self.table()
            close = table[table["proper"] & (table["bic_difference"] < _SETTINGS.shortlist_gap)]
            shortlist = close[: _SETTINGS.most_shortlisted].itertuples()
            self._score([(line.n_components, Form.named(line.form)) for line in shortlist], 1.0)

    def _finish(self, spec: Specification, quick_fit: Parameters) -> None:
        """The very search that `EMMixture` makes with this seed, joined by the cell's own fit."""
        problem = Problem.of(self.data, spec)
        context = replace(self.context, rng=deepcopy(self.first_rng))
        optima = find_optima(problem, context, Approach(self.n_init))
        own = run_em(problem, quick_fit[None], threads=context.threads)
        optima = optima.including(own)
        if spec.parts.n_powers:  # the other cells keep the powers that the table came with
            optima = with_own_powers(optima, context, Approach(self.n_init))
        self.finished[spec] = optima.with_components_in_order()
        self.cells[spec] = Cell.of(self.finished[spec])

    def finish_best_of(self, codes: Collection[str]) -> None:
        """Until the best cell among these forms is one that has had the whole search."""
        while True:
            table = self.table()
            among = table[table["form"].isin(codes)]
            if among.empty:
                return
            k, code = among[["n_components", "form"]].iloc[0]
            cell = self.cells[
                Specification(int(k), Form.named(code), self.data.n_columns, self.parts)
            ]
            if cell.spec in self.finished or cell.best is None:
                return
            self._finish(cell.spec, cell.best)
