"""Each row under both fits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...em.mixture.outliers import far_from_all
from ...em.mixture.predictor import Predictor
from ..core.facts import Facts
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .check import Check

_SETTINGS = SETTINGS.memberships


@dataclass(frozen=True)
class Memberships(Check):
    table: pd.DataFrame
    # The mean probability, under each fit, of the component that EM assigns.
    em_certainty: float
    posterior_certainty: float

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"rows": self.table}

    def facts(self) -> Facts:
        return {"em_certainty": self.em_certainty, "posterior_certainty": self.posterior_certainty}


def _thinned_for(posterior: Predictor, n_rows: int) -> Predictor:
    thinning = min(n_rows * len(posterior.stack) // _SETTINGS.cells + 1, _SETTINGS.most_thinning)
    return posterior.with_draws(slice(None, None, thinning))


def row_table(
    dataset: Dataset, em: Predictor, posterior: Predictor | None, n_fitted: float
) -> pd.DataFrame:
    """One line for each input row, in order. A row with no values gets no component."""
    values, each = dataset.values, np.arange(len(dataset.values))
    memberships = {"em": em.membership(values)}
    labels = memberships["em"].argmax(axis=1)
    columns = {
        "em_component": em.as_labels(labels),
        "em_probability": memberships["em"][each, labels],
    }
    if posterior is not None:
        posterior = _thinned_for(posterior, len(values))
        mean, lower, upper = posterior.membership_interval(values, SETTINGS.parameters.level)
        em_is_sure = columns["em_probability"] >= _SETTINGS.sure
        columns |= {
            "posterior_component": em.as_labels(mean.argmax(axis=1)),
            "posterior_probability": mean[each, labels],
            "posterior_lower": lower[each, labels],
            "posterior_upper": upper[each, labels],
            "overconfident": em_is_sure & (mean[each, labels] < _SETTINGS.doubtful),
        }
        memberships["posterior"] = mean
    n_components = em.stack.spec.n_components
    for name, matrix in memberships.items():
        columns |= {f"{name}_p{k}": matrix[:, k] for k in range(n_components)}
        if matrix.shape[1] > n_components:
            columns[f"{name}_noise"] = matrix[:, -1]

    table, empty = pd.DataFrame(columns), np.isnan(values).all(axis=1)
    for name, cells in table.items():
        if cells.dtype.kind != "b":
            table[name] = cells.astype("Int64" if cells.dtype.kind == "i" else float).mask(empty)
    as_given = dataset.with_gross_cells()
    is_empty = np.isnan(as_given).all(axis=1)
    table["log_density"] = np.where(is_empty, np.nan, em.log_density(as_given))
    far = far_from_all(em.modelled(as_given), em.stack[0], em.scaling, n_fitted)
    table["outlier"] = (far | (labels == n_components) | np.isinf(table["log_density"])) & ~is_empty
    table.loc[[cell.row for cell in dataset.gross], "outlier"] = True
    table.insert(0, "row", each + 1)
    if dataset.truth is not None:
        table.insert(1, "known_class", dataset.truth)
    ids = dataset.ids.rename(columns=lambda name: f"{name} (input)" if name in table else name)
    return pd.concat([table.iloc[:, :1], ids, table.iloc[:, 1:]], axis=1)


def check_memberships(dataset: Dataset, em: Predictor, posterior: Predictor) -> Memberships:
    table, used, notes = row_table(dataset, em, posterior, dataset.n_effective), dataset.used, []
    em_certainty, posterior_certainty = (
        float(np.average(table[column][used], weights=dataset.counts[used]))
        for column in ("em_probability", "posterior_probability")
    )
    if (n_draws := len(_thinned_for(posterior, len(table)).stack)) < _SETTINGS.noted_below:
        notes.append(f"Each row's posterior membership comes from {n_draws} of the draws.")
    return Memberships(table, em_certainty, posterior_certainty, notes=notes)
