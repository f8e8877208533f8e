"""Sampling the PyMC model with nutpie."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pytensor.tensor as pt

from ..em.jit import Array
from .by_parameters import identity
from .draws import Draws
from .inference_data import read_variables, variables
from .pymc_model import model_of
from .sampler import Progress, scout
from .target import Target

_TUNE = 600
_STATS = ("diverging", "energy", "n_steps", "step_size")


def value_point(model: Any, values: dict[str, Array]) -> dict[str, Array]:
    """The model's unconstrained values for the given values of its free variables."""
    point = {}
    for variable in model.free_RVs:
        value = pt.as_tensor(values[variable.name])
        if (transform := model.rvs_to_transforms[variable]) is not None:
            value = transform.forward(value, *variable.owner.inputs)
        point[model.rvs_to_values[variable].name] = value.eval(mode="FAST_COMPILE")
    return point


def sample_nuts(
    target: Target,
    optima: Array,
    n_chains: int,
    n_draws: int,
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None = None,
) -> Draws:
    if progress:
        progress("compiling the PyMC model", 0.0)
    model = model_of(target)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*BLAS")
        compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())
    chains = []
    # nutpie takes one start for all its chains, so each chain is a run of its own.
    for point, seed in zip(
        scout(target, optima, n_chains, rng, threads)[1].points,
        rng.integers(2**62, size=n_chains),
        strict=True,
    ):
        found = variables(target, *(part[0] for part in target.constrain(point[None])))
        values = value_point(model, {name: value for name, (_, value) in found.items()})
        start = np.concatenate([values[var.name].ravel() for var in model.value_vars])
        chains.append((replace(compiled, initial_point_func=lambda seed, x=start: x.copy()), seed))
    traces = []
    for first in range(0, n_chains, threads):
        runs = [
            nutpie.sample(
                chain, draws=n_draws, tune=_TUNE, adaptation="low_rank", target_accept=0.9,
                chains=1, seed=int(seed), progress_bar=False, save_warmup=False, blocking=False,
            )
            for chain, seed in chains[first : first + threads]
        ]  # fmt: skip
        try:
            traces += [run.wait() for run in runs]
        except KeyboardInterrupt:
            for run in runs:
                run.cancel()
            raise
        if progress:
            progress("sampling with NUTS", len(traces) / n_chains)
    parts = zip(*(read_variables(target, trace["posterior"]) for trace in traces), strict=True)
    mixtures, scales = map(np.concatenate, parts)
    stats = {
        name: np.concatenate([trace["sample_stats"][name].values.ravel() for trace in traces])
        for name in (*_STATS, "logp")
    }
    density = stats.pop("logp") - target.data.log_jacobian
    labels = identity(len(mixtures), target.n_components)
    settings = {"divergences": int(stats["diverging"].sum())}
    return Draws(n_chains, mixtures, scales, density, labels, stats, settings).relabelled()
