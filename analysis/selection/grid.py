"""The table of BIC and ICL over K and the forms."""

from collections.abc import Iterable

import pandas as pd

from ...em.core.context import Context
from ...em.core.forms import ALIASES, Form
from ...em.core.threads import distribute
from ...em.data.observations import Observations
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS
from .cell import Cell, score_cell

_SETTINGS = SETTINGS.grid
_FAMILIARITY = {code: rank for rank, code in enumerate(ALIASES.values())}


def _ranked(cells: Iterable[Cell]) -> pd.DataFrame:
    table = pd.DataFrame([cell.line() for cell in cells])
    # Forms that coincide, as they do at K = 1, are listed with the familiar ones first.
    keys = table.assign(bic=table["bic"].round(2), rarity=table["form"].map(_FAMILIARITY))
    order = keys.sort_values(["proper", "bic", "rarity"], ascending=[False, True, True]).index
    table = table.loc[order].reset_index(drop=True)
    table.insert(5, "bic_difference", table["bic"] - table["bic"].iloc[0])
    return table


class _Grid:
    def __init__(self, data: Observations, n_init: int | None, context: Context) -> None:
        self.data, self.n_init, self.threads = data, n_init, context.threads
        self.seed = int(context.rng.integers(2**62))
        self.cells: dict[Specification, Cell] = {}

    def score(self, models: Iterable[tuple[int, Form]], share_of_budget: float) -> None:
        """A cell that is scored again keeps its better result."""
        jobs = []
        for k, form in models:
            spec = Specification(k, form, self.data.n_columns)
            fewer = self.cells.get(spec.with_components(k - 1))
            seed = [self.seed, k, *form]
            jobs.append((self.data, spec, seed, self.n_init, share_of_budget, fewer and fewer.best))
        for cell in distribute(score_cell, jobs, self.threads):
            if cell.spec not in self.cells or cell.beats(self.cells[cell.spec]):
                self.cells[cell.spec] = cell

    def table(self) -> pd.DataFrame:
        return _ranked(self.cells.values())


def bic_table(
    data: Observations,
    sizes: list[int] | None,
    forms: list[Form],
    n_init: int | None,
    context: Context,
) -> pd.DataFrame:
    """Best first. Without `sizes`, the range of K grows while the best lies near its edge."""
    grid, pending = _Grid(data, n_init, context), list(sizes or range(1, _SETTINGS.first_range + 1))
    for n_done, k in enumerate(pending, 1):
        grid.score([(k, form) for form in forms], min(_SETTINGS.budgets_per_k / len(forms), 1.0))
        context.report("choosing the number of components", n_done / len(pending))
        may_widen = sizes is None and n_done == len(pending) and k < _SETTINGS.widest_range
        if may_widen and grid.table()["n_components"][0] >= k - 1:
            pending.append(k + 1)
    if n_init is None:
        table = grid.table()
        close = table[table["proper"] & (table["bic_difference"] < _SETTINGS.shortlist_gap)]
        shortlist = close[: _SETTINGS.most_shortlisted].itertuples()
        grid.score([(line.n_components, Form.named(line.form)) for line in shortlist], 1.0)
    return grid.table()
