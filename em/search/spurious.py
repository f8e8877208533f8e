"""Telling a real optimum from a spike on tied values or on a few rows.

The likelihood has no upper bound: a component can always gain by narrowing onto rows that happen to
line up. An integrated likelihood does not reward that, because a narrow component must be placed
and turned just so, and the prior gives that little chance. So optima are judged by a *penalised*
log-likelihood, which charges each narrow component that price and leaves the others alone.

Take a component's sds along its axes, relative to the pooled covariance. A direction is narrow if
that ratio t is under a tenth; for the others let t = 1. With means and axes uniform, and log sds
nearly so, the log of the posterior's share of the prior falls by

    price = sum_j log(1 / t_j)  +  sum_{i<j} |log(t_i / t_j)|  +  a constant for each t_j < 1

for its mean, its axes and its sds. A component need not pay more than it would lose by being
widened to t = 1. One that lies on tied values is first widened to half way to the next value.

An optimum is spurious if a narrow component, having paid, explains no more than the mixture does
without it; or if the optimum leads only by what it has not paid for.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.forms import VARIABLE
from ..core.settings import SETTINGS
from ..core.wording import counted
from ..data.observations import Observations
from ..data.passes import as_rows
from ..kernels.floor import raised_to_floor
from ..mixture.likelihood import evaluate_rows, log_densities
from ..mixture.parameters import Parameters
from ..mixture.shown import shown
from ..mixture.specification import Specification
from .problem import Problem
from .runs import run_em

_SETTINGS = SETTINGS.spurious
_NEXT_TO_NOTHING = 1e-14


class Assessment(NamedTuple):
    """What can be said of each optimum alone. Each array is (optimum, component)."""

    on_floor: Array  # in some direction it is no wider than the recording step allows
    too_few: Array  # rows, for its covariance to exist
    penalty: Array  # in log-likelihood
    redundant: Array  # it is narrow, and after its penalty the mixture does as well without it

    def at(self, index: Array | tuple[Array, Array]) -> Assessment:
        return Assessment(*(values[index] for values in self))

    @classmethod
    def join(cls, parts: list[Assessment]) -> Assessment:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _on_floor(data: Observations, stack: Parameters) -> Array:
    against_floor = np.linalg.eigvalsh(stack.covariances / np.outer(data.floor, data.floor))
    rounding = 1e-14 * against_floor[..., -1]
    found = against_floor[..., 0] < _SETTINGS.on_floor + rounding
    # Where a column's step varies, the floor is too low to stop a spike on its coarse values.
    for j, (values, steps) in data.varying_steps.items():
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, stack.means[..., j])
        found |= (
            stack.variances[..., j] < (SETTINGS.resolution.floor_in_steps * steps[nearest]) ** 2
        )
    return found


def _fewest_rows(spec: Specification, n_rows: float) -> float:
    """Halves, because sizes are sums of memberships and lie near whole numbers."""
    can_narrow = VARIABLE in spec.form or spec.parts.noise
    fewest = spec.rows_per_component + 0.5 if can_narrow else 0.5
    sparse = n_rows < _SETTINGS.sparse_rows_per_component * spec.n_components
    return max(fewest, _SETTINGS.few_rows) if sparse and not spec.is_single else fewest


def has_too_few_rows(problem: Problem, stack: Parameters) -> Array:
    """(mixture, component)"""
    n_rows = problem.data.effective_rows
    return stack.shares * n_rows < _fewest_rows(problem.spec, n_rows)


def _widened_to_spacing(data: Observations, mean: Array, covariance: Array) -> Array:
    """To half way to the next distinct value of each column: all that the data can vouch for."""
    distances = np.abs(data.glimpse - mean)
    beyond_own_value = distances > np.fmin.reduce(distances) + data.floor / 2
    gap = np.where(beyond_own_value, distances, np.inf).min(axis=0)
    return raised_to_floor(
        covariance, np.maximum(np.where(np.isfinite(gap), gap / 2, 0), data.floor)
    )


def _pooled(stack: Parameters) -> Array:
    """Each mixture's average covariance. Noise counts as being as wide as the table."""
    of_noise = stack.noise_weight[:, None, None] * np.eye(stack.spec.n_columns)
    return np.einsum("sk,skij->sij", stack.shares, stack.covariances) + of_noise


def _narrowness(
    spec: Specification, covariances: Array, pooled_roots: Array
) -> tuple[Array, Array]:
    """The price of each covariance, and the same covariance with its narrow directions widened."""
    whitening = np.linalg.inv(pooled_roots)
    variances, axes = np.linalg.eigh(whitening @ covariances @ whitening.mT)
    narrow = variances < _SETTINGS.narrow**2
    logs = np.where(narrow, -np.log(np.maximum(variances, 1e-300)) / 2, 0.0)
    price = logs.sum(axis=1) + _SETTINGS.price_of_an_sd * narrow.sum(axis=1)
    has_own_axes = spec.form.orientation == VARIABLE or spec.n_components == 1
    if has_own_axes and not spec.form.diagonal:
        price += np.abs(logs[:, :, None] - logs[:, None]).sum(axis=(1, 2)) / 2
    axes = pooled_roots @ axes
    return price, axes * np.where(narrow, 1.0, variances)[:, None] @ axes.mT


def _log_likelihood_with(
    problem: Problem, stack: Parameters, k: Array, covariances: Array
) -> Array:
    """Of each mixture, once its component k has this covariance."""
    changed = stack.copy()
    changed.covariances[np.arange(len(stack)), k] = covariances
    return run_em(replace(problem, max_iter=0), changed).log_likelihood


def noise_alone(problem: Problem, stack: Parameters) -> tuple[Parameters, Array]:
    """Each mixture and its log-likelihood, once the noise has taken every row."""
    emptied = stack.copy()
    emptied.shared[...] = 1 - _NEXT_TO_NOTHING
    return emptied, run_em(replace(problem, max_iter=0), emptied).log_likelihood


def _without(problem: Problem, stack: Parameters, k: Array) -> tuple[Parameters, Array]:
    """Each mixture and its log-likelihood, once the others have taken over component k's rows."""
    if problem.spec.n_components == 1:
        return noise_alone(problem, stack)
    others = np.arange(problem.spec.n_components - 1)
    fewer = stack.take_components(others + (others >= k[:, None])).normalised()
    brief = replace(problem, spec=fewer.spec, max_iter=_SETTINGS.takeover_steps, accelerate=False)
    runs = run_em(brief, fewer)
    return runs.parameters, runs.log_likelihood


def _gain_from_repeats(data: Observations, mixture: Parameters, k: int, fewer: Parameters) -> float:
    """What component k gains from second and later copies of its rows.

    Ties are what is under suspicion in a component on the floor, so they cannot vouch for it.
    """
    repeated = np.flatnonzero(data.weight_of_repeats)
    if not len(repeated):
        return 0.0
    rows = as_rows(data.values[repeated], None, data.scaling, data.incomplete)
    chunks = list(evaluate_rows(rows, mixture[None]))
    own = np.concatenate([chunk.membership[0, k] for chunk in chunks])
    gains = np.concatenate([chunk.log_density[0] for chunk in chunks]) - log_densities(rows, fewer)
    return float(data.weight_of_repeats[repeated] * own @ np.maximum(gains, 0))


def _weigh_suspects(
    problem: Problem, stack: Parameters, log_likelihood: Array, k: Array, on_floor: Array
) -> tuple[Array, Array]:
    """For component k of each mixture: its penalty, and whether it is then redundant."""
    data, spec, each = problem.data, problem.spec, np.arange(len(stack))
    unit, vouched_for = data.unit_weight, stack.copy()
    for s in np.flatnonzero(on_floor):
        own = stack[s].components.at(k[s])
        vouched_for.covariances[s, k[s]] = _widened_to_spacing(data, own.means, own.covariances)
    covariances = vouched_for.covariances[each, k]
    price, widened = _narrowness(spec, covariances, np.linalg.cholesky(_pooled(vouched_for)))
    as_narrow = _log_likelihood_with(problem, stack, k, covariances) - price * unit
    penalised = np.maximum(as_narrow, _log_likelihood_with(problem, stack, k, widened))

    fewer, without = _without(problem, stack, k)
    gain = penalised - without
    for s in np.flatnonzero(on_floor):
        gain[s] -= _gain_from_repeats(data, vouched_for[s], k[s], fewer[s])
    # Schwarz's price for a component of this size, and for how small a share of the rows that is.
    n_own = spec.n_parameters - (fewer.spec.n_parameters if spec.n_components > 1 else 0)
    sizes = np.maximum(stack.shares[each, k] * data.effective_rows, 1)
    price_of_being = n_own / 2 * np.log(sizes) + np.log(data.effective_rows / sizes)
    return np.maximum(log_likelihood - penalised, 0), ~(gain > price_of_being * unit)


def assess(problem: Problem, stack: Parameters, log_likelihood: Array) -> Assessment:
    data, spec = problem.data, problem.spec
    sizes, on_floor = stack.shares * data.effective_rows, _on_floor(data, stack)
    too_few = has_too_few_rows(problem, stack)
    found = Assessment(on_floor, too_few, np.zeros(sizes.shape), np.zeros(sizes.shape, dtype=bool))
    if spec.is_single:
        return found
    roots = stack.precision_roots()
    pooled = _pooled(stack)[:, None]
    narrow = np.linalg.eigvalsh(roots @ pooled @ roots.mT)[..., -1] > _SETTINGS.narrow**-2
    if not data.incomplete:  # with gaps, even a large component may have few rows that count
        narrow &= sizes < _SETTINGS.ample_rows * spec.with_components(1).n_parameters
    suspects = (narrow | on_floor) & ~too_few.any(axis=1, keepdims=True)
    s, k = np.nonzero(suspects)
    if len(s):
        weighed = _weigh_suspects(problem, stack[s], log_likelihood[s], k, on_floor[s, k])
        found.penalty[s, k], found.redundant[s, k] = weighed
    return found


def culprits(assessment: Assessment, log_likelihood: Array, unit_weight: float) -> Array:
    """The components, (optimum, component), that make their optimum spurious."""
    found = assessment.too_few | assessment.redundant
    sound = ~found.any(axis=1)
    if not sound.any():
        return found
    penalised = log_likelihood - assessment.penalty.sum(axis=1)
    tenable = sound & (penalised >= penalised[sound].max() - _SETTINGS.decisive * unit_weight)
    leads_unfairly = np.flatnonzero(sound & (log_likelihood > log_likelihood[tenable].max()))
    found[leads_unfairly, assessment.penalty[leads_unfairly].argmax(axis=1)] = True
    return found


def with_usual_shape(stack: Parameters, chosen: Array) -> Parameters:
    """The chosen components, (mixture, component), take the pooled covariance of the others.

    A spike on rows that line up then loses its lead. One on rows that lie far out keeps it.
    """
    weights = np.where(chosen, 1e-300, stack.weights)
    shares = weights / weights.sum(axis=1, keepdims=True)
    pooled = np.einsum("sk,skij->sij", shares, stack.covariances)
    changed = stack.copy()
    changed.covariances[chosen] = pooled[np.nonzero(chosen)[0]]
    return changed


def _describe_collapse(data: Observations, mixture: Parameters, k: int) -> str:
    against_floor = mixture.covariances[k] / np.outer(data.floor, data.floor)
    loadings = np.abs(np.linalg.eigh(against_floor)[1][:, 0])
    j = loadings.argmax()
    if against_floor[j, j] < 2 or j in data.varying_steps:
        if np.nanmin(np.abs(data.glimpse[:, j] - mixture.means[k, j])) > data.floor[j] / 2:
            return f"in which {data.names[j]} takes only a few neighbouring values"
        return f"tied near {data.names[j]} = {shown(mixture, data.scaling).means[k, j]:.4g}"
    along = ", ".join(data.names[i] for i in np.flatnonzero(loadings > 0.1))
    return f"that lie on a line or plane in {along}"


def describe(data: Observations, mixture: Parameters, collapsed: Array, few_rows: Array) -> str:
    """What is wrong with one optimum, in the user's terms."""
    causes, means = [], shown(mixture, data.scaling).means
    fewest = _fewest_rows(mixture.spec, data.effective_rows)
    for k in np.flatnonzero(collapsed | few_rows).tolist():
        size = mixture.shares[k] * data.effective_rows
        if few_rows[k]:
            place = [f"{value:.4g}" for value in means[k, :4]]
            if data.n_columns > 4:
                place.append("...")
            why = "too few for its covariance" if size < fewest else "which happen to line up"
            rows = f"only {counted(round(size), 'row')} near ({', '.join(place)}), {why}"
            causes.append(f"component {k} rests on {rows if size > 0.5 else 'no row'}")
        else:
            where = _describe_collapse(data, mixture, k)
            causes.append(f"component {k} has collapsed onto about {size:.0f} rows {where}")
    return "; ".join(causes)
