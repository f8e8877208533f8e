"""A mixture as users see it: in their own units, whatever scale it was fitted on."""

import numpy as np

from ..core.arrays import Array
from ..data.scaling import Scaling
from .parameters import Components, Parameters


def shown(parameters: Parameters, scaling: Scaling) -> Components:
    """The weights leave room for any noise.

    In a transformed column the mean becomes the median, and the covariance is multiplied by the
    back-transform's slope there.
    """
    weights, (_, means, covariances) = parameters.shares, parameters.in_user_units(scaling)
    if scaling.transform is None:
        return Components(weights, means, covariances)
    medians = scaling.transform.backward(means)
    with np.errstate(all="ignore"):
        slopes = np.exp(-scaling.transform.log_slopes(medians))
        return Components(weights, medians, covariances * slopes[..., None] * slopes[..., None, :])


def as_modelled(components: Components, scaling: Scaling) -> Components:
    """The inverse of `shown` for the means and covariances."""
    if scaling.transform is None:
        return components
    weights, medians, covariances = components
    slopes: Array = np.exp(scaling.transform.log_slopes(medians))
    covariances = covariances * slopes[..., None] * slopes[..., None, :]
    return Components(weights, scaling.transform.forward(medians), covariances)
