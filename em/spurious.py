"""Telling a real optimum from a spike on tied values or on a handful of rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from .climb import Problem
from .data import Data
from .forms import VARIABLE
from .jit import Array
from .passes import factors_of


@dataclass(frozen=True)
class Flaws:
    """For each optimum and component."""

    flat: Array  # in how many directions it is no wider than the data's recording step allows
    too_few: Array  # rows, to estimate its covariance
    thin: Array  # and small, as when a few rows happen to line up
    apart: Array  # whether its mean lies far outside every other component
    sizes: Array

    @property
    def any(self) -> Array:
        return ((self.flat > 0) | self.too_few | self.thin).any(axis=1)


def _on_coarse_value(data: Data, mixtures: Array) -> Array:
    found = np.zeros(mixtures.shape[:2], dtype=bool)
    for j, (values, steps) in data.coarse_values.items():
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, mixtures[..., -1, j])
        found |= 4 * mixtures[..., j, j] < steps[nearest] ** 2
    return found


def find_flaws(problem: Problem, mixtures: Array) -> Flaws:
    data, d, n_components = problem.data, problem.data.d, problem.n_components
    weights, means, covariances = mixtures[..., d, d], mixtures[..., d, :d], mixtures[..., :d, :d]
    rows = data.total / data.unit
    sizes = weights * rows
    eigenvalues = np.linalg.eigvalsh(covariances / np.outer(data.floor, data.floor))
    coarse = _on_coarse_value(data, mixtures)
    flat = np.maximum((eigenvalues < 1.001 + 1e-14 * eigenvalues[..., -1:]).sum(axis=-1), coarse)
    needed = problem.form.rows_per_component(d)
    small = sizes < 3 * needed + 2
    if not (small.any() or flat.any()):
        return Flaws(flat, small, small, small, sizes)
    roots = factors_of(np.ascontiguousarray(mixtures), False)[..., :d, :d]
    distance = np.square((means[:, None] - means[:, :, None]) @ roots.mT).sum(axis=-1)
    distance[:, *np.diag_indices(n_components)] = np.inf
    apart = (distance.min(axis=1) > chdtri(d, min(1e-4, 1e-2 / rows))) & ~coarse
    pooled = (weights[..., None, None] * covariances).sum(axis=1, keepdims=True)
    thin = np.linalg.eigvalsh(roots @ pooled @ roots.mT)[..., -1] > 100
    fewest = needed + 0.5 if VARIABLE in problem.form else 0.5
    if n_components > 1 and rows < 8 * n_components:
        # With so few rows, single rows as components shrink even a shared covariance to nothing.
        fewest = max(fewest, 2.5)
    return Flaws(flat, sizes < fewest, small & thin & ~apart, apart, sizes)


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


def judge(problem: Problem, mixtures: Array, likelihood: Array) -> tuple[Array, Array, Array]:
    """Which components are collapsed, which rest on a handful of rows, and which of those stray.

    A flat or thin component is a real group if its fit beats every flawless one decisively. A flat
    one must also stand apart from the others, or be a sizeable sheet.
    """
    data, flaws = problem.data, find_flaws(problem, mixtures)
    collapsed, handful = flaws.flat > 0, flaws.too_few | flaws.thin
    strays = flaws.too_few & flaws.apart & (flaws.sizes > 2.5)
    strays &= (collapsed <= flaws.too_few).all(axis=1, keepdims=True)
    if not flaws.any.any():
        return collapsed, handful, strays
    rows, clear = data.total / data.unit, ~flaws.any
    sheet = (flaws.flat < data.d) & (flaws.sizes >= max(10, 2 * data.d + 2, 0.05 * rows))
    doubtful = collapsed & ~flaws.apart
    plausible = ~(flaws.too_few | (doubtful & ~sheet)).any(axis=1)
    # Picking the few rows that line up best gains about log n for each of them.
    margin = max(10, problem.form.n_parameters(1, data.d) * np.log(rows) / 2)
    margins = margin + (flaws.thin * flaws.sizes).sum(axis=1) * np.log(rows)
    bars = likelihood[clear].max(initial=-np.inf) + margins * data.unit
    for s in np.flatnonzero(plausible & ~clear & (likelihood > bars)):
        if not clear.any() and (doubtful[s] | flaws.thin[s]).any():
            continue
        if (
            not doubtful[s].any()
            or _widened_likelihood(problem, mixtures[s], doubtful[s]) > bars[s]
        ):
            collapsed[s] = handful[s] = False
    return collapsed, handful, strays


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
        if rescaled[j, j] < 2 or j in data.coarse_values:
            tie = f"tied near {data.names[j]} = {means[k, j]:.4g}"
        else:
            along = ", ".join(data.names[i] for i in np.flatnonzero(loadings > 0.1))
            tie = f"that lie on a line or plane in {along}"
        causes.append(f"component {k} has collapsed onto about {rows:.0f} rows {tie}")
    return "; ".join(causes)
