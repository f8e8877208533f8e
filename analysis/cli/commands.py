"""What each command does. `given` holds the command's arguments, as `app` names them.

Each command imports the slow libraries that it needs, so that the others need not wait for them.
"""

import csv
import filecmp
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...em.core.context import Progress
from ...em.core.errors import InputError
from ...em.core.wording import counted
from ...em.search.powers import fit_model
from ...em.search.problem import Problem
from ..api.deciding import decide
from ..core.facts import Facts
from ..core.files import Folder
from ..core.finding import n_urgent
from ..core.options import Options, is_auto
from ..core.text import aligned, joined, paragraphs, printable
from ..input.dataset import Dataset, make_dataset
from ..input.parquet_folder import ParquetFolder, has_gross_values, require_dask
from ..input.reading import read_table
from ..input.screening import screened
from ..results.as_text import as_text, describe_data, describe_model
from ..results.summary import as_records
from ..storage.output_folder import EVERY_FILE, FIGURE_FILES, RESULT_FILES, page_files, write_csv
from .modelling import modelling_of
from .terminal import printing, progress_bar, show

if TYPE_CHECKING:
    from ..api.comparison import Comparison

os.environ["MPLBACKEND"] = "agg"
logging.getLogger("matplotlib").setLevel(logging.ERROR)


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in next(csv.reader([text]), [])]


def _resolution(text: str) -> Any:
    try:
        steps = [float(step) for step in text.split(",")]
    except ValueError:
        return text  # "auto", or a mistake that the fit will name
    return steps[0] if len(steps) == 1 else steps


def _options(given: Any, dataset: Dataset) -> Options:
    resolution, modelling = _resolution(given.resolution), modelling_of(given, dataset.names)
    return Options(resolution, n_jobs=given.jobs, random_state=given.seed, modelling=modelling)


def _table(given: Any) -> pd.DataFrame:
    names = ("sep", "decimal", "encoding", "sheet", "header")
    return read_table(given.file, **{name: getattr(given, name) for name in names})


def _dataset(given: Any, table: pd.DataFrame) -> Dataset:
    is_one_name = given.columns in table.columns  # even if it has a comma in it
    columns = [given.columns] if is_one_name else listed(given.columns)
    return make_dataset(table, columns, given.truth, given.weights)


def checked_folder(folder: Path | None, files: list[str] = RESULT_FILES) -> Any:
    """Output is refused now, before the work begins, if it could not be written."""
    if folder is not None:
        Folder(folder).check(files, outdated=EVERY_FILE if "result.nc" in files else ())
    return folder


def default_folder(source: str) -> Path:
    return Path("mixlens-input" if source == "-" else f"mixlens-{Path(source).stem}")


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    require_dask()
    from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check it.") from None
    with client, parallel_config(backend="dask"):
        yield


def _write(result: Comparison, source: str, folder: Path | None, progress: Progress) -> None:
    result.facts["source"] = None if source == "-" else Path(source).name
    if folder:
        progress("drawing the report", 0)
        result.write(folder)


def _show_fit(summary: dict[str, Any], given: Any, folder: Path | None) -> None:
    show(summary, as_text(summary), given.as_json, folder and folder / "report.html")


def iris(given: Any) -> None:
    from ..scripts.peanut import study

    folder = checked_folder(given.out or default_folder("iris"))
    with progress_bar() as progress:
        result = study(given.seed, given.nuts, progress)
        _write(result, "iris petals", folder, progress)
    _show_fit(result.summary(), given, folder)


def compare(given: Any) -> None:
    folder = checked_folder(given.out or default_folder(given.file))
    if given.trace and given.trace.resolve() == (folder / "result.nc").resolve():
        raise InputError("The output would replace the trace. Choose another folder with --out.")
    with progress_bar() as progress:
        dataset = _dataset(given, _table(given))
        from ...models.estimators.posterior import Sampling
        from ..api.comparing import compare_dataset, compare_given

        sampling = Sampling(given.sampler, given.draws, given.chains, given.budget)
        asked = dataset, given.k or "auto", given.form, _options(given, dataset), sampling
        if given.trace is None:
            result = compare_dataset(*asked, progress)
        else:
            from ...models.estimators.given import Given
            from ..storage.traces import read_trace

            own = Given(trace=read_trace(given.trace), variables=listed(given.variables))
            result = compare_given(*asked, own, progress)
        _write(result, given.file, folder, progress)
    _show_fit(result.summary(), given, folder)


def _read_for_em(given: Any) -> tuple[Dataset, Options, Problem, Facts]:
    """Of a folder that stays in Dask, the dataset is a sample; the rest cover every row."""
    source = None
    if Path(given.file).is_dir() or given.scheduler:
        source = ParquetFolder.open(given.file, given.seed)
    dataset = _dataset(given, _table(given) if source is None else source.sample)
    options = _options(given, dataset)
    dataset = screened(dataset, options.modelling)
    decided = decide(dataset, options, [given.form], given.k)
    spec = decided.specification(given.k, given.form)
    if source is None or source.n_rows == len(source.sample):
        return dataset, options, Problem.checked(decided.data, spec), dataset.facts()
    recording = dataset.recording(options.resolution, decided.choice.variant.transform)
    data = source.prepared(spec, dataset, recording, options.context().rng)
    if is_auto(options.modelling.noise) and has_gross_values(data):
        spec = replace(spec, parts=spec.parts._replace(noise=True))
    dataset.notes += source.notes()
    return dataset, options, Problem.checked(data, spec), dataset.facts() | source.facts(data)


def em(given: Any) -> None:
    from ..api.assembly import em_alone

    folder = checked_folder(given.out)
    with progress_bar() as progress, _cluster(given.scheduler):
        dataset, options, problem, facts = _read_for_em(given)
        progress("fitting by EM", 0)
        optima = fit_model(problem, options.context())
        result = em_alone(dataset, options, optima, with_errors=folder is not None)
        result.facts |= facts
        _write(result, given.file, folder, progress)
    _show_fit(result.summary(), given, folder)


def select(given: Any) -> None:
    folder = checked_folder(given.out)
    with progress_bar() as progress, _cluster(given.scheduler):
        dataset = _dataset(given, _table(given))
        options = _options(given, dataset)
        from ..api.assembly import add_selection, em_alone
        from ..api.selecting import select_for

        dataset = screened(dataset, options.modelling)
        bayes = "auto" if given.bayes is None else given.bayes
        asked = given.max_k, listed(given.forms), "auto", bayes, given.ratio_tests
        chosen, decided = select_for(dataset, options, *asked, progress)
        best = decided.specification(chosen.n_components, chosen.covariance_type)
        result = em_alone(dataset, options, chosen.finished[best])
        result.findings += decided.findings
        add_selection(result, chosen, position=n_urgent(result.findings))
        _write(result, given.file, folder, progress)
    from ..report.tables import table

    summary = result.summary()
    blocks = [
        paragraphs(summary["findings"], "* "),
        paragraphs(describe_data(summary) + describe_model(summary)),
    ]
    for name, frame in chosen.tables().items():
        summary[name] = frame.to_dict("records")
        if shown := table(result, name):
            blocks.append(aligned([shown.headings, *shown.rows]))
    summary["votes"] = chosen.votes()
    text = joined([*blocks, paragraphs(result.notes)])
    show(summary, text, given.as_json, folder and folder / "report.html")


def predict(given: Any) -> None:
    from ..api.comparison import load

    folder, result = checked_folder(given.out, ["predictions.csv"]), load(given.result)
    if folder:
        refuse_other_result(folder, given.result)
    rows, names = result.predict(_table(given)), result.dataset.names
    cautions = [finding for finding in result.findings if finding.kind == "not_converged"]
    for caution in cautions:
        print(printable(f"Warning: {caution}"), file=sys.stderr)
    summary = {
        "n_rows": len(rows),
        "columns": names,
        "n_components": result.n_components,
        "findings": cautions,
    }
    text = f"Classified {counted(len(rows), 'row')} on {', '.join(names)}."
    if folder:
        Folder(folder).write({"predictions.csv": partial(write_csv, rows)})
        show(summary, text, given.as_json, folder / "predictions.csv")
    elif given.as_json:
        show({**summary, "rows": as_records(rows)}, text, as_json=True)
    elif sys.stdout.isatty():
        write_csv(rows, written := io.BytesIO())
        show(summary, written.getvalue().decode("utf-8-sig").rstrip(), as_json=False)
    else:
        with printing():
            write_csv(rows, sys.stdout.buffer)


def refuse_other_result(folder: Path, source: Path | None = None) -> None:
    held = folder / "result.nc"
    source = source / "result.nc" if source and source.is_dir() else source
    if held.exists() and not (source and filecmp.cmp(source, held)):
        raise InputError(f"{folder} holds another result and its report. Choose another --out.")


def report(given: Any) -> None:
    from ..api.comparison import load
    from ..report.outline import page_for

    result = load(given.result)
    folder = given.out or (given.result if given.result.is_dir() else given.result.parent)
    refuse_other_result(folder, given.result)
    checked_folder(folder, ["report.html", *FIGURE_FILES])
    Folder(folder).write(page_files(page_for(result)), outdated=FIGURE_FILES)
    _show_fit(result.summary(), given, folder)
