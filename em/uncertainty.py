"""Standard errors and intervals for an EM fit."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, special

from .climb import Problem, climb
from .errors import FitWarning, InputError
from .information import probe
from .jit import Array
from .quantities import match_components, quantities, quantity_table
from .spurious import find_flaws
from .threads import spread

MAX_INFORMATION_PARAMETERS = 4000
# Normal intervals are drawn on a scale with no bounds: (to it, its slope, back).
_SCALES = {
    "weight": (special.logit, lambda p: 1 / (p * (1 - p)), special.expit),
    "sd": (np.log, lambda s: 1 / s, np.exp),
    "correlation": (np.arctanh, lambda r: 1 / (1 - r * r), np.tanh),
}


def _quantities(problem: Problem, mixtures: Array) -> Array:
    return quantities(*problem.data.scaling.unpack(mixtures), problem.form.diagonal)


def _table(problem: Problem, mixture: Array, se: Array, lower: Array, upper: Array) -> pd.DataFrame:
    table = quantity_table(problem.data.names, problem.n_components, problem.form.diagonal)
    return table.assign(estimate=_quantities(problem, mixture), se=se, lower=lower, upper=upper)


def information_table(problem: Problem, mixture: Array, level: float) -> pd.DataFrame:
    data, diagonal = problem.data, problem.form.diagonal
    if (
        size := problem.form.n_parameters(problem.n_components, data.d)
    ) > MAX_INFORMATION_PARAMETERS:
        raise InputError(
            f"The model has {size} parameters, and the observed information is limited to "
            f'{MAX_INFORMATION_PARAMETERS}. Use method="bootstrap".'
        )
    information, tangents = probe(problem, mixture)
    unshifted = replace(data.scaling, shift=np.zeros(data.d))  # differences would drown in it
    ahead, behind = (
        quantities(*unshifted.unpack(mixture + step * tangents), diagonal) for step in (1e-5, -1e-5)
    )
    try:
        root = np.linalg.cholesky(information / data.unit)
        se = np.linalg.norm(
            linalg.solve_triangular(root, (ahead - behind) / 2e-5, lower=True), axis=0
        )
    except np.linalg.LinAlgError:
        se = np.full(ahead.shape[1], np.nan)
        warnings.warn(
            "The observed information is singular: the fit rests on the floor or on a flat ridge. "
            "Use the bootstrap, or fewer components.",
            FitWarning,
            stacklevel=3,
        )
    estimate, reach = _quantities(problem, mixture), special.ndtri((1 + level) / 2) * se
    limits = np.array([estimate - reach, estimate + reach])
    kinds = quantity_table(data.names, problem.n_components, diagonal)["parameter"].to_numpy()
    for kind, (forward, slope, back) in _SCALES.items():
        own = (kinds == kind) & (se > 0)
        limits[:, own] = back(
            forward(estimate[own]) + [[-1], [1]] * reach[own] * slope(estimate[own])
        )
    return _table(problem, mixture, se, *limits)


def _refit(problem: Problem, starts: Array, seeds: Array) -> Array:
    """For each resample, the best fit from the starts, matched to the first of them."""
    data, fits = problem.data, []
    for seed in seeds:
        rng, rows = np.random.default_rng(seed), round(data.total / data.unit)
        if data.weights is None:
            counts = np.bincount(rng.integers(rows, size=rows), minlength=rows)
        else:
            counts = rng.multinomial(rows, data.weights / data.total)
        resample = replace(problem, data=replace(data, weights=counts * data.unit))
        found = climb(resample, starts)
        usable = np.isfinite(found.likelihood)
        if usable.sum() > 1:
            proper = ~find_flaws(resample, found.mixtures[usable]).any
            usable[usable] = proper if proper.any() else True
        if usable.any():
            best = found.mixtures[usable][found.likelihood[usable].argmax()]
            fits.append(best[match_components(starts[0], best)])
    return np.array(fits).reshape(-1, *starts.shape[1:])


def bootstrap_table(
    problem: Problem, starts: Array, level: float, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Each resample is refitted from the fit and its rivals, so that it may change optimum."""
    # A thousandth of a standard error is close enough for a resample.
    tol = max(problem.tol, 1e-4 * problem.data.unit / problem.data.total)
    single = replace(problem, threads=1, tol=tol, max_iter=min(problem.max_iter, 1000))
    batches = np.array_split(rng.integers(2**63, size=count), min(count, 50))
    threads = problem.threads if problem.cost > 2e-5 else 1
    fits = np.concatenate(spread(_refit, [(single, starts, seeds) for seeds in batches], threads))
    values = _quantities(problem, fits)
    limits = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return _table(problem, starts[0], values.std(axis=0, ddof=1), *limits)
