"""Standard errors from the observed information, and normal intervals."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from ..core.arrays import Array
from ..core.errors import FitWarning, InputError
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..mixture.parameters import Parameters
from ..mixture.quantities import quantities, quantity_table
from ..mixture.undetermined import are_undetermined, undetermined
from .information import observed_information, variance_of_score


class _Link(NamedTuple):
    """A map onto the whole line, where a normal interval cannot cross a bound."""

    forward: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    back: Callable[[Array], Array]


_LINKS = {
    "weight": _Link(special.logit, lambda p: 1 / (p * (1 - p)), special.expit),
    "sd": _Link(np.log, lambda s: 1 / s, np.exp),
    "nu": _Link(np.log, lambda nu: 1 / nu, np.exp),
    "correlation": _Link(np.arctanh, lambda r: 1 / (1 - r * r), np.tanh),
}


def estimate_table(data: Observations, mixture: Parameters) -> pd.DataFrame:
    table = quantity_table(mixture.spec, data.names)
    return table.assign(estimate=quantities(mixture, data.scaling))


def _standard_errors(data: Observations, mixture: Parameters, threads: int) -> Array:
    """By the delta method. Under sampling weights they are sandwich errors."""
    information, tangents = observed_information(data, mixture, threads)
    step = SETTINGS.uncertainty.quantity_step
    # Without the centre, in which small differences would drown.
    scaling = data.scaling
    if scaling.transform is None:
        scaling = replace(scaling, centre=np.zeros(data.n_columns))
    ahead = quantities(mixture.with_vector(mixture.vector + step * tangents), scaling)
    behind = quantities(mixture.with_vector(mixture.vector - step * tangents), scaling)
    slopes = (ahead - behind) / (2 * step)
    if undetermined(data, mixture).any():  # so that what is flat does not spoil the rest
        curvatures, axes = np.linalg.eigh(information)
        least = SETTINGS.uncertainty.flat_ridge * data.unit_weight
        information = axes * np.maximum(np.abs(curvatures), least) @ axes.T
    try:
        root = np.linalg.cholesky(information / data.unit_weight)
    except np.linalg.LinAlgError:
        warnings.warn(
            "The observed information is singular: the fit rests on the floor or on a flat ridge. "
            "Use the bootstrap, or fewer components.",
            FitWarning,
            stacklevel=4,
        )
        return np.full(slopes.shape[1], np.nan)
    if data.sampling_weights:
        influence = linalg.cho_solve((root, True), slopes) / data.unit_weight
        filling = variance_of_score(data, mixture, tangents, threads)
        return np.sqrt((influence * (filling @ influence)).sum(axis=0))
    return np.linalg.norm(linalg.solve_triangular(root, slopes, lower=True), axis=0)


def information_table(
    data: Observations, mixture: Parameters, level: float, threads: int
) -> pd.DataFrame:
    n_parameters, limit = mixture.spec.n_parameters, SETTINGS.limits.information_parameters
    if n_parameters > limit:
        raise InputError(
            f"The model has {n_parameters} parameters, and the observed information is limited to "
            f'{limit}. Use method="bootstrap".'
        )
    table, errors = estimate_table(data, mixture), _standard_errors(data, mixture, threads)
    estimate, kinds = table["estimate"].to_numpy(), table["parameter"].to_numpy()
    offsets = np.outer([-1, 1], special.ndtri((1 + level) / 2) * errors)
    ends = estimate + offsets
    for kind, link in _LINKS.items():
        own = (kinds == kind) & (errors > 0)
        linked = link.forward(estimate[own]) + offsets[:, own] * link.slope(estimate[own])
        ends[:, own] = link.back(linked)
    table = table.assign(se=errors, lower=ends[0], upper=ends[1])
    table.loc[are_undetermined(data, mixture), ["estimate", "se", "lower", "upper"]] = np.nan
    return table
