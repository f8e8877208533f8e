"""Draws as an ArviZ DataTree whose variables are those of the PyMC model."""

import numpy as np
import xarray as xr

from ..em.jit import Array
from .draws import Draws
from .target import MAX_WRITTEN_OUT_ROWS, Target

_SQUARE = ("component", "feature", "feature_bis")


def variables(target: Target, mixtures: Array, scales: Array) -> dict[str, tuple[tuple, Array]]:
    """Each variable's own dimensions and its values, in the user's units."""
    scaling, name = target.data.scaling, target.form.name
    weights, means, covariances = scaling.unpack(mixtures)
    found: dict[str, tuple[tuple, Array]] = {
        "weights": (_SQUARE[:1], weights),
        "means": (_SQUARE[:2], means),
        "covariances": (_SQUARE, covariances),
    }
    if name == "tied":
        found["covariance"] = (_SQUARE[1:], covariances[..., 0, :, :])
    elif name == "diag":
        found["variances"] = (_SQUARE[:2], covariances.diagonal(axis1=-2, axis2=-1))
    elif name == "spherical":
        found["variances"] = (_SQUARE[:1], covariances[..., 0, 0])
    if target.model.learned:
        scales = scales * scaling.scale[: target.n_scales] ** 2
        found["scale"] = ((), scales[..., 0]) if name == "spherical" else (("feature",), scales)
    return found


def read_variables(target: Target, posterior: xr.Dataset | xr.DataTree) -> tuple[Array, Array]:
    """Standardised mixtures and scales, all chains end to end."""
    scaling = target.data.scaling
    mixtures = scaling.pack(
        *(posterior[name].values for name in ("weights", "means", "covariances"))
    )
    mixtures = mixtures.reshape(-1, *mixtures.shape[2:])
    if not target.model.learned:
        return mixtures, np.zeros((len(mixtures), 0))
    scales = posterior["scale"].values.reshape(len(mixtures), -1)
    return mixtures, scales / scaling.scale[: target.n_scales] ** 2


def to_tree(target: Target, draws: Draws, caution: str) -> xr.DataTree:
    names, sample = target.data.names, ("chain", "draw")
    shape = draws.by_chain(draws.density).shape
    index = {name: np.arange(size) for name, size in zip(sample, shape, strict=True)}
    components = {**index, "component": np.arange(target.n_components)}
    coords = {**components, "feature": names, "feature_bis": names}

    def posterior(mixtures: Array) -> xr.Dataset:
        found = variables(target, draws.by_chain(mixtures), draws.by_chain(draws.scales))
        attrs = {"sample_dims": list(sample), "converged": int(not caution), "caution": caution}
        arrays = {name: ((*sample, *dims), values) for name, (dims, values) in found.items()}
        return xr.Dataset(arrays, coords, attrs)

    stats = {"lp": draws.density + target.data.log_jacobian, **draws.stats}
    chain_labels = ((*sample, "component"), draws.by_chain(draws.permutations))
    groups = {
        "posterior": posterior(draws.mixtures),
        "raw_posterior": posterior(draws.raw_mixtures),
        "sample_stats": xr.Dataset(
            {name: (sample, draws.by_chain(values)) for name, values in stats.items()},
            index,
            draws.settings,
        ),
        "relabelling": xr.Dataset({"permutation": chain_labels}, components),
    }
    if target.data.total <= max(MAX_WRITTEN_OUT_ROWS // 10, len(target.values)):
        rows = target.observed_rows()
        coords = {"row": np.arange(len(rows)), "feature": names}
        groups["observed_data"] = xr.Dataset({"x": (("row", "feature"), rows)}, coords)
    return xr.DataTree.from_dict(groups)
