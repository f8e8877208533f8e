"""The report on relabelling a trace that anyone made."""

from typing import Any

import pandas as pd
import xarray as xr

from ...models.core.assignment import permute
from ...models.labels.switching import Switching
from ...models.labels.trace_layout import TraceLayout
from ...models.labels.traces import mended, whole_diagnosis
from ..core.finding import Finding
from ..plots.posterior import switching_traces, timeline
from ..plots.style import house_style
from .outline import image
from .page import Page, Section, Table
from .tables import method_agreement


def relabel_and_report(
    layout: TraceLayout, source: str, method: str
) -> tuple[xr.DataTree, Switching, Page]:
    method = layout.relabeller.resolved(method)
    permutations = layout.permutations(method)
    found = whole_diagnosis(layout, permutations, method)
    raw = {name: values[..., 0] for name, values in layout.parameters.items()}
    first = {name: permute(values, permutations) for name, values in raw.items()}
    means = pd.DataFrame(
        [
            (name, k, raw[name][:, k].mean(), values[:, k].mean(), values[:, k].std())
            for name, values in first.items()
            for k in range(layout.n_components)
        ],
        columns=["variable", "component", "mean as sampled", "mean relabelled", "sd relabelled"],
    )
    formats = {name: (name, ".4g" if " " in name else "") for name in means}
    shown, shape = layout.ordering_variable, (*layout.shape, -1)
    with house_style():
        traces = switching_traces(raw[shown].reshape(shape), permutations.reshape(shape), shown)
        swaps = timeline(permutations.reshape(shape))
    parts: list[Any] = [
        image("traces", traces),
        image("permutations", swaps),
        Table.of("means", "The posterior mean of each variable's first entry.", means, formats),
        method_agreement(found.agreement),
    ]
    about = [
        f"{layout.n_components} components, along {', '.join(layout.dims)}, relabelled by the "
        f"{method} method.",
        *layout.decisions(),
        "To decide otherwise, use --dim, --move, --keep, --allocations or --first-label.",
    ]
    findings = [Finding(str(found), found.verdict, "traces")]
    page = Page(f"Label switching: {source}", findings, about, [Section("Evidence", parts)])
    return mended(layout, permutations, method), found, page
