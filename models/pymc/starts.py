"""From mixtures to points of a PyMC model, whatever its variables are."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import least_squares, minimize

from ...em.core.arrays import Array
from ...em.mixture.parameters import Components
from ..core.settings import SETTINGS
from .compiled import CompiledModel

_SETTINGS = SETTINGS.model_starts


class Start(NamedTuple):
    point: Array
    height: float  # its log density
    units: Array  # a step in each coordinate that changes the mixture markedly


def _features(mixture: Components, sds: Array) -> Array:
    """Free of units, given each component's rough sds."""
    weights, means, covariances = mixture
    own_sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    correlations = covariances / own_sds[:, :, None] / own_sds[:, None]
    below = correlations[:, *np.tril_indices(means.shape[1], -1)]
    parts = np.log(weights), means / sds, np.log(own_sds), np.arctanh(below)
    return np.concatenate([part.ravel() for part in parts])


def _with_hyperparameters_fitted(compiled: CompiledModel, point: Array, free: Array) -> Array:
    """Uphill along the directions that leave the mixture as it is."""

    def cost(steps: Array) -> tuple[float, Array]:
        moved = point + free @ steps
        return -compiled.log_density(moved), -compiled.gradient(moved) @ free

    if not free.shape[1] or compiled.log_density(point) == -np.inf:
        return point
    options = {"maxiter": _SETTINGS.hyperparameter_steps}
    steps = minimize(cost, np.zeros(free.shape[1]), jac=True, method="L-BFGS-B", options=options).x
    return point + free @ steps


@np.errstate(all="ignore")
def start_at(compiled: CompiledModel, mixture: Components) -> Start:
    """The point whose mixture is closest to this one."""
    sds = np.sqrt(mixture.covariances.diagonal(axis1=1, axis2=2))
    wanted = _features(mixture, sds)
    padding = np.zeros(compiled.size)  # MINPACK wants as many equations as unknowns

    def misses(point: Array) -> Array:
        found = _features(compiled.mixture_at(point), sds) - wanted
        return np.append(np.nan_to_num(found, nan=1e10, posinf=1e10, neginf=-1e10), padding)

    most = _SETTINGS.matching_rounds
    fit = least_squares(misses, compiled.initial_point, method="lm", xtol=1e-6, max_nfev=most)
    slopes = np.linalg.norm(fit.jac, axis=0)
    units = 1 / np.where(slopes > 0, slopes, 1.0)
    free = units[:, None] * null_space(fit.jac * units, rcond=1e-5)
    point = _with_hyperparameters_fitted(compiled, fit.x, free)
    return Start(point, compiled.log_density(point), units)


def density_gap(compiled: CompiledModel) -> float:
    """A start that trails by more than this is in no mode that could hold mass."""
    return _SETTINGS.density_gap + compiled.size / 2


def in_each_likely_labelling(
    compiled: CompiledModel, mixture: Components
) -> tuple[list[Start], bool]:
    """For a prior that tells the labels apart. Also whether all such labellings were tried.

    Pairs of labels are swapped, always in the likeliest labelling that has not had its turn.
    """
    labels = tuple(range(len(mixture.weights)))
    found, waiting = {labels: start_at(compiled, mixture)}, {labels}
    while waiting and len(found) < _SETTINGS.most_labellings:
        order = max(sorted(waiting), key=lambda each: found[each].height)
        if found[order].height < max(s.height for s in found.values()) - _SETTINGS.density_gap:
            waiting.clear()
            break
        waiting.remove(order)
        for i, j in itertools.combinations(labels, 2):
            swapped = list(order)
            swapped[i], swapped[j] = order[j], order[i]
            if tuple(swapped) not in found:
                found[tuple(swapped)] = start_at(compiled, mixture.at(swapped))
                waiting.add(tuple(swapped))
    lowest = max(start.height for start in found.values()) - _SETTINGS.density_gap
    return [start for start in found.values() if start.height >= lowest], not waiting


def covariance_from_curvature(compiled: CompiledModel, start: Start) -> Array:
    """A first guess at the posterior's covariance near a start, which need not be at a peak."""
    step, units = SETTINGS.nuts.difference_step, start.units
    here = compiled.gradient(start.point).copy()
    changes = [here - compiled.gradient(start.point + offset) for offset in step * np.diag(units)]
    curvature = np.nan_to_num(np.array(changes) / (step * units[:, None]))
    own = np.abs(curvature.diagonal())
    sds = np.where(own > 0, 1 / np.sqrt(own + 1e-300), units)
    values, axes = np.linalg.eigh((curvature + curvature.T) / 2 * np.outer(sds, sds))
    axes *= sds[:, None]
    return axes / np.maximum(np.abs(values), SETTINGS.nuts.least_curvature) @ axes.T
