"""Each parameter under both fits: estimates, three kinds of interval, and the gap between them."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import FitWarning
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.data.scaling import Scaling
from ...em.mixture.parameters import Parameters
from ...em.mixture.quantities import comparable_quantities, quantities
from ...em.mixture.undetermined import are_undetermined
from ...em.search.optima import Optima
from ...em.uncertainty.bootstrap import bootstrap_table, collapse_caution
from ...em.uncertainty.intervals import estimate_table, information_table
from ...models.core.convergence import Convergence
from ..core.settings import SETTINGS
from .both_fits import BothFits
from .check import Check

_SETTINGS = SETTINGS.parameters
_ERROR_COLUMNS = ["se", "lower", "upper"]


class Gap(NamedTuple):
    sds: float
    where: str


class Width(NamedTuple):
    ratio: float  # of the posterior sd to EM's standard error
    where: str


def quantity_in_words(line: pd.Series) -> str:
    what = (
        f"{line['parameter']} of {line['feature']} in"
        if line["feature"]
        else f"{line['parameter']} of"
    )
    return f"the {what} " + (
        f"component {line['component']}" if line["component"] >= 0 else "the noise"
    )


@dataclass(frozen=True)
class Estimates(Check):
    table: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"parameters": self.table}

    @property
    def largest_gap(self) -> Gap:
        """Between EM's estimate and the posterior mean."""
        line = self.table.loc[self.table["gap_sd"].abs().idxmax()]
        return Gap(abs(line["gap_sd"]), quantity_in_words(line))

    @property
    def narrowest(self) -> Width:
        ratios = (self.table["posterior_sd"] / self.table["information_se"]).fillna(np.inf)
        ratios = ratios[self.table["parameter"] != "nu"]  # whose standard error grows as its square
        return Width(ratios.min(), quantity_in_words(self.table.loc[ratios.idxmin()]))

    @property
    def width_ratio(self) -> float:
        """How much wider than EM's standard errors the posterior is, for a typical mean."""
        means = self.table[self.table["parameter"] == "mean"]
        ratios = (means["posterior_sd"] / means["information_se"]).dropna()
        return float(ratios.median()) if len(ratios) else np.nan


def gaps_in_sds(em: Parameters, mixtures: Parameters, scaling: Scaling) -> Array:
    """How many posterior sds each estimate lies above the posterior mean."""
    estimate, draws = (comparable_quantities(each, scaling) for each in (em, mixtures))
    sds = draws.std(axis=0)
    return (estimate - draws.mean(axis=0)) / np.where(sds > 0, sds, np.inf)


def _em_column(optima: Optima) -> pd.DataFrame:
    return estimate_table(optima.problem.data, optima.best).rename(columns={"estimate": "em"})


def _error_columns(method: str, found: pd.DataFrame | None = None) -> pd.DataFrame:
    """Without `found`, empty columns that become NaN beside the others."""
    columns = pd.DataFrame(columns=_ERROR_COLUMNS, dtype=float) if found is None else found
    return columns[_ERROR_COLUMNS].add_prefix(f"{method}_")


def _information_columns(optima: Optima, threads: int) -> tuple[pd.DataFrame, list[str]]:
    problem, n_parameters = optima.problem, optima.problem.spec.n_parameters
    cost = 2 * n_parameters * (problem.cost + _SETTINGS.python_per_gradient)
    if cost > _SETTINGS.budget or n_parameters > EM_SETTINGS.limits.information_parameters:
        note = "The observed information would be slow here; EMMixture.uncertainty gives it."
        return _error_columns("information"), [note]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        found = information_table(problem.data, optima.best, _SETTINGS.level, threads)
    notes = [str(each.message) for each in caught if each.category is FitWarning]
    return _error_columns("information", found), notes


def _bootstrap_columns(fits: BothFits, context: Context) -> tuple[pd.DataFrame, list[str]]:
    problem, starts = fits.optima.problem, fits.fit.with_rivals()
    steps = max(_SETTINGS.least_typical_steps, fits.fit.n_iter / 2) * len(starts)
    n_resamples = min(_SETTINGS.resamples, int(_SETTINGS.budget / (steps * problem.cost)))
    if n_resamples < _SETTINGS.least_resamples:
        note = "The bootstrap would be slow here; EMMixture.uncertainty gives it."
        return _error_columns("bootstrap"), [note]
    found = bootstrap_table(problem, starts, _SETTINGS.level, n_resamples, context)
    notes = []
    if n_resamples < _SETTINGS.resamples:
        notes.append(f"The bootstrap used {n_resamples} resamples.")
    if caution := collapse_caution(found, n_resamples):
        notes.append(caution)
    return _error_columns("bootstrap", found), notes


def _posterior_columns(fits: BothFits) -> pd.DataFrame:
    draws, scaling, level = fits.posterior.draws, fits.fit.scaling, _SETTINGS.level
    values = quantities(draws.mixtures, scaling)
    after = Convergence.of(draws.by_chain(values))
    before = Convergence.of(draws.by_chain(quantities(draws.as_sampled.mixtures, scaling)))
    lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return pd.DataFrame(
        {
            "posterior_mean": values.mean(axis=0),
            "posterior_sd": values.std(axis=0),
            "posterior_lower": lower,
            "posterior_upper": upper,
            "gap_sd": gaps_in_sds(fits.optima.best, draws.mixtures, scaling),
            "rhat": after.rhat,
            "ess_bulk": after.ess_bulk,
            "rhat_raw": before.rhat,
            "ess_bulk_raw": before.ess_bulk,
            "converged": fits.posterior.converged,
        }
    )


def _blanked(table: pd.DataFrame, optima: Optima) -> pd.DataFrame:
    """With no numbers for what the data say nothing about."""
    unknown = are_undetermined(optima.problem.data, optima.best)
    table.loc[unknown, table.select_dtypes(float).columns] = np.nan
    return table


def em_estimates(optima: Optima, threads: int) -> Estimates:
    """For a result with no posterior."""
    information, notes = _information_columns(optima, threads)
    return Estimates(_blanked(_em_column(optima).join(information), optima), notes=notes)


def check_estimates(fits: BothFits, context: Context) -> Estimates:
    table = _em_column(fits.optima)
    information, notes = _information_columns(fits.optima, context.threads)
    bootstrap, more_notes = _bootstrap_columns(fits, context)
    table = table.join(_posterior_columns(fits))
    return Estimates(
        _blanked(table.join(information).join(bootstrap), fits.optima), notes=notes + more_notes
    )
