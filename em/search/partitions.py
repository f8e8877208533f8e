"""Starts from partitions of the rows, which are found in low-dimensional views of them."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from ..core.forms import EQUAL, Form
from ..core.settings import SETTINGS
from ..core.validation import default_names
from ..data.observations import Observations
from ..data.scaling import Scaling
from ..data.subsample import at_most
from ..mixture.likelihood import evaluate_rows
from ..mixture.parameters import Parameters
from ..mixture.specification import Specification
from .given_start import from_partition
from .problem import Problem
from .views import views_of

_SETTINGS = SETTINGS.views


def sample_of_rows(problem: Problem, rng: np.random.Generator) -> Array:
    """Rows that count alike, with the cells that they lack still missing."""
    data, spec = problem.data, problem.spec
    size = max(
        _SETTINGS.sample_rows, _SETTINGS.sample_rows_per_mean * spec.n_components * spec.n_columns
    )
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


def _problem_in(view: Array, spec: Specification) -> Problem:
    d, sds = view.shape[1], view.std(axis=0)
    scaling = Scaling(view.mean(axis=0), sds, np.zeros(d), _SETTINGS.floor * sds)
    data = Observations(np.ascontiguousarray(view), None, None, default_names(d), False, scaling)
    form = Form.named("tied" if spec.form.volume == EQUAL else "full")
    return Problem(
        data, Specification(spec.n_components, form, d), _SETTINGS.tol, _SETTINGS.max_iter
    )


def starts_from_views(
    problem: Problem, rng: np.random.Generator, search: Callable[[Problem], Parameters]
) -> list[Parameters]:
    """`search` gives the leading optima of a small problem."""
    values, starts = sample_of_rows(problem, rng), []
    standardised, counts = problem.data.scaling.standardise(values), np.ones(len(values))
    for view in views_of(filled(values, rng), problem.spec.n_components, rng):
        small = _problem_in(view, problem.spec)
        if len(found := search(small)):
            membership = np.concatenate(
                [c.membership for c in evaluate_rows(small.data.rows, found)], 2
            )
            starts += [
                from_partition(problem, standardised, counts, z) for z in membership.argmax(1)
            ]
    return starts
