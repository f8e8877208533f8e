"""Running EM uphill from many starts at once."""

from dataclasses import dataclass

import numpy as np

from . import steps
from .blocks import workspace
from .data import Data
from .forms import Form
from .jit import Array
from .maximise import scratch
from .passes import factors_of
from .threads import in_parallel

SLICE = 0.15  # seconds of compiled work between chances to notice Ctrl-C
_SHARED_PASS = 2e-3  # a pass this long is itself spread over the threads


@dataclass(frozen=True)
class Problem:
    """What is being fitted, and with how much care."""

    data: Data
    form: Form
    n_components: int
    tol: float = 1e-11
    max_iter: int = 5000
    accelerate: bool = True
    threads: int = 1

    @property
    def cost(self) -> float:
        return self.data.cost(self.n_components, self.form.diagonal)

    @property
    def rules(self) -> steps.Rules:
        tolerance = float(self.tol * self.data.total)
        return steps.Rules(
            self.form, self.data.floor, tolerance, int(self.max_iter), bool(self.accelerate)
        )


@dataclass
class Summits:
    """Where runs ended. Mixtures and likelihoods are in standardised units."""

    mixtures: Array
    likelihood: Array  # -inf where a run failed
    n_steps: Array
    converged: Array

    def __len__(self) -> int:
        return len(self.likelihood)

    def __getitem__(self, chosen: Array | slice) -> "Summits":
        return Summits(*(values[chosen] for values in vars(self).values()))

    def __setitem__(self, chosen: Array, other: "Summits") -> None:
        for name, values in vars(self).items():
            values[chosen] = getattr(other, name)

    @classmethod
    def join(cls, parts: list["Summits"]) -> "Summits":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def climb(problem: Problem, starts: Array, warm_ups: Array | None = None) -> Summits:
    """Run EM from each start. A warm-up row is a number of steps, then the form to use in them."""
    data, rules, shape = problem.data, problem.rules, (problem.n_components, problem.data.d)
    batch = max(2**22 // starts[0].size, 1)
    if len(starts) > batch:
        spans = [slice(first, first + batch) for first in range(0, len(starts), batch)]
        warm = [None if warm_ups is None else warm_ups[span] for span in spans]
        return Summits.join(
            [climb(problem, starts[s], w) for s, w in zip(spans, warm, strict=True)]
        )
    points = np.zeros((len(starts), steps.FACTORS + 1, *starts.shape[1:]))
    points[:, steps.CURRENT] = starts
    points[:, steps.FACTORS] = factors_of(np.ascontiguousarray(starts), problem.form.diagonal)
    axes = np.zeros((len(starts), *shape, data.d))
    runs = np.zeros((len(starts), steps.N_NUMBERS))
    runs[:, steps.REACH], runs[:, steps.LAST_CYCLE] = 1.0, -np.inf
    if warm_ups is not None:
        runs[:, steps.WARM_STEPS :] = warm_ups
    status = runs[:, steps.STATUS]

    def advance(chosen: Array) -> None:
        passes = int(SLICE / problem.cost) + 1
        steps.advance_runs(
            data.rows, chosen, points, axes, runs, rules, passes, workspace(*shape), scratch(*shape)
        )

    if problem.cost > _SHARED_PASS or (len(starts) == 1 and problem.cost > _SHARED_PASS / 8):
        work = scratch(*shape)
        for s, point in enumerate(points):
            while status[s] == steps.RUNNING:
                found = data.moments(point[steps.FACTORS], problem.form.diagonal, problem.threads)
                steps.advance(point, axes[s], runs[s], *found, rules, work)
    while len(running := np.flatnonzero(status == steps.RUNNING)):
        threads = min(problem.threads, len(running)) if len(running) * problem.cost > 1e-5 else 1
        in_parallel(advance, [running[i::threads].copy() for i in range(threads)], threads)
    likelihood = np.where(status == steps.FAILED, -np.inf, runs[:, steps.LIKELIHOOD])
    n_steps = runs[:, steps.STEPS].astype(int)
    return Summits(points[:, steps.CURRENT].copy(), likelihood, n_steps, status == steps.CONVERGED)
