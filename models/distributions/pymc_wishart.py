"""InverseWishart: the PyMC form of our prior on covariances."""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous
from pymc.distributions.transforms import _default_transform
from pytensor.tensor.random.op import RandomVariable

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.kernels.floor import raised_to_floor
from .pymc_ops import InverseWishartDensity
from .pymc_transforms import CovarianceAboveFloor


class InverseWishartRV(RandomVariable):
    name = "inverse_wishart"
    signature = "(),(d,d),(d),(d)->(d,d)"
    dtype = "float64"
    _print_name = ("InverseWishart", "\\operatorname{InverseWishart}")

    @classmethod
    def rng_fn(
        cls, rng: np.random.Generator, nu: Array, scale: Array, floor: Array, _: Array, size: Any
    ) -> Array:
        from scipy.stats import invwishart

        shape, d = () if size is None else tuple(size), scale.shape[-1]
        draws = invwishart.rvs(nu.item(), scale.reshape(d, d), math.prod(shape), rng)
        draws = np.reshape(draws, (*shape, d, d))
        just_above = floor.ravel() * (1 + 1e-9)  # or the transform could not take it
        return raised_to_floor(draws, just_above) if floor.any() else draws


class InverseWishart(Continuous):
    """The inverse Wishart distribution, which PyMC lacks: mixlens's prior on a covariance.

    Parameters
    ----------
    name : str
        The variable's name in the model.
    nu : float
        The degrees of freedom, above n_columns - 1.
    scale : tensor of shape (n_columns, n_columns), or its diagonal
        It may be another variable.
    floor : array of shape (n_columns,)
        The least sd in each column. Use half the step to which values were recorded, or zeros.
    spread : array of shape (n_columns,), optional
        Each column's rough sd, which sets only the start and the units that a sampler works in.
    dims : tuple of str, optional
        The last two run over the columns. One before them gives independent matrices.

    Notes
    -----
    With a floor, the density lacks the constant of the truncation, and forward draws that fall
    below the floor are raised to it.

    Examples
    --------
    >>> import pymc as pm
    >>> from mixlens.models import InverseWishart
    >>> with pm.Model():
    ...     covariances = InverseWishart("covariances", 4, [1, 1], [0.05, 0.05], shape=(3, 2, 2))
    >>> covariances.type.shape
    (3, 2, 2)
    """

    rv_op = InverseWishartRV()

    @classmethod
    def dist(cls, nu: float, scale: Any, floor: Any, spread: Any = None, **options: Any) -> Any:
        floor, scale = np.array(floor, dtype=float, ndmin=1), pt.as_tensor(scale).astype("float64")
        spread, d = np.ones_like(floor) if spread is None else np.array(spread, float), len(floor)
        if scale.ndim not in (1, 2) or scale.type.shape[-1] not in (None, d):
            raise InputError(f"floor has {d} values, so scale must be {d} x {d}, or its diagonal.")
        if not nu > d - 1:
            raise InputError(f"nu is {nu}. With {d} columns, it must be above {d - 1}.")
        matrix = scale if scale.ndim == 2 else scale * np.eye(d)
        return super().dist([np.float64(nu), matrix, floor, spread], **options)

    def support_point(rv: Any, size: Any, nu: Any, scale: Any, floor: Any, spread: Any) -> Any:
        return pt.zeros_like(rv) + (floor**2 + spread**2)[..., None] * np.eye(rv.type.shape[-1])

    def logp(value: Any, nu: Any, scale: Any, floor: Any, spread: Any) -> Any:
        # PyMC gives each parameter leading axes of length 1, to match the values.
        scale, nu = scale[(0,) * (scale.ndim - 2)], nu[(0,) * nu.ndim]
        stack = value if value.ndim == 3 else value.reshape((-1, *tuple(value.shape)[-2:]))
        log_density = InverseWishartDensity()(stack, np.zeros(0), scale, nu)[0]
        return log_density if value.ndim == 3 else log_density.reshape(tuple(value.shape)[:-2])


@_default_transform.register(InverseWishartRV)
def _above_the_floor(op: InverseWishartRV, variable: Any) -> CovarianceAboveFloor:
    floor, spread = (each.eval(mode="FAST_COMPILE").ravel() for each in variable.owner.inputs[-2:])
    return CovarianceAboveFloor(floor, spread)
