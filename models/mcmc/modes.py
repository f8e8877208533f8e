"""Finding every mode that could hold mass, before the chains start and after they have run.

R-hat sees only the modes that some chain is in. So each chain starts from a search of its own, and
every other promising optimum of the likelihood gets a pilot run. Where pilots stay apart, there may
be more such modes, and the search goes on until it stops finding them.

A mode is *weighed* once the chains enter it, or once a chain that is put into it leaves. In the
second case they could have entered it too, had it been heavy.
"""

from dataclasses import replace

import numpy as np

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.mixture.parameters import Parameters
from ...em.search.maximum import search, usual_budget
from ...em.search.multistart import Approach, is_replicated
from ...em.search.optima import Optima, separations, signatures
from ...em.search.problem import Problem
from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..labels.by_parameters import by_clustering
from ..labels.methods import gaussian_features
from ..posterior.target import Target
from .chain import Plan
from .chains import Chains
from .draws import Draws
from .jumps import Proposal
from .pilots import Pilot, by_sweeps_alone, could_hold_mass, pilots_from
from .region import Template

_SETTINGS = SETTINGS.starting


class Modes:
    """The pilots so far, and the optima that have had none yet."""

    def __init__(self, target: Target, optima: Optima, context: Context) -> None:
        self.target, self.optima, self.context = target, optima, context
        self.pilots: list[Pilot] = []  # the first belong to the chains, one each
        self.distinct: list[Pilot] = []  # one for each mode that could hold mass
        self.piloted = signatures(optima.problem, optima.runs[:0])
        self.more_may_exist = False  # whether the last batch of pilots still found new modes
        self.spent = 0.0

    @property
    def best_optimum(self) -> Parameters:
        return self.optima.best

    def _next_batch(self) -> Parameters:
        """The most promising optima that have had no pilot. They now count as having had one."""
        optima, log_likelihood = self.optima, self.optima.runs.log_likelihood
        lowest = log_likelihood[0] - _SETTINGS.likelihood_gap - self.target.size / 2
        marks = signatures(optima.problem, optima.runs)
        waiting = (log_likelihood > lowest) & (separations(marks, self.piloted) > 1).all(1)
        # The prior does not shun the floor, so an optimum that EM sets aside there may hold mass.
        on_floor = np.flatnonzero(waiting & optima.spurious & ~optima.few_rows.any(axis=1))
        on_floor = on_floor[: _SETTINGS.collapsed_in_batch]
        proper = np.flatnonzero(waiting & ~optima.spurious)[: _SETTINGS.batch - len(on_floor)]
        chosen = np.append(proper, on_floor)
        self.piloted = np.vstack([self.piloted, marks[chosen]])
        return optima.parameters[chosen]

    def _points_near(self, starts: Parameters) -> Array:
        points = self.target.points_near(starts)
        return points[np.isfinite(points).all(axis=1)]

    def _add_pilots(self, points: Array) -> None:
        n_before = len(self.pilots)
        if len(points):
            chains = Chains.at(self.target, points, self.context)
            self.pilots += by_sweeps_alone(chains, self.best_optimum)
            self.spent += chains.spent
        new = self.pilots[max(n_before, 1) :]
        self.distinct = _distinct(could_hold_mass(self.pilots))
        self.more_may_exist = any(pilot in new for pilot in self.distinct)

    def _for_each_chain(self, points: Array, n_chains: int) -> Array:
        if not len(points):
            points = self._points_near(self.optima.parameters)
        return np.resize(points, (max(len(points), n_chains), self.target.size))

    def start_from_known_optima(self, n_chains: int) -> None:
        self._add_pilots(self._for_each_chain(self._points_near(self._next_batch()), n_chains))
        self.more_may_exist = False

    def start_from_own_searches(self, n_chains: int) -> None:
        problem = replace(self.optima.problem, tol=_SETTINGS.tol, max_iter=_SETTINGS.max_iter)
        quick = self.context.with_budget(_SETTINGS.share_of_usual_budget * usual_budget(problem))
        starts = []
        for _ in range(n_chains):
            own = search(problem, quick, Approach(use_views=False, persistent=False))
            self.optima = self.optima.joined_by(own)
            self.piloted = np.vstack([self.piloted, signatures(problem, own.runs[:1])])
            starts.append(own.best)
        own_points = self._for_each_chain(self._points_near(Parameters.join(starts)), n_chains)
        self._add_pilots(np.vstack([own_points, self._points_near(self._next_batch())]))

    def _chains_can_stick(self) -> bool:
        first = self.distinct[0].unknowns
        return not all(pilot.is_entered_by(first) for pilot in self.pilots)

    def explore(self) -> None:
        """More pilots and more searches, for as long as they turn up modes."""
        may_search = not is_replicated(self.optima) and self._chains_can_stick()
        while len(self.pilots) < _SETTINGS.most_pilots:
            if not self.more_may_exist:
                if not may_search:
                    return
                problem = self.optima.problem
                again = search(problem, self.context.with_budget(usual_budget(problem)))
                self.optima, may_search = self.optima.joined_by(again), False
            self._add_pilots(self._points_near(self._next_batch()))
            may_search |= self.more_may_exist and not is_replicated(self.optima)

    def chains(self, n_chains: int) -> Chains:
        """Each goes on from its own pilot. If that found no mass, it takes over another's."""
        viable = could_hold_mass(self.pilots)
        own = self.pilots[:n_chains]
        spare = [pilot for pilot in self.distinct if pilot not in own] + viable * n_chains
        chosen = [pilot if pilot in viable else spare.pop(0) for pilot in own]
        chains = Chains.at(self.target, np.array([pilot.end for pilot in chosen]), self.context)
        chains.labels = np.array([pilot.labels for pilot in chosen])
        return chains

    def draws(self) -> Unknowns:
        """Of every pilot that could hold mass, in one labelling."""
        unknowns = Unknowns.join([pilot.unknowns for pilot in could_hold_mass(self.pilots)])
        return unknowns.take_components(by_clustering(gaussian_features(unknowns.mixtures)))

    def not_entered_by(self, draws: Draws) -> list[Pilot]:
        return [pilot for pilot in self.distinct if not pilot.is_entered_by(draws.unknowns)]

    def unweighed(
        self, draws: Draws, template: Template, proposal: Proposal, plan: Plan
    ) -> list[Pilot]:
        """The modes that the draws missed, and that the moves which made them cannot leave."""
        points = [pilot.end for pilot in self.not_entered_by(draws)]
        if self.more_may_exist:
            points += list(self._points_near(self._next_batch()))
        if not points:
            return []
        chains = Chains.at(self.target, np.array(points), self.context)
        chains.move_into(template)
        witnesses = pilots_from(chains, template, proposal, plan, "weighing other modes")
        self.spent += chains.spent
        viable = could_hold_mass(self.pilots + witnesses)
        stuck = [w for w in witnesses if w in viable and not w.is_entered_by(draws.unknowns)]
        self.pilots += stuck
        self.distinct = _distinct(could_hold_mass(self.pilots))
        return stuck


def _distinct(pilots: list[Pilot]) -> list[Pilot]:
    """Leaving out each that is in a mode which an earlier one entered."""
    found: list[Pilot] = []
    for pilot in pilots:
        if not found or not pilot.is_entered_by(Unknowns.join([each.unknowns for each in found])):
            found.append(pilot)
    return found


def find_modes(
    target: Target, n_chains: int, context: Context, optima: Optima | None, thorough: bool
) -> Modes:
    """Unless `thorough`, the chains start from the given optima and no others are sought."""
    if optima is None:
        problem = Problem(target.data, target.spec, _SETTINGS.tol, _SETTINGS.max_iter)
        whole = context.with_budget(usual_budget(problem))
        optima = search(problem, whole, Approach(persistent=False))
    modes = Modes(target, optima, context)
    if thorough:
        modes.start_from_own_searches(n_chains)
        modes.explore()
    else:
        modes.start_from_known_optima(n_chains)
    return modes
