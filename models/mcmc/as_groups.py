"""Draws as the groups of an ArviZ DataTree."""

from typing import Any

import numpy as np
import xarray as xr

from ...em.data.observations import Observations
from ...em.mixture.parameters import Parameters
from ..blocks.interface import COMPONENT, FEATURE, FEATURE_BIS, Variable
from .draws import Draws

SAMPLE = ("chain", "draw")
MIXTURE = "mixture"  # the group that holds a user's model's weights, means and covariances


def _coords(draws: Draws) -> dict[str, Any]:
    return {"chain": np.arange(draws.n_chains), "draw": np.arange(len(draws) // draws.n_chains)}


def status(caution: str) -> dict[str, Any]:
    return {"sample_dims": list(SAMPLE), "converged": int(not caution), "caution": caution}


def as_dataset(draws: Draws, variables: dict[str, Variable], names: list[str]) -> xr.Dataset:
    components = np.arange(draws.mixtures.spec.n_components)
    coords = {**_coords(draws), COMPONENT: components, FEATURE: names, FEATURE_BIS: names}
    arrays = {
        name: ((*SAMPLE, *variable.dims), draws.by_chain(variable.values))
        for name, variable in variables.items()
    }
    return xr.Dataset(arrays, coords)


def mixture_variables(draws: Draws, mixtures: Parameters, data: Observations) -> xr.Dataset:
    dims = COMPONENT, FEATURE, FEATURE_BIS
    shown = mixtures.in_user_units(data.scaling)._asdict()
    variables = {name: Variable(dims[: x.ndim - 1], x) for name, x in shown.items()}
    return as_dataset(draws, variables, data.names)


def record_groups(draws: Draws, data: Observations) -> dict[str, xr.Dataset]:
    """What the sampler and the relabelling did."""
    statistics = {"lp": draws.log_density + data.log_jacobian, **draws.statistics}
    by_draw = {name: (SAMPLE, draws.by_chain(values)) for name, values in statistics.items()}
    permutation = ((*SAMPLE, COMPONENT), draws.by_chain(draws.permutations))
    components = {**_coords(draws), COMPONENT: np.arange(draws.permutations.shape[1])}
    return {
        "sample_stats": xr.Dataset(by_draw, _coords(draws), draws.tuning),
        "relabelling": xr.Dataset({"permutation": permutation}, components),
    }
