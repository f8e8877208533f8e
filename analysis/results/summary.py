"""The headline numbers of a fit, as the object that `--json` prints."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...em.mixture.criteria import Criteria
from ...em.mixture.parameters import Components
from ...em.search.fit import Fit
from ..core.facts import Facts
from ..core.finding import Finding
from .result import Result


def _as_lists(components: Components) -> dict[str, Any]:
    return {name: values.tolist() for name, values in components._asdict().items()}


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def summarise_fit(
    fit: Fit, facts: Facts, findings: Sequence[Finding], notes: list[str]
) -> dict[str, Any]:
    spec, n_rows = fit.spec, facts["n_rows"]
    criteria = Criteria(
        fit.log_likelihood, spec.n_parameters, facts["total_weight"] or n_rows, n_rows
    )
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
            **_as_lists(fit.best),
            "optima": as_records(fit.summary_table()),
        },
    }


def summarise(result: Result) -> dict[str, Any]:
    summary = summarise_fit(result.fit, result.facts, result.findings, result.notes)
    summary["em"]["optima"] = as_records(result.optima)
    if (posterior := result.posterior) is not None:
        summary["bayes"] = {
            "converged": posterior.converged,
            "sampler": posterior.sampling.sampler,
            **posterior.diagnostics,
            "raw": result.facts["switching"]["before"],
            "switching": result.facts["switching"]["verdict"],
            **_as_lists(posterior.mean),
        }
    return summary
