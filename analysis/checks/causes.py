"""Why the fits differ.

Symptoms overlap. A surplus component or a lack of rows also brings rival optima, a sensitive prior
and starts that go astray. So causes are taken from the deepest, and those two end the list.
"""

from ..core.settings import SETTINGS
from .check import Cause
from .suite import Checks

_SETTINGS = SETTINGS.findings


def _is_surplus(checks: Checks) -> bool:
    """BIC prefers fewer components both where there are fewer, and where rows are too few to tell.

    In the first case the fewer groups stand clear, or the extra component costs little on new rows.
    """
    size = checks.size
    if not size.has_fewer:
        return False
    blurs = checks.labels.switching.verdict == "overlap"
    stand_clear = size.supported > 1 and size.certainty > _SETTINGS.clear_groups and blurs
    return stand_clear or not checks.held_out.overfit > _SETTINGS.slight_overfit


def _too_few_rows(checks: Checks, effects: list[str]) -> Cause:
    evidence = f"{checks.size.n_rows:,.0f} rows are too few for this model: {'; '.join(effects)}."
    simpler = ", as would tied covariances" if checks.size.spec.can_share_covariances else ""
    advice = (
        "Report the posterior, and not EM's estimates or standard errors. "
        f"More rows would sharpen it{simpler}."
    )
    return Cause("too_little_data", "the amount of data", evidence, advice, "intervals")


def _lack_of_rows(checks: Checks) -> Cause | None:
    """Judged by its effects: EM fits noise, or its components cannot be shown to exist."""
    size, held_out, effects = checks.size, checks.held_out, []
    if held_out.overfits:
        effects.append(
            f"EM fits their noise, and its log density of a new row is {held_out.difference:,.2f} "
            f"(standard error {held_out.standard_error:.2f}) below the posterior's"
        )
    if size.has_fewer:
        effects.append(
            f"they cannot show that there are {size.spec.n_components} components, since BIC is "
            f"{size.bic_saved:,.1f} better with {size.supported}"
        )
    return _too_few_rows(checks, effects) if effects else None


def _lopsided_likelihood(checks: Checks) -> Cause | None:
    """The posterior surrounds EM's optimum, but the likelihood there is no bell curve."""
    alike, estimates = checks.landscape.alike, checks.estimates
    if alike.share < _SETTINGS.surrounds or estimates.largest_gap.sds > _SETTINGS.lopsided_gap:
        return None
    if not checks.bell_error > _SETTINGS.bell_error:
        return None
    effect = (
        f"{alike} of the posterior surrounds EM's optimum, but the likelihood there is not yet the "
        f"bell shape that EM's errors assume, which misses its log by {checks.bell_error:,.1f} "
        "at a typical draw"
    )
    return _too_few_rows(checks, [effect])


def _misfit(checks: Checks) -> Cause | None:
    return checks.shapes.cause(checks.size.spec.n_components, checks.bic_saved_by_one_more)


def _present(*causes: Cause | None) -> list[Cause]:
    return [cause for cause in causes if cause is not None]


def causes_of_difference(checks: Checks) -> list[Cause]:
    """The deepest first. There are none if no check accounts for the difference."""
    landscape, priors, misfit = checks.landscape, checks.priors, _misfit(checks)
    # A spare component also takes a few rows, but different ones from draw to draw.
    far_rows = landscape.far_rows() if landscape.heaviest_sparse > _SETTINGS.dominant_mass else None
    if overriding := priors.missed_modes() or priors.own_prior() or landscape.ties() or far_rows:
        return _present(overriding, misfit)
    if _is_surplus(checks):
        return _present(checks.size.surplus(), misfit)
    if lack_of_rows := _lack_of_rows(checks):
        rival = landscape.rivals() if landscape.heaviest_rival > _SETTINGS.dominant_mass else None
        return _present(lack_of_rows, rival, misfit)
    found = _present(landscape.rivals(), landscape.far_rows(), misfit, priors.among_priors())
    return found or _present(_lopsided_likelihood(checks))


def doubts_despite_agreement(checks: Checks) -> list[Cause]:
    """Two fits can agree and both be wrong."""
    landscape, priors = checks.landscape, checks.priors
    of_the_prior = None if priors.missed_modes() else priors.own_prior() or priors.among_priors()
    return _present(priors.missed_modes(), landscape.ties(), _misfit(checks), of_the_prior)
