"""Whether the two fits agree, and if not, how they differ."""

from ..core.settings import SETTINGS
from ..core.shares import UNKNOWN_SHARE, is_known
from .suite import Checks

_SETTINGS = SETTINGS.findings


def _in_mass(checks: Checks) -> str | None:
    alike = checks.landscape.alike
    if checks.landscape.unlike.share <= _SETTINGS.rival_mass:
        return None
    if str(alike) == UNKNOWN_SHARE:
        return "some of the posterior lies at other clusterings than EM's"
    only = "only " if is_known(*alike) and alike.share < 0.5 else ""
    return f"EM's clustering holds {only}{alike} of the posterior"


def _in_estimates(checks: Checks) -> str | None:
    gap = checks.estimates.largest_gap
    if not gap.sds > _SETTINGS.large_gap:
        return None
    return f"they lie {gap.sds:,.1f} posterior sds apart on {gap.where}"


def _in_precision(checks: Checks) -> str | None:
    ratio, pull = checks.estimates.width_ratio, checks.priors.pull
    if ratio > _SETTINGS.wide_ratio:
        return f"the posterior of a typical mean is {ratio:,.1f} times as wide as EM's error"
    if pull is not None and pull.narrowing > _SETTINGS.narrowing:
        narrowest = checks.estimates.narrowest
        if narrowest.ratio * _SETTINGS.wide_ratio < 1:
            return (
                f"the posterior of {narrowest.where} is {1 / narrowest.ratio:,.1f} times narrower "
                "than EM's error"
            )
    return None


def _in_memberships(checks: Checks) -> str | None:
    em, posterior = checks.memberships.em_certainty, checks.memberships.posterior_certainty
    if em - posterior <= _SETTINGS.certainty_gap:
        return None
    return f"EM is on average {em:.0%} sure of a row's component, and the posterior {posterior:.0%}"


def _in_identities(checks: Checks) -> str | None:
    if checks.labels.switching.verdict != "overlap":
        return None
    first, second = checks.labels.switching.blurred_pairs[0]
    return f"the posterior cannot tell EM's components {first} and {second} apart"


def _in_prediction(checks: Checks) -> str | None:
    return "the posterior predicts new rows far better" if checks.held_out.overfits else None


def differences(checks: Checks) -> list[str]:
    """As clauses, the most telling first. There are none if the fits agree."""
    ways = _in_mass, _in_estimates, _in_precision, _in_memberships, _in_identities, _in_prediction
    return [clause for way in ways if (clause := way(checks))]


def agreement_in_words(checks: Checks) -> str:
    gap, alike = checks.estimates.largest_gap.sds, str(checks.landscape.alike)
    text = f"no estimate is more than {gap:.2f} posterior sds from its posterior mean"
    if alike == UNKNOWN_SHARE:
        return text
    return f"{text}, and EM's clustering holds {alike} of the posterior"
