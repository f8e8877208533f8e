"""A posterior as an ArviZ DataTree whose variables are those of the PyMC model, and back."""

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.data.subsample import fixed_sample
from ..blocks.interface import FEATURE, Unknowns
from ..core.settings import SETTINGS
from ..mcmc.as_groups import SAMPLE, as_dataset, mixture_variables, record_groups, status
from ..mcmc.draws import Draws
from ..posterior.target import Target

_SETTINGS = SETTINGS.pointwise


def _for_some(draws: Draws, kept: Array, rows: Array, values: Array) -> xr.Dataset:
    """`values` is (kept draw, row, ...)."""
    by_chain = draws.by_chain(kept)
    coords = {"chain": np.arange(draws.n_chains), "draw": by_chain[0], "row": rows}
    dims = (*SAMPLE, "row", FEATURE)[: values.ndim + 1]
    return xr.Dataset({"x": (dims, draws.by_chain(values))}, coords, {"sample_dims": list(SAMPLE)})


def _log_likelihood(target: Target, draws: Draws, observed: Array) -> xr.Dataset:
    rows = fixed_sample(len(observed), _SETTINGS.most_rows)
    kept = draws.thinned(_SETTINGS.log_likelihoods // len(rows))
    values = np.empty((len(kept), len(rows)), dtype=np.float32)
    for chunk in target.predictor(draws.mixtures[kept]).chunks(observed[rows], memberships=False):
        values[:, chunk.span] = chunk.log_density
    if (scaling := target.data.scaling).transform is not None:  # so that loo compares transforms
        values += scaling.log_slopes(scaling.recorded(observed[rows]), observed[rows])
    return _for_some(draws, kept, rows, values)


def _posterior_predictive(target: Target, draws: Draws, observed: Array) -> xr.Dataset:
    kept, rng = draws.thinned(_SETTINGS.predicted_tables), np.random.default_rng(0)
    most_rows = _SETTINGS.predictions // (len(kept) * observed.shape[1])
    rows = fixed_sample(len(observed), most_rows)
    copies = target.predictor(draws.mixtures[kept]).replicates(observed[rows], len(kept), rng)
    return _for_some(draws, kept, rows, copies).assign_coords({FEATURE: target.data.names})


def to_tree(target: Target, draws: Draws, caution: str, given: xr.Dataset | None) -> xr.DataTree:
    """`given` is the posterior of a user's own model, which has other variables than ours."""
    data = target.data

    def posterior(unknowns: Unknowns) -> xr.Dataset:
        if given is not None:
            return mixture_variables(draws, unknowns.mixtures, data).assign_attrs(status(caution))
        return as_dataset(draws, target.variables(unknowns), data.names).assign_attrs(
            status(caution)
        )

    groups = {
        "posterior": posterior(draws.unknowns),
        "raw_posterior": posterior(draws.as_sampled),
        **record_groups(draws, data),
    }
    if given is not None:
        groups["given_posterior"] = given
    if data.total_weight <= max(SETTINGS.limits.observed_rows, data.n_held):
        rows = target.observed_rows()
        coords = {"row": np.arange(len(rows)), FEATURE: data.names}
        groups["observed_data"] = xr.Dataset({"x": (("row", FEATURE), rows)}, coords)
        groups["log_likelihood"] = _log_likelihood(target, draws, rows)
        groups["posterior_predictive"] = _posterior_predictive(target, draws, rows)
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
