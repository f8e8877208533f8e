"""The `relabel` command, which reads a trace where the others read a table."""

from dataclasses import asdict
from functools import partial
from typing import Any

from ...em.core.errors import InputError
from ..core.files import Folder
from ..core.text import paragraphs
from ..input.reading import read_table
from ..report.relabelling import relabel_and_report
from ..storage.netcdf import open_tree
from ..storage.output_folder import FIGURE_FILES, page_files
from .commands import checked_folder, default_folder, listed, refuse_other_result
from .terminal import show


def relabel(given: Any) -> None:
    folder = given.out or default_folder(str(given.trace))
    checked_folder(folder, ["relabelled.nc", "report.html", *FIGURE_FILES])
    if (folder / "relabelled.nc").resolve() == given.trace.resolve():
        raise InputError("The output would replace the input. Choose another folder with --out.")
    refuse_other_result(folder)
    tree, found, page = relabel_and_report(
        open_tree(given.trace),
        given.trace.name,
        listed(given.dim),
        given.method,
        read_table(given.data).select_dtypes("number") if given.data else None,
        allocations=listed(given.allocations),
        memberships=given.memberships,
        order_by=given.order_by,
    )
    write_trace = partial(tree.to_netcdf, engine="h5netcdf")
    Folder(folder).write({**page_files(page), "relabelled.nc": write_trace}, outdated=FIGURE_FILES)
    summary = {
        **asdict(found),
        "ambiguity": found.ambiguity.mean(),
        "verdict": found.verdict,
        "n_components": len(found.chain_permutations[0]),
        "method": tree["relabelling"].attrs["method"],
        "findings": [str(found)],
        "notes": page.about,
    }
    text = "\n\n".join(paragraphs([str(found), *page.about]))
    show(summary, text, given.as_json, folder / "relabelled.nc")
