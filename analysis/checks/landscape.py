"""The optima side by side: how each classifies the rows, and how much of the posterior it holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...em.mixture.matching import matched_to
from ...em.mixture.quantities import quantities, quantity_table
from ...em.search.fit import Fit
from ..core.agreement import agreement
from ..core.facts import Facts
from ..core.finding import Finding
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .both_fits import BothFits
from .check import Check
from .parameters import gaps_in_sds


@dataclass(frozen=True)
class Landscape(Check):
    optima: pd.DataFrame
    basins: pd.DataFrame
    n_followed: int

    @property
    def mass_of_em_optimum(self) -> float:
        return self.optima["posterior_mass"][0]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"optima": self.optima, "basins": self.basins}

    def facts(self) -> Facts:
        return {"basin_draws": self.n_followed}

    def finding(self) -> Finding | None:
        best, others, settings = self.optima.iloc[0], self.optima[1:], SETTINGS.findings
        rivals = others[
            ~others["spurious"] & (others["share_reassigned"] >= settings.rival_reassigned)
        ]
        if rivals["posterior_mass"].sum() < settings.rival_mass:
            return None
        rival = rivals.loc[rivals["posterior_mass"].idxmax()]
        behind = best["log_likelihood"] - rival["log_likelihood"]
        return Finding(
            "The data support rival clusterings, and EM reports only one. Its optimum holds "
            f"{best['posterior_mass']:.0%} of the posterior; another, {behind:.2f} lower in "
            f"log-likelihood, holds {rival['posterior_mass']:.0%} and assigns "
            f"{rival['share_reassigned']:.0%} of the rows differently. "
            "More restarts cannot settle this.",
            "rival_optima",
            "landscape",
        )


def optima_table(fit: Fit, dataset: Dataset, **more_columns: np.ndarray) -> pd.DataFrame:
    """Every optimum, with how the leading ones classify the rows."""
    table = fit.summary_table().assign(**more_columns).reset_index()
    most, used = SETTINGS.basins.classified_optima, dataset.used
    heaviest = table.get("posterior_mass", table["n_starts"]).nlargest(most).index
    counts, best_labels = dataset.counts[used], fit.predictor.labels(dataset.values)[used]
    for index in sorted({*heaviest, *table.index[:most]}):
        labels = best_labels
        if index > 0:
            labels = fit.predictor_for(fit.optima.at(index)).labels(dataset.values)[used]
        same = agreement(best_labels, labels, counts)
        table.loc[index, "share_reassigned"] = 1 - same.matched / same.total
        if dataset.truth is not None:
            known = agreement(dataset.truth[used], labels, counts)
            table.loc[index, ["matched", "adjusted_rand"]] = known.matched, known.adjusted_rand
    return table


def _basin_table(fits: BothFits) -> pd.DataFrame:
    """Each well-visited optimum against the draws of its own basin, and against all the draws."""
    fit, basins, mixtures, tables = fits.fit, fits.basins, fits.posterior.draws.mixtures, []
    followed = quantities(mixtures[basins.followed], fit.scaling)
    visits = np.bincount(basins.optimum)
    for index in np.argsort(-visits, kind="stable")[: SETTINGS.basins.most_described]:
        if visits[index] < min(SETTINGS.basins.least_own_draws, visits.max()):
            break
        estimate = quantities(
            matched_to(mixtures.mean(), fits.optima.parameters[index]), fit.scaling
        )
        own, table = followed[basins.optimum == index], quantity_table(fit.spec, fit.names)
        table.insert(0, "optimum", index)
        tables.append(
            table.assign(
                em=estimate,
                basin_mean=own.mean(axis=0),
                basin_sd=own.std(axis=0),
                gap_in_basin=gaps_in_sds(estimate, own),
                gap_overall=gaps_in_sds(estimate, followed),
            )
        )
    return pd.concat(tables, ignore_index=True)


def check_landscape(fits: BothFits, dataset: Dataset) -> Landscape:
    masses, errors = fits.basins.masses(fits.posterior.draws, len(fits.optima))
    optima = optima_table(fits.fit, dataset, posterior_mass=masses, posterior_mass_se=errors)
    return Landscape(optima, _basin_table(fits), len(fits.basins.followed))
