"""Running EM from many starts at once."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..core.threads import TIME_SLICE, in_parallel
from ..kernels import squarem
from ..kernels.block import workspace
from ..kernels.m_step import m_step_scratch
from ..mixture.parameters import Parameters
from ..mixture.past_limits import pushed_past_limits
from .problem import Problem

# Nominal seconds. A pass this long is itself shared among threads; a lone run's, much sooner.
_SHARED_PASS, _SHARED_LONE_PASS = 2e-3, 2.5e-4
_WORTH_A_THREAD = 1e-5  # for one pass of every run
_BATCH_CELLS = 2**22

#: For each start: how many first steps to take under a simpler form, and that form.
WARM_UP = np.dtype([(name, np.int64) for name in ("steps", "volume", "shape", "orientation")])


@dataclass
class Runs:
    """Where some runs of EM ended, in standardised units."""

    parameters: Parameters
    log_likelihood: Array  # -inf where a run failed
    n_steps: Array
    converged: Array

    def __len__(self) -> int:
        return len(self.log_likelihood)

    def __getitem__(self, chosen: Array | slice) -> Runs:
        return Runs(
            self.parameters[chosen],
            self.log_likelihood[chosen],
            self.n_steps[chosen],
            self.converged[chosen],
        )

    def __setitem__(self, chosen: Array, other: Runs) -> None:
        self.parameters.vector[chosen] = other.parameters.vector
        self.log_likelihood[chosen] = other.log_likelihood
        self.n_steps[chosen] = other.n_steps
        self.converged[chosen] = other.converged

    @classmethod
    def join(cls, parts: list[Runs]) -> Runs:
        return cls(
            Parameters.join([part.parameters for part in parts]),
            np.concatenate([part.log_likelihood for part in parts]),
            np.concatenate([part.n_steps for part in parts]),
            np.concatenate([part.converged for part in parts]),
        )

    @property
    def succeeded(self) -> Array:
        return np.isfinite(self.log_likelihood)


class _Batch:
    """The state machines of `kernels.squarem`, one for each start."""

    def __init__(self, problem: Problem, starts: Parameters, warm_ups: Array | None) -> None:
        self.problem, self.rules, layout = problem, problem.rules, problem.spec.layout
        self.points = np.zeros((len(starts), squarem.N_POINTS, layout.size))
        self.points[:, squarem.CURRENT] = starts.vector
        self.points[:, squarem.FACTORS] = starts.factors()
        self.axes = np.zeros((len(starts), layout.n_components, layout.n_columns, layout.n_columns))
        self.runs = np.zeros(len(starts), squarem.RUN)
        self.runs["longest_leap"], self.runs["cycle_log_likelihood"] = 1.0, -np.inf
        if warm_ups is not None:
            # The last step is always under the problem's own form.
            self.runs["warm_up_steps"] = np.minimum(warm_ups["steps"], problem.max_iter - 1)
            for part in ("volume", "shape", "orientation"):
                self.runs[f"warm_up_{part}"] = warm_ups[part]

    def running(self) -> Array:
        return np.flatnonzero(self.runs["status"] == squarem.RUNNING)

    def finish_sharing_passes(self, threads: int) -> None:
        """One run after another, with each pass shared among threads or a cluster."""
        data, rules, status = self.problem.data, self.rules, self.runs["status"]
        state, scratch = (self.points, self.axes, self.runs), m_step_scratch(rules.layout)
        for s in range(len(status)):
            while status[s] == squarem.RUNNING:
                found = data.sum_moments(self.points[s, squarem.FACTORS], rules.layout, threads)
                squarem.advance_run(s, *state, *found, rules, scratch)

    def finish_sharing_runs(self, threads: int) -> None:
        """Each thread takes some of the runs, and stays in compiled code for a time slice."""
        rows, rules, cost = self.problem.data.rows, self.rules, self.problem.cost
        state, n_passes = (self.points, self.axes, self.runs), int(TIME_SLICE / cost) + 1

        def advance(chosen: Array) -> None:
            layout = rules.layout
            scratch = workspace(layout), np.zeros(layout.size), m_step_scratch(layout)
            squarem.advance_runs(rows, chosen, *state, rules, n_passes, *scratch)

        while len(running := self.running()):
            n_shares = min(threads, len(running)) if len(running) * cost > _WORTH_A_THREAD else 1
            in_parallel(advance, [running[i::n_shares].copy() for i in range(n_shares)], n_shares)

    def result(self) -> Runs:
        status = self.runs["status"]
        return Runs(
            Parameters(self.problem.spec, self.points[:, squarem.CURRENT].copy()),
            np.where(status == squarem.FAILED, -np.inf, self.runs["log_likelihood"]),
            self.runs["n_steps"].copy(),
            status == squarem.CONVERGED,
        )


def _run(problem: Problem, starts: Parameters, warm_ups: Array | None, threads: int) -> Runs:
    size = max(_BATCH_CELLS // problem.spec.layout.size, 1)
    finished = []
    for first in range(0, len(starts), size):
        span = slice(first, first + size)
        batch = _Batch(problem, starts[span], None if warm_ups is None else warm_ups[span])
        if problem.cost > (_SHARED_LONE_PASS if len(batch.runs) == 1 else _SHARED_PASS):
            batch.finish_sharing_passes(threads)
        else:
            batch.finish_sharing_runs(threads)
        finished.append(batch.result())
    return finished[0] if len(finished) == 1 else Runs.join(finished)


def _go_on(problem: Problem, runs: Runs, most_steps: int, threads: int) -> None:
    """Components beyond a limit are put far beyond it, if that is no worse. Then EM goes on."""
    pushed = pushed_past_limits(runs.parameters, problem.data.scaling)
    tried = np.flatnonzero((pushed.vector != runs.parameters.vector).any(axis=1) & runs.succeeded)
    if len(tried):
        found = _run(replace(problem, max_iter=2), pushed[tried], None, threads)
        found.n_steps += runs.n_steps[tried]
        no_worse = found.log_likelihood >= runs.log_likelihood[tried] - problem.rules.tolerance
        runs[tried[no_worse]] = found[no_worse]
    if len(going := np.flatnonzero(runs.succeeded & ~runs.converged)):
        steps = max(min(most_steps, problem.max_iter - runs.n_steps[going].max()), 0)
        further = _run(replace(problem, max_iter=steps), runs.parameters[going], None, threads)
        further.n_steps += runs.n_steps[going]
        runs[going] = further


def run_em(
    problem: Problem, starts: Parameters, warm_ups: Array | None = None, *, threads: int = 1
) -> Runs:
    """Run EM from each of a stack of starts."""
    first, *later = SETTINGS.censoring.steps_before_pushing
    if problem.data.scaling.limits is None or problem.max_iter <= first + 2 or not problem.tol:
        return _run(problem, starts, warm_ups, threads)
    runs = _run(replace(problem, max_iter=first), starts, warm_ups, threads)
    for most_steps in (*later, problem.max_iter):
        _go_on(problem, runs, most_steps, threads)
    return runs
