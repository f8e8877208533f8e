"""The mixture as a PyMC model, with the labels summed out.

Its variables are in the user's units. Their transforms standardise them and keep each covariance
above the floor, so NUTS meets neither bad scaling nor a hard edge.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy.special import multigammaln

from ..em.jit import Array
from ..em.linalg import LOG_2PI
from .prior import Prior
from .target import Target


class Standardise(Transform):
    name = "standard"

    def __init__(self, shift: Array, scale: Array) -> None:
        self.shift, self.scale = shift, scale

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - self.shift) / self.scale

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.scale + self.shift

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + np.log(self.scale)


class VarianceAboveFloor(Transform):
    name = "excess"

    def __init__(self, floor: Array, unit: Array) -> None:
        self.floor, self.unit = floor, unit

    def forward(self, value: Any, *inputs: Any) -> Any:
        # abs lets PyMC's default start lie on either side of the floor.
        return pt.log(pt.abs(value - self.floor) / self.unit) / 2

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.floor + self.unit * pt.exp(2 * value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return 2 * value + np.log(2 * self.unit)


class AboveFloor(Transform):
    """A covariance as the floor plus C C', with C's rows in each column's own scale."""

    name = "excess"
    ndim_supp = 2

    def __init__(self, floor: Array, scale: Array) -> None:
        d = len(floor)
        rows, columns = self.lower = np.tril_indices(d)
        self.floor, self.scale = np.diag(floor**2), scale[:, None]
        self.on_diagonal = (rows == columns).astype(float)
        self.powers = self.on_diagonal * (d - rows + 1)
        # A product with this places the entries; it compiles far faster than indexing does.
        self.placement = np.eye(d * d)[rows * d + columns]

    def forward(self, value: Any, *inputs: Any) -> Any:
        entries = (pt.linalg.cholesky(value - self.floor) / self.scale)[..., *self.lower]
        return pt.where(self.on_diagonal, pt.log(pt.abs(entries)), entries)

    def backward(self, value: Any, *inputs: Any) -> Any:
        entries = pt.exp(value * self.on_diagonal) + (value - 1) * (1 - self.on_diagonal)
        d = len(self.floor)
        root = pt.dot(entries, self.placement).reshape((*value.shape[:-1], d, d)) * self.scale
        return self.floor + (root[..., :, None, :] * root[..., None, :, :]).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        d = len(self.floor)
        return (
            (value * self.powers).sum(axis=-1) + d * np.log(2) + (d + 1) * np.log(self.scale).sum()
        )


def _whitening(covariances: Any, d: int) -> tuple[Any, Any]:
    """U with U'U the inverse of each covariance, and log det U."""
    root = pt.linalg.cholesky(covariances)
    log_det = -pt.log((root * np.eye(d)).sum(axis=-1)).sum(axis=-1)
    return pt.linalg.solve_triangular(root, np.eye(d), lower=True), log_det


def _inverse_wishart(name: str, target: Target, scale: Any, dims: tuple[str, ...]) -> Any:
    d, dof, scaling = target.data.d, target.model.dof, target.data.scaling
    floor = np.diag(scaling.floor**2)
    learned = target.model.learned

    def logp(value: Any, scale: Any) -> Any:
        whitening, log_det = _whitening(value, d)
        if learned:
            trace, log_scale = (whitening**2 * scale).sum(axis=(-2, -1)), pt.log(scale).sum()
        else:
            root = np.linalg.cholesky(target.prior.scale)
            trace = (pt.dot(whitening, root) ** 2).sum(axis=(-2, -1))
            log_scale = 2 * np.log(root.diagonal()).sum()
        constant = dof * d / 2 * np.log(2) + multigammaln(dof / 2, d)
        return dof / 2 * log_scale + (dof + d + 1) * log_det - trace / 2 - constant

    def random(scale: Array, rng: np.random.Generator, size: Any) -> Array:
        from scipy.stats import invwishart

        matrix = np.diag(scale.ravel()) if learned else target.prior.scale
        draws = invwishart.rvs(dof, matrix, int(np.prod(size or ())), rng).reshape(-1, d, d)
        rescale = np.outer(scaling.floor, scaling.floor)
        values, vectors = np.linalg.eigh(draws / rescale)
        raised = vectors * np.maximum(values, 1 + 1e-9)[:, None] @ vectors.mT * rescale
        return raised.reshape(*(size or ()), d, d)

    start = floor + np.diag(scaling.scale**2)
    return pm.CustomDist(
        name,
        scale,
        logp=logp,
        random=random,
        support_point=lambda rv, size, scale: pt.zeros_like(rv) + start,
        signature="(d)->(d,d)",
        default_transform=AboveFloor(scaling.floor, scaling.scale),
        dims=dims,
    )


def _covariances(target: Target) -> Any:
    """K x d x d covariances, whatever the form."""
    model, d, k = target.model, target.data.d, target.n_components
    unit = target.data.scaling.scale[: model.span] ** 2
    spherical = model.span < d
    scale = target.fixed_scale.diagonal()[: model.span] * unit
    if model.learned:
        rate = model.scale_rate / unit
        dims = None if spherical else "feature"
        scale = pm.Gamma("scale", model.scale_shape, rate[0] if spherical else rate, dims=dims)
    square = ("component", "feature", "feature_bis")
    if target.form.name == "full":
        return _inverse_wishart("covariances", target, scale, square)
    if target.form.name == "tied":
        shared = _inverse_wishart("covariance", target, scale, square[1:])
        return pm.Deterministic("covariances", pt.broadcast_to(shared, (k, d, d)), dims=square)
    floor, unit = (
        (model.floor[0] ** 2 * unit[0], unit[0]) if spherical else (model.floor**2 * unit, unit)
    )
    variances = pm.InverseGamma(
        "variances",
        model.dof / 2,
        (scale if model.learned or not spherical else scale[0]) / 2,
        default_transform=VarianceAboveFloor(floor, unit),
        dims=square[:1] if spherical else square[:2],
    )
    variances = variances[:, None] if spherical else variances
    return pm.Deterministic("covariances", variances[..., None] * np.eye(d), dims=square)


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
            whitening, log_det = _whitening(covariances, d)
            distance, log_det = ((whitening @ offsets) ** 2).sum(axis=1), log_det[:, None]
        else:
            # A missing cell gets unit variance and no correlation, which leaves the marginal.
            both = patterns[:, :, None] & patterns[:, None]
            marginals = covariances[:, None] * both + np.eye(d) * ~both
            whitening, log_det = (part[:, pattern] for part in _whitening(marginals, d))
            distance = ((whitening * offsets.mT[:, :, None]).sum(axis=-1) ** 2).sum(axis=-1)
        joint = pt.log(weights)[:, None] + log_det - distance / 2
        return pt.logsumexp(joint, axis=0) - seen.sum(axis=1) * LOG_2PI / 2

    return logp


def _predict_rows(
    weights: Array, means: Array, covariances: Array, rng: np.random.Generator, size: Any
) -> Array:
    k, d = means.shape[-2:]
    labels = rng.choice(k, size, p=weights.ravel() / weights.sum())
    roots = np.linalg.cholesky(covariances.reshape(k, d, d))[labels]
    return means.reshape(k, d)[labels] + (roots @ rng.normal(size=(*labels.shape, d, 1)))[..., 0]


def model_of(target: Target, **given: Any) -> pm.Model:
    data, prior, k, rows = target.data, target.prior, target.n_components, target.observed_rows()
    coords = {"component": range(k), "feature": data.names, "feature_bis": data.names}
    with pm.Model(coords={**coords, "row": range(len(rows))}) as model:
        if given.get("weights"):
            weights = given["weights"]()
        elif k == 1:
            weights = pm.Deterministic("weights", pt.ones(1), dims="component")
        else:
            weights = pm.Dirichlet("weights", np.full(k, prior.concentration), dims="component")
        if given.get("means"):
            means = given["means"]()
        else:
            standardise = Standardise(data.scaling.shift, data.scaling.scale)
            dims = ("component", "feature")
            means = pm.Normal("means", prior.mean, prior.mean_sd, transform=standardise, dims=dims)
        covariances = given["covariances"]() if given.get("covariances") else _covariances(target)
        pm.CustomDist(
            "x",
            weights,
            means,
            covariances,
            logp=_likelihood(rows, target.form.diagonal),
            random=_predict_rows,
            signature="(k),(k,d),(k,d,d)->(d)",
            observed=np.where(np.isnan(rows), data.scaling.shift, rows),
            dims=("row", "feature"),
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
    weights: Any = None,
    means: Any = None,
    covariances: Any = None,
) -> pm.Model:
    """The model that `BayesianMixture` samples.

    To use a prior of your own, pass as `weights`, `means` or `covariances` a function of no
    arguments that creates that variable. It runs inside the model, whose dimensions are
    `component`, `feature` and `feature_bis`.
    """
    target = Target.of(X, n_components, covariance_type, prior, resolution, sample_weight)
    return model_of(target, weights=weights, means=means, covariances=covariances)
