"""How each table reads in the report: its caption, headings and digits."""

from typing import Any

import pandas as pd

from ...em.mixture.shown import shown
from ..core.shares import share_with_error
from ..core.text import feature_label, source_name, with_precision
from ..results.result import Result, posterior_of
from .page import Table


def _to_precision(name: str, error: str) -> Any:
    return lambda row: with_precision(row[name], row[error])


def _parameter(names: list[str]) -> Any:
    return lambda row: (
        f"{feature_label(row['parameter'], row['feature'], names)} "
        f"[{source_name(row['component'])}]"
    )


def parameters(result: Result, most: int = 60) -> Table:
    error = "information_se" if result.posterior is None else "posterior_sd"
    lower, upper = (_to_precision(f"posterior_{end}", error) for end in ("lower", "upper"))
    formats = {
        "parameter": ("parameter [component]", _parameter(result.dataset.names)),
        "em": ("EM", _to_precision("em", error)),
        "posterior_mean": ("posterior mean", _to_precision("posterior_mean", error)),
        "posterior_lower": ("95% interval", lambda row: f"{lower(row)} to {upper(row)}"),
        "gap_sd": ("gap in sds", "+z.1f"),
        "information_se": ("SE, inform.", _to_precision("information_se", error)),
        "bootstrap_se": ("SE, bootstrap", _to_precision("bootstrap_se", error)),
        "posterior_sd": ("posterior sd", _to_precision("posterior_sd", error)),
    }
    return Table.of("parameters", "Estimates and their uncertainty.", result.table, formats, most)


def relabelling(result: Result) -> Table:
    table = result.table[result.table["parameter"] == "mean"]
    as_sampled = shown(posterior_of(result).draws.as_sampled.mixtures, result.fit.scaling).means
    table = table.assign(raw=as_sampled.mean(axis=0).ravel()).dropna(subset="posterior_sd")
    formats = {
        "parameter": ("parameter [component]", _parameter(result.dataset.names)),
        "raw": ("mean as sampled", _to_precision("raw", "posterior_sd")),
        "posterior_mean": ("mean relabelled", _to_precision("posterior_mean", "posterior_sd")),
        "rhat_raw": ("R-hat before", ".3f"),
        "rhat": ("R-hat after", ".3f"),
        "ess_bulk_raw": ("ESS before", ",.0f"),
        "ess_bulk": ("ESS after", ",.0f"),
    }
    caption = "What ignoring label switching would do to the posterior means."
    return Table.of("relabelling", caption, table, formats, 20)


def method_agreement(shares: dict[str, float]) -> Table:
    frame = pd.DataFrame({"method": list(shares), "share": list(shares.values())})
    formats = {"method": ("method", ""), "share": ("draws labelled alike", ".1%")}
    return Table.of("methods", "How far other relabelling methods agree.", frame, formats)


def _basins(result: Result) -> pd.DataFrame:
    table = result.tables["basins"]
    widest = table[["gap_in_basin", "gap_overall"]].abs().groupby(table["optimum"]).max()
    return result.optima.join(widest, on="optimum")


def _mass(row: Any) -> str:
    return share_with_error(row["posterior_mass"], row["posterior_mass_se"])


def _failed_checks(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["flagged"]].sort_values("p_value")
    return table.assign(component=table["component"].astype(str).replace("-1", "all"))


_PLAIN: dict[str, tuple[str, int, dict[str, tuple[str, Any]]]] = {
    "optima": (
        "The optima. Gaps are the widest between an optimum and the posterior mean, in posterior "
        "sds: among the draws of its own basin, and among all draws.",
        10,
        {
            "optimum": ("optimum", ""),
            "log_likelihood": ("log L", ".3f"),
            "share_of_starts": ("starts", ".0%"),
            "posterior_mass": (
                "posterior mass",
                _mass,
            ),
            "share_reassigned": ("rows reassigned", ".0%"),
            "matched": ("rows matched", ",.0f"),
            "gap_in_basin": ("gap, own basin", ".1f"),
            "gap_overall": ("gap, all draws", ".1f"),
            "spurious": ("spurious", ""),
        },
    ),
    "rows": (
        "The rows on which EM is most overconfident.",
        10,
        {
            "row": ("row", ""),
            "known_class": ("known class", ""),
            "em_component": ("EM's component", ""),
            "em_probability": ("EM's probability", ".3f"),
            "posterior_probability": ("posterior probability", ".3f"),
        },
    ),
    "held_out": (
        "Mean log density of held-out rows; higher is better. A difference within two standard "
        "errors is no evidence for either fit.",
        1,
        {
            "held_out_rows": ("rows held out", ","),
            "em": ("EM", ".4f"),
            "posterior": ("posterior", ".4f"),
            "difference": ("difference", "+.4f"),
            "se": ("standard error", ".4f"),
        },
    ),
    "priors": (
        "What moves under each prior.",
        10,
        {
            "prior": ("prior", ""),
            "method": ("draws", ""),
            "leading_optimum": ("heaviest optimum", ""),
            "largest_shift_sd": ("largest shift in sds", ".2f"),
            "shifted_most": ("in", ".40"),
        },
    ),
    "fit_checks": (
        "The checks that failed.",
        10,
        {
            "feature": ("column", ".40"),
            "component": ("component", ""),
            "statistic": ("statistic", ""),
            "observed": ("observed", ".3f"),
            "expected": ("expected", ".3f"),
            "z": ("z", "+z.1f"),
        },
    ),
    "selection": (
        "The best models by BIC; lower is better.",
        10,
        {
            "form": ("form", ""),
            "n_components": ("K", ""),
            "n_parameters": ("parameters", ""),
            "log_likelihood": ("log L", ".2f"),
            "bic": ("BIC", ".1f"),
            "bic_difference": ("above best", "z.1f"),
            "icl": ("ICL", ".1f"),
        },
    ),
    "evidence": (
        "The evidence and leave-one-out prediction. The posterior of K assumes that these values "
        "are equally likely beforehand. LOO is unreliable for rows with a Pareto k above 0.7.",
        20,
        {
            "n_components": ("K", ""),
            "log_evidence": (
                "log evidence",
                lambda row: f"{row['log_evidence']:.2f} ± {row['evidence_se']:.2f}",
            ),
            "posterior_probability": ("posterior of K", ".1%"),
            "loo_difference": (
                "LOO below best",
                lambda row: f"{row['loo_difference']:z.1f} ± {row['loo_difference_se']:.1f}",
            ),
            "high_pareto_k": ("rows with high k", ""),
            "converged": ("converged", ""),
        },
    ),
    "ratio_tests": (
        "Bootstrap likelihood-ratio tests.",
        20,
        {
            "n_components": ("K", ""),
            "against": ("against", ""),
            "statistic": ("statistic", ".2f"),
            "p_value": ("p", ".3f"),
        },
    ),
    "experiments": (
        "How often each way of fitting finds the known classes.",
        20,
        {
            "experiment": ("experiment", ""),
            "share_recovered": ("finds them", ".1%"),
            "typical_matched": ("typical rows matched", ".0f"),
        },
    ),
    "samplers": (
        "Two samplers on the same posterior.",
        5,
        {
            "sampler": ("sampler", ""),
            "rhat_as_sampled": ("R-hat as sampled", ".3f"),
            "max_rhat": ("R-hat relabelled", ".3f"),
            "min_ess_bulk": ("smallest bulk ESS", ",.0f"),
            "divergences": ("divergences", ".0f"),
            "converged": ("converged", ""),
            "posterior_mass": ("mass of the species' optimum", _mass),
        },
    ),
}


def table(result: Result, name: str) -> Table | None:
    """The named table as the report shows it, or None if there is nothing to show."""
    if name not in result.tables:
        return None
    frame = result.tables[name]
    if name == "parameters":
        return parameters(result)
    if name == "classes":
        formats = {key: (key.replace("_", " "), ",.0f") for key in frame}
        formats["known_class"] = ("known class", "")
        return Table.of(name, "Rows of each known class in each component.", frame, formats, 20)
    if name == "optima" and "basins" in result.tables:
        frame = _basins(result)
    elif name == "fit_checks":
        frame = _failed_checks(frame)
    elif name == "rows":
        frame = frame[frame["overconfident"]].sort_values("posterior_probability")
    caption, most, plain = _PLAIN[name]
    anchor = name if name in ("held_out", "experiments", "samplers") else f"{name}_table"
    return Table.of(anchor, caption, frame, plain, most) if len(frame) else None
