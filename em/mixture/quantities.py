"""The numbers that describe a mixture to a reader: weights, means, sds and correlations."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Array
from ..data.scaling import Scaling
from .parameters import Parameters
from .shown import shown
from .specification import Specification

if TYPE_CHECKING:
    import pandas as pd


def _correlated_pairs(spec: Specification) -> tuple[Array, Array]:
    return np.triu_indices(0 if spec.form.diagonal else spec.n_columns, 1)


def quantities(parameters: Parameters, scaling: Scaling) -> Array:
    """In the user's units, along the last axis, in the order of `quantity_table`."""
    weights, means, covariances = shown(parameters, scaling)
    sds = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1))
    i, j = _correlated_pairs(parameters.spec)
    correlations = covariances[..., i, j] / (sds[..., i] * sds[..., j])
    stack_shape = weights.shape[:-1]
    parts = [
        part.reshape(*stack_shape, math.prod(part.shape[len(stack_shape) :]))
        for part in (weights, means, sds, correlations)
    ]
    nu = parameters.nu[..., : parameters.spec.n_components if parameters.spec.n_nus else 0]
    return np.concatenate([*parts, nu, parameters.shared], axis=-1)


def comparable_quantities(parameters: Parameters, scaling: Scaling) -> Array:
    """For distances between fits. Each nu is -1 / nu, since a nu of 50 is as good as infinite."""
    values, end = quantities(parameters, scaling), -parameters.spec.parts.noise or None
    if parameters.spec.n_nus:
        values[..., :end][..., -parameters.spec.n_components :] = -1 / parameters.nu
    return values


def quantity_table(spec: Specification, names: list[str]) -> pd.DataFrame:
    """One line for each quantity, saying what it is."""
    import pandas as pd

    pairs = [f"{names[i]}, {names[j]}" for i, j in zip(*_correlated_pairs(spec), strict=True)]
    kinds = {"weight": [""], "mean": names, "sd": names, "correlation": pairs}
    kinds["nu"] = [""] if spec.n_nus else []
    lines = [
        (kind, k, feature)
        for kind, features in kinds.items()
        for k in range(spec.n_components)
        for feature in features
    ]
    lines += [("weight", -1, "")] * spec.parts.noise
    return pd.DataFrame(lines, columns=["parameter", "component", "feature"])
