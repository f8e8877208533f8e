"""A finished result as plain data."""

from __future__ import annotations  # so that inspect.signature needs no lazy import

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from ...em.search.fit import Fit
from ..core.facts import Facts
from ..core.finding import Finding
from ..core.options import Options
from ..input.dataset import Dataset

if TYPE_CHECKING:
    from ...models.estimators.posterior import Posterior


@dataclass(repr=False, eq=False)
class Result:
    """All that a saved file holds. `Comparison` adds the ways to look at it."""

    dataset: Dataset
    options: Options
    fit: Fit
    posterior: Posterior | None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    facts: Facts = field(default_factory=Facts)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def n_components(self) -> int:
        return self.fit.spec.n_components

    @property
    def table(self) -> pd.DataFrame:
        """Each parameter under both fits."""
        return self.tables["parameters"]

    @property
    def optima(self) -> pd.DataFrame:
        """Each optimum of the likelihood, the fitted one first."""
        return self.tables["optima"]

    @property
    def rows(self) -> pd.DataFrame:
        """Each input row, in order, with its memberships."""
        return self.tables["rows"]


def posterior_of(result: Result) -> Posterior:
    """For figures and tables that are offered only where there is one."""
    assert result.posterior is not None
    return result.posterior
