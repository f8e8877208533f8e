"""The report on relabelling a trace that anyone made."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...models.core.assignment import permute
from ...models.labels.switching import Switching
from ...models.labels.trace_layout import TraceLayout
from ...models.labels.traces import diagnose_switching, relabel
from ..core.finding import Finding
from ..plots.posterior import switching_traces, timeline
from ..plots.style import house_style
from .outline import image
from .page import Page, Section, Table
from .tables import method_agreement


def relabel_and_report(
    tree: xr.DataTree, source: str, dim: Any, method: str, data: Any, **names: Any
) -> tuple[xr.DataTree, Switching, Page]:
    mended = relabel(tree, dim, method, data, **names)
    method = mended["relabelling"].attrs["method"]
    found = diagnose_switching(mended, dim, method, data, **names)
    layout = TraceLayout(mended, dim, names["allocations"] or ())
    permutations = layout.flat(mended["relabelling"]["permutation"])
    first = {name: values[..., 0] for name, values in layout.parameters.items()}
    raw = {
        name: permute(values, np.argsort(permutations, axis=1)) for name, values in first.items()
    }
    means = pd.DataFrame(
        [
            (name, k, raw[name][:, k].mean(), values[:, k].mean(), values[:, k].std())
            for name, values in first.items()
            for k in range(layout.n_components)
        ],
        columns=["variable", "component", "mean as sampled", "mean relabelled", "sd relabelled"],
    )
    formats = {name: (name, ".4g" if " " in name else "") for name in means}
    shown, shape = layout.ordering_variable(names["order_by"]), (*layout.shape, -1)
    with house_style():
        traces = switching_traces(raw[shown].reshape(shape), permutations.reshape(shape), shown)
        swaps = timeline(permutations.reshape(shape))
    parts: list[Any] = [
        image("traces", traces),
        image("permutations", swaps),
        Table.of("means", "The posterior mean of each variable's first entry.", means, formats),
        method_agreement(found.agreement),
    ]
    about = [f"{layout.n_components} components, relabelled by the {method} method."]
    variables = layout.posterior.data_vars
    moved = [n for n, x in variables.items() if layout.axes(x, n) or n in layout.allocations]
    about.append(f"Moved or recoded: {', '.join(moved)}.")
    if others := [name for name in variables if name not in moved]:
        about.append(
            f"Left as they were: {', '.join(others)}. If any of these follows the components, add "
            "its dimension to --dim, or name it in --allocations."
        )
    findings = [Finding(str(found), found.verdict, "traces")]
    return (
        mended,
        found,
        Page(f"Label switching: {source}", findings, about, [Section("Evidence", parts)]),
    )
