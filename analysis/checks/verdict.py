"""A report's findings, in order: whether the fits agree, why not, and what to do. Then the rest."""

from ..core.finding import Finding, em_cautions, set_aside
from .both_fits import BothFits
from .causes import causes_of_difference, doubts_despite_agreement
from .check import Cause
from .differences import agreement_in_words, differences
from .suite import Checks

_MOST_DIFFERENCES = 2  # that one sentence can hold


def _after_the_first(causes: list[Cause]) -> list[Finding]:
    def opening(cause: Cause) -> str:
        if cause.source == causes[0].source:
            return f"More is amiss with {cause.source}."
        return f"{cause.source.capitalize()} matters too."

    return [cause.finding(opening(cause)) for cause in causes[1:]]


def _continued(sentences: list[str]) -> str:
    """As the rest of a sentence."""
    text = " ".join(sentences)
    return text[0].lower() + text[1:]


def _where_they_differ(checks: Checks, clauses: list[str]) -> tuple[list[Finding], list[str]]:
    opening = f"EM and the posterior differ: {'; '.join(clauses[:_MOST_DIFFERENCES])}."
    causes = causes_of_difference(checks)
    if not causes:
        text = f"{opening} None of the checks of the model, the prior or the rows accounts for it."
        advice = "Report neither fit before you have seen, in the figures, where they part."
        return [Finding(text, "unexplained", "posterior")], [advice]
    first, *others = causes
    lead = first.finding(f"{opening} The cause is {first.source}.")
    # Advice to report a fit holds only if its model does.
    reports_a_fit = first.kind in ("rival_optima", "too_little_data")
    steps = [
        first.advice,
        *(each.advice for each in others if each.kind == "misfit" and reports_a_fit),
    ]
    return [lead, *_after_the_first(causes)], steps


def _where_they_agree(checks: Checks, is_sound: bool) -> tuple[list[Finding], list[str]]:
    doubts, start = doubts_despite_agreement(checks), checks.starts.cause()
    causes = [*doubts, start] if start else doubts
    steps = [cause.advice for cause in causes]
    if doubts and doubts[0].source == "the model":
        opening = "EM and the posterior agree, but both fit the wrong model."
        return [causes[0].finding(opening), *_after_the_first(causes)], steps
    text = f"EM and the posterior agree: {agreement_in_words(checks)}."
    if is_sound and not doubts:
        needs_care = start or checks.starts.gain_from_draws
        text += f" EM is enough for these data{', if it is well started' if needs_care else ''}."
        steps.insert(0, "Report EM's estimates and standard errors.")
    others = [cause.finding(f"But {cause.source} matters.") for cause in causes]
    return [Finding(text, "agree", "forest"), *others], steps


def findings_for(fits: BothFits, checks: Checks) -> list[Finding]:
    cautions, converged = em_cautions(fits.optima), fits.posterior.converged
    if clauses := differences(checks):
        verdict, steps = _where_they_differ(checks, clauses)
    else:
        verdict, steps = _where_they_agree(checks, is_sound=converged and not cautions)
    if fits.optima.spurious[0] and verdict[0].kind != "ties":
        steps = ["Do not report EM's fit, which is not a proper one.", *steps]
    elif cautions:
        steps = steps or ["Report the posterior, since EM has not converged."]
    if not converged:
        then = [f"If these findings then stand, {_continued(steps)}"] if steps else []
        steps = ["Quote no posterior number until the sampler has converged.", *then]

    start_was_named = any(finding.kind == "start" for finding in verdict)
    rest = [
        None if start_was_named else checks.starts.finding(),
        None if verdict[0].kind == "too_little_data" else checks.held_out.finding(),
        checks.known_classes and checks.known_classes.finding(),
    ]
    improved = checks.starts.improvement()
    advice = Finding(f"What to do: {_continued(steps)}", "advice")
    of_em = [*cautions, *([improved] if improved else []), advice]
    others = [finding for finding in rest if finding]
    if converged:
        return [*verdict, *of_em, *others, *set_aside(fits.optima)]
    caution = Finding(fits.posterior.caution, "not_converged", "traces")
    return [caution, *_provisional(verdict), *of_em, *_provisional(others), *set_aside(fits.optima)]


def _provisional(findings: list[Finding]) -> list[Finding]:
    return [Finding(f"Provisional. {each}", each.kind, each.figure) for each in findings]
