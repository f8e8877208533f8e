"""A finished comparison: its fits, tables and findings, and the ways to look at them."""

import warnings
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..em.errors import FitWarning
from ..em.jit import Array
from .dataset import Dataset, as_frame, identifiers, measurements
from .findings import Finding
from .side_by_side import row_table
from .summary import as_text, summarise

if TYPE_CHECKING:
    from ..em.estimator import EMMixture
    from ..models.estimator import BayesianMixture


@dataclass(repr=False, eq=False)
class Comparison:
    """What `compare` and `load` return.

    Attributes
    ----------
    em, bayes : the fitted estimators, with components in one order
        `bayes` is None in a result saved by `mixlens em` or `mixlens select`.
    table : each parameter under both fits
    tables : every table by name
    findings : plain sentences, the most important first
    notes : where a step was skipped or saw only part of the data
    """

    dataset: Dataset
    em: "EMMixture"
    bayes: "BayesianMixture | None"
    tables: dict[str, pd.DataFrame]
    facts: dict[str, Any]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> pd.DataFrame:
        return self.tables["parameters"]

    @property
    def optima(self) -> pd.DataFrame:
        return self.tables["optima"]

    @property
    def rows(self) -> pd.DataFrame:
        return self.tables["rows"]

    @property
    def figures(self) -> list[str]:
        """The names that `plot` accepts for this result."""
        from .figures import available

        return available(self)

    def plot(self, name: str = "fit") -> Any:
        """One of `figures`, as a matplotlib figure or an ArviZ plot collection."""
        from .figures import draw

        return draw(self, name)

    def predict(self, X: Any) -> pd.DataFrame:
        """Both fits' memberships for new rows. A frame's columns are matched by name."""
        table, names = as_frame(X), self.dataset.names
        if not hasattr(X, "columns") and table.shape[1] == len(names):
            table.columns = names
        dataset = Dataset(measurements(table, names), names, ids=identifiers(table, names))
        self._warn_of_other_units(dataset.values)
        return row_table(dataset, self.em._predictor, self.bayes and self.bayes._predictor)

    def _warn_of_other_units(self, values: Array) -> None:
        low, high = np.fmin.reduce(self.dataset.values), np.fmax.reduce(self.dataset.values)
        beyond = np.fmin.reduce(np.fmax(low - values, values - high), initial=np.inf)
        for name, gap in zip(self.dataset.names, beyond / (high - low + 1e-300), strict=True):
            if 0.25 < gap < np.inf:
                message = f"Every new {name!r} lies far outside the fitted values. Check its units."
                warnings.warn(message, FitWarning, stacklevel=3)

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as `--json` prints them."""
        summary = summarise(
            self.facts, self.em.covariance_type, self.em._optima, self.findings, self.notes
        )
        for record, extra in zip(
            summary["em"]["optima"], self.optima.to_dict("records"), strict=True
        ):
            record.update(
                {name: None if pd.isna(value) else value for name, value in extra.items()}
            )
        if self.bayes is not None:
            summary["bayes"] = {
                "converged": self.bayes.converged_,
                "sampler": self.bayes.sampler,
                **self.bayes.diagnostics_,
                "raw": self.facts["switching"]["before"],
                "switching": self.facts["switching"]["verdict"],
                "weights": self.bayes.weights_.tolist(),
                "means": self.bayes.means_.tolist(),
                "covariances": self.bayes.covariances_.tolist(),
            }
        return summary

    def save(self, path: str | PathLike) -> None:
        """Write the whole result as one NetCDF file, which `load` and ArviZ can open."""
        from .storage import save

        save(self, path)

    def to_html(self, path: str | PathLike | None = None) -> str:
        """The report as one self-contained page; also written to `path`, if given."""
        from .report import page_for, write_page

        html = page_for(self).html()
        if path is not None:
            write_page(html, path)
        return html

    def write(self, folder: str | PathLike) -> None:
        """Write what `--out` does: the report, the saved result, tables and figures."""
        from .outputs import write_result

        write_result(self, folder)

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        from .report import compact_view

        return compact_view(self)
