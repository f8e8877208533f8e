"""The distinct optima that a set of runs reached, best first."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..mixture.criteria import Criteria
from ..mixture.matching import order_by_means
from ..mixture.parameters import Parameters
from ..mixture.undetermined import with_undetermined_as
from .problem import Problem
from .runs import Runs, run_em
from .spurious import Assessment, assess, culprits, describe, with_usual_shape


@cache
def _directions(n_columns: int) -> Array:
    """Unit vectors, (column, direction), the same in every run."""
    count = min(SETTINGS.same_optimum.directions, 2 * n_columns - 1)
    directions = np.random.default_rng(0).standard_normal((n_columns, count))
    return directions / np.linalg.norm(directions, axis=0)


def signatures(problem: Problem, runs: Runs) -> Array:
    """A few numbers for each run. Runs are at the same optimum if none differs by more than 1.

    They are the log-likelihood, and the components' means and sds along several directions, each
    in units of its slack. Sorting ignores the labels, and the directions tell mirror images apart.
    """
    settings, data = SETTINGS.same_optimum, problem.data
    tolerance = max(problem.tol, SETTINGS.search.screen_tol) * data.total_weight
    slack = max(settings.tolerances * tolerance, settings.least_slack * data.unit_weight)
    directions, stack = _directions(data.n_columns), with_undetermined_as(0, data, runs.parameters)
    variances = (stack.covariances @ directions * directions).sum(axis=-2)
    along = np.concatenate([stack.means @ directions, np.sqrt(np.abs(variances))], axis=-1)
    along = np.sort(along, axis=1).reshape(len(runs), along.shape[1] * along.shape[2])
    return np.column_stack([runs.log_likelihood / slack, along / settings.mean_slack])


def separation(first: Array, second: Array) -> Array:
    """Between signatures, which are broadcast."""
    return np.abs(first - second).max(axis=-1)


def separations(first: Array, second: Array) -> Array:
    """Between each of some signatures and each of others, in no more memory than the result."""
    from scipy.spatial.distance import cdist

    return cdist(first, second, "chebyshev")


def leaders_of(problem: Problem, runs: Runs) -> Array:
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
    replications: Array  # how many independent starts ended at each
    assessment: Assessment
    culprits: Array  # (optimum, component): those that make an optimum spurious
    n_starts: int
    budget_spent: bool = False  # whether the search stopped for that reason, while still in doubt

    @classmethod
    def ranked(
        cls,
        problem: Problem,
        runs: Runs,
        replications: Array,
        n_starts: int,
        known: Assessment | None = None,
    ) -> Optima:
        """From runs that each stand for some starts. The first few may be `known` already."""
        alive = np.flatnonzero(runs.succeeded)
        leaders, position = np.unique(alive[leaders_of(problem, runs[alive])], return_inverse=True)
        replications = np.bincount(position, replications[alive]).astype(int)
        is_known = leaders < (0 if known is None else len(known.penalty))
        new = runs[leaders[~is_known]]
        assessment = assess(problem, new.parameters, new.log_likelihood)
        if known is not None:
            assessment = Assessment.join([known.at(leaders[is_known]), assessment])
        runs = runs[leaders]
        found = culprits(assessment, runs.log_likelihood, problem.data.unit_weight)
        unordered = cls(problem, runs, replications, assessment, found, n_starts)
        # Where nothing is proper, a collapsed fit's likelihood says only how low the floor is.
        order = np.lexsort(
            (-runs.log_likelihood, unordered.few_rows.any(axis=1), unordered.collapsed.any(axis=1))
        )
        return cls(
            problem, runs[order], replications[order], assessment.at(order), found[order], n_starts
        )

    def including(self, runs: Runs, n_starts: int = 0) -> Optima:
        """With more runs: from `n_starts` further independent starts, or else from known optima."""
        replications = np.append(self.replications, np.full(len(runs), 1 if n_starts else 0))
        together, n_starts = Runs.join([self.runs, runs]), self.n_starts + n_starts
        optima = Optima.ranked(self.problem, together, replications, n_starts, self.assessment)
        return replace(optima, budget_spent=self.budget_spent)

    def joined_by(self, other: Optima) -> Optima:
        """With the optima of another search of the same table."""
        runs = Runs.join([self.runs, other.runs])
        replications = np.append(self.replications, other.replications)
        n_starts = self.n_starts + other.n_starts
        known = Assessment.join([self.assessment, other.assessment])
        optima = Optima.ranked(self.problem, runs, replications, n_starts, known)
        return replace(optima, budget_spent=self.budget_spent)

    def with_components_in_order(self) -> Optima:
        order = order_by_means(self.parameters.means)
        runs = replace(self.runs, parameters=self.parameters.take_components(order))
        index = np.arange(len(order))[:, None], order
        return replace(
            self, runs=runs, assessment=self.assessment.at(index), culprits=self.culprits[index]
        )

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
        return self.culprits.any(axis=1)

    @property
    def collapsed(self) -> Array:
        """The culprits that rest on the floor."""
        return self.culprits & self.assessment.on_floor

    @property
    def few_rows(self) -> Array:
        """The culprits that rest on too few rows to be believed."""
        return self.culprits & (self.assessment.too_few | ~self.assessment.on_floor)

    @property
    def has_empty_component(self) -> Array:
        return (self.parameters.weights * self.problem.data.effective_rows < 0.5).any(axis=1)

    def without_spikes(self) -> Runs:
        """The runs, once each component that rests on too few rows has the others' shape."""
        runs, spiked = self.runs[np.arange(len(self))], np.flatnonzero(self.few_rows.any(axis=1))
        if len(spiked):
            widened = with_usual_shape(self.parameters[spiked], self.few_rows[spiked])
            runs[spiked] = run_em(replace(self.problem, max_iter=0), widened)
        return runs

    @property
    def log_likelihoods(self) -> Array:
        """In the user's units, unlike those of `runs`."""
        return self.runs.log_likelihood + self.problem.data.log_jacobian

    @property
    def criteria(self) -> Criteria:
        """Of the best optimum."""
        data, n_parameters = self.problem.data, self.problem.spec.n_parameters
        squares = data.unit_weight * data.total_weight if data.sampling_weights else None
        totals = data.total_weight, data.n_rows, squares
        return Criteria(self.log_likelihoods[0], n_parameters, *totals)

    def describe_flaw(self, optimum: int = 0) -> str:
        collapsed, few_rows = self.collapsed[optimum], self.few_rows[optimum]
        return describe(self.problem.data, self.parameters[optimum], collapsed, few_rows)

    def cautions(self) -> list[str]:
        """Why the best optimum should not be taken at face value."""
        found = []
        if self.spurious[0]:
            found.append(
                f"No proper optimum was found: {self.describe_flaw()}. Try fewer components, a "
                "simpler covariance form, or leaving out the rows or column named."
            )
        if not self.runs.converged[0] and self.problem.tol > 0:
            found.append(
                f"EM had not converged after {self.runs.n_steps[0]} steps. Raise "
                "max_iter; a flat likelihood often means there are too many components."
            )
        return found

    def set_aside(self) -> str | None:
        """Which far likelier optimum was passed over and why, if one was."""
        leads = self.runs.log_likelihood - self.runs.log_likelihood[0]
        index, far = int(leads.argmax()), SETTINGS.search.rival_gap * self.problem.data.unit_weight
        if self.spurious[0] or leads[index] <= far:
            return None
        why = "It leads by being so narrow, which chance or tied values can bring about."
        without_spikes = self.without_spikes().log_likelihood - self.runs.log_likelihood[0]
        without_spikes[~self.few_rows.any(axis=1)] = -np.inf
        if without_spikes.max() > far:
            index = int(without_spikes.argmax())
            tied = ", or use tied covariances" if self.problem.spec.can_share_covariances else ""
            why = f"Those rows lie far from the rest. Check them, and leave them out{tied}."
        return (
            f"A spurious optimum (number {index}) was set aside, though its log-likelihood is "
            f"{leads[index]:.1f} higher: {self.describe_flaw(index)}. {why}"
        )
