"""The two fits' answers in one table: for each parameter, and for each row."""

import warnings

import numpy as np
import pandas as pd

from ..em.errors import FitWarning
from ..em.fit import Fit
from ..em.jit import Array
from ..em.predictor import Predictor
from ..em.quantities import quantities, quantity_table
from ..em.uncertainty import MAX_INFORMATION_PARAMETERS, bootstrap_table, information_table
from ..models.convergence import Convergence
from ..models.draws import Draws
from .dataset import Dataset
from .landscape import gaps

LEVEL = 0.95
SURE, DOUBTFUL = 0.95, 0.80  # EM is overconfident where it is sure and the posterior doubtful
_BUDGET = 10.0  # nominal seconds for each kind of standard error
_RESAMPLES, _LEAST_RESAMPLES = 200, 40
_ROW_CELLS = 30_000_000


def em_parameters(
    fit: Fit, rivals: Array | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[str]]:
    """Estimates with the standard errors that are affordable; a bootstrap only given `rivals`."""
    problem, notes, found = fit.problem, [], {}
    table = quantity_table(problem.data.names, problem.n_components, problem.form.diagonal)
    table["em"] = quantities(*problem.data.scaling.unpack(fit.best), problem.form.diagonal)
    cost = 2 * fit.n_parameters * (problem.cost + 2e-4)
    if cost > _BUDGET or fit.n_parameters > MAX_INFORMATION_PARAMETERS:
        notes.append("The observed information would be slow here; EMMixture.uncertainty gives it.")
    else:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FitWarning)
            found["information"] = information_table(problem, fit.best, LEVEL)
        notes += [str(each.message) for each in caught if each.category is FitWarning]
    if rivals is not None:
        steps = max(15, fit.optima.summits.n_steps[0] / 2) * len(rivals)
        count = min(_RESAMPLES, int(_BUDGET / (steps * problem.cost)))
        if count < _LEAST_RESAMPLES:
            notes.append("The bootstrap would be slow here; EMMixture.uncertainty gives it.")
        else:
            found["bootstrap"] = bootstrap_table(problem, rivals, LEVEL, count, rng)
            notes += [f"The bootstrap used {count} resamples."] * (count < _RESAMPLES)
    for method in ("information", "bootstrap")[: 1 + (rivals is not None)]:
        for name in ("se", "lower", "upper"):
            table[f"{method}_{name}"] = found[method][name] if method in found else np.nan
    return table, notes


def add_posterior(table: pd.DataFrame, fit: Fit, draws: Draws) -> pd.DataFrame:
    scaling, diagonal = fit.problem.data.scaling, fit.problem.form.diagonal
    values, raw = (
        quantities(*scaling.unpack(mixtures), diagonal)
        for mixtures in (draws.mixtures, draws.raw_mixtures)
    )
    after, before = (Convergence.of(draws.by_chain(each)) for each in (values, raw))
    lower, upper = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    posterior = pd.DataFrame(
        {
            "posterior_mean": values.mean(axis=0),
            "posterior_sd": values.std(axis=0),
            "posterior_lower": lower,
            "posterior_upper": upper,
            "gap_sd": gaps(table["em"].to_numpy(), values),
            "rhat": after.rhat,
            "ess_bulk": after.ess_bulk,
            "rhat_raw": before.rhat,
            "ess_bulk_raw": before.ess_bulk,
            "converged": draws.convergence.passed,
        }
    )
    return pd.concat([table.iloc[:, :4], posterior, table.iloc[:, 4:]], axis=1)


def for_many_rows(posterior: Predictor, n_rows: int) -> Predictor:
    """Fewer draws where rows are many; the posterior is then narrow, and a few draws suffice."""
    stride = min(n_rows * len(posterior.mixtures) // _ROW_CELLS + 1, 10)
    return posterior.with_draws(slice(None, None, stride))


def row_table(dataset: Dataset, em: Predictor, posterior: Predictor | None) -> pd.DataFrame:
    """One line for each input row, in order. A row with no values gets no component."""
    values, each = dataset.values, np.arange(len(dataset.values))
    empty, chances = np.isnan(values).all(axis=1), em.membership(values)
    labels = chances.argmax(axis=1)
    columns = {"em_component": labels, "em_probability": chances[each, labels]}
    memberships = {"em": chances}
    if posterior is not None:
        posterior = for_many_rows(posterior, len(values))
        mean, lower, upper = posterior.membership_summary(values, LEVEL)
        columns |= {
            "posterior_component": mean.argmax(axis=1),
            "posterior_probability": mean[each, labels],
            "posterior_lower": lower[each, labels],
            "posterior_upper": upper[each, labels],
            "overconfident": (chances[each, labels] >= SURE) & (mean[each, labels] < DOUBTFUL),
        }
        memberships["posterior"] = mean
    for name, matrix in memberships.items():
        columns |= {f"{name}_p{k}": matrix[:, k] for k in range(matrix.shape[1])}
    table = pd.DataFrame(columns)
    for name, cells in table.items():
        if cells.dtype.kind != "b":
            table[name] = cells.astype("Int64" if cells.dtype.kind == "i" else float).mask(empty)
    table.insert(0, "row", each + 1)
    if dataset.truth is not None:
        table.insert(1, "known_class", dataset.truth)
    ids = dataset.ids.rename(columns=lambda name: f"{name} (input)" if name in table else name)
    return pd.concat([table.iloc[:, :1], ids, table.iloc[:, 1:]], axis=1)
