"""What each command does. `options` holds the command's arguments, as `cli` names them."""

import csv
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..em.climb import Problem
from ..em.errors import InputError
from ..em.fit import Fit, check_feasible, maximise_likelihood
from ..em.forms import Form
from ..em.threads import thread_count
from .dataset import Dataset, make_dataset
from .files import Folder
from .outputs import FIGURE_FILES, RESULT_FILES, page_files, write_csv
from .reading import read_table
from .summary import aligned, as_text, counted, describe_data, paragraphs, summarise
from .terminal import progress_bar, show

os.environ["MPLBACKEND"] = "agg"
logging.getLogger("matplotlib").setLevel(logging.ERROR)


def _listed(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in next(csv.reader([text]), [])]


def _resolution(text: str) -> Any:
    return text if text == "auto" else text.split(",")


def _table(options: Any) -> Any:
    names = ("sep", "decimal", "encoding", "sheet", "header")
    return read_table(options.file, **{name: getattr(options, name) for name in names})


def _dataset(options: Any, table: Any = None) -> Dataset:
    table = _table(options) if table is None else table
    whole = options.columns in table.columns  # one name that has a comma in it
    columns = [options.columns] if whole else _listed(options.columns)
    return make_dataset(table, columns, options.truth, options.weights)


def _folder(options: Any, name: str | None, files: list[str] = RESULT_FILES) -> Any:
    """Where output goes, checked before the work begins. With no name there is no default."""
    stem = name and ("input" if name == "-" else Path(name).stem)
    if folder := options.out or (stem and Path(f"mixlens-{stem}")):
        Folder(folder).check(files)
    return folder


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    from .parquet_folder import require_dask

    require_dask()
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check it.") from None
    with client, parallel_config(backend="dask"):
        yield


def _finish(result: Any, source: str, folder: Path | None, progress: Any) -> dict[str, Any]:
    result.facts["source"] = None if source == "-" else Path(source).name
    if folder:
        progress("drawing the report", 0)
        result.write(folder)
    return result.summary()


def iris(options: Any) -> None:
    from .scripts.peanut import study

    folder = _folder(options, "iris")
    with progress_bar() as progress:
        summary = _finish(
            study(options.seed, options.nuts, progress), "iris petals", folder, progress
        )
    show(summary, as_text(summary), options.as_json, folder / "report.html")


def compare(options: Any) -> None:
    folder = _folder(options, options.file)
    with progress_bar() as progress:
        dataset = _dataset(options)
        from ..models.estimator import BayesianMixture
        from .comparing import compare_dataset

        bayes = BayesianMixture(
            resolution=_resolution(options.resolution),
            n_jobs=options.jobs,
            random_state=options.seed,
            **{name: getattr(options, name) for name in ("sampler", "draws", "chains", "budget")},
        )
        result = compare_dataset(dataset, options.k or "auto", options.form, bayes, progress)
        summary = _finish(result, options.file, folder, progress)
    show(summary, as_text(summary), options.as_json, folder / "report.html")


def _fit(data: Any, form: str, k: int, options: Any) -> Fit:
    named = Form.named(form)
    problem = Problem(data.suited_to(named), named, k, threads=thread_count(options.jobs))
    check_feasible(problem)
    return maximise_likelihood(problem, np.random.default_rng(options.seed))


def em(options: Any) -> None:
    folder, resolution = _folder(options, None), _resolution(options.resolution)
    notes: list[str] = []
    with progress_bar() as progress, _cluster(options.scheduler):
        if distributed := Path(options.file).is_dir() or options.scheduler is not None:
            from .parquet_folder import open_folder

            data, dataset, facts, notes = open_folder(
                options, partial(_dataset, options), resolution
            )
        else:
            dataset = _dataset(options)
            data, facts = dataset.prepared(resolution), dataset.summary()
        progress("fitting by EM", 0)
        fit = _fit(data, options.form, options.k, options)
        if folder or dataset.truth is not None:
            from .comparing import em_only

            result = em_only(fit, dataset, options.seed)
            result.facts |= facts if distributed else {}
            result.notes += notes
            summary = _finish(result, options.file, folder, progress)
        else:
            facts = {**facts, "seed": options.seed}
            summary = summarise(
                facts, fit.problem.form.name, fit.columns(), fit.cautions(), dataset.notes
            )
    show(summary, as_text(summary), options.as_json, folder and folder / "report.html")


def select(options: Any) -> None:
    folder, resolution = _folder(options, None), _resolution(options.resolution)
    with progress_bar() as progress, _cluster(options.scheduler):
        dataset = _dataset(options)
        from .comparing import em_only
        from .findings import choice_of_k
        from .selection import select_for

        chosen = select_for(
            dataset, options.max_k, _listed(options.forms), resolution, "auto",
            "auto" if options.bayes is None else options.bayes, options.ratio_tests, options.jobs,
            options.seed, progress,
        )  # fmt: skip
        k, form = chosen.n_components, chosen.covariance_type
        result = em_only(
            _fit(dataset.prepared(resolution), form, k, options), dataset, options.seed
        )
        result.findings.insert(0, choice_of_k(chosen.votes(), k, form))
        result.tables |= chosen.tables()
        result.notes += chosen.notes
        summary = _finish(result, options.file, folder, progress)
    from .report_tables import table

    blocks = [paragraphs(summary["findings"], "* "), paragraphs(describe_data(summary))]
    for name, frame in chosen.tables().items():
        shown, summary[name] = table(result, name), frame.to_dict("records")
        blocks += [aligned([shown.headings, *shown.rows])] if shown else []
    text = "\n\n".join(map("\n".join, filter(None, [*blocks, paragraphs(result.notes)])))
    show(
        {**summary, "votes": chosen.votes()},
        text,
        options.as_json,
        folder and folder / "report.html",
    )


def predict(options: Any) -> None:
    from .storage import load

    folder, result = _folder(options, None, ["predictions.csv"]), load(options.result)
    rows = result.predict(_table(options))
    cautions = [finding for finding in result.findings if finding.kind == "not_converged"]
    for caution in cautions:
        print(f"Warning: {caution}", file=sys.stderr)
    if folder:
        Folder(folder).write({"predictions.csv": partial(write_csv, rows)})
    elif not options.as_json:
        return write_csv(rows, sys.stdout.buffer)
    summary = {
        "n_rows": len(rows),
        "columns": result.dataset.names,
        "n_components": len(result.em.weights_),
        "findings": cautions,
    }
    if not folder:
        summary["rows"] = rows.astype(object).where(rows.notna(), None).to_dict("records")
    text = f"Classified {counted(len(rows), 'row')} on {', '.join(result.dataset.names)}."
    return show(summary, text, options.as_json, folder and folder / "predictions.csv")


def _refuse_other_result(folder: Path, source: Path | None = None) -> None:
    held = folder / "result.nc"
    if held.exists() and not (source and source.resolve() in (folder.resolve(), held.resolve())):
        raise InputError(f"{folder} holds another result and its report. Choose another --out.")


def report(options: Any) -> None:
    from .report import page_for
    from .storage import load

    result = load(options.result)
    folder = options.out or (options.result if options.result.is_dir() else options.result.parent)
    _refuse_other_result(folder, options.result)
    Folder(folder).check(["report.html", *FIGURE_FILES])
    Folder(folder).write(page_files(page_for(result)), outdated=FIGURE_FILES)
    show(result.summary(), repr(result), options.as_json, folder / "report.html")


def relabel(options: Any) -> None:
    from .storage import open_tree
    from .trace_report import relabel_and_report

    folder = _folder(options, str(options.trace), ["relabelled.nc", "report.html", *FIGURE_FILES])
    if (folder / "relabelled.nc").resolve() == options.trace.resolve():
        raise InputError("The output would replace the input. Choose another folder with --out.")
    _refuse_other_result(folder)
    tree, found, page = relabel_and_report(
        open_tree(options.trace),
        options.trace.name,
        _listed(options.dim),
        options.method,
        options.data and read_table(options.data).select_dtypes("number"),
        allocations=_listed(options.allocations),
        memberships=options.memberships,
        order_by=options.order_by,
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
    show(
        summary,
        "\n\n".join(paragraphs([str(found), *page.about])),
        options.as_json,
        folder / "relabelled.nc",
    )
