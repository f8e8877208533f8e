"""Plain sentences about a comparison, each produced by a rule from its numbers.

Symptoms overlap, so one cause is named at a time: too little data explains rival optima and a
sensitive prior, and so does a surplus component.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..em.errors import in_words
from .fit_checks import DISTANCE, WHOLE_COLUMN

if TYPE_CHECKING:
    from .result import Comparison

RIVAL_MASS = 0.10
LARGE_GAP = 1.0  # posterior sds
ROWS_PER_PARAMETER = 6
PRIOR_MASS_RANGE = 0.30


class Finding(str):
    """A sentence, with its `kind` and the name of the `figure` that shows it."""

    kind: str
    figure: str

    def __new__(cls, text: str, kind: str = "", figure: str = "") -> "Finding":
        finding = super().__new__(cls, text)
        finding.kind, finding.figure = kind, figure
        return finding


def _largest_gap(table: pd.DataFrame) -> tuple[float, str]:
    row = table.loc[table["gap_sd"].abs().idxmax()]
    of = f" of {row['feature']}" if row["feature"] else ""
    return abs(row["gap_sd"]), f"the {row['parameter']}{of} in component {row['component']}"


def _width_ratio(table: pd.DataFrame) -> float:
    """How much wider than EM's standard errors the posterior is, for a typical mean."""
    means = table[table["parameter"] == "mean"]
    ratios = (means["posterior_sd"] / means["information_se"]).dropna()
    return float(ratios.median()) if len(ratios) else np.nan


def _rival(result: "Comparison") -> Finding | None:
    optima = result.tables["optima"]
    rivals = optima[1:][~optima["spurious"][1:] & (optima["share_reassigned"][1:] >= 0.02)]
    if rivals["posterior_mass"].sum() < RIVAL_MASS:
        return None
    best, rival = optima.iloc[0], rivals.loc[rivals["posterior_mass"].idxmax()]
    return Finding(
        f"The data support rival clusterings, and EM reports only one. Its optimum holds "
        f"{best['posterior_mass']:.0%} of the posterior; another, "
        f"{best['log_likelihood'] - rival['log_likelihood']:.2f} lower in log-likelihood, holds "
        f"{rival['posterior_mass']:.0%} and assigns {rival['share_reassigned']:.0%} of the rows "
        "differently. More restarts cannot settle this.",
        "rival_optima",
        "landscape",
    )


def _too_little_data(result: "Comparison") -> Finding | None:
    facts, table = result.facts, result.table
    if facts["n_effective"] >= ROWS_PER_PARAMETER * result.em.n_parameters_:
        return None
    (gap, where), ratio = _largest_gap(table), _width_ratio(table)
    wider = f", and its means are {ratio:.1f} times as uncertain as EM says" if ratio > 1.1 else ""
    return Finding(
        f"There are too few rows to trust EM's precision: {facts['n_effective']:.0f} rows for "
        f"{result.em.n_parameters_} parameters. EM's memberships average "
        f"{facts['em_certainty']:.0%} where the posterior gives them "
        f"{facts['posterior_certainty']:.0%}. The posterior puts {where} {gap:.1f} sds from EM's "
        f"value{wider}. Report the posterior.",
        "too_little_data",
        "intervals",
    )


def _too_many(result: "Comparison") -> Finding | None:
    saving, k = result.facts["bic_saved_by_one_fewer"], len(result.em.weights_)
    if saving is None or saving <= 0:
        return None
    return Finding(
        f"{k} components look like too many: BIC is {saving:.1f} better with {k - 1}, and EM's "
        f"optimum holds {result.tables['optima']['posterior_mass'][0]:.0%} of the posterior. "
        "Try fewer, or let mixlens choose.",
        "too_many_components",
        "landscape",
    )


def _prior(result: "Comparison") -> Finding | None:
    table = result.tables["priors"]
    table = table[table["converged"] | ~table["converged"][0]]
    mass, worst = table["mass_of_em_optimum"], table.loc[table["largest_shift_sd"].idxmax()]
    if np.ptp(mass) > PRIOR_MASS_RANGE:
        effect = (
            f"the posterior mass of EM's optimum runs from {mass.min():.0%} to {mass.max():.0%}"
        )
    elif worst["largest_shift_sd"] > LARGE_GAP and worst["share_reassigned"] > 0.01:
        effect = (
            f"{worst['shifted_most']} moves by {worst['largest_shift_sd']:.1f} posterior sds, and "
            f"{worst['share_reassigned']:.0%} of the rows change component"
        )
    else:
        return None
    text = f"The prior matters here: across {len(table)} reasonable priors, {effect}."
    return Finding(text, "prior_sensitive", "priors")


def _misfit(result: "Comparison") -> Finding | None:
    checks = result.tables["fit_checks"]
    if not checks["flagged"].any():
        return None
    worst = checks.loc[checks["z"].abs().idxmax()]
    if worst["statistic"] == "skewness":
        fault = f"is skewed to the {'right' if worst['z'] > 0 else 'left'}"
    else:
        fault = f"has {'heavier' if worst['z'] > 0 else 'lighter'} tails"
    subject = "the distance from the centre" if worst["feature"] == DISTANCE else worst["feature"]
    where = (
        "overall" if worst["component"] == WHOLE_COLUMN else f"in component {worst['component']}"
    )
    return Finding(
        f"The groups are not Gaussian: {where}, {subject} {fault} beyond what the model allows "
        f"(z = {worst['z']:.1f}; {checks['flagged'].sum()} of {len(checks)} checks fail). "
        "Both fits share this fault. A transformation, or another K, may mend it.",
        "misfit",
        "shapes",
    )


def _unsettled(result: "Comparison") -> bool:
    """Whether the posterior departs from EM's picture in any way that needs explaining."""
    facts = result.facts
    return bool(
        result.tables["optima"]["posterior_mass"][0] < 1 - RIVAL_MASS
        or _largest_gap(result.table)[0] > LARGE_GAP
        or _width_ratio(result.table) > 1.3
        or facts["em_certainty"] - facts["posterior_certainty"] > 0.02
        or facts["switching"]["verdict"] == "overlap"
    )


def _verdict(result: "Comparison", trusted: bool) -> list[Finding]:
    gap, where = _largest_gap(result.table)
    if not _unsettled(result):
        best = result.tables["optima"].iloc[0]
        text = (
            f"EM and the posterior agree: no estimate is more than {gap:.2f} posterior sds from "
            f"its posterior mean, and EM's optimum holds {best['posterior_mass']:.0%} of the "
            "posterior."
        )
        prior = _prior(result)
        enough = " EM is enough for these data." * (trusted and prior is None)
        return [Finding(text + enough, "agree", "forest"), *filter(None, [prior])]
    if cause := _too_little_data(result) or _too_many(result):
        return [cause]
    if causes := list(filter(None, [_rival(result), _prior(result)])):
        return causes
    facts = result.facts
    text = (
        f"The posterior is less sure than EM, with no rival optimum to blame. The widest gap is "
        f"{gap:.1f} posterior sds, for {where}; EM's memberships average "
        f"{facts['em_certainty']:.0%} against {facts['posterior_certainty']:.0%}. Report the "
        "posterior's intervals."
    )
    return [Finding(text, "wider_posterior", "intervals")]


def _prediction(result: "Comparison") -> Finding | None:
    for row in result.tables.get("held_out", pd.DataFrame()).itertuples():
        if abs(row.difference) > max(3 * row.se, 0.05):
            return Finding(
                f"{'The posterior' if row.difference > 0 else 'EM'} predicts held-out rows better, "
                f"by {abs(row.difference):.3f} (standard error {row.se:.3f}) in log density a row.",
                "prediction",
                "held_out",
            )
    return None


def known_classes(optima: pd.DataFrame, facts: dict[str, Any]) -> list[Finding]:
    if "matched" not in optima:
        return []
    matched, total = optima["matched"][0], facts["n_classified"]
    text = f"EM matches {matched:,.0f} of {total:,.0f} rows to their known class"
    if "posterior_matched" in facts:
        text += f", and the posterior {facts['posterior_matched']:,.0f}"
    proper = optima[~optima["spurious"] | (optima.index == 0)]
    closest = proper.loc[proper["matched"].idxmax()]
    if closest["matched"] > matched + 0.02 * total:
        behind = optima["log_likelihood"][0] - closest["log_likelihood"]
        text += (
            f". An optimum {behind:.2f} lower in log-likelihood matches {closest['matched']:,.0f}: "
            "the best likelihood is not the best recovery of the classes"
        )
    return [Finding(text + ".", "known_classes", "landscape")]


def choice_of_k(votes: dict[str, int], k: int, form: str) -> Finding:
    text = f"BIC chose {k} component{'s' * (k > 1)} with {form} covariances"
    others = {name: choice for name, choice in votes.items() if choice != k}
    if "BIC" in others:
        text += (
            f" among the forms that both fits have; among all forms it prefers {others.pop('BIC')}"
        )
    if others:
        listed = ", ".join(f"{name} prefers {choice}" for name, choice in others.items())
        return Finding(f"{text}. The criteria disagree: {listed}.", "choice_of_k", "selection")
    allies = [name for name in votes if name != "BIC"]
    agree = f"{in_words(allies)} agree{'s' * (len(allies) == 1)}"
    return Finding(f"{text}; {agree}.", "choice_of_k", "selection")


def find(result: "Comparison", em_cautions: list[str]) -> list[Finding]:
    assert result.bayes is not None
    found = [Finding(text, "em_caution", "fit") for text in em_cautions]
    misfit = _misfit(result)
    verdict = _verdict(result, trusted=not found and result.bayes.converged_)
    # Two fits of the wrong model agree, but that is no reassurance.
    verdict = [each for each in verdict if not (misfit and each.kind == "agree")]
    found += [*verdict, *filter(None, [misfit, _prediction(result)])]
    found += known_classes(result.tables["optima"], result.facts)
    if result.bayes.converged_:
        return found
    hedged = [
        each
        if each.kind == "em_caution"
        else Finding(f"Provisional. {each}", each.kind, each.figure)
        for each in found
    ]
    return [Finding(result.bayes.caution_, "not_converged", "traces"), *hedged]
