"""One accelerated EM run as a state machine, fed one pass over the data at a time.

The same machine runs inside a compiled loop on small tables, and is driven from Python where a
pass is spread over threads or a cluster. The acceleration is SQUAREM (Varadhan and Roland 2008):
two plain steps, a leap along them, and one more plain step that is kept only if it gained.
"""

import math
from typing import NamedTuple

import numpy as np

from .blocks import Rows, Workspace
from .forms import IDENTITY, Form
from .jit import Array, Stack, Stacks, Vector, inner, kernel, routine
from .linalg import copy, factorise
from .maximise import Scratch, maximise
from .passes import sweep

# A run's mixtures: the one to evaluate next, the cycle's three plain points, and its factors.
CURRENT, FIRST, SECOND, THIRD, FACTORS = range(5)
# A run's numbers. The last four give a simpler form that a start may use for its first steps.
STATUS, STEPS, LIKELIHOOD, PHASE, LAST_CYCLE, REACH, SLOWNESS, WARM_STEPS, WARM_FORM = range(9)
N_NUMBERS = WARM_FORM + 3
RUNNING, CONVERGED, OUT_OF_STEPS, FAILED = range(4)
_OPENING, _AT_FIRST, _AT_SECOND, _LEAPT, _LANDED = range(5)


class Rules(NamedTuple):
    form: Form
    floor: Vector
    tolerance: float  # on the total log-likelihood still to be gained
    max_steps: int
    accelerate: bool


@inner
def _leap_length(points: Stacks) -> float:
    """|step| / |change of step|, each parameter in units of its own standard error."""
    d = points.shape[2] - 1
    step = bend = 0.0
    for k in range(points.shape[1]):
        a, b, c = points[FIRST, k], points[SECOND, k], points[THIRD, k]
        for i in range(d + 1):
            for j in range(i + 1):
                information = b[d, d] / (b[j, j] * (b[i, i] if i < d else 1.0))
                if j == d:
                    information = 1.0 / b[d, d]
                step += information * (b[i, j] - a[i, j]) ** 2
                bend += information * (c[i, j] - 2.0 * b[i, j] + a[i, j]) ** 2
    return math.sqrt(step / bend) if bend > 0.0 else 1.0


@inner
def _leap(points: Stacks, length: float, diagonal: bool, spare: Array) -> bool:
    """Extrapolate, shortening the leap until it lands on a valid mixture."""
    while length > 1.05:
        for i in range(points[CURRENT].size):
            a, b, c = points[FIRST].flat[i], points[SECOND].flat[i], points[THIRD].flat[i]
            points[CURRENT].flat[i] = a + 2.0 * length * (b - a) + length**2 * (c - 2.0 * b + a)
        if factorise(points[CURRENT], diagonal, points[FACTORS], spare):
            return True
        length = 0.5 * (1.0 + length)
    return False


@routine
def _advance(
    points: Stacks,
    axes: Stack,
    run: Vector,
    likelihood: float,
    moments: Stack,
    rules: Rules,
    work: Scratch,
) -> None:
    """Take the likelihood and moments at CURRENT; set the next CURRENT, or the run's status."""
    form, phase, spare = rules.form, int(run[PHASE]), work.square[0]
    diagonal = form.orientation == IDENTITY
    spent = run[STEPS] >= rules.max_steps
    follow = THIRD
    if phase == _LANDED and not likelihood >= run[LIKELIHOOD]:
        run[REACH], run[PHASE] = max(0.25 * run[REACH], 1.0), _AT_FIRST
    elif phase == _LEAPT and spent:
        run[STATUS], run[PHASE], follow = OUT_OF_STEPS, _AT_SECOND, SECOND
    elif phase != _LEAPT and (spent or not math.isfinite(likelihood)):
        run[STATUS] = OUT_OF_STEPS if math.isfinite(likelihood) else FAILED
        run[LIKELIHOOD] = likelihood
        return
    else:
        here = FIRST if phase != _AT_SECOND else SECOND
        copy(points[CURRENT], points[here])
        follow = here + 1
        previous = points[THIRD if phase == _LEAPT else here]
        if phase == _OPENING:
            previous = previous[:0]
        if run[WARM_STEPS] > 0:
            orientation = IDENTITY if diagonal else int(run[WARM_FORM + 2])
            form = Form(int(run[WARM_FORM]), int(run[WARM_FORM + 1]), orientation)
        if phase == _LEAPT:
            follow = CURRENT  # SECOND and THIRD must survive, in case the leap is refused
        maximise(moments, points[here], previous, form, rules.floor, axes, work, points[follow])
        run[STEPS] += 1
        if run[WARM_STEPS] > 0:
            run[WARM_STEPS] -= 1
            for j in range(axes.shape[1]):
                axes[0, 0, j] = 0.0
        elif phase == _OPENING:
            run[PHASE] = _AT_FIRST
        elif phase == _LEAPT:
            run[PHASE] = _LANDED
        elif phase != _AT_SECOND:
            run[PHASE], run[LIKELIHOOD] = _AT_SECOND, likelihood
        else:
            # Steps shrink by 1 - 1 / length each, so about gain * length is still to come.
            length = _leap_length(points)
            run[SLOWNESS] = max(min(length, 1e4), 0.8 * run[SLOWNESS], 1.0)
            rounding = 4e-15 * abs(likelihood)
            ahead = (likelihood - run[LIKELIHOOD] - rounding) * run[SLOWNESS]
            behind = likelihood - run[LAST_CYCLE] - rounding
            settled = behind <= rules.tolerance or ahead <= 1e-3 * rules.tolerance
            run[PHASE], run[LIKELIHOOD], run[LAST_CYCLE] = _AT_FIRST, likelihood, likelihood
            if rules.tolerance > 0.0 and ahead <= rules.tolerance and settled:
                run[STATUS], follow = CONVERGED, SECOND
            elif rules.accelerate:
                if length >= run[REACH]:
                    length = run[REACH]
                    run[REACH] *= 2.0
                if _leap(points, length, diagonal, spare):
                    run[PHASE] = _LEAPT
                    return
    if follow != CURRENT:
        copy(points[follow], points[CURRENT])
    if not factorise(points[CURRENT], diagonal, points[FACTORS], spare):
        if run[PHASE] == _LANDED:
            copy(points[THIRD], points[CURRENT])
            run[PHASE] = _AT_FIRST
            if factorise(points[CURRENT], diagonal, points[FACTORS], spare):
                return
        run[STATUS] = FAILED


@kernel
def advance(
    points: Array,
    axes: Array,
    run: Array,
    likelihood: float,
    moments: Array,
    rules: Rules,
    work: Scratch,
) -> None:
    _advance(points, axes, run, likelihood, moments, rules, work)


@kernel
def advance_runs(
    rows: Rows,
    chosen: Array,
    points: Array,
    axes: Array,
    runs: Array,
    rules: Rules,
    passes: int,
    blocks: Workspace,
    work: Scratch,
) -> None:
    """Spend up to `passes` passes on the chosen runs, so that Python regains control in time."""
    moments = np.zeros(points.shape[2:])
    diagonal = rules.form.orientation == IDENTITY
    for s in chosen:
        while runs[s, STATUS] == RUNNING and passes > 0:
            likelihood = sweep(rows, 0, rows.length, points[s, FACTORS], diagonal, blocks, moments)
            _advance(points[s], axes[s], runs[s], likelihood, moments, rules, work)
            passes -= 1


@kernel
def maximise_once(moments: Array, at: Array, rules: Rules, work: Scratch) -> Array:
    out, axes = np.zeros(at.shape), np.zeros(work.scatter.shape)
    maximise(moments, at, at[:0], rules.form, rules.floor, axes, work, out)
    return out
