"""A posterior that the user brings: a PyMC model of their own, or its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.data.observations import Observations
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.specification import Specification
from ..blocks.interface import Unknowns
from ..core.assignment import identity
from ..core.settings import SETTINGS
from ..labels.roles import find_roles, log_likelihoods
from ..mcmc.as_groups import MIXTURE, SAMPLE
from ..mcmc.draws import Draws
from ..posterior.target import Target
from .posterior import Posterior, Sampling

_LEAST_WEIGHT = 1e-300  # so that its log exists


@dataclass(frozen=True)
class Given:
    model: Any = None
    trace: Any = None
    variables: Sequence[str] | None = None  # that hold the weights, the means and the scales


def _same_rows(first: Array, second: Array) -> bool:
    """In any order, and to the precision of a 32-bit float."""
    if first.shape != second.shape:
        return False
    return np.allclose(np.sort(first, axis=0), np.sort(second, axis=0), 1e-6, 0, equal_nan=True)


def _check_rows(model: Any, data: Observations) -> None:
    from ..distributions.pymc_extended import ExtendedRV
    from ..pymc.compiled import mixture_in, rows_of

    if isinstance(mixture_in(model).owner.op, ExtendedRV):
        raise InputError(
            "A model of your own cannot have t components, noise or limits here. Give those to "
            "compare itself, or sample the model with sample_mixture."
        )
    theirs, ours = rows_of(model), Target.rows_of(data)
    theirs = theirs[~np.isnan(theirs).all(axis=1)]
    if not _same_rows(theirs, ours):
        raise InputError(
            f"The model observes other values ({len(theirs)} x {theirs.shape[1]}) than the table's "
            f"({len(ours)} rows of {', '.join(data.names)}). Pass the table that the model was "
            "built on, with the same columns in the same order and units."
        )


def _posterior_group(trace: Any) -> xr.Dataset:
    is_tree = isinstance(trace, xr.DataTree) and "posterior" in trace.children
    if not is_tree or set(SAMPLE) - set(trace["posterior"].dims):
        raise InputError(
            "The trace has no posterior group with chain and draw dimensions. Pass the DataTree "
            "that pm.sample or ArviZ returns."
        )
    posterior = trace["posterior"].to_dataset()
    if posterior.sizes["draw"] < (least := SETTINGS.limits.least_draws):
        raise InputError(
            f"The chains have {posterior.sizes['draw']} draws, too few to judge. "
            f"Draw {least} or more."
        )
    return posterior


def _mixtures(given: Given, trace: xr.DataTree, rows: Array) -> tuple[Components, list[str]]:
    """And a note, if they had to be recognised."""
    posterior = _posterior_group(trace)
    if MIXTURE in trace.children and given.variables is None:
        stacks = (trace[MIXTURE][name].transpose(*SAMPLE, ...) for name in Components._fields)
        found = Components(*(np.concatenate(each.values) for each in stacks))
        if found.means.shape[2] == rows.shape[1]:
            return found, []
    if given.model is not None:
        from ..pymc.trace import mixtures_of

        return mixtures_of(given.model, posterior), []
    roles = find_roles(posterior, rows, given.variables)
    return roles.components, [f"The trace was read with {roles}."]


def _check_fit(log_likelihood: Array, rows: Array) -> None:
    """No posterior fits its own rows far worse than one normal for each column does."""
    if not np.isfinite(log_likelihood).all():
        raise InputError("Some draws of the trace are not valid mixtures. Drop them.")
    variances, n_values = np.nanvar(rows, axis=0) + 1e-300, (~np.isnan(rows)).sum(axis=0)
    plain = -n_values @ (np.log(2 * np.pi * variances) + 1) / 2
    if np.median(log_likelihood) < plain - SETTINGS.roles.worst_loss * n_values.sum():
        raise InputError(
            "The trace does not describe this table: its mixtures fit the rows far worse than a "
            "single normal does. Pass the columns that it was fitted to, in their order and units."
        )


def _of_each_draw(trace: xr.DataTree, name: str, shape: tuple[int, ...]) -> Array | None:
    """One of the sampler's statistics, if it has it."""
    statistics: Any = trace.children.get("sample_stats", {})
    if name not in statistics or set(statistics[name].dims) != set(SAMPLE):
        return None
    values = statistics[name].transpose(*SAMPLE).values
    return values.ravel() if values.shape == shape else None


def _as_draws(trace: xr.DataTree, mixtures: Parameters, log_density: Array) -> Draws:
    """With the labels' history and the verdict of `sample_mixture`, if it made them."""
    shape = tuple(trace["posterior"].sizes[dim] for dim in SAMPLE)
    labels, statistics, tuning = identity(*mixtures.weights.shape), {}, {}
    if "relabelling" in trace.children:
        done = trace["relabelling"]["permutation"].values
        labels = np.concatenate(done) if done.shape == (*shape, labels.shape[1]) else labels
    if "unweighed_modes" in getattr(trace.children.get("sample_stats"), "attrs", {}):
        tuning = {name: np.asarray(x).item() for name, x in trace["sample_stats"].attrs.items()}
    if (diverging := _of_each_draw(trace, "diverging", shape)) is not None:
        statistics["diverging"], tuning["divergences"] = diverging > 0, int((diverging > 0).sum())
    unknowns = Unknowns(mixtures, np.zeros((len(mixtures), 0)))
    return Draws(shape[0], unknowns, log_density, labels, statistics, tuning).relabelled()


def posterior_from(
    given: Given, data: Observations, sampling: Sampling, context: Context
) -> tuple[Posterior, list[str]]:
    """And notes on how it was read. A model without a trace is sampled."""
    trace, rows = given.trace, Target.rows_of(data)
    if given.model is not None:
        _check_rows(given.model, data)
    if trace is None:
        from .sample_mixture import sample_with

        trace = sample_with(given.model, sampling, context)
    found, notes = _mixtures(given, trace, rows)
    found = found._replace(weights=np.maximum(found.weights, _LEAST_WEIGHT))
    target = Target.for_given(data, Specification.simplest_for(found.covariances))
    log_likelihood = log_likelihoods(found, rows)
    _check_fit(log_likelihood, rows)

    posterior = _posterior_group(trace)
    shape = tuple(posterior.sizes[dim] for dim in SAMPLE)
    recorded = (_of_each_draw(trace, name, shape) for name in ("lp", "logp"))
    log_density = next((each for each in recorded if each is not None), log_likelihood)
    mixtures = Parameters.from_user_units(target.spec, target.data.scaling, found)
    draws = _as_draws(trace, mixtures, log_density - target.data.log_jacobian)
    sampler = "model" if given.trace is None else "trace"
    sampling = replace(sampling, sampler=sampler, chains=shape[0], draws=shape[1])
    return Posterior(target, draws, sampling, given=posterior, model=given.model), notes
