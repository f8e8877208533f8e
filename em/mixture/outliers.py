"""Which rows no component could well have given."""

import numpy as np
from scipy.special import fdtrc

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.passes import as_rows
from ..data.scaling import Scaling
from .likelihood import log_densities
from .parameters import Parameters
from .specification import Specification


def squared_distances(values: Array, mixture: Parameters, scaling: Scaling) -> Array:
    """(component, row): Mahalanobis distances over the cells that are not NaN."""
    spec, gaps = mixture.spec, np.isnan(values)
    one, plain = (
        Specification(1, spec.form, spec.n_columns),
        Scaling.exact(scaling.centre, scaling.spread),
    )
    rows, found = as_rows(values, None, plain, bool(gaps.any())), []
    for mean, covariance in zip(mixture.means, mixture.covariances, strict=True):
        normal = Parameters.of(one, 1.0, mean[None], covariance)
        centres = scaling.unstandardise(mean)[None]
        centres = np.where(gaps, np.nan, centres) if rows.incomplete else centres
        peaks = log_densities(as_rows(centres, None, plain, rows.incomplete), normal)
        found.append(2 * (peaks - log_densities(rows, normal)))
    return np.maximum(np.nan_to_num(found, nan=np.inf), 0)


def far_from_all(values: Array, mixture: Parameters, scaling: Scaling, n_rows: float) -> Array:
    """Whether each row, on the modelled scale, lies outside every component's usual region.

    Hotelling's F allows for a component having been estimated from its share of `n_rows`.
    Censored cells are left out.
    """
    spec, values = mixture.spec, np.where(scaling.is_censored(values), np.nan, values)
    n_cells = np.maximum((~np.isnan(values)).sum(axis=1), 1)
    sizes = np.maximum(mixture.shares * n_rows, 1)
    far = np.ones(len(values), bool)
    for k, distances in enumerate(squared_distances(values, mixture, scaling)):
        size = sizes[k] if spec.can_share_covariances else sizes.sum()
        dof = np.maximum(size - (1 if spec.form.diagonal else n_cells), SETTINGS.oddities.least_dof)
        ratio = distances / n_cells * min(1, np.max(dof) / size) * sizes[k] / (sizes[k] + 1)
        open_rows = np.flatnonzero(far & (ratio > 1))  # the others are plainly near
        dof = np.broadcast_to(np.minimum(dof, mixture.nu[k]), far.shape)[open_rows]
        chances = fdtrc(n_cells[open_rows], dof, ratio[open_rows])
        far[:] = False
        far[open_rows] = chances < SETTINGS.oddities.outlier_level
    return far
