"""The way in to the search: from a problem to its optima."""

from dataclasses import replace

import numpy as np

from ..core.context import Context
from ..core.errors import InputError
from ..core.settings import SETTINGS
from ..mixture.parameters import Parameters
from .long_tables import longest_whole_search, search_through_sample
from .multistart import Approach, multistart, polish
from .optima import Optima
from .ordering import own_orders, with_columns
from .problem import Problem
from .runs import run_em

WHOLE_SEARCH = Approach()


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


def _search_in_own_order(problem: Problem, context: Context, approach: Approach) -> Optima:
    rows, columns = own_orders(problem.data)
    ordered = replace(problem, data=with_columns(problem.data.take(rows), columns))
    if approach.starts is not None:
        approach = replace(approach, starts=approach.starts.take_columns(columns))
    if (partitions := approach.partitions) is not None:
        approach = replace(
            approach, partitions=partitions._replace(values=partitions.values[:, columns])
        )
    optima = _refuse_if_empty(multistart(ordered, context, approach))
    optima = polish(ordered, optima, context.threads)
    as_given = optima.parameters.take_columns(np.argsort(columns))
    return replace(optima, problem=problem, runs=replace(optima.runs, parameters=as_given))


def search(problem: Problem, context: Context, approach: Approach = WHOLE_SEARCH) -> Optima:
    """Components keep the labels that their start gave them."""
    if problem.max_iter == 0:
        # A random start is only a rough partition. Its parameters are the M step on that.
        optima = search(replace(problem, max_iter=1), context, Approach(approach.n_init or 1))
        return replace(optima, runs=replace(optima.runs, n_steps=np.zeros(len(optima), int)))
    if problem.spec.n_components == 1:
        # With noise, a lone component may settle on any one group.
        approach = Approach(SETTINGS.noise.lone_starts if problem.spec.parts.noise else 1)
    if context.budget is None:
        context = context.with_budget(usual_budget(problem))
    if problem.data.n_rows > longest_whole_search(problem.spec):
        return _refuse_if_empty(search_through_sample(problem, context, approach))
    return _refuse_if_empty(_search_in_own_order(problem, context, approach))


def find_optima(problem: Problem, context: Context, approach: Approach = WHOLE_SEARCH) -> Optima:
    """Components are put in the order of their means."""
    return search(problem, context, approach).with_components_in_order()


def optimum_from(start: Parameters, problem: Problem, threads: int) -> Optima:
    """From one given start, whose components keep their order."""
    runs = run_em(problem, start[None], threads=threads)
    return _refuse_if_empty(Optima.ranked(problem, runs, np.ones(1), 1))
