"""The search for every competitive optimum of the likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from .climb import Problem, Summits, climb
from .jit import Array
from .sketch import sketch_size, with_outliers
from .spurious import judge
from .starts import RandomStarts, moves, on_peak

_FIRST_ROUND = 16
_RIVAL = 10.0  # an optimum within this much log-likelihood of the best is a rival
_SCREEN_STEPS = 40
_SCREEN_TOL = 1e-9
_MOST_STARTS = 1024
_THOROUGH_STARTS = 256


@dataclass
class Optima:
    """Distinct optima: proper ones first, then by likelihood."""

    summits: Summits
    starts: Array  # how many random starts ended at each
    collapsed: Array  # by optimum and component
    handful: Array
    n_starts: int

    strays: Array  # components of a few rows that lie far from all the others

    @property
    def spurious(self) -> Array:
        return (self.collapsed | self.handful).any(axis=1)


def fingerprints(mixtures: Array) -> Array:
    """A few numbers that ignore the order of the components but tell mirror images apart."""
    direction = np.cos(np.arange(1, mixtures.shape[-1]) ** 2)
    return np.sort(mixtures[..., -1, :-1] @ (direction / np.linalg.norm(direction)), axis=-1)


def group(problem: Problem, summits: Summits) -> Array:
    """For each run, the index of the best run that ended at the same optimum."""
    marks = fingerprints(summits.mixtures)
    slack = max(100 * max(problem.tol, _SCREEN_TOL) * problem.data.total, 1e-4 * problem.data.unit)
    leaders = np.full(len(summits), -1)
    for s in np.argsort(-summits.likelihood, kind="stable"):
        if leaders[s] < 0:
            level = np.abs(summits.likelihood - summits.likelihood[s]) <= slack
            same = np.flatnonzero(level & (leaders < 0))
            leaders[same[np.abs(marks[same] - marks[s]).max(axis=1) < 0.1]] = s
    return leaders


def rank(problem: Problem, summits: Summits, starts: Array, n_starts: int) -> Optima:
    alive = np.isfinite(summits.likelihood)
    summits, starts = summits[alive], starts[alive]
    leaders, position = np.unique(group(problem, summits), return_inverse=True)
    summits, starts = summits[leaders], np.bincount(position, starts).astype(int)
    collapsed, handful, strays = judge(problem, summits.mixtures, summits.likelihood)
    # Where nothing is proper, a collapsed fit's likelihood says only how low the floor is.
    order = np.lexsort((-summits.likelihood, handful.any(axis=1), collapsed.any(axis=1)))
    return Optima(
        summits[order], starts[order], collapsed[order], handful[order], n_starts, strays[order]
    )


class _Search:
    """Rounds of starts on data small enough to pass over many times."""

    def __init__(self, problem: Problem, rng: np.random.Generator, budget: float) -> None:
        self.problem = replace(problem, tol=max(problem.tol, _SCREEN_TOL))
        self.rng, self.budget, self.spent = rng, budget, 0.0
        self.random = RandomStarts(problem, rng)
        self.optima: Optima

    def explore(self, starts: Array, warm_ups: Array | None = None, counted: bool = False) -> None:
        """Give each start a few steps, and finish those that are cheap or promising."""
        problem, known = self.problem, getattr(self, "optima", None)
        brief = min(problem.max_iter, _SCREEN_STEPS * (1 if problem.accelerate else 5))
        found = climb(replace(problem, max_iter=brief), starts, warm_ups)
        self.spent += found.n_steps.sum() * problem.cost
        unfinished = np.flatnonzero(~found.converged & np.isfinite(found.likelihood))
        keep = np.ones(len(found), dtype=bool)
        if len(unfinished) and problem.max_iter > brief:
            unfinished = unfinished[np.argsort(-found.likelihood[unfinished])]
            leader = np.median(found.likelihood) if known is None else known.summits.likelihood[0]
            within = found.likelihood[unfinished] > leader - self._reach
            room = max(2, int(self.budget / (400 * problem.cost)))
            chosen = unfinished[within][:room]
            keep[unfinished], keep[chosen] = False, True
            if len(chosen):
                further = replace(problem, max_iter=min(problem.max_iter - brief, 600))
                finished = climb(further, found.mixtures[chosen])
                self.spent += finished.n_steps.sum() * problem.cost
                finished.n_steps += brief
                found[chosen] = finished
        found, hits = found[keep], np.full(keep.sum(), int(counted))
        if known is not None:
            found, hits = Summits.join([known.summits, found]), np.concatenate([known.starts, hits])
        self.optima = rank(problem, found, hits, self.random.drawn)

    @property
    def _reach(self) -> float:
        data = self.problem.data
        return 3 * _RIVAL * data.unit + 0.01 * data.total

    def rivals(self) -> int:
        likelihood = self.optima.summits.likelihood
        close = likelihood > likelihood[0] - _RIVAL * self.problem.data.unit
        return int((close & ~self.optima.spurious).sum())

    def in_doubt(self) -> bool:
        """Whether some component seems to have no clear group to cover."""
        optima = self.optima
        return self.rivals() != 1 or optima.starts[0] < 3 or not optima.summits.converged[0]

    def add_random(self, count: int) -> None:
        self.explore(*self.random.draw(count), counted=True)

    def rearrange(self) -> None:
        """Split and merge the best optimum for as long as that improves it."""
        n_components = self.problem.n_components
        for _ in range(2 * n_components if n_components > 1 and len(self.optima.starts) else 0):
            best = self.optima.summits[:1]
            room = int(self.budget / (2 * _SCREEN_STEPS * self.problem.cost))
            most = max(4, min(3 * n_components, room))
            starts = moves(self.problem, best.mixtures[0], self.rng, most)
            if self.in_doubt() and self.problem.data.unit <= 1:
                peak = on_peak(self.problem, best.mixtures[0], self.rng)
                starts = starts if peak is None else np.concatenate([starts, peak])
            self.explore(starts)
            gain = self.optima.summits.likelihood[0] - best.likelihood[0]
            decisive = gain > self._reach
            if gain < 1e-3 * self.problem.data.unit or (self.spent > self.budget and not decisive):
                return

    def run(self, n_init: int | None, hints: Array | None) -> Optima:
        if n_init is not None:
            for first in range(0, n_init, _THOROUGH_STARTS):
                self.add_random(min(_THOROUGH_STARTS, n_init - first))
            return self.optima
        affordable = self.budget / (2 * _SCREEN_STEPS * self.problem.cost)
        self.add_random(_FIRST_ROUND if affordable > _FIRST_ROUND else _FIRST_ROUND // 2)
        if hints is not None:
            self.explore(hints)
        if not len(self.optima.starts):
            return self.optima
        rivals, rearranged = 0, None
        while True:
            optima, drawn = self.optima, self.random.drawn
            best = optima.summits.likelihood[0]
            settled = self.rivals() == 1 and optima.starts[0] >= max(3, min(drawn // 4, 8))
            if best != rearranged and not (settled and optima.starts[0] > drawn // 2):
                self.rearrange()
                rearranged = self.optima.summits.likelihood[0]
                settled = settled and self.rivals() == 1 and rearranged < best + 1e-3
            exhausted = drawn >= _THOROUGH_STARTS and self.rivals() <= rivals
            room = int(drawn * (self.budget - self.spent) / self.spent)
            if settled or exhausted or drawn >= _MOST_STARTS or room < 4:
                return self.optima
            rivals = self.rivals()
            self.add_random(min(max(drawn, 48), room, _MOST_STARTS - drawn))


def _polish(problem: Problem, optima: Optima) -> Optima:
    """Take the two leading optima from the search's tolerance to the full one."""
    summits, leading = optima.summits, np.arange(min(len(optima.starts), 2))
    left = max(problem.max_iter - int(summits.n_steps[leading].max()), 0)
    finished = climb(replace(problem, max_iter=left), summits.mixtures[leading])
    finished.n_steps += summits.n_steps[leading]
    finished.converged |= summits.converged[leading] & (left == 0)
    summits[leading] = finished
    return rank(problem, summits, optima.starts, optima.n_starts)


def search(
    problem: Problem,
    rng: np.random.Generator,
    n_init: int | None = None,
    effort: float = 1.0,
    hints: Array | None = None,
) -> Optima:
    """Find the optima from `n_init` starts, or from as many as the problem seems to need.

    `effort` scales the budget, and `hints` are further starts; both apply only without `n_init`.
    """
    data, n_components = problem.data, problem.n_components
    if n_components == 1:
        n_init = 1
    size = sketch_size(problem.form, n_components, data.d)
    budget = effort * max(0.06, 60 * problem.cost)
    if data.size <= 2 * size:
        optima = _Search(problem, rng, budget).run(n_init, hints)
        return _polish(problem, optima) if len(optima.starts) else optima
    sample = data.sketch(size, rng)
    screen = _Search(replace(problem, data=sample), rng, budget / 2)
    optima = screen.run(n_init, hints)
    if not len(optima.starts):
        return optima
    chosen = _indistinguishable(problem, sample.unit, optima, budget)
    entrants = optima.summits[chosen], optima.starts[chosen]
    pilot, diagonal = optima.summits.mixtures[0], problem.form.diagonal
    if n_components > 1 and (
        wider := with_outliers(data, sample, pilot, diagonal, rng, problem.threads)
    ):
        rare = _better_than(pilot, replace(problem, data=wider), rng, budget / 2, n_init)
        entrants = Summits.join([entrants[0], rare]), np.append(entrants[1], np.zeros(len(rare)))
    optima = _race(problem, *entrants, optima.n_starts)
    return _cover_peaks(problem, optima, rng) if n_init is None and screen.in_doubt() else optima


def _cover_peaks(problem: Problem, optima: Optima, rng: np.random.Generator) -> Optima:
    """Try, on all the rows, tight groups that were too small to show in the sample."""
    for _ in range(problem.n_components if len(optima.starts) else 0):
        start = on_peak(problem, optima.summits.mixtures[0], rng)
        if start is None:
            break
        best = optima.summits.likelihood[0]
        both = Summits.join([optima.summits, climb(problem, start)])
        optima = rank(problem, both, np.append(optima.starts, 0), optima.n_starts)
        if optima.summits.likelihood[0] < best + _RIVAL:
            break
    return optima


def _better_than(
    pilot: Array, problem: Problem, rng: np.random.Generator, budget: float, n_init: int | None
) -> Summits:
    screen = _Search(problem, rng, budget)
    bar = climb(screen.problem, pilot[None]).likelihood[0] + _RIVAL * problem.data.unit
    found = screen.run(n_init, pilot[None]).summits[:2]
    return found[found.likelihood > bar]


def _indistinguishable(problem: Problem, unit: float, optima: Optima, budget: float) -> Array:
    """The optima that a sample, each of whose rows stands for `unit`, cannot rank."""
    likelihood = optima.summits.likelihood
    noise = _RIVAL + 1.5 * np.sqrt(problem.form.n_parameters(problem.n_components, problem.data.d))
    close = (likelihood > likelihood[0] - noise * unit) & (optima.spurious <= optima.spurious[0])
    return np.flatnonzero(close)[: max(2, min(12, int(budget / (_SCREEN_STEPS * problem.cost))))]


def _race(problem: Problem, summits: Summits, starts: Array, n_starts: int) -> Optima:
    """Climb on all the rows, dropping runs that fall far behind, and finish the rest."""
    data = problem.data
    for n_steps, lead_per_row in ((3, 0.03), (17, 0.0)):
        if len(summits) > 1:
            brief = replace(problem, max_iter=min(problem.max_iter, n_steps))
            optima = rank(brief, climb(brief, summits.mixtures), starts, n_starts)
            behind = optima.summits.likelihood[:1] - optima.summits.likelihood
            lead = 3 * _RIVAL * data.unit + lead_per_row * data.total
            close = optima.summits.converged | (behind < lead)
            summits, starts = optima.summits[close], optima.starts[close]
    return rank(
        problem, climb(problem, summits.mixtures) if len(summits) else summits, starts, n_starts
    )
