"""Finding every mode that could hold mass, before the chains start and after they have run.

R-hat sees only the modes that some chain is in. So each chain starts from a search of its own, and
every other promising optimum of the likelihood gets a pilot run. Where pilots stay apart, there may
be more such modes, and the search goes on until it stops finding them.

A mode is *weighed* once the chains enter it, or once a chain that is put into it leaves. In the
second case they could have entered it too, had it been heavy.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ...em.mixture.parameters import Parameters
from ...em.search.maximum import search, usual_budget
from ...em.search.multistart import Approach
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

type Moves = tuple[Template, Proposal, Plan]


class Modes:
    """The pilots so far, and the optima that have had none yet."""

    def __init__(self, target: Target, optima: Optima, context: Context) -> None:
        self.target, self.optima, self.context = target, optima, context
        self.pilots: list[Pilot] = []  # the first belong to the chains, one each
        self.distinct: list[Pilot] = []  # one for each mode that could hold mass
        self.piloted = signatures(optima.problem, optima.runs[:0])
        self.last_batch_was_fruitful = False  # whether its pilots found a new mode
        self.own_starts = optima.parameters[:0]  # of each chain, in its own search's labelling
        self.of_own_starts = self.piloted  # their signatures
        self.may_search = False
        self.fruitless_searches = 0  # since the last new mode
        self.spent = 0.0

    @property
    def best_optimum(self) -> Parameters:
        return self.optima.best

    def _next_batch(self) -> Parameters:
        """The most promising optima that have had no pilot. They now count as having had one."""
        optima, runs = self.optima, self.optima.without_spikes()
        heights, few_rows = runs.log_likelihood, optima.few_rows.any(axis=1)
        lowest = heights[0] - _SETTINGS.likelihood_gap - self.target.size / 2
        marks = signatures(optima.problem, optima.runs)
        waiting = (heights > lowest) & (separations(marks, self.piloted) > 1).all(1)
        # The prior does not shun the floor, so an optimum that EM sets aside there may hold mass.
        on_floor = np.flatnonzero(waiting & optima.spurious & ~few_rows)
        on_floor = on_floor[: _SETTINGS.collapsed_in_batch]
        # Nor does it need many rows for a covariance. So those optima compete, less their spikes.
        others = np.flatnonzero(waiting & (few_rows | ~optima.spurious))
        others = others[np.argsort(-heights[others], kind="stable")]
        chosen = np.append(others[: _SETTINGS.batch - len(on_floor)], on_floor)
        self.piloted = np.vstack([self.piloted, marks[chosen]])
        return runs.parameters[chosen]

    def _points_near(self, starts: Parameters) -> Array:
        points = self.target.points_near(starts)
        return points[np.isfinite(points).all(axis=1)]

    def _include(self, pilots: list[Pilot]) -> None:
        new = pilots if self.pilots else pilots[1:]
        self.pilots += pilots
        if pilots:
            self.distinct = _distinct(could_hold_mass(self.pilots))
        self.last_batch_was_fruitful = any(pilot in new for pilot in self.distinct)
        if self.last_batch_was_fruitful:
            self.fruitless_searches = 0

    def _add_pilots(self, points: Array) -> None:
        chains = Chains.at(self.target, points, self.context)
        self._include(by_sweeps_alone(chains, self.best_optimum) if len(points) else [])
        self.spent += chains.spent

    def _for_each_chain(self, points: Array, n_chains: int) -> Array:
        if not len(points):
            points = self._points_near(self.optima.parameters)
        return np.resize(points, (max(len(points), n_chains), self.target.size))

    def start_from_known_optima(self, n_chains: int) -> None:
        self._add_pilots(self._for_each_chain(self._points_near(self._next_batch()), n_chains))
        self.last_batch_was_fruitful = False

    def start_from_own_searches(self, n_chains: int) -> None:
        problem = replace(self.optima.problem, tol=_SETTINGS.tol, max_iter=_SETTINGS.max_iter)
        quick = self.context.with_budget(_SETTINGS.share_of_usual_budget * usual_budget(problem))
        starts, self.may_search = [], True
        for _ in range(n_chains):
            own = search(problem, quick, Approach(use_views=False, persistent=False))
            self.optima = self.optima.joined_by(own)
            self.piloted = np.vstack([self.piloted, signatures(problem, own.runs[:1])])
            starts.append(own.best)
        self.of_own_starts = self.piloted
        own_points = self._for_each_chain(self._points_near(Parameters.join(starts)), n_chains)
        self.own_starts = self.target.constrain(own_points).mixtures
        self._add_pilots(np.vstack([own_points, self._points_near(self._next_batch())]))

    def _chains_can_stick(self) -> bool:
        first = self.distinct[0].unknowns
        return not all(pilot.is_entered_by(first) for pilot in self.pilots)

    def _owes_a_search(self) -> bool:
        """Leading optima that were seldom seen are a sign of others not yet seen (Good 1953).

        One that is seen r times on average is missed with chance exp(-r). Any one search
        misses most of many equal modes, so the more there are, the more must turn up nothing.
        """
        proper = ~self.optima.spurious
        if not (self.may_search and proper.any()):
            return False
        shares = softmax(self.optima.runs.log_likelihood[proper])
        n_leading = min(round(1 / np.square(shares).sum()), len(self.distinct))
        if n_leading * shares @ np.exp(-self.optima.replications[proper]) < _SETTINGS.unseen_modes:
            return False
        owed = 1 + _SETTINGS.searches_for_each_rival * (n_leading - 1)
        return self.fruitless_searches < owed and self._chains_can_stick()

    @property
    def more_may_exist(self) -> bool:
        return self.last_batch_was_fruitful or self._owes_a_search()

    def _next_starts(self) -> Array:
        """From known optima while those still lead to new modes, and otherwise a new search."""
        if not self.last_batch_was_fruitful:
            problem = self.optima.problem
            again = search(problem, self.context.with_budget(usual_budget(problem)))
            # However this search came to an optimum, it has seen it anew.
            again = replace(again, replications=np.maximum(again.replications, 1))
            self.optima = self.optima.joined_by(again)
            self.fruitless_searches += 1
            self.spent += max(usual_budget(problem), EM_SETTINGS.search.patience)
        return self._points_near(self._next_batch())

    def explore(self) -> None:
        """More pilots and more searches, for as long as they turn up modes."""
        while self.more_may_exist and len(self.pilots) < _SETTINGS.most_pilots:
            self._add_pilots(self._next_starts())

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

    def _stuck(self, points: Array, draws: Draws, moves: Moves) -> list[Pilot]:
        """Of chains that are put at these points, those that stay where the draws never were."""
        if not len(points):
            return []
        chains = Chains.at(self.target, points, self.context)
        chains.move_into(moves[0])
        witnesses = pilots_from(chains, *moves, "weighing other modes")
        self.spent += chains.spent
        viable = could_hold_mass(self.pilots + witnesses)
        return [w for w in witnesses if w in viable and not w.is_entered_by(draws.unknowns)]

    def unweighed(self, draws: Draws, moves: Moves, seconds: float) -> list[Pilot]:
        """The modes that the draws missed, and that the moves which made them cannot leave.

        More are sought, for up to this many nominal seconds.
        """
        limit = self.spent + seconds
        ends = np.array([pilot.end for pilot in self.not_entered_by(draws)])
        missed = self._stuck(ends, draws, moves)
        if missed:
            self._include(missed)
        while self.more_may_exist and self.spent < limit:
            stuck = self._stuck(self._next_starts(), draws, moves)
            self._include(stuck)
            missed += stuck
        return [pilot for pilot in self.distinct if pilot in missed] or missed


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
