"""The distinct optima that a set of runs reached, best first."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..mixture.criteria import Criteria
from ..mixture.matching import order_by_means
from ..mixture.parameters import Parameters
from .problem import Problem
from .runs import Runs
from .spurious import Flaws, describe, judge


def signatures(problem: Problem, runs: Runs) -> Array:
    """A few numbers for each run. Runs are at the same optimum if none differs by more than 1.

    They are the log-likelihood and the sorted projections of the means, each in units of its slack.
    Sorting ignores the labels, and an irregular direction tells mirror images apart.
    """
    settings, data = SETTINGS.same_optimum, problem.data
    tolerance = max(problem.tol, SETTINGS.search.screen_tol) * data.total_weight
    slack = max(settings.tolerances * tolerance, settings.least_slack * data.unit_weight)
    direction = np.cos(np.arange(1, data.n_columns + 1) ** 2)
    projections = np.sort(runs.parameters.means @ (direction / np.linalg.norm(direction)), axis=-1)
    return np.column_stack([runs.log_likelihood / slack, projections / settings.mean_slack])


def separation(first: Array, second: Array) -> Array:
    """Between signatures, which are broadcast."""
    return np.abs(first - second).max(axis=-1)


def _leaders(problem: Problem, runs: Runs) -> Array:
    """For each run, the best run that ended at the same optimum."""
    marks, leaders = signatures(problem, runs), np.empty(len(runs), dtype=np.int64)
    waiting = np.argsort(-runs.log_likelihood, kind="stable")
    while len(waiting):
        same = separation(marks[waiting], marks[waiting[0]]) <= 1
        same[0] = True
        leaders[waiting[same]] = waiting[0]
        waiting = waiting[~same]
    return leaders


@dataclass(frozen=True)
class Optima:
    """Proper optima come first, and then by likelihood. There may be none, if every run failed."""

    problem: Problem
    runs: Runs  # the best run to each
    replications: Array  # how many random starts ended at each
    flaws: Flaws
    n_starts: int  # how many random starts there were

    @classmethod
    def ranked(cls, problem: Problem, runs: Runs, replications: Array, n_starts: int) -> "Optima":
        """From runs, each of which stands for some number of random starts."""
        succeeded = runs.succeeded
        runs, replications = runs[succeeded], replications[succeeded]
        leaders, position = np.unique(_leaders(problem, runs), return_inverse=True)
        runs, replications = runs[leaders], np.bincount(position, replications).astype(int)
        flaws = judge(problem, runs.parameters, runs.log_likelihood)
        # Where nothing is proper, a collapsed fit's likelihood says only how low the floor is.
        order = np.lexsort(
            (-runs.log_likelihood, flaws.few_rows.any(axis=1), flaws.collapsed.any(axis=1))
        )
        return cls(problem, runs[order], replications[order], flaws.at(order), n_starts)

    def including(self, runs: Runs, n_starts: int = 0) -> "Optima":
        """With more runs: from `n_starts` further random starts, or else from other sources."""
        counted = np.full(len(runs), 1 if n_starts else 0)
        replications = np.concatenate([self.replications, counted])
        together = Runs.join([self.runs, runs])
        return Optima.ranked(self.problem, together, replications, self.n_starts + n_starts)

    def with_components_in_order(self) -> "Optima":
        order = order_by_means(self.parameters.means)
        runs = replace(self.runs, parameters=self.parameters.take_components(order))
        each = np.arange(len(order))[:, None]
        return replace(self, runs=runs, flaws=self.flaws.at((each, order)))

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def parameters(self) -> Parameters:
        return self.runs.parameters

    @property
    def best(self) -> Parameters:
        return self.runs.parameters[0]

    @property
    def spurious(self) -> Array:
        return (self.flaws.collapsed | self.flaws.few_rows).any(axis=1)

    @property
    def log_likelihoods(self) -> Array:
        """In the user's units, unlike those of `runs`."""
        return self.runs.log_likelihood + self.problem.data.log_jacobian

    @property
    def criteria(self) -> Criteria:
        """Of the best optimum."""
        data, n_parameters = self.problem.data, self.problem.spec.n_parameters
        return Criteria(self.log_likelihoods[0], n_parameters, data.total_weight, data.n_rows)

    def describe_flaw(self, optimum: int = 0) -> str:
        collapsed, few_rows = self.flaws.collapsed[optimum], self.flaws.few_rows[optimum]
        return describe(self.problem.data, self.parameters[optimum], collapsed, few_rows)

    def cautions(self) -> list[str]:
        """Why the best optimum should not be taken at face value."""
        found, log_likelihood = [], self.runs.log_likelihood
        set_aside = self.flaws.outliers.any(axis=1) & (log_likelihood > log_likelihood[0])
        if self.spurious[0]:
            found.append(
                f"No proper optimum was found: {self.describe_flaw()}. Try fewer components, a "
                "simpler covariance form, or leaving out the rows or column named."
            )
        elif set_aside.any():
            index = int(set_aside.argmax())
            found.append(
                "A few rows lie far from the rest, but are too few for a covariance of their own, "
                f"so optimum {index} was set aside: {self.describe_flaw(index)}. They may distort "
                "this fit. Leave them out, or use a tied or diagonal form."
            )
        if not self.runs.converged[0] and self.problem.tol > 0:
            found.append(
                f"EM had not converged after {self.runs.n_steps[0]} steps. Raise "
                "max_iter; a flat likelihood often means there are too many components."
            )
        return found
