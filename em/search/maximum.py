"""The way in to the search: from a problem to its optima."""

from dataclasses import replace

import numpy as np

from ..core.context import Context
from ..core.errors import InputError
from ..core.settings import SETTINGS
from ..mixture.parameters import Parameters
from .long_tables import longest_whole_search, search_through_sample
from .multistart import multistart, polish
from .optima import Optima
from .problem import Problem
from .runs import run_em


def usual_budget(problem: Problem) -> float:
    """Nominal seconds."""
    return max(SETTINGS.search.least_budget, SETTINGS.search.budget_passes * problem.cost)


def _refuse_if_empty(optima: Optima) -> Optima:
    if not len(optima):
        raise InputError(
            "Every EM run ended in a covariance too near singular to compute with. Remove extreme "
            "outliers or nearly dependent columns, or use a diagonal form."
        )
    return optima


def find_optima(
    problem: Problem,
    context: Context,
    n_init: int | None = None,
    extra_starts: Parameters | None = None,
) -> Optima:
    """From `n_init` random starts, or else from `extra_starts` and as many as seem to be needed.

    Components are put in the order of their means.
    """
    if problem.max_iter == 0:
        # A random start is only a rough partition. Its parameters are the M step on that.
        optima = find_optima(replace(problem, max_iter=1), context, n_init or 1)
        return replace(optima, runs=replace(optima.runs, n_steps=np.zeros(len(optima), int)))
    if problem.spec.n_components == 1:
        n_init = 1
    if context.budget is None:
        context = context.with_budget(usual_budget(problem))
    if problem.data.n_rows > longest_whole_search(problem.spec):
        optima = search_through_sample(problem, context, n_init, extra_starts)
    else:
        optima = _refuse_if_empty(multistart(problem, context, n_init, extra_starts))
        optima = polish(problem, optima, context.threads)
    return _refuse_if_empty(optima).with_components_in_order()


def optimum_from(start: Parameters, problem: Problem, threads: int) -> Optima:
    """From one given start, whose components keep their order."""
    runs = run_em(problem, start[None], threads=threads)
    return _refuse_if_empty(Optima.ranked(problem, runs, np.ones(1), 1))
