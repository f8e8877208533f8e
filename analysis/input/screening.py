"""What is dealt with before any fit: codes for a gap, gross errors, limits and sampling weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import by_column
from ...em.core.wording import counted, in_words
from ...em.data.oddities import Tally, gross_values, missing_codes, piles
from ...em.data.recording import are_sampling_weights, given_limits
from ..core.finding import Finding
from ..core.options import Modelling, is_auto
from ..core.settings import SETTINGS
from .dataset import Dataset, GrossCell
from .frequencies import is_tabulated

_MOST_NAMED = 5


def _listed(items: list[str]) -> str:
    rest = [f"{len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return in_words(items[:_MOST_NAMED] + rest)


def declared_codes(na: Any, names: list[str]) -> dict[str, list[float]] | None:
    """By column, or None if they are to be found."""
    if is_auto(na):
        return None
    each = by_column("na", na, names) if isinstance(na, Mapping) else [na] * len(names)
    try:
        found = [[] if one is None else np.asarray(one, float).ravel().tolist() for one in each]
    except TypeError, ValueError:
        raise InputError(f"na is {na!r}. Give numbers, such as -999, or none.") from None
    return {name: codes for name, codes in zip(names, found, strict=True) if codes}


def _with_weights_understood(dataset: Dataset, weights_are: str) -> Dataset:
    weights = dataset.row_weights
    if weights is None:
        are_sampling_weights(None, weights_are)  # only to check the word
        return dataset
    used, doubt = weights[dataset.used], ""
    if not are_sampling_weights(weights, weights_are):
        large = np.quantile(used, 0.25) >= SETTINGS.columns.least_sampling_weight
        rows = pd.DataFrame(dataset.values[dataset.used])
        if weights_are == "counts" or not large or is_tabulated(rows):
            return dataset
        doubt = (
            "The weights read two ways: they are whole numbers, as counts are, but so many "
            "observations would hardly share each row's exact values. "
        )
    scaled = weights * used.sum() / (used @ used)
    text = (
        f"{doubt}The weights were taken for sampling weights, so the {len(used):,} rows are worth "
        f"{scaled[dataset.used].sum():,.0f}. Standard errors are sandwich errors. A posterior "
        "raises each row's likelihood to its scaled weight: it describes the population, but its "
        "width is only approximate, and ignores strata and clusters. If they are counts, give "
        "--weights-are counts (weights_are= in Python)."
    )
    findings = [*dataset.findings, Finding(text, "sampling_weights")]
    return replace(dataset, row_weights=scaled, sampling_weights=True, findings=findings)


def _codes_finding(dataset: Dataset, codes: dict[str, list[float]], n_cells: int) -> Finding:
    values = [f"{code:g}" for code in sorted({code for each in codes.values() for code in each})]
    return Finding(
        f"{_listed(values)} in {_listed(list(codes))} "
        f"{'repeats' if len(values) == 1 else 'repeat'} "
        f"far outside the other values, so {counted(n_cells, 'cell')} were taken to be missing. To "
        "keep them, give --na none (na=None in Python).",
        "missing_codes",
    )


def _gross_finding(cells: list[GrossCell], names: list[str]) -> Finding:
    named = [f"{names[j]} is {value:g} in row {row + 1}" for row, j, value in sorted(cells)]
    which = "that cell was" if len(cells) == 1 else "those cells were"
    return Finding(
        f"Check the table: {_listed(named)}, far outside the other values. In both fits {which} "
        "taken to be missing.",
        "gross_values",
    )


def _limits_finding(dataset: Dataset, limits: Array) -> Finding | None:
    parts = []
    for name, column, (low, high) in zip(dataset.names, dataset.values.T, limits.T, strict=True):
        for beyond, words in (
            (column <= low, f"{low:g} or less"),
            (column >= high, f"{high:g} or more"),
        ):
            if count := dataset.counts[beyond].sum():
                parts.append(f"{name} is {words} in {count / dataset.counts.sum():.0%} of the rows")
    text = (
        f"Some cells lie at a limit: {_listed(parts)}. They were censored there: the fit uses only "
        "that they lie at or beyond it. To say otherwise, give --limits (limits= in Python)."
    )
    return Finding(text, "censored") if parts else None


def _limits(dataset: Dataset, given: Any, tallies: list[Tally]) -> Array | None:
    """A cell such as <0.6 always sets a limit, unless the user gives one for its column."""
    limits = np.tile([[-np.inf], [np.inf]], len(tallies))
    if is_auto(given):
        for j, tally in enumerate(tallies):
            low, high = piles(tally)
            limits[:, j] = -np.inf if low is None else low, np.inf if high is None else high
    elif (own := given_limits(given, dataset.names)) is not None:
        limits = own
    if dataset.limits is not None:
        low, high = np.maximum(limits, dataset.limits)[0], np.minimum(limits, dataset.limits)[1]
        limits = np.array([low, high])
    return limits if np.isfinite(limits).any() else None


def screened(dataset: Dataset, modelling: Modelling) -> Dataset:
    """The dataset as it will be fitted, with a finding for all that was done to it."""
    dataset = _with_weights_understood(dataset, modelling.weights_are)
    names, values, used = dataset.names, dataset.values.copy(), dataset.used
    counts = (
        None if dataset.row_weights is None or dataset.sampling_weights else dataset.counts[used]
    )
    declared, codes, gross, tallies = declared_codes(modelling.na, names), {}, [], []
    for j, name in enumerate(names):
        tally = Tally.of(values[used, j], counts)
        if own := missing_codes(tally) if declared is None else declared.get(name):
            codes[name], tally = own, tally.without(own)
            values[np.isin(values[:, j], own), j] = np.nan
        if is_auto(modelling.noise) and (far := gross_values(tally)):
            rows = np.flatnonzero(np.isin(values[:, j], far) & used)
            gross += [GrossCell(int(row), j, float(values[row, j])) for row in rows]
            tally, values[rows, j] = tally.without(far), np.nan
        tallies.append(tally)
    findings = [_gross_finding(gross, names)] if gross else []
    if codes and declared is None:
        n_cells = int(np.isnan(values).sum() - np.isnan(dataset.values).sum()) - len(gross)
        findings.append(_codes_finding(dataset, codes, n_cells))
    dataset = replace(dataset, values=values, codes=codes, gross=gross)
    if (limits := _limits(dataset, modelling.limits, tallies)) is not None:
        findings += filter(None, [_limits_finding(dataset, limits)])
    return replace(dataset, limits=limits, findings=findings + dataset.findings)
