"""Which of the checks' findings a report gives, and in what order.

Symptoms overlap, so one cause is named at a time: too little data explains rival optima and a
sensitive prior, and so does a surplus component.
"""

from ..core.finding import Finding, em_cautions
from ..core.settings import SETTINGS
from .both_fits import BothFits
from .check import Check
from .suite import Checks

_SETTINGS = SETTINGS.findings


def _findings_of(*checks: Check | None) -> list[Finding]:
    found = (check.finding() for check in checks if check is not None)
    return [finding for finding in found if finding is not None]


def _needs_explaining(checks: Checks) -> bool:
    """Whether the posterior departs from EM's picture in any way."""
    certainty_gap = checks.memberships.em_certainty - checks.memberships.posterior_certainty
    return (
        checks.landscape.mass_of_em_optimum < 1 - _SETTINGS.rival_mass
        or checks.estimates.largest_gap.sds > _SETTINGS.large_gap
        or checks.estimates.width_ratio > _SETTINGS.wide_ratio
        or certainty_gap > _SETTINGS.certainty_gap
        or checks.labels.switching.verdict == "overlap"
    )


def _agreement(checks: Checks, trusted: bool) -> list[Finding]:
    prior = _findings_of(checks.priors)
    if checks.shapes.finding():  # two fits of the wrong model agree, but that is no reassurance
        return prior
    gap, mass = checks.estimates.largest_gap, checks.landscape.mass_of_em_optimum
    text = (
        f"EM and the posterior agree: no estimate is more than {gap.sds:.2f} posterior sds from "
        f"its posterior mean, and EM's optimum holds {mass:.0%} of the posterior."
    )
    if trusted and not prior:
        text += " EM is enough for these data."
    return [Finding(text, "agree", "forest"), *prior]


def _causes(checks: Checks) -> list[Finding]:
    if causes := _findings_of(checks.enough_data, checks.one_fewer):
        return causes[:1]
    if causes := _findings_of(checks.landscape, checks.priors):
        return causes
    gap, memberships = checks.estimates.largest_gap, checks.memberships
    text = (
        "The posterior is less sure than EM, with no rival optimum to blame. The widest gap is "
        f"{gap.sds:.1f} posterior sds, for {gap.where}; EM's memberships average "
        f"{memberships.em_certainty:.0%} against {memberships.posterior_certainty:.0%}. Report the "
        "posterior's intervals."
    )
    return [Finding(text, "wider_posterior", "intervals")]


def findings_for(fits: BothFits, checks: Checks) -> list[Finding]:
    cautions, converged = em_cautions(fits.optima.cautions()), fits.posterior.converged
    if _needs_explaining(checks):
        found = _causes(checks)
    else:
        found = _agreement(checks, trusted=converged and not cautions)
    found += _findings_of(checks.shapes, checks.held_out, checks.known_classes)
    if converged:
        return cautions + found
    provisional = [Finding(f"Provisional. {each}", each.kind, each.figure) for each in found]
    return [Finding(fits.posterior.caution, "not_converged", "traces"), *cautions, *provisional]
