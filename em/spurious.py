"""Telling a real optimum from a spike on tied values or on a handful of rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from .climb import Problem
from .forms import VARIABLE
from .jit import Array
from .passes import factors_of


@dataclass(frozen=True)
class Flaws:
    """For each optimum and component."""

    flat: Array  # in how many directions the covariance rests on the floor
    handful: Array
    apart: Array  # whether its mean lies far outside every other component
    sizes: Array


def _relative_eigenvalues(covariances: Array, floor: Array) -> Array:
    return np.linalg.eigvalsh(covariances / np.outer(floor, floor))


def find_flaws(problem: Problem, mixtures: Array) -> Flaws:
    data, d = problem.data, problem.data.d
    weights, means = mixtures[..., d, d], mixtures[..., d, :d]
    sizes = weights * (data.total / data.unit)
    eigenvalues = _relative_eigenvalues(mixtures[..., :d, :d], data.floor)
    flat = (eigenvalues < 1.001 + 1e-14 * eigenvalues[..., -1:]).sum(axis=-1)
    needed = problem.form.rows_per_component(d)
    small = sizes < 3 * needed + 2
    if not (small.any() or flat.any()):
        return Flaws(flat, small, small, sizes)
    roots = factors_of(np.ascontiguousarray(mixtures), False)[..., :d, :d]
    offsets = means[:, None] - means[:, :, None]
    distance = np.square(offsets @ np.swapaxes(roots, -1, -2)).sum(axis=-1)
    distance[:, *np.diag_indices(problem.n_components)] = np.inf
    apart = distance.min(axis=1) > chdtri(d, 1e-4)
    # A few rows that happen to line up make a component far thinner than the others.
    pooled = (weights[..., None, None] * mixtures[..., :d, :d]).sum(axis=1, keepdims=True)
    thin = np.linalg.eigvalsh(roots @ pooled @ np.swapaxes(roots, -1, -2))[..., -1] > 100
    fewest = needed + 0.5 if VARIABLE in problem.form else 0.5
    return Flaws(flat, (sizes < fewest) | (small & thin & ~apart), apart, sizes)


def _widened_likelihood(problem: Problem, mixture: Array, suspects: Array) -> float:
    """The likelihood once flat components are widened to half way to the next distinct value.

    A spike's density grows without bound as it narrows; this credits it only with what the
    spacing of the data can support.
    """
    mixture, data = mixture.copy(), problem.data
    for k in np.flatnonzero(suspects):
        distance = np.abs(data.survey - mixture[k, -1, :-1])
        beyond = distance > np.fmin.reduce(distance) + data.floor / 2
        gap = np.where(beyond, distance, np.inf).min(axis=0)
        gap = np.maximum(np.where(np.isfinite(gap), gap / 2, 0), data.floor)
        values, vectors = np.linalg.eigh(mixture[k, :-1, :-1] / np.outer(gap, gap))
        mixture[k, :-1, :-1] = (vectors * np.maximum(values, 1)) @ vectors.T * np.outer(gap, gap)
    return data.moments(factors_of(mixture[None], False)[0], False, problem.threads)[0]


def judge(problem: Problem, mixtures: Array, likelihood: Array) -> tuple[Array, Array]:
    """Which components of each optimum are collapsed, and which rest on a handful of rows.

    A component on the floor is a real group, not a collapse, if it stands apart from the others
    or is a sizeable sheet, and the fit beats every fit that is clear of the floor decisively.
    """
    data, flaws = problem.data, find_flaws(problem, mixtures)
    collapsed = flaws.flat > 0
    if not collapsed.any():
        return collapsed, flaws.handful
    rows = data.total / data.unit
    sheet = (flaws.flat < data.d) & (flaws.sizes >= max(10, 2 * data.d + 2, 0.05 * rows))
    doubtful = collapsed & ~flaws.apart
    plausible = ~(flaws.handful | (doubtful & ~sheet)).any(axis=1)
    clear = plausible & ~collapsed.any(axis=1)
    margin = max(10, problem.form.n_parameters(1, data.d) * np.log(rows) / 2) * data.unit
    bar = likelihood[clear].max(initial=-np.inf) + margin
    for s in np.flatnonzero(plausible & ~clear & (likelihood > bar)):
        if not doubtful[s].any() or (
            clear.any() and _widened_likelihood(problem, mixtures[s], doubtful[s]) > bar
        ):
            collapsed[s] = False
    return collapsed, flaws.handful


def describe(problem: Problem, mixture: Array, collapsed: Array, handful: Array) -> str:
    """What is wrong with one optimum, in the user's terms."""
    data, causes = problem.data, []
    _, means, _ = data.scaling.unpack(mixture)
    for k in np.flatnonzero(collapsed | handful):
        rows = mixture[k, -1, -1] * data.total / data.unit
        if handful[k]:
            place = ", ".join(f"{value:.4g}" for value in means[k, :4]) + ", ..." * (data.d > 4)
            causes.append(f"component {k} rests on only {rows:.1f} rows near ({place})")
            continue
        rescaled = mixture[k, :-1, :-1] / np.outer(data.floor, data.floor)
        loadings = np.abs(np.linalg.eigh(rescaled)[1][:, 0])
        j = loadings.argmax()
        if rescaled[j, j] < 2:
            tie = f"tied near {data.names[j]} = {means[k, j]:.4g}"
        else:
            along = ", ".join(data.names[i] for i in np.flatnonzero(loadings > 0.1))
            tie = f"that lie on a line or plane in {along}"
        causes.append(f"component {k} has collapsed onto about {rows:.0f} rows {tie}")
    return "; ".join(causes)
