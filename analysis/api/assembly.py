"""Gathering fits and checks into a Comparison."""

from collections.abc import Sequence
from importlib.metadata import version

from ...em.search.fit import Fit
from ...em.search.optima import Optima
from ...models.core.settings import SETTINGS
from ...models.estimators.posterior import Posterior
from ..checks.check import Check
from ..checks.departures import noise_finding, undetermined_cells, undetermined_finding
from ..checks.known_classes import check_known_classes
from ..checks.landscape import optima_table
from ..checks.memberships import row_table
from ..checks.parameters import em_estimates
from ..core.finding import URGENT, findings_of_em
from ..core.options import Options
from ..input.dataset import Dataset
from ..selection.choice import Selection
from .comparison import Comparison

_LIBRARIES = ("mixlens", "numpy", "scipy", "numba", "scikit-learn", "pymc", "arviz")


def assemble(
    dataset: Dataset,
    options: Options,
    fit: Fit,
    posterior: Posterior | None,
    checks: Sequence[Check],
) -> Comparison:
    """With every check's tables, facts and notes, but no findings yet."""
    result = Comparison(dataset, options, fit, posterior, facts=dataset.facts())
    result.facts["seed"] = options.seed
    result.facts["versions"] = {name: version(name) for name in _LIBRARIES}
    result.notes += dataset.notes
    for check in checks:
        result.tables |= check.tables()
        result.facts |= check.facts()
        result.notes += check.notes
    if posterior and posterior.target.data.total_weight > (most := SETTINGS.pointwise.most_rows):
        result.notes.append(
            f"For ArviZ's loo, the saved result holds a fixed sample of {most:,} rows."
        )
    return result


def add_findings_on_data(result: Comparison, optima: Optima) -> None:
    """Odd cells and rows come before all other findings, since the user may want to mend them."""
    dataset, cells = result.dataset, undetermined_cells(optima)
    result.facts["undetermined"] = cells
    urgent = [each for each in dataset.findings if each.kind in URGENT]
    first = [*urgent, noise_finding(dataset, result.fit, result.rows)]
    last = [*(each for each in dataset.findings if each not in urgent), undetermined_finding(cells)]
    result.findings = list(filter(None, [*first, *result.findings, *last]))


def add_selection(result: Comparison, selection: Selection, position: int) -> None:
    """Its finding goes at this position among the others."""
    result.tables |= selection.tables()
    result.notes += selection.notes
    result.findings.insert(position, selection.finding(result.fit.spec))


def em_alone(
    dataset: Dataset, options: Options, optima: Optima, with_errors: bool = True
) -> Comparison:
    """An EM fit as a result that can be saved, reported and predicted from."""
    fit, threads = Fit.of(optima), options.context().threads
    tables = {
        "optima": optima_table(fit, dataset),
        "rows": row_table(dataset, fit.predictor.with_threads(threads), None, dataset.n_effective),
    }
    checks: list[Check] = [em_estimates(optima, threads)] if with_errors else []
    findings = findings_of_em(optima)
    if known_classes := check_known_classes(dataset, tables["rows"], tables["optima"]):
        checks.append(known_classes)
        findings.append(known_classes.finding())
    result = assemble(dataset, options, fit, None, checks)
    result.tables, result.findings = tables | result.tables, findings
    add_findings_on_data(result, optima)
    return result
