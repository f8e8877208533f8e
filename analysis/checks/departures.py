"""Findings on what the model has beyond normal components, and on what it cannot estimate."""

import shlex

import numpy as np
import pandas as pd

from ...em.core.wording import counted, in_words
from ...em.mixture.undetermined import undetermined
from ...em.search.fit import Fit
from ...em.search.optima import Optima
from ..core.facts import Undetermined
from ..core.finding import Finding
from ..input.dataset import Dataset
from ..selection.variants import Choice, Variant

_MOST_NAMED = 3


def _farthest_cell(values: np.ndarray, fit: Fit) -> tuple[float, int]:
    """How many sds the row's oddest cell lies from the component nearest to the row, and which."""
    mixture = fit.parameters[0]
    offsets = fit.scaling.standardise(fit.scaling.modelled(values)) - mixture.means
    scores = np.nan_to_num(np.abs(offsets) / np.sqrt(mixture.variances))
    nearest = scores[np.square(scores).sum(axis=1).argmin()]
    return float(nearest.max()), int(nearest.argmax())


def noise_finding(dataset: Dataset, fit: Fit, rows: pd.DataFrame) -> Finding | None:
    scatter = np.flatnonzero(rows["em_component"].eq(-1).fillna(False))
    if not len(scatter):
        return None
    candidates = scatter[np.argsort(rows["log_density"].to_numpy()[scatter], kind="stable")][:1000]
    cells = sorted(
        ((_farthest_cell(dataset.values[row], fit), row) for row in candidates), reverse=True
    )
    named = [
        f"row {row + 1} ({dataset.names[j]} is {dataset.values[row, j]:g})"
        for (_, j), row in cells[:_MOST_NAMED]
    ]
    which = f"The farthest are {in_words(named)}" if len(scatter) > _MOST_NAMED else in_words(named)
    which = which[0].upper() + which[1:]
    verb = "belongs" if len(scatter) == 1 else "belong"
    return Finding(
        f"{counted(len(scatter), 'row')} {verb} to no group: {which[0].lower()}{which[1:]}. "
        f"A uniform component, of weight {fit.parameters[0].noise_weight:.3f}, holds such scatter "
        "so that it "
        "does not move the groups. Those rows have the component -1.",
        "noise",
        "fit",
    )


def _additions_in_words(variant: Variant, given: Variant) -> str:
    parts = ["Student t components"] * (variant.family != given.family)
    parts += ["a noise component"] * (variant.noise != given.noise)
    if variant.transform != given.transform:
        kind = "logs" if "log" in variant.transform.values() else "estimated powers"
        parts.append(f"{kind} of {in_words(list(variant.transform))}")
    return in_words(parts)


def choice_finding(choice: Choice, given: Variant) -> Finding | None:
    if choice.variant == given._replace(noise=choice.variant.noise):
        return None  # noise has a finding of its own
    return Finding(
        f"The groups are not plain Gaussians: BIC is {choice.bic_saved:,.0f} better with "
        f"{_additions_in_words(choice.variant, given)}, which the fit therefore has. For plain "
        "Gaussians, give --plain (plain=True in Python).",
        "model_choice",
        "fit",
    )


def better_model_finding(better: Choice, given: Variant, n_components: int) -> Finding:
    variant, options = better.variant, ["-k", str(n_components)]
    if variant.family != given.family:
        options += ["--family", "t", "--nu", "shared"]
    if variant.transform != given.transform:
        options += [
            "--transform",
            ",".join(f"{name}={kind}" for name, kind in variant.transform.items()),
        ]
    return Finding(
        f"A better model exists: BIC is {better.bic_saved:,.0f} lower with "
        f"{_additions_in_words(variant, given)}. To fit it, run the command again with "
        f"{shlex.join(options)}, or give the same settings in Python.",
        "better_model",
        "shapes",
    )


def undetermined_cells(optima: Optima) -> list[Undetermined]:
    data, best = optima.problem.data, optima.best
    found, limits = [], data.scaling.limits
    for k, j in np.argwhere(undetermined(data, best)).tolist():
        limit = None
        if limits is not None:
            mean = data.scaling.recorded(data.scaling.unstandardise(best.means[k]))[j]
            limit = float(mean) if mean in limits[:, j] else None
        found.append(Undetermined(component=k, column=data.names[j], limit=limit))
    return found


def undetermined_finding(cells: list[Undetermined]) -> Finding | None:
    parts = [
        f"component {each['component']} has no value of {each['column']}"
        if each["limit"] is None
        else f"component {each['component']} lies wholly at the limit {each['limit']:g} "
        f"of {each['column']}"
        for each in cells[: 2 * _MOST_NAMED]
    ]
    text = (
        f"Some estimates are not shown, because the data say nothing about them: {in_words(parts)}"
        f"{', and more' if len(cells) > len(parts) else ''}."
        if parts
        else ""
    )
    return Finding(text, "undetermined", "parameters") if cells else None
