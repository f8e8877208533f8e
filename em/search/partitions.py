"""Starts from partitions of the rows, which are found in low-dimensional views of them."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.forms import Form
from ..core.settings import SETTINGS
from ..core.threads import single_threaded_blas
from ..core.validation import default_names
from ..data.observations import Observations
from ..data.scaling import Scaling
from ..data.subsample import at_most
from ..kernels.block import Rows
from ..mixture.likelihood import evaluate_rows
from ..mixture.parameters import Parameters
from ..mixture.specification import Specification
from .given_start import from_partition
from .optima import leaders_of
from .problem import Problem
from .runs import Runs, run_em
from .split_merge import rearrangements
from .starts import RandomStarts
from .views import views_of

_SETTINGS = SETTINGS.views


class Partitions(NamedTuple):
    """Ways to share out some rows among K groups. They serve every form, in any units."""

    values: Array  # in the user's units
    labels: Array  # (partition, row)

    def as_starts(self, problem: Problem) -> list[Parameters]:
        values, counts = problem.data.scaling.standardise(self.values), np.ones(len(self.values))
        return [from_partition(problem, values, counts, labels) for labels in self.labels]


def sample_of_rows(data: Observations, n_components: int, rng: np.random.Generator) -> Array:
    """Rows that count alike, with the cells that they lack still missing."""
    n_means = n_components * data.n_columns
    size = max(_SETTINGS.sample_rows, _SETTINGS.sample_rows_per_mean * n_means)
    if data.row_weights is None or np.ptp(data.row_weights) == 0:
        return data.values[at_most(data.n_held, size, rng)]
    # Evenly along the cumulative weight, which adds less noise than random draws.
    size, cumulative = min(size, round(data.effective_rows)), data.row_weights.cumsum()
    return data.values[np.searchsorted(cumulative, (np.arange(size) + 0.5) * cumulative[-1] / size)]


def filled(values: Array, rng: np.random.Generator) -> Array:
    """Each gap gets another row's value. The median would look like a tight group."""
    filled = values.copy()
    for column in filled.T:
        missing = np.isnan(column)
        if missing.any():
            column[missing] = 0.0 if missing.all() else rng.choice(column[~missing], missing.sum())
    return filled


def labels_under(rows: Rows, stack: Parameters) -> Array:
    """(mixture, row). Noise goes to the nearest component."""
    chunks, n_components = evaluate_rows(rows, stack), stack.spec.n_components
    return np.hstack([chunk.membership[:, :n_components].argmax(axis=1) for chunk in chunks])


def _problem_in(view: Array, n_components: int, form: Form) -> Problem:
    d, sds = view.shape[1], view.std(axis=0)
    scaling = Scaling(view.mean(axis=0), sds, np.zeros(d), _SETTINGS.floor * sds)
    data = Observations(np.ascontiguousarray(view), None, None, default_names(d), False, scaling)
    return Problem(data, Specification(n_components, form, d), _SETTINGS.tol, _SETTINGS.max_iter)


def _best_first(problem: Problem, runs: Runs) -> tuple[Runs, Array]:
    """The distinct optima that the runs reached, and how many reached each."""
    runs = runs[runs.succeeded]
    leaders, counts = np.unique(leaders_of(problem, runs), return_counts=True)
    order = np.argsort(-runs.log_likelihood[leaders])
    return runs[leaders[order]], counts[order]


def _partition_in(view: Problem, rng: np.random.Generator) -> list[Array]:
    """One, unless every run fails. A spike does no harm here: it becomes a start from ties."""
    runs, counts = _best_first(view, run_em(view, *RandomStarts(view, rng).draw(_SETTINGS.starts)))
    if not len(runs):
        return []
    if view.spec.n_columns > 1 and counts[0] <= _SETTINGS.starts // 2:
        moved = run_em(view, rearrangements(view, runs.parameters[0], rng, _SETTINGS.starts))
        runs, _ = _best_first(view, Runs.join([runs, moved]))
    return list(labels_under(view.data.rows, runs.parameters[:1]))


def partitions_from_views(
    data: Observations, n_components: int, rng: np.random.Generator
) -> Partitions:
    values, labels = sample_of_rows(data, n_components, rng), []
    can_be_parted = 1 < n_components <= min(len(values) // 2, SETTINGS.limits.components)
    with single_threaded_blas():
        views = views_of(filled(values, rng), n_components, rng) if can_be_parted else []
    for view in views:
        # Tied covariances keep groups whole. Free ones find tight groups, and ties.
        for form in map(Form.named, ("tied", "full")):
            labels += _partition_in(_problem_in(view, n_components, form), rng)
    return Partitions(values, np.array(labels, dtype=int).reshape(-1, len(values)))
