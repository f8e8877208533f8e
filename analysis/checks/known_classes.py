"""The fits against classes that the user knows. They are only ever used to score a fit."""

from dataclasses import dataclass

import pandas as pd

from ...em.core.settings import SETTINGS as EM_SETTINGS
from ..core.agreement import agreement
from ..core.facts import Facts
from ..core.finding import Finding
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .check import Check


@dataclass(frozen=True)
class KnownClasses(Check):
    table: pd.DataFrame
    optima: pd.DataFrame  # with the rows that each matches
    posterior_matched: float | None

    @property
    def n_classified(self) -> float:
        return float(self.table.filter(like="em_").sum(axis=None))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"classes": self.table}

    def facts(self) -> Facts:
        facts: Facts = {"n_classified": self.n_classified}
        if self.posterior_matched is not None:
            facts["posterior_matched"] = self.posterior_matched
        return facts

    def finding(self) -> Finding:
        optima, total, best = self.optima, self.n_classified, self.optima.iloc[0]
        text = f"EM matches {best['matched']:,.0f} of {total:,.0f} rows to their known class"
        if self.posterior_matched is not None:
            text += f", and the posterior {self.posterior_matched:,.0f}"
        # An optimum far below the best, with no posterior mass, is no choice that anyone faces.
        behind = best["log_likelihood"] - optima["log_likelihood"]
        holds_mass = optima.get("posterior_mass", 0) >= SETTINGS.findings.rival_mass
        tenable = ~optima["spurious"] & ((behind < EM_SETTINGS.search.rival_gap) | holds_mass)
        tenable = optima[tenable | (optima.index == 0)]
        closest = tenable.loc[tenable["matched"].idxmax()]
        if closest["matched"] > best["matched"] + SETTINGS.findings.better_recovery * total:
            text += (
                f". An optimum {best['log_likelihood'] - closest['log_likelihood']:.2f} lower in "
                f"log-likelihood matches {closest['matched']:,.0f}: the best likelihood is not the "
                "best recovery of the classes"
            )
        return Finding(text + ".", "known_classes", "landscape")


def check_known_classes(
    dataset: Dataset, rows: pd.DataFrame, optima: pd.DataFrame
) -> KnownClasses | None:
    """From the tables of rows and of optima."""
    if dataset.truth is None:
        return None
    used, truth = dataset.used, dataset.truth.rename("known_class")
    counts, parts = pd.Series(dataset.counts).where(used, 0.0), []
    for fit in ("em", "posterior"):
        if f"{fit}_component" in rows:
            part = counts.groupby([truth, rows[f"{fit}_component"]]).sum().unstack(fill_value=0.0)
            parts.append(part.rename(columns=f"{fit}_{{}}".format))
    table = pd.concat(parts, axis=1).rename_axis(columns=None).reset_index()
    matched = None
    if "posterior_component" in rows:
        matched = agreement(truth[used], rows["posterior_component"][used], counts[used]).matched
    return KnownClasses(table, optima, matched)
