"""Draws as an ArviZ DataTree whose variables are those of the PyMC model, and back."""

import numpy as np
import xarray as xr

from ..blocks.interface import COMPONENT, FEATURE, FEATURE_BIS, Unknowns
from ..core.settings import SETTINGS
from ..mcmc.draws import Draws
from ..posterior.target import Target

_SAMPLE = ("chain", "draw")


def to_tree(target: Target, draws: Draws, caution: str) -> xr.DataTree:
    data = target.data
    index = {"chain": np.arange(draws.n_chains), "draw": np.arange(len(draws) // draws.n_chains)}
    components = {**index, COMPONENT: np.arange(target.spec.n_components)}
    coords = {**components, FEATURE: data.names, FEATURE_BIS: data.names}

    def posterior(unknowns: Unknowns) -> xr.Dataset:
        arrays = {
            name: ((*_SAMPLE, *variable.dims), draws.by_chain(variable.values))
            for name, variable in target.variables(unknowns).items()
        }
        attrs = {"sample_dims": list(_SAMPLE), "converged": int(not caution), "caution": caution}
        return xr.Dataset(arrays, coords, attrs)

    statistics = {"lp": draws.log_density + data.log_jacobian, **draws.statistics}
    by_draw = {name: (_SAMPLE, draws.by_chain(values)) for name, values in statistics.items()}
    permutation = ((*_SAMPLE, COMPONENT), draws.by_chain(draws.permutations))
    groups = {
        "posterior": posterior(draws.unknowns),
        "raw_posterior": posterior(draws.as_sampled),
        "sample_stats": xr.Dataset(by_draw, index, draws.tuning),
        "relabelling": xr.Dataset({"permutation": permutation}, components),
    }
    if data.total_weight <= max(SETTINGS.limits.observed_rows, data.n_held):
        rows = target.observed_rows()
        coords = {"row": np.arange(len(rows)), FEATURE: data.names}
        groups["observed_data"] = xr.Dataset({"x": (("row", FEATURE), rows)}, coords)
    return xr.DataTree.from_dict(groups)


def from_tree(target: Target, tree: xr.DataTree) -> Draws:
    sample_stats, permutation = tree["sample_stats"], tree["relabelling"]["permutation"].values
    statistics = {str(name): each.values.ravel() for name, each in sample_stats.data_vars.items()}
    log_density = statistics.pop("lp") - target.data.log_jacobian
    return Draws(
        n_chains=len(permutation),
        unknowns=target.from_variables(tree["posterior"]),
        log_density=log_density,
        permutations=np.concatenate(permutation),
        statistics=statistics,
        tuning={str(name): np.asarray(value).item() for name, value in sample_stats.attrs.items()},
    )
