"""The PyMC model: each block's PyMC form, and an `MvNormalMixture` for the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.mixture.parameters import Components
from ...em.mixture.specification import Parts, Specification
from ..blocks.interface import COMPONENT, FEATURE, FEATURE_BIS
from ..distributions.pymc_extended import ExtendedMixture
from ..distributions.pymc_mixture import DiagonalMixture, MvNormalMixture
from ..posterior.counted_rows import prepare_table
from ..posterior.prior import Prior
from ..posterior.target import Target

type Maker = Callable[[], Any]


def _observe(target: Target, rows: Array, components: list[Any], others: list[Any]) -> Any:
    scaling, layout, dims = target.data.scaling, target.spec.layout, ("row", FEATURE)
    if not (layout.student or layout.noise or scaling.limits is not None):
        mixture = DiagonalMixture if layout.diagonal else MvNormalMixture
        return mixture("x", *components, observed=rows, dims=dims)
    unscaled = replace(
        scaling, spread=np.ones(layout.n_columns), box=scaling.box if layout.noise else None
    )
    nothing = np.zeros((0, layout.n_columns))
    bounds = (nothing if each is None else each for each in (scaling.modelled_limits, unscaled.box))
    parameters = *components, *others, *bounds, unscaled.noise_terms()
    return ExtendedMixture("x", *parameters, observed=pt.constant(rows, name="x"), dims=dims)


def model_of(target: Target, replacements: dict[str, Maker] | None = None) -> pm.Model:
    """`replacements` are functions that create some blocks in place of ours."""
    data, rows, replacements = target.data, target.observed_rows(), replacements or {}
    coords = {
        COMPONENT: range(target.spec.n_components),
        FEATURE: data.names,
        FEATURE_BIS: data.names,
        "row": range(len(rows)),
    }
    blocks, diagonal = target.blocks.in_generative_order(), target.spec.form.diagonal
    if "covariances" in replacements:
        del blocks["scale"]  # it belongs to our own prior on them
    with pm.Model(coords=coords) as model:
        made: dict[str, Any] = {}
        for name, block in blocks.items():
            replaced = name in replacements
            made[name] = replacements[name]() if replaced else block.pymc_form(data.scaling, made)
        weights, means, covariances = (made[name] for name in Components._fields)
        if diagonal and "covariances" in replacements:
            covariances = covariances * np.eye(data.n_columns)
        x = _observe(target, rows, [weights, means, covariances], [made["tails"], made["noise"]])
        if data.sampling_weights:
            excess = data.in_input_order().counts - 1
            pm.Potential("weighting", excess @ pm.logp(x, pt.constant(rows)))
        if data.log_slope:
            pm.Potential("jacobian", pt.constant(data.log_slope))
    return model


def build_model(
    X: Any,
    n_components: int,
    *,
    covariance_type: str = "full",
    prior: Prior | None = None,
    resolution: Any = "auto",
    sample_weight: Any = None,
    family: str = "normal",
    nu: Any = None,
    noise: bool = False,
    transform: Any = None,
    limits: Any = None,
    weights_are: str = "auto",
    weights: Maker | None = None,
    means: Maker | None = None,
    covariances: Maker | None = None,
) -> pm.Model:
    """The PyMC model that `BayesianMixture` samples, to which you may give priors of your own.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_columns)
        NaN marks a missing cell.
    n_components : int
        The number of components, K.
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
        As in `BayesianMixture`.
    prior : Prior, optional
        For the parts that are not replaced below.
    resolution : "auto", float or array of shape (n_columns,), default "auto"
        As in `BayesianMixture`.
    sample_weight : array of shape (n_rows,), optional
        Counts or sampling weights.
    family, nu, noise, transform, limits, weights_are : optional
        As in `BayesianMixture`. A transformed column's `x`, means and covariances are on its scale.
    weights, means, covariances : callable, optional
        A function of no arguments that creates that variable, of shape (K,), (K, n_columns) or
        (K, n_columns, n_columns). It runs inside the model, whose dimensions are `component`,
        `feature` and `feature_bis`. A diagonal form uses only the covariances' diagonals.

    Returns
    -------
    model : pymc.Model
        Its variables are in the data's units, and the observed one is `x`.

    References
    ----------
    .. [1] Abril-Pla et al. (2023). PyMC: a modern, and comprehensive probabilistic programming
       framework in Python. PeerJ Computer Science 9, e1516.

    Examples
    --------
    >>> import pymc as pm
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.models import build_model
    >>> def means():
    ...     return pm.StudentT("means", nu=4, mu=3, sigma=2, dims=("component", "feature"))
    >>> model = build_model(load_iris().data[:, 2:], 3, means=means)
    >>> [variable.name for variable in model.free_RVs]
    ['weights', 'means', 'scale', 'covariances']
    """
    data = prepare_table(X, sample_weight, resolution, transform, limits, weights_are)
    parts = Parts.of(family, nu, noise, data)
    spec = Specification.of(n_components, covariance_type, data.n_columns, parts)
    target = Target.at_best_powers(data, spec, prior, Context.of(0, None))
    given = {"weights": weights, "means": means, "covariances": covariances}
    return model_of(target, {name: maker for name, maker in given.items() if maker is not None})
