"""Components that lie wholly beyond a limit, such as the one that holds a pile of zeros.

The likelihood is highest with such a component infinitely far out, and says nothing of its mean or
its spread in that column.
"""

import numpy as np

from ..core.forms import IDENTITY, VARIABLE
from ..core.settings import SETTINGS
from ..data.scaling import Scaling
from .parameters import Parameters

_SETTINGS = SETTINGS.censoring


def pushed_past_limits(stack: Parameters, scaling: Scaling) -> Parameters:
    """A copy in which each component that is beyond a limit lies at one fixed place far beyond."""
    assert scaling.modelled_limits is not None
    pushed, form = stack.copy(), stack.spec.form
    has_own_variances = form.volume == form.shape == VARIABLE and form.orientation in (
        IDENTITY,
        VARIABLE,
    )
    for limits, sign in zip(scaling.standardise(scaling.modelled_limits), (-1, 1), strict=True):
        with np.errstate(invalid="ignore"):
            depths = sign * (stack.means - limits) / np.sqrt(stack.variances)
        s, k, j = np.nonzero(
            (depths > _SETTINGS.beyond) & (abs(depths - _SETTINGS.pushed_to) > 0.1)
        )
        if has_own_variances:
            sds = np.maximum(_SETTINGS.pushed_sd, 2 * scaling.floor / scaling.spread)
            pushed.covariances[s, k, j, :] = pushed.covariances[s, k, :, j] = 0.0
            pushed.covariances[s, k, j, j] = sds[j] ** 2
        sds = np.sqrt(pushed.variances[s, k, j])
        pushed.means[s, k, j] = limits[j] + sign * _SETTINGS.pushed_to * sds
    return pushed
