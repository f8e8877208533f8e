"""A run on a PyMC model as an ArviZ DataTree, and the mixtures that a trace of the model holds."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import dict_to_dataset
from pymc.backends.arviz import coords_and_dims_for_inferencedata, find_constants, find_observations

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.mixture.parameters import Components
from ..distributions.pymc_mixture import parameters_of
from ..mcmc.as_groups import MIXTURE, mixture_variables, record_groups, status
from .compiled import mixture_in
from .schedule import ModelDraws


def trace_of(found: ModelDraws, caution: str) -> xr.DataTree:
    draws, compiled, data = found.draws, found.space.compiled, found.space.target.data
    coords, dims = coords_and_dims_for_inferencedata(compiled.model)

    def variables_at(points: Array) -> xr.Dataset:
        values = {name: draws.by_chain(x) for name, x in compiled.values_at(points)[1].items()}
        return dict_to_dataset(values, coords=coords, dims=dims).assign_attrs(status(caution))

    groups = {
        "posterior": variables_at(found.relabelled_points),
        "raw_posterior": variables_at(found.points),
        MIXTURE: mixture_variables(draws, draws.mixtures, data),
        **record_groups(draws, data),
    }
    for name, find in (("observed_data", find_observations), ("constant_data", find_constants)):
        if values := find(compiled.model):
            groups[name] = dict_to_dataset(values, coords=coords, dims=dims, sample_dims=[])
    return xr.DataTree.from_dict(groups)


def mixtures_of(model: Any, posterior: xr.Dataset) -> Components:
    """From the model's free variables, with all chains end to end."""
    if lacking := [each.name for each in model.free_RVs if each.name not in posterior]:
        raise InputError(
            f"The trace lacks the model's variable {lacking[0]!r}. Give its own model."
        )
    inputs = [variable.type() for variable in model.free_RVs]
    outputs = pm.pytensorf.replace_vars_in_graphs(
        parameters_of(mixture_in(model)), dict(zip(model.free_RVs, inputs, strict=True))
    )
    evaluate = pm.compile(inputs, outputs, on_unused_input="ignore")
    stacks = (
        np.concatenate(posterior[each.name].transpose("chain", "draw", ...).values)
        for each in model.free_RVs
    )
    each = ([np.array(x) for x in evaluate(*values)] for values in zip(*stacks, strict=True))
    return Components(*map(np.array, zip(*each, strict=True)))
