"""Estimating Box-Cox powers, by maximising the likelihood that EM leaves at each value of them."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.context import Context
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..data.subsample import fixed_sample
from ..mixture.parameters import Parameters
from ..mixture.shown import as_modelled, shown
from .maximum import WHOLE_SEARCH, find_optima, optimum_from, usual_budget
from .multistart import Approach
from .optima import Optima
from .problem import Problem
from .runs import run_em

_SETTINGS = SETTINGS.powers


def carried_over(mixture: Parameters, source: Observations, target: Observations) -> Parameters:
    """On another scale: the mixture with the same medians, and the same spreads around them."""
    seen = shown(mixture, source.scaling)._replace(weights=mixture.weights)
    if not np.isfinite(seen.covariances).all():
        return mixture
    components = as_modelled(seen, target.scaling)
    return Parameters.from_user_units(mixture.spec, target.scaling, components, mixture.others)


def _estimates(data: Observations) -> Array:
    assert data.scaling.transform is not None
    return data.scaling.transform.powers[data.scaling.transform.estimated]


def climb(
    problem: Problem, start: Parameters, threads: int
) -> tuple[Array, Parameters, Observations]:
    """From one fit: the powers of its own optimum, with that optimum and the data at those powers.

    At EM's optimum the profile has the slope of the likelihood itself, with the mixture held still.
    """
    from scipy.optimize import minimize

    data, layout, step = problem.data, problem.spec.layout, _SETTINGS.difference_step
    best = [-np.inf, _estimates(data), start, data]

    def height(powers: Array, mixture: Parameters) -> float:
        moved = data.with_powers(powers, rescale=False)
        return moved.sum_moments(mixture.factors(), layout, threads)[0] + moved.log_jacobian

    def cost(powers: Array) -> tuple[float, Array]:
        moved = data.with_powers(powers, rescale=False)
        begin = carried_over(best[2], best[3], moved)  # type: ignore[arg-type]
        runs = run_em(replace(problem, data=moved), begin[None], threads=threads)
        if not runs.succeeded[0]:
            return np.inf, np.zeros(len(powers))
        found, mixture = runs.log_likelihood[0] + moved.log_jacobian, runs.parameters[0]
        if found > best[0]:
            best[:] = found, powers.copy(), mixture, moved
        offsets = step * np.eye(len(powers))
        slopes = [
            height(powers + each, mixture) - height(powers - each, mixture) for each in offsets
        ]
        return -found / data.total_weight, -np.array(slopes) / (2 * step * data.total_weight)

    bounds = [_SETTINGS.bounds] * len(_estimates(data))
    options = {"maxiter": _SETTINGS.most_iterations, "ftol": problem.tol, "gtol": problem.tol**0.5}
    minimize(cost, _estimates(data), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best[1], best[2], best[3]  # type: ignore[return-value]


def _on_few_rows(problem: Problem) -> Problem:
    data = problem.data.held
    if data.n_held > _SETTINGS.most_rows:
        data = data.take(fixed_sample(data.n_held, _SETTINGS.most_rows))
    return replace(problem, data=data)


def _at_own_powers(
    problem: Problem, mixture: Parameters, source: Observations, threads: int
) -> Optima:
    """The optimum, with its powers, that this mixture on the scale of `source` leads to."""
    few = _on_few_rows(replace(problem, data=source))
    powers, mixture, reached = climb(few, mixture, threads)
    moved = Problem.of(problem.data.with_powers(powers), problem.spec, **problem.care)
    return optimum_from(carried_over(mixture, reached, moved.data), moved, threads)


def fit_from(start: Parameters, problem: Problem, threads: int) -> Optima:
    """From one given start, whose components keep their order."""
    if not (problem.spec.parts.n_powers and problem.max_iter):
        return optimum_from(start, problem, threads)
    return _at_own_powers(problem, start, problem.data, threads)


def _merit(optima: Optima) -> tuple[bool, float]:
    return not optima.spurious[0], optima.log_likelihoods[0]


def fit_model(problem: Problem, context: Context, approach: Approach = WHOLE_SEARCH) -> Optima:
    """`find_optima`, with any powers estimated too. The optima's own problem has those powers."""
    if not problem.spec.parts.n_powers:
        return find_optima(problem, context, approach)
    few, found = _on_few_rows(problem), []
    quick = context.with_budget((context.budget or usual_budget(few)) / len(_SETTINGS.starts))
    for power in _SETTINGS.starts:
        data = few.data.with_powers(np.full(problem.spec.parts.n_powers, power))
        trial = Problem.of(data, problem.spec, **problem.care)
        first = find_optima(trial, quick, Approach(approach.n_init, persistent=False))
        found.append(_at_own_powers(problem, first.best, trial.data, context.threads))
    return _searched_again(max(found, key=_merit), context, approach)


def with_own_powers(optima: Optima, context: Context, approach: Approach) -> Optima:
    """From optima at powers that were estimated for some other model."""
    own = fit_from(optima.best, optima.problem, context.threads)
    return _searched_again(own, context, approach)


def _searched_again(own: Optima, context: Context, approach: Approach) -> Optima:
    """At one optimum's powers. A better one that turns up then gets powers of its own."""
    problem = own.problem
    for rounds_left in reversed(range(_SETTINGS.rounds)):
        optima = find_optima(own.problem, context, approach).including(own.runs)
        gain = optima.runs.log_likelihood[0] - own.runs.log_likelihood[0]
        if abs(gain) < _SETTINGS.same_optimum * problem.data.unit_weight or not rounds_left:
            break
        own = _at_own_powers(problem, optima.best, own.problem.data, context.threads)
    return optima.with_components_in_order()
