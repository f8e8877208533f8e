"""Rounds of starts, on data small enough to pass over many times.

The search spends more only while the answer is in doubt:

1. A round of random starts, and splits and merges of the best. If they agree, it ends.
2. Starts from low-dimensional views of the table, and from fits of simpler forms.
3. Splits, merges and regroupings of the leading optima, and more random starts, in turn.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.context import Context
from ..core.settings import SETTINGS
from ..mixture.parameters import Parameters
from .optima import Optima, separation, signatures
from .partitions import Partitions, partitions_from_views
from .peaks import start_on_peak
from .problem import Problem
from .regrouping import regroupings
from .runs import Runs, run_em
from .split_merge import rearrangements, without_strays
from .spurious import has_too_few_rows
from .starts import RandomStarts, warm_ups_under

_SETTINGS = SETTINGS.search


@dataclass(frozen=True)
class Approach:
    """How to search. The default is the whole search of a fit that the user asked for."""

    n_init: int | None = None  # just this many random starts, and nothing else
    starts: Parameters | None = None  # to be tried as well
    partitions: Partitions | None = None  # where the views have been searched already
    use_views: bool = True
    persistent: bool = True  # whether to go beyond the budget while the best is not replicated


def count_rivals(optima: Optima) -> int:
    """Proper optima close to the best in likelihood, the best included."""
    log_likelihood = optima.runs.log_likelihood
    gap = _SETTINGS.rival_gap * optima.problem.data.unit_weight
    return int(((log_likelihood > log_likelihood[0] - gap) & ~optima.spurious).sum())


def is_replicated(optima: Optima) -> bool:
    return bool(optima.replications[0] >= _SETTINGS.least_replications)


def in_doubt(optima: Optima) -> bool:
    """Whether some component seems to have no clear group to cover."""
    return count_rivals(optima) != 1 or not is_replicated(optima) or not optima.runs.converged[0]


def _is_settled(optima: Optima) -> bool:
    wanted = min(int(_SETTINGS.settled_share * optima.n_starts), _SETTINGS.ample_replications)
    wanted = max(wanted, _SETTINGS.least_replications)
    return count_rivals(optima) == 1 and optima.replications[0] >= wanted


class _Search:
    def __init__(self, problem: Problem, context: Context, approach: Approach) -> None:
        assert context.budget is not None
        self.problem = replace(problem, tol=max(problem.tol, _SETTINGS.screen_tol))
        self.context, self.approach, self.budget = context, approach, context.budget
        self.spent = 0.0
        self.random = RandomStarts(problem, context.rng)
        self.rearranged: list[Array] = []  # signatures

    @property
    def contender_gap(self) -> float:
        """A run that trails by more than this after screening will not catch up."""
        data = self.problem.data
        in_rival_gaps = _SETTINGS.contender_gaps * _SETTINGS.rival_gap * data.unit_weight
        return in_rival_gaps + _SETTINGS.contender_gap_per_row * data.total_weight

    @property
    def affordable_starts(self) -> float:
        """How many the whole budget would pay for, if finishing doubles the cost of screening."""
        return self.budget / (2 * _SETTINGS.screen_steps * self.problem.cost)

    def persists(self, optima: Optima) -> bool:
        return self.approach.persistent and not is_replicated(optima)

    def allowance(self, optima: Optima) -> float:
        if not self.persists(optima):
            return self.budget
        is_sample = self.problem.data.unit_weight > 1
        return max(
            self.budget, _SETTINGS.patience_with_a_sample if is_sample else _SETTINGS.patience
        )

    def _run(self, starts: Parameters, warm_ups: Array | None, max_iter: int) -> Runs:
        problem = replace(self.problem, max_iter=max_iter)
        runs = run_em(problem, starts, warm_ups, threads=self.context.threads)
        self.spent += runs.n_steps.sum() * self.problem.cost
        return runs

    def _heights(self, runs: Runs) -> Array:
        """For comparing unfinished runs. One that is turning into a spike comes last."""
        is_spike = has_too_few_rows(self.problem, runs.parameters).any(axis=1)
        return np.where(is_spike, -np.inf, runs.log_likelihood)

    def _trial(
        self, starts: Parameters, warm_ups: Array | None, known: Optima | None, steps: int
    ) -> Runs:
        """The runs after these steps. If passes are dear, those far behind a leader are dropped."""
        first_steps = _SETTINGS.trial_steps + (0 if warm_ups is None else warm_ups["steps"].max())
        is_dear = self.affordable_starts <= _SETTINGS.first_round and self.approach.n_init is None
        has_leader = known is None or (
            len(known) and is_replicated(known) and not known.spurious[0]
        )
        if not (is_dear and has_leader and first_steps < steps and self.problem.accelerate):
            return self._run(starts, warm_ups, steps)
        runs = self._run(starts, warm_ups, first_steps)
        leader = known.runs.log_likelihood[0] if known else np.sort(self._heights(runs))[-2:][0]
        gap = self.contender_gap + _SETTINGS.hopeless_gap_per_row * self.problem.data.total_weight
        runs = runs[runs.converged | (runs.log_likelihood > leader - gap)]
        if len(going_on := np.flatnonzero(~runs.converged)):
            further = self._run(runs.parameters[going_on], None, steps - first_steps)
            further.n_steps += first_steps
            runs[going_on] = further
        return runs

    def screen(self, starts: Parameters, warm_ups: Array | None, known: Optima | None) -> Runs:
        """Give each start a few steps, finish those that are promising, and drop the others."""
        problem = self.problem
        self.spent += _SETTINGS.cost_of_a_round
        steps = _SETTINGS.screen_steps * (1 if problem.accelerate else _SETTINGS.plain_steps_factor)
        runs = self._trial(starts, warm_ups, known, min(problem.max_iter, steps))
        unfinished = np.flatnonzero(~runs.converged & runs.succeeded)
        if not len(unfinished) or problem.max_iter <= steps:
            return runs

        heights = self._heights(runs)
        unfinished = unfinished[np.argsort(-heights[unfinished], kind="stable")]
        leader = np.sort(heights)[len(heights) // 2]
        if known and not known.spurious[0]:
            leader = known.runs.log_likelihood[0]
        contenders = unfinished[runs.log_likelihood[unfinished] > leader - self.contender_gap]
        affordable = int(self.budget / (_SETTINGS.typical_finishing_steps * problem.cost))
        chosen = contenders[: max(affordable, _SETTINGS.least_finished)]
        if len(chosen):
            further = min(problem.max_iter - steps, _SETTINGS.finishing_steps)
            finished = self._run(runs.parameters[chosen], None, further)
            finished.n_steps += steps
            runs[chosen] = finished
        kept = np.ones(len(runs), dtype=bool)
        kept[unfinished], kept[chosen] = False, True
        return runs[kept]

    def add_random(self, known: Optima | None, count: int) -> Optima:
        runs = self.screen(*self.random.draw(count), known)
        if known is None:
            return Optima.ranked(self.problem, runs, np.ones(len(runs)), count)
        return known.including(runs, count)

    def add_given(self, known: Optima, starts: Parameters) -> Optima:
        """They derive from other fits, so they do not count as replications."""
        return known.including(self.screen(starts, None, known))

    def add_from_views(self, known: Optima) -> Optima:
        spec, partitions = self.problem.spec, self.approach.partitions
        if partitions is None:
            data, rng = self.problem.data, self.context.rng
            partitions = partitions_from_views(data, spec.n_components, rng)
        if not len(partitions.labels):
            return known
        starts = Parameters.join(partitions.as_starts(self.problem))
        known = known.including(self.screen(starts, None, known), len(starts))
        if len(known) and self.persists(known):
            # A simpler form has fewer ways to fit noise, so it mends a rough partition.
            as_they_are = self._run(starts, None, max_iter=0).log_likelihood
            starts = starts[np.argsort(-as_they_are)[: SETTINGS.views.seeded]]
            for warm_ups in warm_ups_under(spec.form.simpler(), len(starts)):
                known = known.including(self.screen(starts, warm_ups, known))
        return known

    def _neighbours(self, mixture: Parameters) -> Parameters:
        settings, rng, data = SETTINGS.split_merge, self.context.rng, self.problem.data
        most = settings.moves_per_component * self.problem.spec.n_components
        most = max(min(most, int(self.affordable_starts)), settings.least_moves)
        starts = [rearrangements(self.problem, mixture, rng, most), *without_strays(mixture)]
        # A sample's rows stand for many, so the closeness of its neighbours means nothing.
        if data.unit_weight <= 1 and (on_peak := start_on_peak(data, mixture, rng)) is not None:
            starts.append(on_peak)
        return Parameters.join(starts)

    def _next_to_rearrange(self, optima: Optima, n_leaders: int) -> int | None:
        """The best optimum. While that is not replicated, its closest followers too."""
        leaders = optima.runs[: n_leaders if self.persists(optima) else 1]
        close = leaders.log_likelihood >= leaders.log_likelihood[0] - self.contender_gap
        for index, signature in enumerate(signatures(self.problem, leaders)):
            is_new = all(separation(signature, known) > 1 for known in self.rearranged)
            if is_new and close[index] and (index == 0 or not optima.spurious[index]):
                self.rearranged.append(signature)
                return index
        return None

    def rearrange(self, optima: Optima, n_leaders: int) -> Optima:
        """Split and merge the leading optima, for as long as that turns up new ones."""
        while (index := self._next_to_rearrange(optima, n_leaders)) is not None:
            before = optima.runs.log_likelihood[0]
            optima = self.add_given(optima, self._neighbours(optima.parameters[index]))
            decisive = optima.runs.log_likelihood[0] - before > self.contender_gap
            if self.spent > self.allowance(optima) and not decisive:
                break
        return optima

    def regroup(self, optima: Optima) -> Optima:
        """Deal whole groups anew, for as long as that improves on the best."""
        while self.persists(optima) and self.spent < self.allowance(optima):
            leaders = optima.parameters[~optima.spurious][: SETTINGS.regrouping.leaders]
            starts = regroupings(self.problem, leaders, self.context.rng)
            if not starts:
                break
            self.spent += SETTINGS.regrouping.cost
            best_before = signatures(self.problem, optima.runs[:1])
            optima = self.add_given(optima, Parameters.join(starts))
            if separation(signatures(self.problem, optima.runs[:1]), best_before) <= 1:
                break
        return optima

    def fixed_number(self, n_init: int) -> Optima:
        optima = self.add_random(None, min(n_init, _SETTINGS.thorough_starts))
        while (left := n_init - optima.n_starts) > 0:
            optima = self.add_random(optima, min(left, _SETTINGS.thorough_starts))
        return optima

    def first_look(self) -> Optima:
        first_round = _SETTINGS.first_round
        if self.affordable_starts <= first_round:
            first_round //= 2
        optima = self.add_random(None, first_round)
        if self.approach.starts is not None:
            optima = self.add_given(optima, self.approach.starts)
        if len(optima) and _is_settled(optima):
            optima = self.rearrange(optima, n_leaders=1)
        if self.approach.use_views and not (len(optima) and _is_settled(optima)):
            optima = self.add_from_views(optima)
        return optima

    def until_settled(self) -> Optima:
        """Add starts while they keep turning up new rivals, and the budget lasts."""
        optima, rivals_before = self.first_look(), 0
        while len(optima):
            optima = self.rearrange(optima, n_leaders=1)
            optima = self.rearrange(self.regroup(optima), _SETTINGS.rearranged_leaders)
            rivals, n_starts = count_rivals(optima), optima.n_starts
            nothing_new = n_starts >= _SETTINGS.thorough_starts and rivals <= rivals_before
            if _is_settled(optima) or nothing_new:
                break
            left = self.allowance(optima) - self.spent
            affordable = min(int(n_starts * left / self.spent), _SETTINGS.most_starts - n_starts)
            if affordable < _SETTINGS.least_affordable_round:
                return replace(optima, budget_spent=True)
            wanted = max(n_starts, _SETTINGS.least_later_round)
            optima, rivals_before = self.add_random(optima, min(wanted, affordable)), rivals
        return optima


def multistart(problem: Problem, context: Context, approach: Approach) -> Optima:
    """The optima, to the screening tolerance."""
    search = _Search(problem, context, approach)
    if approach.n_init is None:
        return search.until_settled()
    return search.fixed_number(approach.n_init)


def polish(problem: Problem, optima: Optima, threads: int) -> Optima:
    """Take the leading optima from the screening tolerance to the problem's own."""
    runs, leading = optima.runs, np.arange(min(len(optima), _SETTINGS.polished))
    steps_left = max(problem.max_iter - int(runs.n_steps[leading].max()), 0)
    finished = run_em(
        replace(problem, max_iter=steps_left), runs.parameters[leading], threads=threads
    )
    finished.n_steps += runs.n_steps[leading]
    if steps_left == 0:
        finished.converged = runs.converged[leading]
    runs[leading] = finished
    polished = Optima.ranked(problem, runs, optima.replications, optima.n_starts, optima.assessment)
    return replace(polished, budget_spent=optima.budget_spent)
