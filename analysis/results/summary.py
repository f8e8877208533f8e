"""The headline numbers of a fit, as the object that `--json` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...em.mixture.criteria import Criteria
from ...em.mixture.parameters import Parameters
from ...em.mixture.shown import shown
from ...em.mixture.specification import arguments_for
from ...em.search.fit import Fit
from ..core.facts import Facts
from ..core.finding import Finding
from .result import Result


def _estimates(mixture: Parameters, fit: Fit, facts: Facts) -> dict[str, Any]:
    """NaN where the data say nothing. A mean that lies wholly beyond a limit is given as that."""
    _, means, covariances = components = shown(mixture, fit.scaling)
    for cell in facts.get("undetermined", ()):
        k, j = cell["component"], fit.names.index(cell["column"])
        means[k, j] = np.nan if cell["limit"] is None else cell["limit"]
        covariances[k, j, :] = covariances[k, :, j] = np.nan
    found = {name: values.tolist() for name, values in components._asdict().items()}
    if fit.spec.parts.family == "t":
        found["nu"] = mixture.nu.tolist()
    if fit.spec.parts.noise:
        found["noise_weight"] = float(mixture.noise_weight)
    return found


def _model(fit: Fit) -> dict[str, Any]:
    model, transform = arguments_for(fit.spec, fit.scaling, fit.names), fit.scaling.transform
    powers = transform and {fit.names[j]: float(transform.powers[j]) for j in transform.columns}
    return {**model, "powers": powers}


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def summarise_fit(
    fit: Fit, facts: Facts, findings: Sequence[Finding], notes: list[str]
) -> dict[str, Any]:
    spec, n_rows = fit.spec, facts["n_rows"]
    total = facts["total_weight"] or n_rows
    squares = total if facts.get("sampling_weights") else None  # as they were scaled
    criteria = Criteria(fit.log_likelihood, spec.n_parameters, total, n_rows, squares)
    return {
        "n_rows": n_rows,
        "columns": facts["columns"],
        "left_out": facts["left_out"],
        "total_weight": facts["total_weight"],
        "empty_rows": facts["empty_rows"],
        "zero_weight_rows": facts["zero_weight_rows"],
        "missing_cells": facts["missing_cells"],
        "seed": facts["seed"],
        "n_components": spec.n_components,
        "covariance_type": spec.form.name,
        "model": _model(fit),
        "undetermined": facts.get("undetermined", []),
        "findings": [str(finding) for finding in findings],
        "finding_kinds": [finding.kind for finding in findings],
        "notes": notes,
        "em": {
            "log_likelihood": fit.log_likelihood,
            "n_parameters": spec.n_parameters,
            "bic": criteria.bic,
            "converged": bool(fit.summary.converged[0]),
            "n_starts": fit.n_starts,
            "n_replications": fit.n_replications,
            "budget_spent": fit.budget_spent,
            **_estimates(fit.parameters[0], fit, facts),
            "optima": as_records(fit.summary_table()),
        },
    }


def summarise(result: Result) -> dict[str, Any]:
    summary = summarise_fit(result.fit, result.facts, result.findings, result.notes)
    summary["em"]["optima"] = as_records(result.optima)
    if "outlier" in result.rows:  # results in format 1 have no such column
        summary["outliers"] = result.rows["row"][result.rows["outlier"]].tolist()
    if (posterior := result.posterior) is not None:
        summary["bayes"] = {
            "converged": posterior.converged,
            "sampler": posterior.sampling.sampler,
            **posterior.diagnostics,
            "raw": result.facts["switching"]["before"],
            "switching": result.facts["switching"]["verdict"],
            **_estimates(posterior.draws.mixtures.mean(), result.fit, result.facts),
        }
    return summary
