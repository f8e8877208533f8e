"""One EM run, accelerated by SQUAREM (Varadhan and Roland 2008), as a state machine.

From a point p0, two plain steps give p1 and p2. With s = p1 - p0 and b = p2 - 2 p1 + p0, leap to

    p0 + 2 a s + a^2 b,     a = |s| / |b|

One more plain step restores the form and the floor, and is kept only if it beats p1.

The machine is fed one pass over the data at a time, at the point CURRENT. So the same code runs
inside a compiled loop on small tables, and from Python where a pass is shared among threads or a
cluster. Each phase says what CURRENT is:

    phase      CURRENT            what is done with its pass                      next phase
    OPENING    the start          a plain step, under the warm-up form if any     OPENING, AT_FIRST
    AT_FIRST   p0                 a plain step to p1                              AT_SECOND
    AT_SECOND  p1                 a plain step to p2; stop if converged; leap     LEAPT
                                  (or, with no leap, p2 becomes p0)               AT_FIRST
    LEAPT      the leap           a plain step                                    LANDED
    LANDED     the step after it  if it beats p1, it is p0: a plain step to p1    AT_SECOND
                                  (if not, p2 becomes p0)                         AT_FIRST

Plain steps shrink by a factor of about 1 - 1 / a, so about a times the last gain is still to come.
A run has converged when that is under the tolerance.
"""

import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from ..core.arrays import Array
from ..core.forms import IDENTITY, Form
from ..core.settings import SETTINGS
from .block import Rows, Workspace
from .compiler import Matrix, Stack, Vector, kernel, routine
from .components import factorise
from .decomposition import forget_axes
from .layout import ONE_NU, OWN_NU, TAIL, Layout, extra, matrices
from .linalg import copy
from .m_step import Scratch, maximise
from .passes import run_pass

_SETTINGS, _RETREATS = SETTINGS.squarem, SETTINGS.student.retreats

# The lines of a run's `points`: the one to evaluate next, p0, p1, p2, and CURRENT's factors.
CURRENT, FIRST, SECOND, THIRD, FACTORS = range(5)
N_POINTS = 5
RUNNING, CONVERGED, OUT_OF_STEPS, FAILED = range(4)
OPENING, AT_FIRST, AT_SECOND, LEAPT, LANDED = range(5)

RUN = np.dtype(
    [
        ("status", np.int64),
        ("phase", np.int64),
        ("n_steps", np.int64),
        ("log_likelihood", float),  # at the last plain point
        ("cycle_log_likelihood", float),  # at p1 of the last cycle
        ("longest_leap", float),
        ("slowness", float),
        ("retreats", np.int64),  # left for the last plain step, if it has lost likelihood
        ("warm_up_steps", np.int64),  # still to be taken, under the form below
        ("warm_up_volume", np.int64),
        ("warm_up_shape", np.int64),
        ("warm_up_orientation", np.int64),
    ]
)
Run = Annotated[Any, numba.from_dtype(RUN)]


class Rules(NamedTuple):
    layout: Layout
    form: Form
    floor: Vector
    tolerance: float  # on the total log-likelihood still to be gained
    max_steps: int
    accelerate: bool


@routine
def _leap_length(points: Matrix, layout: Layout) -> float:
    """a = |s| / |b|, with each parameter in units of its own standard error."""
    d = layout.n_columns
    step = bend = 0.0
    for k in range(layout.n_components):
        p0 = matrices(points[FIRST], layout)[k]
        p1 = matrices(points[SECOND], layout)[k]
        p2 = matrices(points[THIRD], layout)[k]
        weight = p1[d, d]
        for i in range(d + 1):
            for j in range(i + 1):
                if j == d:  # the weight
                    information = 1.0 / weight
                elif i == d:  # a mean
                    information = weight / p1[j, j]
                else:  # a covariance
                    information = weight / (p1[j, j] * p1[i, i])
                step += information * (p1[i, j] - p0[i, j]) ** 2
                bend += information * (p2[i, j] - 2.0 * p1[i, j] + p0[i, j]) ** 2
    # The tails 1 / nu have an information of a few for each row, and the noise is one more weight.
    for i in range(extra(layout, 0), points.shape[1]):
        t0, t1, t2 = points[FIRST, i], points[SECOND, i], points[THIRD, i]
        is_noise = i == extra(layout, layout.n_components)
        information = 1.0 / t1 if is_noise else 1.0 / layout.n_components
        step += information * (t1 - t0) ** 2
        bend += information * (t2 - 2.0 * t1 + t0) ** 2
    return math.sqrt(step / bend) if bend > 0.0 else 1.0


@routine
def _leap(points: Matrix, run: Run, length: float, layout: Layout, root: Matrix) -> bool:
    """Extrapolate to CURRENT, shortening the leap until it lands on a valid mixture."""
    if length >= run.longest_leap:
        length = run.longest_leap
        run.longest_leap *= _SETTINGS.growth
    while length > _SETTINGS.shortest_leap:
        for i in range(np.uint64(points.shape[1])):
            p0, p1, p2 = points[FIRST, i], points[SECOND, i], points[THIRD, i]
            points[CURRENT, i] = p0 + 2.0 * length * (p1 - p0) + length**2 * (p2 - 2.0 * p1 + p0)
        if factorise(points[CURRENT], layout, points[FACTORS], root):
            return True
        length = 0.5 * (1.0 + length)
    return False


@routine
def _close_cycle(run: Run, log_likelihood: float, length: float, tolerance: float) -> bool:
    """Record the log-likelihood at p1. True if the run has converged."""
    remembered = _SETTINGS.slowness_memory * run.slowness
    run.slowness = max(min(length, _SETTINGS.most_slowness), remembered, 1.0)
    rounding = _SETTINGS.rounding * abs(log_likelihood)
    to_come = (log_likelihood - run.log_likelihood - rounding) * run.slowness
    cycle_gain = log_likelihood - run.cycle_log_likelihood - rounding
    run.log_likelihood = run.cycle_log_likelihood = log_likelihood
    settled = cycle_gain <= tolerance or to_come <= _SETTINGS.negligible_share * tolerance
    return tolerance > 0.0 and to_come <= tolerance and settled


@routine
def _plain_step(
    points: Matrix, axes: Stack, run: Run, moments: Vector, rules: Rules, scratch: Scratch
) -> None:
    """An M step from CURRENT, whose result becomes CURRENT. The cycle's points are kept."""
    form = rules.form
    old, fallback, new = points[FIRST], points[FIRST], points[SECOND]
    if run.phase == OPENING:
        fallback = fallback[:0]  # a start need not be of the form
    elif run.phase == AT_SECOND:
        old, fallback, new = points[SECOND], points[SECOND], points[THIRD]
    elif run.phase == LEAPT:
        fallback, new = points[THIRD], points[CURRENT]  # p1 and p2 are needed if the leap fails
    if run.warm_up_steps > 0:
        orientation = IDENTITY if rules.layout.diagonal else run.warm_up_orientation
        form = Form(run.warm_up_volume, run.warm_up_shape, orientation)
    copy(points[CURRENT], old)
    maximise(moments, old, fallback, rules.layout, form, rules.floor, axes, scratch, new)
    copy(new, points[CURRENT])
    run.n_steps += 1
    # The likelihood at a start or a leap is no mark to hold the next step to.
    may_overshoot = rules.layout.tails in (OWN_NU, ONE_NU) and run.phase not in (OPENING, LEAPT)
    run.retreats = _RETREATS if may_overshoot else 0


@routine
def _retreat(points: Matrix, run: Run, log_likelihood: float, layout: Layout, root: Matrix) -> bool:
    """If the last plain step lost likelihood, take back half of its change in nu, or at last all.

    With nu as it was, the step is one of EM and cannot lose.
    """
    lost = log_likelihood < run.log_likelihood - _SETTINGS.rounding * abs(log_likelihood)
    if not (lost and run.phase in (AT_FIRST, AT_SECOND)):
        return False
    run.retreats -= 1
    before, kept = FIRST if run.phase == AT_SECOND else SECOND, 0.5 if run.retreats else 0.0
    for k in range(layout.n_components):
        at = extra(layout, k) + TAIL
        points[CURRENT, at] = points[before, at] + kept * (points[CURRENT, at] - points[before, at])
    return factorise(points[CURRENT], layout, points[FACTORS], root)


@routine
def _advance(
    points: Matrix,
    axes: Stack,
    run: Run,
    log_likelihood: float,
    moments: Vector,
    rules: Rules,
    scratch: Scratch,
) -> None:
    """Take the pass at CURRENT. Set the next CURRENT and its factors, or the run's status."""
    layout, out_of_steps = rules.layout, run.n_steps >= rules.max_steps
    if run.retreats > 0 and _retreat(points, run, log_likelihood, layout, scratch.root):
        return
    if run.phase == LANDED and not log_likelihood >= run.log_likelihood:
        run.retreats = _RETREATS if layout.tails in (OWN_NU, ONE_NU) else 0
        run.longest_leap = max(_SETTINGS.shrinkage * run.longest_leap, 1.0)
        run.phase = AT_FIRST
        copy(points[THIRD], points[CURRENT])
    elif run.phase == LEAPT and out_of_steps:
        run.status = OUT_OF_STEPS
        copy(points[SECOND], points[CURRENT])
    elif run.phase != LEAPT and (out_of_steps or not math.isfinite(log_likelihood)):
        run.status = OUT_OF_STEPS if math.isfinite(log_likelihood) else FAILED
        run.log_likelihood = log_likelihood
        return
    else:
        _plain_step(points, axes, run, moments, rules, scratch)
        if run.warm_up_steps > 0:
            run.warm_up_steps -= 1
            forget_axes(axes)
        elif run.phase == OPENING:
            run.phase = AT_FIRST
        elif run.phase == LEAPT:
            run.phase = LANDED
        elif run.phase == AT_SECOND:
            run.phase = AT_FIRST
            length = _leap_length(points, layout)
            if _close_cycle(run, log_likelihood, length, rules.tolerance):
                run.status = CONVERGED
                copy(points[SECOND], points[CURRENT])  # the last point whose likelihood is known
            elif rules.accelerate and _leap(points, run, length, layout, scratch.root):
                run.phase = LEAPT
                return
            else:
                copy(points[THIRD], points[CURRENT])
        else:
            run.phase = AT_SECOND
            run.log_likelihood = log_likelihood

    valid = factorise(points[CURRENT], layout, points[FACTORS], scratch.root)
    if not valid and run.phase == LANDED:
        run.phase = AT_FIRST
        copy(points[THIRD], points[CURRENT])
        valid = factorise(points[CURRENT], layout, points[FACTORS], scratch.root)
    if not valid:
        run.status = FAILED


@kernel
def advance_run(
    s: int,
    points: Array,
    axes: Array,
    runs: Array,
    log_likelihood: float,
    moments: Array,
    rules: Rules,
    scratch: Scratch,
) -> None:
    """Feed run s a pass that was made elsewhere."""
    _advance(points[s], axes[s], runs[s], log_likelihood, moments, rules, scratch)


@kernel
def advance_runs(
    rows: Rows,
    chosen: Array,
    points: Array,
    axes: Array,
    runs: Array,
    rules: Rules,
    n_passes: int,
    work: Workspace,
    moments: Array,
    scratch: Scratch,
) -> None:
    """Spend up to `n_passes` on the chosen runs, so that Python regains control in good time."""
    for s in chosen:
        while runs[s].status == RUNNING and n_passes > 0:
            factors = points[s, FACTORS]
            log_likelihood = run_pass(rows, 0, rows.length, factors, rules.layout, work, moments)
            _advance(points[s], axes[s], runs[s], log_likelihood, moments, rules, scratch)
            n_passes -= 1
