"""The `relabel` command, which reads a trace where the others read a table."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.errors import InputError
from ...models.labels.traces import layout_of
from ..core.files import Folder, Writer
from ..core.text import joined, paragraphs
from ..input.dataset import make_dataset
from ..input.reading import read_table
from ..report.relabelling import relabel_and_report
from ..storage.netcdf import write_tree
from ..storage.output_folder import FIGURE_FILES, page_files
from ..storage.traces import read_trace
from .commands import checked_folder, default_folder, listed, refuse_other_result
from .terminal import show

_LISTS = ("dim", "allocations", "variables", "move", "keep")


def _rows(given: Any, tree: xr.DataTree) -> Any:
    """The columns asked for, or those that the trace names, or the table's measurements."""
    if given.data is None:
        return None
    table, columns = read_table(given.data), listed(given.columns)
    posterior: Any = tree.children.get("posterior", xr.DataTree())
    named = [str(name) for name in np.ravel(posterior.coords.get("feature", ()))]
    if columns is None and named and set(named) <= set(table.columns):
        columns = named
    return make_dataset(table, columns).values


def relabel(given: Any) -> None:
    source = given.trace[0]
    folder = given.out or default_folder(str(source))
    checked_folder(folder, ["relabelled.nc", "report.html", *FIGURE_FILES])
    if (folder / "relabelled.nc").resolve() == source.resolve():
        raise InputError("The output would replace the input. Choose another folder with --out.")
    refuse_other_result(folder)
    trace = read_trace(given.trace)
    lists: dict[str, Any] = {name: listed(getattr(given, name)) for name in _LISTS}
    singles = {name: getattr(given, name) for name in ("memberships", "order_by", "first_label")}
    layout = layout_of(trace, data=_rows(given, trace), **lists, **singles)
    tree, found, page = relabel_and_report(layout, source.name, given.method)
    files: dict[str, Writer] = {"relabelled.nc": partial(write_tree, tree), **page_files(page)}
    Folder(folder).write(files, outdated=FIGURE_FILES)
    summary = {
        **asdict(found),
        "ambiguity": found.ambiguity.mean(),
        "verdict": found.verdict,
        "n_components": len(found.chain_permutations[0]),
        "method": tree["relabelling"].attrs["method"],
        "findings": [str(found)],
        "moved": [name for move in layout.moves["/posterior"] for name in move.variables],
        "notes": page.about,
    }
    text = joined([paragraphs([str(found)]), paragraphs(page.about)])
    show(summary, text, given.as_json, folder / "relabelled.nc")
