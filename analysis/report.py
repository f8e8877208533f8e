"""What goes into a report, and in what order."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import report_tables
from .figures import CATALOGUE, available, draw
from .files import write_own_file
from .page import GENERATOR, Image, Page, Section, template
from .summary import counted, describe_data

if TYPE_CHECKING:
    from .result import Comparison


def image(name: str, drawn: Any) -> Image:
    from .style import render

    return Image(name, *render(drawn), CATALOGUE[name].caption)


def _about(result: "Comparison") -> list[str]:
    em = result.em
    return [
        *describe_data(result.facts),
        f"The model has {counted(len(em.weights_), 'component')} with {em.covariance_type} "
        f"covariances; EM's log-likelihood is {em.log_likelihood_:.3f}.",
    ]


def _method(result: "Comparison") -> list[str]:
    facts, bayes = result.facts, result.bayes
    pairs = zip(facts["columns"], result.em.resolution_, strict=True)
    steps = ", ".join(f"{name} {f'{step:.3g}' if step else 'exact'}" for name, step in pairs)
    parts = [*result.notes, f"Recording steps: {steps}. No component's sd is below half a step."]
    if bayes is not None:
        found = bayes.diagnostics_
        parts += [
            f"The posterior uses all the rows. The {bayes.sampler!r} sampler kept "
            f"{counted(bayes.chains, 'chain')} of {bayes.draws:,} draws: largest R-hat "
            f"{found['max_rhat']:.3f}, smallest bulk ESS {found['min_ess_bulk']:,.0f}, "
            f"smallest tail ESS {found['min_ess_tail']:,.0f}. EM was run uphill from "
            f"{facts['basin_draws']:,} of them.",
            f"The prior, in the data's units:\n{bayes.prior_}",
        ]
    versions = ", ".join(f"{name} {number}" for name, number in facts["versions"].items())
    return [*parts, f"Seed {facts['seed']}. Computed with {versions}."]


def page_for(result: "Comparison") -> Page:
    def figure(name: str) -> Image | None:
        return image(name, draw(result, name)) if name in available(result) else None

    def table(name: str) -> Any:
        return report_tables.table(result, name)

    bayes = result.bayes
    outline = {
        "The fit" if bayes is None else "The two fits": [figure("fit"), table("classes")],
        "The start, or the model?": [table("experiments"), figure("paths"), table("samplers")],
        "Rival optima": [figure("landscape"), table("optima")],
        "Parameters": [*map(figure, ("posterior", "forest", "intervals")), table("parameters")],
        "How many components?": [
            figure("selection"),
            *map(table, ("selection", "evidence", "ratio_tests")),
        ],
    }
    if bayes is not None:
        switching = result.facts["switching"]
        outline |= {
            "Rows and prediction": [figure("memberships"), table("rows"), table("held_out")],
            "Does the prior matter?": [figure("priors"), table("priors")],
            "Does the model fit?": [figure("predictive"), figure("shapes"), table("fit_checks")],
            "Label switching": [
                switching["text"],
                *map(figure, ("traces", "permutations")),
                report_tables.relabelling(result),
                report_tables.method_agreement(switching["agreement"]),
                *map(figure, ("em_orders", "co_clustering")),
            ],
        }
    outline["Method and limits"] = list(_method(result))
    sections = [
        Section(name, list(filter(None, parts))) for name, parts in outline.items() if any(parts)
    ]
    title = "A Gaussian mixture by EM" + " and by MCMC" * (bayes is not None)
    if source := result.facts.get("source"):
        title += f": {source}"
    provisional = bayes is not None and not bayes.converged_
    return Page(title, result.findings, _about(result), sections, provisional)


def compact_view(result: "Comparison") -> str:
    table = report_tables.parameters(result, most=12)
    return template("compact.html").render(
        findings=result.findings, about=_about(result), table=table
    )


def write_page(html: str, path: str | PathLike) -> None:
    def is_ours(existing: Path) -> bool:
        with existing.open("rb") as file:
            return GENERATOR.encode() in file.read(500)

    write_own_file(path, lambda draft: draft.write_text(html, encoding="utf-8"), is_ours)
