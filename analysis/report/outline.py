"""What goes into a report, and in what order."""

from os import PathLike
from pathlib import Path
from typing import Any

from ...em.core.wording import counted
from ..core.files import write_own_file
from ..plots.catalogue import CATALOGUE, available
from ..results.as_text import describe_data, describe_model
from ..results.result import Result
from ..results.summary import summarise_fit
from . import tables
from .label_switching import label_switching
from .page import GENERATOR, Code, Image, Page, Section, template

_SAMPLERS = {
    "auto": "The tuned sampler, which alternates Gibbs sweeps with jumps between modes,",
    "nuts": "PyMC's NUTS, with jumps between modes,",
    "model": "On your own model, PyMC's NUTS with jumps between modes",
    "trace": "Your own sampler",
}


def image(name: str, drawn: Any) -> Image:
    from ..plots.style import render  # a notebook's short view draws nothing

    return Image(name, *render(drawn), CATALOGUE[name].caption)


def _about(result: Result) -> list[str]:
    fit = result.fit
    return [
        *describe_data(result.facts),
        f"The model has {counted(result.n_components, 'component')} with {fit.spec.form.name} "
        f"covariances; EM's log-likelihood is {fit.log_likelihood:.3f}.",
        *describe_model(summarise_fit(fit, result.facts, [], [])),
    ]


def _method(result: Result) -> list[str]:
    facts, posterior = result.facts, result.posterior
    pairs = zip(facts["columns"], result.fit.scaling.resolution, strict=True)
    steps = ", ".join(f"{name} {f'{step:.3g}' if step else 'exact'}" for name, step in pairs)
    parts = [*result.notes, f"Recording steps: {steps}. No component's sd is below half a step."]
    if posterior is not None:
        found, sampling = posterior.diagnostics, posterior.sampling
        parts += [
            f"The posterior uses all the rows. {_SAMPLERS[sampling.sampler]} kept "
            f"{counted(sampling.chains, 'chain')} of {sampling.draws:,} draws: largest R-hat "
            f"{found['max_rhat']:.3f}, smallest bulk ESS {found['min_ess_bulk']:,.0f}, "
            f"smallest tail ESS {found['min_ess_tail']:,.0f}. EM was run uphill from "
            f"{facts['basin_draws']:,} of them.",
        ]
        if not posterior.is_given:
            parts.append(f"The prior, in the data's units:\n{posterior.target.prior}")
    versions = ", ".join(f"{name} {number}" for name, number in facts["versions"].items())
    return [*parts, f"Seed {facts['seed']}. Computed with {versions}."]


def _model_code(result: Result) -> list[str | Code]:
    if "model_code" not in result.facts:
        return []
    introduction = (
        "EM returns the one mixture under which the data are likeliest. The posterior instead "
        "weighs every mixture by its likelihood and by a prior, and this PyMC model states both. "
        "It was sampled by NUTS, PyMC's own sampler, with jumps between modes. The rest of this "
        "report uses mixlens's tuned sampler, which is quicker and targets the same posterior."
    )
    return [introduction, Code("model_code", result.facts["model_code"])]


def page_for(result: Result) -> Page:
    from ..plots.draw import draw

    def figure(name: str) -> Image | None:
        return image(name, draw(result, name)) if name in available(result) else None

    def table(name: str) -> Any:
        return tables.table(result, name)

    posterior = result.posterior
    outline = {
        "The fit" if posterior is None else "The two fits": [figure("fit"), table("classes")],
        "The start, or the model?": [table("experiments"), figure("paths")],
        "Rival optima": [figure("landscape"), table("optima")],
        "Label switching": [] if posterior is None else label_switching(result, figure),
        "The PyMC model": [
            *_model_code(result),
            *map(figure, ("model", "three_fits")),
            table("samplers"),
        ],
        "Parameters": [*map(figure, ("posterior", "forest", "intervals")), table("parameters")],
        "How many components?": [
            figure("selection"),
            *map(table, ("selection", "evidence", "ratio_tests")),
        ],
    }
    if posterior is not None:
        outline |= {
            "Rows and prediction": [figure("memberships"), table("rows"), table("held_out")],
            "Does the prior matter?": [figure("priors"), table("priors")],
            "Does the model fit?": [figure("predictive"), figure("shapes"), table("fit_checks")],
        }
    outline["Method and limits"] = list(_method(result))
    sections = [
        Section(name, list(filter(None, parts))) for name, parts in outline.items() if any(parts)
    ]
    title = (
        "A Gaussian mixture by EM" if posterior is None else "A Gaussian mixture by EM and by MCMC"
    )
    if source := result.facts.get("source"):
        title += f": {source}"
    provisional = posterior is not None and not posterior.converged
    return Page(title, result.findings, _about(result), sections, provisional)


def compact_view(result: Result) -> str:
    table = tables.parameters(result, most=12)
    return template("compact.html").render(
        findings=result.findings, about=_about(result), table=table
    )


def write_page(html: str, path: str | PathLike) -> None:
    def is_ours(existing: Path) -> bool:
        with existing.open("rb") as file:
            return GENERATOR.encode() in file.read(500)

    write_own_file(path, lambda draft: draft.write_text(html, encoding="utf-8"), is_ours)
