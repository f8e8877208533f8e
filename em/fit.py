"""A maximum-likelihood fit, from checked data to results in the user's units."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .climb import Problem, climb
from .errors import FitWarning, InputError
from .feasibility import check_size, obstacle
from .jit import Array
from .search import Optima, rank, search
from .spurious import describe

if TYPE_CHECKING:
    import pandas as pd


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state is {random_state!r}. Give a whole number, 0 or more."
        ) from None


def component_order(means: Array) -> Array:
    """By the mean of the first column; exact ties go by the next."""
    return np.lexsort(np.moveaxis(means, -1, 0)[::-1])


def penalised(
    likelihood: float, n_parameters: int, total: float, n_rows: float, bayesian: bool = True
) -> float:
    """BIC or AIC. Weights that average under 1 are not counts, so they are scaled up to 1."""
    unit = min(1.0, total / n_rows)
    return float(-2 * likelihood / unit + n_parameters * (np.log(total / unit) if bayesian else 2))


def put_in_order(optima: Optima) -> None:
    order = component_order(optima.summits.mixtures[..., -1, :-1])
    each = np.arange(len(order))[:, None]
    optima.summits.mixtures = optima.summits.mixtures[each, order]
    optima.collapsed, optima.handful = optima.collapsed[each, order], optima.handful[each, order]


@dataclass
class Fit:
    problem: Problem
    optima: Optima

    @property
    def best(self) -> Array:
        return self.optima.summits.mixtures[0]

    @property
    def log_likelihoods(self) -> Array:
        return self.optima.summits.likelihood + self.problem.data.log_jacobian

    @property
    def n_parameters(self) -> int:
        return self.problem.form.n_parameters(self.problem.n_components, self.problem.data.d)

    @property
    def bic(self) -> float:
        data = self.problem.data
        return penalised(self.log_likelihoods[0], self.n_parameters, data.total, data.size)

    def flaw(self, optimum: int = 0) -> str:
        optima = self.optima
        flags = optima.collapsed[optimum], optima.handful[optimum]
        return describe(self.problem, optima.summits.mixtures[optimum], *flags)

    def cautions(self) -> list[str]:
        found = []
        if self.optima.spurious[0]:
            found.append(
                f"No proper optimum was found: {self.flaw()}. Try fewer components, a simpler "
                "covariance form, or leaving out the rows or column named."
            )
        elif (
            likelier := self.optima.strays.any(axis=1)
            & (self.log_likelihoods > self.log_likelihoods[0])
        ).any():
            index = int(likelier.argmax())
            found.append(
                f"A few rows lie far from the rest, but are too few for a covariance of their own, "
                f"so optimum {index} was set aside: {self.flaw(index)}. They may distort this fit. "
                "Leave them out, or use a tied or diagonal form."
            )
        if not self.optima.summits.converged[0] and self.problem.tol > 0:
            found.append(
                f"EM had not converged after {self.optima.summits.n_steps[0]} steps. Raise "
                "max_iter; a flat likelihood often means there are too many components."
            )
        return found

    def columns(self) -> dict[str, Any]:
        """The table of optima, column by column."""
        optima = self.optima
        weights, means, covariances = self.problem.data.scaling.unpack(optima.summits.mixtures)
        return {
            "log_likelihood": self.log_likelihoods,
            "n_starts": optima.starts,
            "share_of_starts": optima.starts / optima.n_starts,
            "collapsed": optima.collapsed.any(axis=1),
            "few_rows": optima.handful.any(axis=1),
            "spurious": optima.spurious,
            "converged": optima.summits.converged,
            "weights": list(weights),
            "means": list(means),
            "covariances": list(covariances),
        }


def optima_table(columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns).rename_axis("optimum")


def check_feasible(problem: Problem) -> None:
    check_size(problem.data, problem.n_components)
    if reason := obstacle(problem.data, problem.form, problem.n_components):
        if problem.n_components > 1:
            raise InputError(reason)
        # One component has one answer, the sample's own moments raised to the floor.
        warnings.warn(reason, FitWarning, stacklevel=4)


def maximise_likelihood(
    problem: Problem,
    rng: np.random.Generator,
    n_init: int | None = None,
    start: Array | None = None,
    effort: float = 1.0,
    hints: Array | None = None,
) -> Fit:
    """From a given start the components keep its order; otherwise see `component_order`."""
    if start is None:
        optima = search(problem, rng, n_init, effort, hints)
        put_in_order(optima)
    else:
        optima = rank(problem, climb(problem, start[None]), np.ones(1), 1)
    if not len(optima.starts):
        raise InputError(
            "Every EM run ended in a covariance too near singular to compute with. Remove extreme "
            "outliers or nearly dependent columns, or use a diagonal form."
        )
    return Fit(problem, optima)
