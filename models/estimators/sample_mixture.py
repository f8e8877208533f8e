"""`sample_mixture`: the posterior of any PyMC model that holds an `MvNormalMixture`."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ...em.core.context import Context
from ...em.core.errors import FitWarning
from ...em.core.threads import single_threaded_blas
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS
from ..labels.methods import gaussian_features
from ..mcmc.draws import Draws
from ..mcmc.modes import find_modes
from ..posterior.counted_rows import prepare_table
from ..posterior.target import Target
from ..pymc.compiled import CompiledModel, rows_of
from ..pymc.schedule import sample_model
from ..pymc.trace import trace_of
from .posterior import Sampling, caution_for

_NOT_RELABELLED = (
    "The components trade places, but the draws are left as sampled: mixlens found no way to "
    "permute this model's variables. Use relabel on the trace."
)


def _labels_switch(draws: Draws) -> bool:
    """Unless some parameter keeps one order throughout, as under a constraint."""
    orders = gaussian_features(draws.mixtures).argsort(axis=1)
    if (orders == orders[0]).all(axis=(0, 1)).any():
        return False
    counts = np.unique(draws.relabelled().permutations, axis=0, return_counts=True)[1]
    return int(counts.max()) < (1 - SETTINGS.diagnosis.doubtful_share) * len(draws)


def sample_with(model: Any, sampling: Sampling, context: Context) -> xr.DataTree:
    data = prepare_table(rows_of(model), None, "auto")
    context.report("compiling the PyMC model")
    compiled = CompiledModel(model)
    # Where all coordinates differ, only the constraints that the model itself imposes are left.
    anywhere = compiled.initial_point + np.random.default_rng(0).uniform(-0.3, 0.3, compiled.size)
    spec = Specification.simplest_for(compiled.mixture_at(anywhere).covariances)
    target = Target.of(data, spec.containing_posterior(), None)
    sampling.check(target)
    with single_threaded_blas():
        modes = find_modes(
            target, sampling.chains, context.with_budget(sampling.budget), None, True
        )
        found = sample_model(compiled, modes, sampling.chains, sampling.draws)
    if found.space.symmetry is None and _labels_switch(found.draws):
        warnings.warn(_NOT_RELABELLED, FitWarning, stacklevel=3)
    return trace_of(found, caution_for(found.draws, sampling))


def sample_mixture(
    model: Any = None,
    draws: int = Sampling.draws,
    chains: int = Sampling.chains,
    random_seed: Any = None,
    *,
    budget: float = Sampling.budget,
) -> xr.DataTree:
    """Sample a PyMC mixture across its modes, until it converges, and undo label switching.

    Each chain starts from an EM search of its own. It alternates PyMC's NUTS with jumps between
    modes, which are exact for the model's own log density. It warns if it does not converge.

    Parameters
    ----------
    model : pymc.Model, optional
        It holds one observed `MvNormalMixture`, under any continuous priors. By default, the model
        of the enclosing `with` block.
    draws : int, default 1000
        How many draws are kept from each chain.
    chains : int, default 4
        How many chains.
    random_seed : int or numpy.random.Generator, optional
        The same seed gives the same draws.
    budget : float, default 60
        The work after which it gives up, in nominal seconds of one core.

    Returns
    -------
    trace : xarray.DataTree
        `posterior` has the model's variables, relabelled, and the attributes `converged` and
        `caution`. `raw_posterior` has the chains' own labels. `mixture` has the weights, means and
        covariances under those names, whatever the model calls them.

    See Also
    --------
    mixlens.analysis.compare : With `model=` or `trace=`, it sets this posterior beside EM.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.models import build_model, sample_mixture
    >>> trace = sample_mixture(build_model(load_iris().data[:, 2:], 3), random_seed=0)
    >>> trace["posterior"].attrs["converged"]
    1
    >>> trace["posterior"]["means"].mean(("chain", "draw")).values[:, 0].round(1)
    array([1.5, 4.5, 5.4])
    """
    sampling = Sampling("nuts", draws, chains, budget)
    trace = sample_with(pm.modelcontext(model), sampling, Context.of(random_seed, None))
    if caution := trace["posterior"].attrs["caution"]:
        warnings.warn(caution, FitWarning, stacklevel=2)
    return trace
