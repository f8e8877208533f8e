"""Sampling the PyMC model with nutpie."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pytensor.tensor as pt

from ...em.core.arrays import Array
from ..blocks.interface import Unknowns
from ..core.assignment import identity
from ..core.settings import SETTINGS
from ..mcmc.draws import Draws
from ..mcmc.modes import Modes
from ..posterior.target import Target
from .model import model_of

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")


def value_point(model: Any, target: Target, point: Array) -> dict[str, Array]:
    """One of the compiled sampler's points, as the PyMC model's unconstrained values."""
    variables, values = target.variables(target.constrain(point[None]).at(0)), {}
    for variable in model.free_RVs:
        value = pt.as_tensor(variables[variable.name].values)
        if (transform := model.rvs_to_transforms[variable]) is not None:
            value = transform.forward(value, *variable.owner.inputs)
        values[model.rvs_to_values[variable].name] = value.eval(mode="FAST_COMPILE")
    return values


def _start_chain(compiled: Any, start: Array, n_draws: int, seed: int) -> Any:
    """nutpie takes one start for all its chains, so each chain is a run of its own."""
    return nutpie.sample(
        replace(compiled, initial_point_func=lambda seed: start.copy()),
        draws=n_draws,
        tune=SETTINGS.nuts.tune,
        adaptation="low_rank",
        target_accept=SETTINGS.nuts.target_accept,
        chains=1,
        seed=seed,
        progress_bar=False,
        save_warmup=False,
        blocking=False,
    )


def _wait_for(runs: list[Any]) -> list[Any]:
    try:
        return [run.wait() for run in runs]
    except KeyboardInterrupt:
        for run in runs:
            run.cancel()
        raise


def _as_draws(target: Target, traces: list[Any]) -> Draws:
    unknowns = Unknowns.join([target.from_variables(trace["posterior"]) for trace in traces])
    statistics = {
        name: np.concatenate([trace["sample_stats"][name].values.ravel() for trace in traces])
        for name in (*_STATISTICS, "logp")
    }
    log_density = statistics.pop("logp") - target.data.log_jacobian
    labels = identity(len(log_density), target.spec.n_components)
    tuning = {"divergences": int(statistics["diverging"].sum())}
    return Draws(len(traces), unknowns, log_density, labels, statistics, tuning)


def sample_nuts(modes: Modes, n_chains: int, n_draws: int) -> Draws:
    """Relabelled draws, from the same starts as the compiled sampler's."""
    target, context = modes.target, modes.context
    context.report("compiling the PyMC model")
    model = model_of(target)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*BLAS")
        compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())
    starts = []
    for point in modes.chains(n_chains).points:
        values = value_point(model, target, point)
        starts.append(np.concatenate([values[each.name].ravel() for each in model.value_vars]))
    seeds, traces = context.rng.integers(2**62, size=n_chains).tolist(), []
    for first in range(0, n_chains, context.threads):
        batch = range(first, min(first + context.threads, n_chains))
        traces += _wait_for([_start_chain(compiled, starts[c], n_draws, seeds[c]) for c in batch])
        context.report("sampling with NUTS", len(traces) / n_chains)
    draws = _as_draws(target, traces).relabelled()
    draws.tuning["unweighed_modes"] = len(modes.not_entered_by(draws))
    return draws
