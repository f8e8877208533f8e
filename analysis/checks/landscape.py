"""The optima side by side: how each classifies the rows, and how much of the posterior it holds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.data.subsample import fixed_sample
from ...em.mixture.matching import matched_to
from ...em.mixture.quantities import quantities, quantity_table
from ...em.search.fit import Fit
from ..core.agreement import agreement, share_reassigned
from ..core.facts import Facts
from ..core.settings import SETTINGS
from ..core.shares import share_in_words
from ..input.dataset import Dataset
from .basins import UNKNOWN
from .both_fits import BothFits
from .check import Cause, Check
from .parameters import gaps_in_sds

_SETTINGS = SETTINGS.findings


class Mass(NamedTuple):
    share: float
    error: float

    def __str__(self) -> str:
        return share_in_words(self.share, self.error)


@dataclass(frozen=True)
class Landscape(Check):
    optima: pd.DataFrame
    basins: pd.DataFrame
    n_followed: int
    # The posterior mass of five sets of optima:
    alike: Mass  # EM's, and those that cluster the rows as it does
    unlike: Mass  # all the others
    rival: Mass  # those of them that are proper
    collapsed: Mass  # those with a component on tied values
    sparse: Mass  # those with a component on a few rows
    # What is wrong with the heaviest of each of the last two.
    collapse: str
    sparseness: str
    heaviest_sparse: float  # the mass of the last of those
    can_share_covariances: bool

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"optima": self.optima, "basins": self.basins}

    def facts(self) -> Facts:
        return {"basin_draws": self.n_followed}

    def rivals(self) -> Cause | None:
        if self.rival.share < _SETTINGS.rival_mass:
            return None
        rivals = self.optima[is_rival(self.optima)]
        rival = rivals.loc[rivals["posterior_mass"].idxmax()]
        behind = self.optima["log_likelihood"][0] - rival["log_likelihood"]
        lower = f"{behind:,.2f} lower in log-likelihood" if behind >= 0.005 else "just as likely"
        mass = Mass(rival["posterior_mass"], rival["posterior_mass_se"])
        evidence = (
            f"The data support rival clusterings, and EM reports only one. Another, {lower}, holds "
            f"{mass} of the posterior and assigns {rival['share_reassigned']:.0%} of the rows "
            "differently. More restarts cannot settle this."
        )
        advice = (
            "Report the posterior's memberships, or each of the leading clusterings, and not EM's "
            "alone. Further columns, another K or a simpler form may decide between them."
        )
        return Cause("rival_optima", "the model", evidence, advice, "landscape")

    def ties(self) -> Cause | None:
        if self.collapsed.share < _SETTINGS.spurious_mass:
            return None
        evidence = (
            f"A normal component cannot describe tied values, yet {self.collapsed} of the "
            f"posterior lies at optima that rest on them. In the heaviest, {self.collapse}."
        )
        tied = ", or use tied covariances, under which no one component can collapse"
        advice = (
            "Report neither fit. Leave out the column named"
            f"{tied if self.can_share_covariances else ''}."
        )
        return Cause("ties", "the model", evidence, advice, "landscape")

    @property
    def heaviest_rival(self) -> float:
        return self.optima["posterior_mass"].to_numpy()[is_rival(self.optima)].max(initial=0)

    def far_rows(self) -> Cause | None:
        if self.sparse.share < _SETTINGS.spurious_mass:
            return None
        evidence = (
            f"EM cannot give a few rows a component of their own, but {self.sparse} of the "
            f"posterior lies at optima that do. In the heaviest, {self.sparseness}."
        )
        advice = (
            "Look at those rows. If they are errors or outliers, leave them out and fit again. If "
            "they are a real group, report the posterior"
            f"{', or use tied covariances' if self.can_share_covariances else ''}."
        )
        return Cause("few_rows", "the model", evidence, advice, "landscape")


def is_alike(optima: pd.DataFrame) -> Array:
    return (optima["share_reassigned"] < _SETTINGS.rival_reassigned).to_numpy()


def is_rival(optima: pd.DataFrame) -> Array:
    differs = optima["share_reassigned"] >= _SETTINGS.rival_reassigned
    return (differs & ~optima["spurious"]).to_numpy()


def optima_table(fit: Fit, dataset: Dataset, **more_columns: Array) -> pd.DataFrame:
    """Every optimum, with how the leading ones and all that hold mass classify the rows."""
    table = fit.summary_table().assign(**more_columns).reset_index()
    most, used = SETTINGS.basins.classified_optima, np.flatnonzero(dataset.used)
    heaviest = table.get("posterior_mass", table["n_starts"]).nlargest(most).index
    leading = sorted({*heaviest, *table.index[:most]})
    holds_mass = np.flatnonzero(table.get("posterior_mass", 0))
    lighter = sorted({*holds_mass.tolist()} - {*leading})
    sample = used[fixed_sample(len(used), SETTINGS.basins.rows_for_light_optima)]

    reassigned, known = np.full(len(table), np.nan), np.full((len(table), 2), np.nan)
    for indices, rows in ((leading, used), (lighter, sample)):
        values, counts = dataset.values[rows], dataset.counts[rows]
        best = fit.predictor.labels(values)
        for index in indices:
            labels = fit.predictor_for(fit.parameters[index]).labels(values) if index else best
            reassigned[index] = share_reassigned(best, labels, counts)
            if dataset.truth is not None and rows is used:
                found = agreement(dataset.truth.iloc[rows], labels, counts)
                known[index] = found.matched, found.adjusted_rand
    table["share_reassigned"] = reassigned
    if dataset.truth is not None:
        table[["matched", "adjusted_rand"]] = known
    return table


def _basin_table(fits: BothFits) -> pd.DataFrame:
    """Each well-visited optimum against the draws of its own basin, and against all the draws."""
    fit, basins, mixtures, tables = fits.fit, fits.basins, fits.posterior.draws.mixtures, []
    followed = mixtures[basins.followed]
    visits = np.bincount(basins.optimum[basins.optimum != UNKNOWN], minlength=1)
    for index in np.argsort(-visits, kind="stable")[: SETTINGS.basins.most_described]:
        if visits[index] < max(min(SETTINGS.basins.least_own_draws, visits.max()), 1):
            break
        estimate = matched_to(mixtures.mean(), fits.optima.parameters[index])
        own, table = followed[basins.optimum == index], quantity_table(fit.spec, fit.names)
        table.insert(0, "optimum", index)
        values = quantities(own, fit.scaling)
        tables.append(
            table.assign(
                em=quantities(estimate, fit.scaling),
                basin_mean=values.mean(axis=0),
                basin_sd=values.std(axis=0),
                gap_in_basin=gaps_in_sds(estimate, own, fit.scaling),
                gap_overall=gaps_in_sds(estimate, followed, fit.scaling),
            )
        )
    columns = ["optimum", "gap_in_basin", "gap_overall"]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def check_landscape(fits: BothFits, dataset: Dataset) -> Landscape:
    basins, draws, n_optima = fits.basins, fits.posterior.draws, len(fits.optima)
    masses, errors = basins.masses(draws, np.eye(n_optima, dtype=bool))
    optima = optima_table(fits.fit, dataset, posterior_mass=masses, posterior_mass_se=errors)
    on_ties = (optima["collapsed"] & ~optima["few_rows"]).to_numpy()
    on_few_rows = optima["few_rows"].to_numpy() & ~fits.optima.has_empty_component
    like_em = is_alike(optima)
    sets = np.column_stack([like_em, ~like_em, is_rival(optima), on_ties, on_few_rows])
    alike, unlike, rival, collapsed, sparse = map(Mass, *basins.masses(draws, sets), strict=True)
    collapse, sparseness = (
        fits.optima.describe_flaw(int(np.where(chosen, masses, -1).argmax()))
        for chosen in (on_ties, on_few_rows)
    )
    notes = []
    if n_failed := int((basins.optimum == UNKNOWN).sum()):
        notes.append(
            f"From {n_failed:,} of {len(basins.optimum):,} draws EM reached no optimum. They count "
            "towards no posterior mass."
        )
    return Landscape(
        optima=optima,
        basins=_basin_table(fits),
        n_followed=len(basins.followed),
        alike=alike,
        unlike=unlike,
        rival=rival,
        collapsed=collapsed,
        sparse=sparse,
        collapse=collapse,
        sparseness=sparseness,
        heaviest_sparse=float(masses[on_few_rows].max(initial=0)),
        can_share_covariances=fits.fit.spec.can_share_covariances,
        notes=notes,
    )
