"""The PyMC model: each block's PyMC form, and a likelihood with the labels summed out."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...em.core.arrays import Array
from ...em.kernels.linalg import LOG_2PI
from ...em.mixture.parameters import Components
from ...em.mixture.simulate import draw_rows
from ..blocks.interface import COMPONENT, FEATURE, FEATURE_BIS
from ..blocks.pymc_transforms import precision_root
from ..posterior.prior import Prior
from ..posterior.target import Target

type Maker = Callable[[], Any]


def _likelihood(rows: Array, diagonal: bool) -> Any:
    seen, d = ~np.isnan(rows), rows.shape[1]
    patterns, pattern = np.unique(seen, axis=0, return_inverse=True)

    def logp(value: Any, weights: Any, means: Any, covariances: Any) -> Any:
        # PyMC gives each parameter a leading axis of length 1, to match the rows.
        weights, means, covariances = (
            x[0] if x.ndim > rank else x for x, rank in ((weights, 1), (means, 2), (covariances, 3))
        )
        offsets = value.T - means[..., None]
        if not seen.all():
            offsets = offsets * seen.T
        if diagonal:
            variances = (covariances * np.eye(d)).sum(axis=-1)
            distance = (offsets**2 / variances[..., None]).sum(axis=1)
            log_det = -pt.dot(pt.log(variances), seen.T.astype(float)) / 2
        elif seen.all():
            root, log_det = precision_root(covariances, d)
            distance, log_det = ((root @ offsets) ** 2).sum(axis=1), log_det[:, None]
        else:
            # A missing cell gets unit variance and no correlation, which leaves the marginal.
            both = patterns[:, :, None] & patterns[:, None]
            marginals = covariances[:, None] * both + np.eye(d) * ~both
            root, log_det = (part[:, pattern] for part in precision_root(marginals, d))
            distance = ((root * offsets.mT[:, :, None]).sum(axis=-1) ** 2).sum(axis=-1)
        joint = pt.log(weights)[:, None] + log_det - distance / 2
        return pt.logsumexp(joint, axis=0) - seen.sum(axis=1) * LOG_2PI / 2

    return logp


def _simulate(
    weights: Array, means: Array, covariances: Array, rng: np.random.Generator, size: Any
) -> Array:
    shape = () if size is None else tuple(size)
    rows, _ = draw_rows(Components(weights, means, covariances), math.prod(shape), rng)
    return rows.reshape(*shape, -1)


def model_of(target: Target, replacements: dict[str, Maker] | None = None) -> pm.Model:
    """`replacements` are functions that create some blocks in place of ours."""
    data, rows, replacements = target.data, target.observed_rows(), replacements or {}
    coords = {
        COMPONENT: range(target.spec.n_components),
        FEATURE: data.names,
        FEATURE_BIS: data.names,
        "row": range(len(rows)),
    }
    blocks = target.blocks.in_generative_order()
    if "covariances" in replacements:
        del blocks["scale"]  # it belongs to our own prior on them
    with pm.Model(coords=coords) as model:
        made: dict[str, Any] = {}
        for name, block in blocks.items():
            replaced = name in replacements
            made[name] = replacements[name]() if replaced else block.pymc_form(data.scaling, made)
        pm.CustomDist(
            "x",
            *(made[name] for name in Components._fields),
            logp=_likelihood(rows, target.spec.form.diagonal),
            random=_simulate,
            signature="(k),(k,d),(k,d,d)->(d)",
            observed=np.where(np.isnan(rows), data.scaling.centre, rows),
            dims=("row", FEATURE),
        )
    return model


def build_model(
    X: Any,
    n_components: int,
    *,
    covariance_type: str = "full",
    prior: Prior | None = None,
    resolution: Any = "auto",
    sample_weight: Any = None,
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
        How many times each row counts, in whole numbers.
    weights, means, covariances : callable, optional
        A function of no arguments that creates that variable, of shape (K,), (K, n_columns) or
        (K, n_columns, n_columns). It runs inside the model, whose dimensions are `component`,
        `feature` and `feature_bis`.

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
    target = Target.from_table(X, n_components, covariance_type, prior, resolution, sample_weight)
    given = {"weights": weights, "means": means, "covariances": covariances}
    return model_of(target, {name: maker for name, maker in given.items() if maker is not None})
