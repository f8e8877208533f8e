"""The command line. Heavy imports wait until a command runs."""

import atexit
import gc
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ...em.core.errors import FitWarning, InputError
from ...models.core.settings import SETTINGS
from ..core.text import printable

_DEFAULTS = SETTINGS.defaults
app = typer.Typer(
    help="Fit one Gaussian mixture by EM and by MCMC, and see where and why they differ.",
    epilog="\b\nExamples:\n  mixlens iris\n  mixlens compare birds.csv -k 3 --truth species\n"
    "  mixlens predict mixlens-birds/result.nc new_birds.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[str, Argument(help="CSV, TSV, xlsx, Parquet, SPSS, Stata or SAS; - for stdin.")]
Result = Annotated[Path, Argument(help="A result.nc, or the folder that holds it.")]
Columns = Annotated[
    str | None, Option(help="Columns to cluster on, as A,B. Default: measurements.")
]
Truth = Annotated[str | None, Option(help="A column of known classes, to score the fits against.")]
Weights = Annotated[str | None, Option(help="A column of counts, or of sampling weights.")]
Resolution = Annotated[str, Option(help="Recording step, or one for each column; 0 means exact.")]
Out = Annotated[Path | None, Option(help="The folder to write to.", metavar="DIR")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(help="Threads. Default: every core.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Scheduler = Annotated[str | None, Option(help="A Dask scheduler's address.", metavar="ADDRESS")]
Sep = Annotated[str | None, Option(help="The separator, if the file reads two ways.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, if the file reads two ways.")]
Encoding = Annotated[str | None, Option(help="The encoding, if not UTF-8 or one of Excel's.")]
Header = Annotated[bool | None, Option(help="Whether there is a header, if that is unclear.")]
Variables = Annotated[
    str | None, Option(help="The trace's weights, means and scales, as A,B,C, if that is unclear.")
]
Family = Annotated[str, Option(help="normal, or t for heavy tails.")]
Nu = Annotated[str | None, Option(help="The t's degrees of freedom: a number, or shared.")]
Noise = Annotated[bool | None, Option(help="A uniform component. Default: if there is scatter.")]
Transform = Annotated[str, Option(help="log, power or none; or by column, as mass=log.")]
Limits = Annotated[
    str, Option(help="Where values are censored, as titre=0.6:,score=:100; or none.")
]
Na = Annotated[str, Option(help="Codes for a missing cell, as -999,9999 or age=999; or none.")]
WeightsAre = Annotated[str, Option(help="counts or sampling, if the weights read both ways.")]
Plain = Annotated[bool, Option("--plain", help="Turn off all of those that are left to auto.")]
Sheet = Annotated[str | None, Option(help="The sheet, if a workbook has several.")]


def _run(command: str, options: dict[str, Any]) -> None:
    from . import commands

    getattr(commands, command)(SimpleNamespace(**options))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mixlens {version('mixlens')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(epilog="Example: mixlens iris --out peanut")
def iris(
    nuts: Annotated[bool, Option(help="Also sample the PyMC model with NUTS.")] = True,
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """The iris petal study: is it the start, or the model?"""
    _run("iris", locals())


@app.command(epilog="Example: mixlens compare birds.csv -k 3 --columns bill,mass --truth species")
def compare(
    file: File,
    k: Annotated[
        int | None, Option("-k", min=1, help="Components. Default: chosen by BIC.")
    ] = None,
    columns: Columns = None,
    truth: Truth = None,
    weights: Weights = None,
    form: Annotated[str | None, Option(help="full, tied, diag or spherical.")] = None,
    resolution: Resolution = "auto",
    family: Family = "auto",
    nu: Nu = None,
    noise: Noise = None,
    transform: Transform = "auto",
    limits: Limits = "auto",
    na: Na = "auto",
    weights_are: WeightsAre = "auto",
    plain: Plain = False,
    trace: Annotated[
        Path | None,
        Option(help="Your own draws: NetCDF, or a folder of CmdStan CSVs.", metavar="FILE"),
    ] = None,
    variables: Variables = None,
    sampler: Annotated[str, Option(help="auto or nuts.")] = _DEFAULTS.sampler,
    draws: Annotated[int, Option(help="Draws kept from each chain.")] = _DEFAULTS.draws,
    chains: Annotated[int, Option(help="Chains.")] = _DEFAULTS.chains,
    budget: Annotated[
        float, Option(min=0, help="The sampler's limit, in nominal seconds.")
    ] = _DEFAULTS.budget,
    out: Out = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
) -> None:
    """Fit a table both ways, and write a report (to mixlens-NAME, by default)."""
    _run("compare", locals())


@app.command(epilog="Example: mixlens em birds.csv -k 3 --form VEV --out fit")
def em(
    file: File,
    k: Annotated[int, Option("-k", min=1, help="Components.")],
    columns: Columns = None,
    truth: Truth = None,
    weights: Weights = None,
    form: Annotated[
        str, Option(help="full, tied, diag, spherical, or a name such as VEV.")
    ] = "full",
    resolution: Resolution = "auto",
    family: Family = "auto",
    nu: Nu = None,
    noise: Noise = None,
    transform: Transform = "auto",
    limits: Limits = "auto",
    na: Na = "auto",
    weights_are: WeightsAre = "auto",
    plain: Plain = False,
    scheduler: Scheduler = None,
    out: Out = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
) -> None:
    """Fit by EM alone. A folder of Parquet files is fitted with Dask."""
    _run("em", locals())


@app.command(epilog="Example: mixlens select birds.csv --max-k 6 --ratio-tests 199")
def select(
    file: File,
    max_k: Annotated[int | None, Option(min=1, help="Default: 9, or more if needed.")] = None,
    columns: Columns = None,
    truth: Truth = None,
    weights: Weights = None,
    forms: Annotated[str | None, Option(help="Forms to try, as full,VEV. Default: all 14.")] = None,
    resolution: Resolution = "auto",
    family: Family = "auto",
    nu: Nu = None,
    noise: Noise = None,
    transform: Transform = "auto",
    limits: Limits = "auto",
    na: Na = "auto",
    weights_are: WeightsAre = "auto",
    plain: Plain = False,
    bayes: Annotated[bool | None, Option(help="Evidence and PSIS-LOO. Default: if quick.")] = None,
    ratio_tests: Annotated[int, Option(help="Resamples for likelihood-ratio tests.")] = 0,
    scheduler: Scheduler = None,
    out: Out = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
) -> None:
    """Choose the number of components and the covariance form."""
    _run("select", locals())


@app.command(epilog="Example: mixlens predict mixlens-birds/result.nc new.csv > classified.csv")
def predict(
    result: Result,
    file: File,
    out: Out = None,
    seed: Annotated[int, Option(hidden=True)] = 0,
    as_json: Json = False,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
) -> None:
    """Classify new rows with a saved result: CSV on standard output, or in --out."""
    _run("predict", locals())


@app.command(epilog="Example: mixlens report result.nc --out again")
def report(
    result: Result,
    out: Out = None,
    seed: Annotated[int, Option(hidden=True)] = 0,
    as_json: Json = False,
) -> None:
    """Write the report of a saved result again (beside it, by default)."""
    _run("report", locals())


@app.command(epilog="Example: mixlens relabel trace.nc --data birds.csv --keep slopes")
def relabel(
    trace: Annotated[list[Path], Argument(help="An ArviZ NetCDF file, or CmdStan's CSV files.")],
    dim: Annotated[
        str | None, Option(help="The components' dimension, if that is unclear.")
    ] = None,
    move: Annotated[
        str | None, Option(help="Variables that follow the components, as A,B*.")
    ] = None,
    keep: Annotated[str | None, Option(help="Variables or dimensions that do not.")] = None,
    method: Annotated[
        str,
        Option(
            help="parameters, stephens, ecr, ecr-iterative-1, ecr-iterative-2, pivot, data-based "
            "or ordering. auto is stephens if rows can be classified, else parameters."
        ),
    ] = "auto",
    data: Annotated[str | None, Option(help="The table that was fitted.", metavar="FILE")] = None,
    columns: Annotated[str | None, Option(help="Its columns that were fitted, as A,B.")] = None,
    variables: Variables = None,
    allocations: Annotated[str | None, Option(help="Variables that hold labels, as A,B.")] = None,
    first_label: Annotated[int | None, Option(help="0 or 1, if labels leave that unclear.")] = None,
    memberships: Annotated[str | None, Option(help="A variable of row memberships.")] = None,
    order_by: Annotated[
        str | None, Option(help="The variable that numbers the components.")
    ] = None,
    out: Out = None,
    seed: Annotated[int, Option(hidden=True)] = 0,
    as_json: Json = False,
) -> None:
    """Undo label switching in anyone's trace (into mixlens-NAME, by default)."""
    given = SimpleNamespace(**locals())
    from . import relabelling

    relabelling.relabel(given)


def main() -> None:
    def brief(message: Any, category: type, *where: Any, **more: Any) -> None:
        label = "Warning" if category is FitWarning else category.__name__
        print(printable(f"{label}: {message}"), file=sys.stderr)

    # Importing makes millions of lasting objects; searching them for cycles took a fifth of a run.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    warnings.showwarning = brief
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="mixlens")
    except InputError as error:
        print(printable(f"Error: {' '.join(str(error).splitlines())}"), file=sys.stderr)
        sys.exit(2)
