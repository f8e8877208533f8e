"""The headline numbers of a fit, as plain data and as text for a terminal."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from ..em.fit import penalised
from ..em.forms import Form

_SHOWN_OPTIMA, _SHOWN_COLUMNS = 5, 5


def summarise(
    facts: dict[str, Any],
    form: str,
    optima: dict[str, Any],
    findings: Sequence[str],
    notes: list[str],
) -> dict[str, Any]:
    n_components, d = optima["means"][0].shape
    likelihood = float(optima["log_likelihood"][0])
    n_parameters = Form.named(form).n_parameters(n_components, d)
    kept = ("n_rows", "columns", "left_out", "total_weight", "empty_rows", "zero_weight_rows")
    scalars = {
        name: values.tolist() for name, values in optima.items() if not isinstance(values, list)
    }
    return {
        **{name: facts[name] for name in (*kept, "missing_cells", "seed")},
        "n_components": n_components,
        "covariance_type": form,
        "findings": [str(finding) for finding in findings],
        "finding_kinds": [getattr(finding, "kind", "em_caution") for finding in findings],
        "notes": notes,
        "em": {
            "log_likelihood": likelihood,
            "n_parameters": n_parameters,
            "bic": penalised(
                likelihood, n_parameters, facts["total_weight"] or facts["n_rows"], facts["n_rows"]
            ),
            "converged": bool(optima["converged"][0]),
            **{name: optima[name][0].tolist() for name in ("weights", "means", "covariances")},
            "optima": [
                dict(zip(scalars, row, strict=True)) for row in zip(*scalars.values(), strict=True)
            ],
        },
    }


def shortened(text: str, most: int) -> str:
    """Both ends are kept, since either may be what tells names apart."""
    return text if len(text) <= most else text[: most - 1 - most // 3] + "…" + text[-(most // 3) :]


def feature_label(parameter: str, feature: str, names: list[str]) -> str:
    """A parameter's kind and its column, or its two columns, briefly."""
    if parameter != "correlation":
        return f"{parameter} {shortened(feature, 30)}".strip()
    first = max((name for name in names if feature.startswith(f"{name}, ")), key=len)
    return f"corr. {shortened(first, 17)}, {shortened(feature[len(first) + 2 :], 17)}"


def counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'s' * (n != 1)}"


def describe_data(facts: dict[str, Any]) -> list[str]:
    """Which rows and columns were used, and what was left out and why."""
    weighted = f" (total weight {facts['total_weight']:,.6g})" if facts["total_weight"] else ""
    rows, columns = counted(facts["n_rows"], "row"), counted(len(facts["columns"]), "column")
    lines = [f"Used {rows}{weighted} and {columns}: {', '.join(facts['columns'])}."]
    if facts["missing_cells"]:
        lines.append(
            f"Rows with gaps were kept: {counted(facts['missing_cells'], 'missing cell')}."
        )
    dropped = [f"{name} ({why})" for name, why in facts["left_out"].items()]
    dropped += [counted(facts["empty_rows"], "empty row")] * bool(facts["empty_rows"])
    dropped += [f"{counted(facts['zero_weight_rows'], 'row')} of weight 0"] * bool(
        facts["zero_weight_rows"]
    )
    return lines + [f"Left out: {'; '.join(dropped)}."] * bool(dropped)


def with_precision(value: float, error: float) -> str:
    """With as many digits as an uncertainty of this size warrants."""
    if not math.isfinite(value):
        return "–"
    if not error > 0:
        return f"{value:.4g}"
    last = math.floor(math.log10(error)) - 1
    if -7 < last < 7:
        return f"{round(value, -last) + 0.0:.{max(-last, 0)}f}"
    return f"{value:.{min(max(math.floor(math.log10(abs(value) or error)) - last, 1), 16)}e}"


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]


def _components(summary: dict[str, Any]) -> list[str]:
    names = summary["columns"][:_SHOWN_COLUMNS]
    rows = [["component", "fit", "weight", *(f"mean {shortened(name, 20)}" for name in names)]]
    fits = {"EM": summary["em"], "posterior": summary.get("bayes")}
    for k in range(summary["n_components"]):
        errors = [summary["em"]["covariances"][k][j][j] ** 0.5 / 10 for j in range(len(names))]
        for name, fit in fits.items():
            if fit:
                means = map(with_precision, fit["means"][k], errors)
                label = name + "?" * (not fit["converged"])
                rows.append([str(k), label, f"{fit['weights'][k]:.3f}", *means])
    return aligned(rows)


def _optima(optima: list[dict[str, Any]]) -> list[str]:
    formats = {
        "log_likelihood": ("log L", ".3f"),
        "share_of_starts": ("starts", ".0%"),
        "posterior_mass": ("posterior mass", ".0%"),
        "matched": ("matched", ",.0f"),
    }
    keys = [key for key in formats if key in optima[0]]
    rows = [["optimum", *(formats[key][0] for key in keys), ""]]
    for index, optimum in enumerate(optima[:_SHOWN_OPTIMA]):
        cells = (format(optimum[key], formats[key][1]) for key in keys)
        rows.append([str(index), *cells, "spurious" * optimum["spurious"]])
    more = [f"  and {len(optima) - _SHOWN_OPTIMA} more"] * (len(optima) > _SHOWN_OPTIMA)
    return aligned(rows) + more


def paragraphs(sentences: Sequence[str], bullet: str = "") -> list[str]:
    indent = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return [textwrap.fill(text, 96, **indent) for text in sentences]  # type: ignore[arg-type]


def as_text(summary: dict[str, Any]) -> str:
    em, bayes = summary["em"], summary.get("bayes")
    fits = [
        f"EM: {counted(summary['n_components'], 'component')}, {summary['covariance_type']} "
        f"covariances, log L {em['log_likelihood']:.3f}, BIC {em['bic']:.1f}."
    ]
    if bayes:
        fits.append(
            f"Posterior{' (NOT CONVERGED)' * (not bayes['converged'])}: R-hat "
            f"{bayes['max_rhat']:.3f}, bulk ESS {bayes['min_ess_bulk']:.0f}; before relabelling "
            f"{bayes['raw']['max_rhat']:.3f} and {bayes['raw']['min_ess_bulk']:.0f}."
        )
    blocks = [
        paragraphs(summary["findings"], "* "),
        paragraphs(describe_data(summary) + fits),
        _components(summary),
        _optima(em["optima"]) if len(em["optima"]) > 1 else [],
        paragraphs(summary["notes"]),
    ]
    return "\n\n".join("\n".join(map(str.rstrip, block)) for block in blocks if block)
