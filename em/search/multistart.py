"""Rounds of starts, on data small enough to pass over many times."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.context import Context
from ..core.settings import SETTINGS
from ..mixture.parameters import Parameters
from .optima import Optima, separation, signatures
from .partitions import starts_from_views
from .peaks import start_on_peak
from .problem import Problem
from .regrouping import regroupings
from .runs import Runs, run_em
from .split_merge import rearrangements
from .starts import RandomStarts

_SETTINGS = SETTINGS.search


def count_rivals(optima: Optima) -> int:
    """Proper optima close to the best in likelihood, the best included."""
    log_likelihood = optima.runs.log_likelihood
    gap = _SETTINGS.rival_gap * optima.problem.data.unit_weight
    return int(((log_likelihood > log_likelihood[0] - gap) & ~optima.spurious).sum())


def in_doubt(optima: Optima) -> bool:
    """Whether some component seems to have no clear group to cover."""
    rarely_reached = optima.replications[0] < _SETTINGS.least_replications
    return count_rivals(optima) != 1 or rarely_reached or not optima.runs.converged[0]


def _is_settled(optima: Optima) -> bool:
    wanted = min(int(_SETTINGS.settled_share * optima.n_starts), _SETTINGS.ample_replications)
    wanted = max(wanted, _SETTINGS.least_replications)
    return count_rivals(optima) == 1 and optima.replications[0] >= wanted


class _Search:
    def __init__(self, problem: Problem, context: Context) -> None:
        assert context.budget is not None
        self.problem = replace(problem, tol=max(problem.tol, _SETTINGS.screen_tol))
        self.context, self.budget, self.spent = context, context.budget, 0.0
        self.random = RandomStarts(problem, context.rng)
        self.rearranged: list[Array] = []  # signatures
        self.patience = (
            min(self.budget, _SETTINGS.least_budget) * _SETTINGS.budgets_while_unreplicated
        )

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

    def _run(self, starts: Parameters, warm_ups: Array | None, max_iter: int) -> Runs:
        problem = replace(self.problem, max_iter=max_iter)
        runs = run_em(problem, starts, warm_ups, threads=self.context.threads)
        self.spent += runs.n_steps.sum() * self.problem.cost
        return runs

    def screen(self, starts: Parameters, warm_ups: Array | None, known: Optima | None) -> Runs:
        """Give each start a few steps, finish those that are promising, and drop the others."""
        problem = self.problem
        steps = _SETTINGS.screen_steps * (1 if problem.accelerate else _SETTINGS.plain_steps_factor)
        runs = self._run(starts, warm_ups, min(problem.max_iter, steps))
        unfinished = np.flatnonzero(~runs.converged & runs.succeeded)
        if not len(unfinished) or problem.max_iter <= steps:
            return runs

        unfinished = unfinished[np.argsort(-runs.log_likelihood[unfinished])]
        leader = known.runs.log_likelihood[0] if known else np.median(runs.log_likelihood)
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
        return known.including(self.screen(starts, None, known))

    def _leading_optima_of_view(self, view: Problem) -> Parameters:
        settings = SETTINGS.views
        search = _Search(view, self.context.with_budget(settings.budget))
        optima = search.add_random(None, settings.starts)
        if len(optima) and optima.replications[0] <= settings.starts // 2:
            optima = search.add_given(
                optima, rearrangements(view, optima.best, self.context.rng, settings.starts)
            )
        return optima.parameters[: settings.partitions]

    def add_from_views(self, known: Optima) -> Optima:
        starts = starts_from_views(self.problem, self.context.rng, self._leading_optima_of_view)
        if not starts:
            return known
        return known.including(self.screen(Parameters.join(starts), None, known), len(starts))

    def _neighbours(self, optima: Optima, mixture: Parameters) -> Parameters:
        settings, rng, data = SETTINGS.split_merge, self.context.rng, self.problem.data
        most = settings.moves_per_component * self.problem.spec.n_components
        most = max(min(most, int(self.affordable_starts)), settings.least_moves)
        starts = [rearrangements(self.problem, mixture, rng, most)]
        if in_doubt(optima):
            leaders = optima.parameters[~optima.spurious][: SETTINGS.regrouping.leaders]
            starts += regroupings(self.problem, leaders, rng) if len(leaders) > 1 else []
        # A sample's rows stand for many, so the closeness of its neighbours means nothing.
        if data.unit_weight <= 1 and (on_peak := start_on_peak(data, mixture, rng)) is not None:
            starts.append(on_peak)
        return Parameters.join(starts)

    def _next_to_rearrange(self, optima: Optima) -> int | None:
        """The best optimum. While that is not replicated, its closest followers too."""
        replicated = optima.replications[0] >= _SETTINGS.least_replications
        leaders = optima.runs[: 1 if replicated else _SETTINGS.rearranged_leaders]
        close = leaders.log_likelihood >= leaders.log_likelihood[0] - self.contender_gap
        for index, signature in enumerate(signatures(self.problem, leaders)):
            is_new = all(separation(signature, known) > 1 for known in self.rearranged)
            if is_new and close[index] and (index == 0 or not optima.spurious[index]):
                self.rearranged.append(signature)
                return index
        return None

    def rearrange(self, optima: Optima) -> Optima:
        """Split and merge the leading optima, for as long as that turns up new ones."""
        while (index := self._next_to_rearrange(optima)) is not None:
            before = optima.runs.log_likelihood[0]
            optima = self.add_given(optima, self._neighbours(optima, optima.parameters[index]))
            decisive = optima.runs.log_likelihood[0] - before > self.contender_gap
            if self.spent > self.allowance(optima) and not decisive:
                break
        return optima

    def allowance(self, optima: Optima) -> float:
        """More than the budget, while the best optimum has not been replicated."""
        if optima.replications[0] >= _SETTINGS.least_replications:
            return self.budget
        return max(self.budget, self.patience)

    def fixed_number(self, n_init: int) -> Optima:
        optima = self.add_random(None, min(n_init, _SETTINGS.thorough_starts))
        while (left := n_init - optima.n_starts) > 0:
            optima = self.add_random(optima, min(left, _SETTINGS.thorough_starts))
        return optima

    def until_settled(self, extra_starts: Parameters | None) -> Optima:
        """Add starts while they keep turning up new rivals, and the budget lasts."""
        first_round = _SETTINGS.first_round
        if self.affordable_starts <= first_round:
            first_round //= 2
        optima = self.add_random(None, first_round)
        optima = self.add_from_views(optima)
        if extra_starts is not None:
            optima = self.add_given(optima, extra_starts)
        if not len(optima):
            return optima

        rivals_before = 0
        while True:
            optima = self.rearrange(optima)
            rivals, n_starts = count_rivals(optima), optima.n_starts
            nothing_new = n_starts >= _SETTINGS.thorough_starts and rivals <= rivals_before
            if _is_settled(optima) or nothing_new or n_starts >= _SETTINGS.most_starts:
                return optima
            affordable = int(n_starts * (self.budget - self.spent) / self.spent)
            if affordable < _SETTINGS.least_affordable_round:
                return replace(optima, budget_spent=True)
            wanted = min(
                max(n_starts, _SETTINGS.least_later_round), _SETTINGS.most_starts - n_starts
            )
            optima, rivals_before = self.add_random(optima, min(wanted, affordable)), rivals


def multistart(
    problem: Problem, context: Context, n_init: int | None, extra_starts: Parameters | None
) -> Optima:
    """The optima, to the screening tolerance. `extra_starts` apply only without `n_init`."""
    search = _Search(problem, context)
    return search.until_settled(extra_starts) if n_init is None else search.fixed_number(n_init)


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
