"""Telling a real optimum from a spike on tied values or on a few rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ..core.arrays import Array
from ..core.forms import VARIABLE, Form
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..kernels.floor import raised_to_floor
from ..mixture.likelihood import moments_under
from ..mixture.parameters import Parameters
from ..mixture.specification import Specification
from .problem import Problem

_SETTINGS = SETTINGS.spurious


@dataclass(frozen=True)
class Symptoms:
    """What can be seen in a mixture alone. Each array is (mixture, component)."""

    sizes: Array  # in rows
    flat_directions: Array  # in how many it is no wider than the recording step allows
    too_few: Array  # rows, to estimate its covariance
    thin: Array  # and small, as when a few rows happen to line up
    apart: Array  # its mean lies far outside every other component

    @property
    def flawless(self) -> Array:
        """For each mixture."""
        return ~((self.flat_directions > 0) | self.too_few | self.thin).any(axis=1)


class Flaws(NamedTuple):
    """The verdict, once likelihoods have been weighed. Each array is (optimum, component)."""

    collapsed: Array  # it rests on the floor
    few_rows: Array  # it rests on too few rows
    outliers: Array  # those few rows lie far from all the others, and nothing else is wrong

    def at(self, index: Array | tuple[Array, Array]) -> "Flaws":
        return Flaws(self.collapsed[index], self.few_rows[index], self.outliers[index])


def _within_a_coarse_step(data: Observations, stack: Parameters) -> Array:
    """Where a column's step varies, the floor is too low to stop a spike on its coarse values."""
    found = np.zeros(stack.weights.shape, dtype=bool)
    for j, (values, steps) in data.varying_steps.items():
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, stack.means[..., j])
        least_sd = SETTINGS.resolution.floor_in_steps * steps[nearest]
        found |= stack.variances[..., j] < least_sd**2
    return found


def _fewest_rows(spec: Specification, n_rows: float) -> float:
    """Halves, because sizes are sums of memberships and lie near whole numbers."""
    fewest = spec.rows_per_component + 0.5 if VARIABLE in spec.form else 0.5
    sparse = n_rows < _SETTINGS.sparse_rows_per_component * spec.n_components
    return max(fewest, _SETTINGS.few_rows) if sparse and spec.n_components > 1 else fewest


def find_symptoms(problem: Problem, stack: Parameters) -> Symptoms:
    data, spec, n_rows = problem.data, problem.spec, problem.data.effective_rows
    weights, means, covariances = stack.components
    sizes = weights * n_rows
    against_floor = np.linalg.eigvalsh(covariances / np.outer(data.floor, data.floor))
    rounding = 1e-14 * against_floor[..., -1:]
    coarse = _within_a_coarse_step(data, stack)
    flat = np.maximum((against_floor < _SETTINGS.on_floor + rounding).sum(axis=-1), coarse)
    small = sizes < _SETTINGS.small_factor * spec.rows_per_component + _SETTINGS.small_offset
    if not (small.any() or flat.any()):
        none = np.zeros(sizes.shape, dtype=bool)
        return Symptoms(sizes, flat, too_few=none, thin=none, apart=none)

    roots = stack.precision_roots()
    # The squared distance of each mean (last axis) under each other component.
    distances = np.square((means[:, None] - means[:, :, None]) @ roots.mT).sum(axis=-1)
    distances[:, *np.diag_indices(spec.n_components)] = np.inf
    chance = min(_SETTINGS.apart_chance, _SETTINGS.apart_expected_rows / n_rows)
    apart = (distances.min(axis=1) > chdtri(spec.n_columns, chance)) & ~coarse
    pooled = (weights[..., None, None] * covariances).sum(axis=1, keepdims=True)
    narrow = np.linalg.eigvalsh(roots @ pooled @ roots.mT)[..., -1] > _SETTINGS.thin_ratio
    too_few = sizes < _fewest_rows(spec, n_rows)
    return Symptoms(sizes, flat, too_few, thin=small & narrow & ~apart, apart=apart)


def _widened_log_likelihood(data: Observations, mixture: Parameters, suspects: Array) -> float:
    """The likelihood once flat components are widened to half way to the next distinct value.

    A spike's density grows without bound as it narrows; this credits it only with what the
    spacing of the data can support.
    """
    full = Specification(mixture.spec.n_components, Form.named("full"), data.n_columns)
    widened = Parameters(full, mixture.vector.copy())
    for k in np.flatnonzero(suspects):
        distances = np.abs(data.glimpse - mixture.means[k])
        beyond_own_value = distances > np.fmin.reduce(distances) + data.floor / 2
        gap = np.where(beyond_own_value, distances, np.inf).min(axis=0)
        least_sd = np.maximum(np.where(np.isfinite(gap), gap / 2, 0), data.floor)
        widened.covariances[k] = raised_to_floor(mixture.covariances[k], least_sd)
    return moments_under(data, widened)[0]


def _real_despite_symptoms(
    problem: Problem, stack: Parameters, log_likelihood: Array, symptoms: Symptoms
) -> list[int]:
    """The mixtures whose flat or thin components are real groups.

    Such a mixture beats every flawless one decisively. A flat component must also stand apart from
    the others, or be sizeable and flat in only some directions.
    """
    data, d, n_rows = problem.data, problem.spec.n_columns, problem.data.effective_rows
    least_size = max(_SETTINGS.flat_group_rows, 2 * d + 2, _SETTINGS.flat_group_share * n_rows)
    flat_group = (symptoms.flat_directions < d) & (symptoms.sizes >= least_size)
    flat_among_others = (symptoms.flat_directions > 0) & ~symptoms.apart
    hopeless = (symptoms.too_few | (flat_among_others & ~flat_group)).any(axis=1)

    one_component = problem.spec.with_components(1).n_parameters
    margin = max(_SETTINGS.least_margin, one_component * np.log(n_rows) / 2)
    # Picking the few rows that line up best gains about log n for each of them.
    margins = margin + (symptoms.thin * symptoms.sizes).sum(axis=1) * np.log(n_rows)
    flawless = symptoms.flawless
    bars = log_likelihood[flawless].max(initial=-np.inf) + margins * data.unit_weight

    real = []
    for s in np.flatnonzero(~hopeless & ~flawless & (log_likelihood > bars)):
        needs_a_rival = (flat_among_others[s] | symptoms.thin[s]).any()
        if needs_a_rival and not flawless.any():
            continue
        suspects = flat_among_others[s]
        if suspects.any() and _widened_log_likelihood(data, stack[s], suspects) <= bars[s]:
            continue
        real.append(int(s))
    return real


def judge(problem: Problem, stack: Parameters, log_likelihood: Array) -> Flaws:
    symptoms = find_symptoms(problem, stack)
    collapsed, few_rows = symptoms.flat_directions > 0, symptoms.too_few | symptoms.thin
    collapsed_with_enough_rows = (collapsed & ~symptoms.too_few).any(axis=1, keepdims=True)
    far_cluster = symptoms.too_few & symptoms.apart & (symptoms.sizes > _SETTINGS.few_rows)
    if not symptoms.flawless.all():
        real = _real_despite_symptoms(problem, stack, log_likelihood, symptoms)
        collapsed[real] = few_rows[real] = False
    return Flaws(collapsed, few_rows, outliers=far_cluster & ~collapsed_with_enough_rows)


def _describe_collapse(data: Observations, mixture: Parameters, k: int) -> str:
    against_floor = mixture.covariances[k] / np.outer(data.floor, data.floor)
    loadings = np.abs(np.linalg.eigh(against_floor)[1][:, 0])
    j = loadings.argmax()
    if against_floor[j, j] < 2 or j in data.varying_steps:
        return f"tied near {data.names[j]} = {data.scaling.unstandardise(mixture.means[k])[j]:.4g}"
    along = ", ".join(data.names[i] for i in np.flatnonzero(loadings > 0.1))
    return f"that lie on a line or plane in {along}"


def describe(data: Observations, mixture: Parameters, collapsed: Array, few_rows: Array) -> str:
    """What is wrong with one optimum, in the user's terms."""
    causes, means = [], data.scaling.unstandardise(mixture.means)
    for k in np.flatnonzero(collapsed | few_rows).tolist():
        size = mixture.weights[k] * data.effective_rows
        if few_rows[k]:
            place = [f"{value:.4g}" for value in means[k, :4]]
            if data.n_columns > 4:
                place.append("...")
            causes.append(f"component {k} rests on only {size:.1f} rows near ({', '.join(place)})")
        else:
            where = _describe_collapse(data, mixture, k)
            causes.append(f"component {k} has collapsed onto about {size:.0f} rows {where}")
    return "; ".join(causes)
