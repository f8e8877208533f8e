"""A summary as text for a terminal."""

from collections.abc import Callable, Mapping
from typing import Any

from ...em.core.wording import counted
from ..core.shares import share_with_error
from ..core.text import aligned, joined, paragraphs, shortened, with_precision
from ..input.columns import DOUBTFUL_REASONS

_SHOWN_OPTIMA, _SHOWN_COLUMNS = 5, 5
_OPTIMA_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "log_likelihood": ("log L", "{log_likelihood:.3f}".format_map),
    "share_of_starts": ("starts", "{share_of_starts:.0%}".format_map),
    "posterior_mass": (
        "posterior mass",
        lambda optimum: share_with_error(optimum["posterior_mass"], optimum["posterior_mass_se"]),
    ),
    "matched": ("matched", "{matched:,.0f}".format_map),
}


def describe_data(facts: Mapping[str, Any]) -> list[str]:
    """Which rows and columns were used, and what was left out and why."""
    rows, columns = counted(facts["n_rows"], "row"), counted(len(facts["columns"]), "column")
    if facts["total_weight"]:
        rows += f" (total weight {facts['total_weight']:,.6g})"
    lines = [f"Used {rows} and {columns}: {', '.join(facts['columns'])}."]
    if facts["missing_cells"]:
        lines.append(
            f"Rows with gaps were kept: {counted(facts['missing_cells'], 'missing cell')}."
        )
    dropped = [f"{name} ({why})" for name, why in facts["left_out"].items()]
    if facts["empty_rows"]:
        dropped.append(counted(facts["empty_rows"], "empty row"))
    if facts["zero_weight_rows"]:
        dropped.append(f"{counted(facts['zero_weight_rows'], 'row')} of weight 0")
    if dropped:
        lines.append(f"Left out: {'; '.join(dropped)}.")
    if set(facts["left_out"].values()) & DOUBTFUL_REASONS:
        lines[-1] += " To choose otherwise, name the columns: --columns A,B (columns= in Python)."
    return lines


def describe_model(summary: Mapping[str, Any]) -> list[str]:
    """What the model has beyond normal components."""
    model, em, lines = summary["model"], summary["em"], []
    if model["family"] == "t":
        nus = [f"{nu:.3g}" if nu < 100 else "over 100" for nu in em["nu"]]
        nus = nus[:1] if model["nu"] else nus
        lines.append(f"The components are Student t, with nu {', '.join(nus)}; an sd is a scale.")
    if model["noise"]:
        lines.append(f"Uniform noise has the weight {em['noise_weight']:.3f}.")
    if model["powers"]:
        scales = [
            f"{name} ({f'power {p:.2f}' if p else 'log'})" for name, p in model["powers"].items()
        ]
        lines.append(
            f"Transformed: {', '.join(scales)}. Results are in the data's units: there a mean is a "
            "median, and an sd is the spread near it."
        )
    return lines


def _fits(summary: dict[str, Any]) -> list[str]:
    em = summary["em"]
    lines = [
        f"EM: {counted(summary['n_components'], 'component')}, {summary['covariance_type']} "
        f"covariances, log L {em['log_likelihood']:.3f}, BIC {em['bic']:.1f}."
    ]
    if bayes := summary.get("bayes"):
        lines.append(
            f"{'Posterior' if bayes['converged'] else 'Posterior (NOT CONVERGED)'}: R-hat "
            f"{bayes['max_rhat']:.3f}, bulk ESS {bayes['min_ess_bulk']:.0f}; before relabelling "
            f"{bayes['raw']['max_rhat']:.3f} and {bayes['raw']['min_ess_bulk']:.0f}."
        )
    return lines


def _components(summary: dict[str, Any]) -> list[str]:
    names = summary["columns"][:_SHOWN_COLUMNS]
    rows = [["component", "fit", "weight", *(f"mean {shortened(name, 20)}" for name in names)]]
    fits = {"EM": summary["em"], "posterior": summary.get("bayes")}
    for k in range(summary["n_components"]):
        tenths_of_sds = [
            summary["em"]["covariances"][k][j][j] ** 0.5 / 10 for j in range(len(names))
        ]
        for name, fit in fits.items():
            if fit:
                means = map(
                    with_precision, fit["means"][k][: len(names)], tenths_of_sds, strict=True
                )
                label = name if fit["converged"] else f"{name}?"
                rows.append([str(k), label, f"{fit['weights'][k]:.3f}", *means])
    return aligned(rows)


def _optima(optima: list[dict[str, Any]]) -> list[str]:
    if len(optima) == 1:
        return []
    columns = {key: each for key, each in _OPTIMA_COLUMNS.items() if key in optima[0]}
    rows = [["optimum", *(heading for heading, _ in columns.values()), ""]]
    for index, optimum in enumerate(optima[:_SHOWN_OPTIMA]):
        cells = (style(optimum) for _, style in columns.values())
        rows.append([str(index), *cells, "spurious" if optimum["spurious"] else ""])
    lines = aligned(rows)
    if len(optima) > _SHOWN_OPTIMA:
        lines.append(f"  and {len(optima) - _SHOWN_OPTIMA} more")
    return lines


def as_text(summary: dict[str, Any]) -> str:
    return joined(
        [
            paragraphs(summary["findings"], "* "),
            paragraphs(describe_data(summary) + _fits(summary) + describe_model(summary)),
            _components(summary),
            _optima(summary["em"]["optima"]),
            paragraphs(summary["notes"]),
        ]
    )
