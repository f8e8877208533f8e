"""PyMC transforms that give NUTS the compiled sampler's coordinates.

The variables are in the user's units. These standardise them and keep each covariance above the
floor, so NUTS meets neither bad scaling nor a hard edge.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import SimplexTransform, Transform

from ...em.core.arrays import Array
from .pymc_ops import Covariances


class Standardise(Transform):
    name = "standard"

    def __init__(self, centre: Array, spread: Array) -> None:
        self.centre, self.spread = centre, spread

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - self.centre) / self.spread

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.spread + self.centre

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + np.log(self.spread)


class VarianceAboveFloor(Transform):
    """A variance as the least allowed, plus unit * exp(2 x)."""

    name = "excess"

    def __init__(self, least: Array, unit: Array) -> None:
        self.least, self.unit = least, unit

    def forward(self, value: Any, *inputs: Any) -> Any:
        # abs lets PyMC's default start lie on either side of the floor.
        return pt.log(pt.abs(value - self.least) / self.unit) / 2

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.least + self.unit * pt.exp(2 * value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return 2 * value + np.log(2 * self.unit)


class CovarianceAboveFloor(Transform):
    """A covariance as the floor's plus C C', with C's rows in units of each column's spread."""

    name = "excess"
    ndim_supp = 2

    def __init__(self, floor: Array, spread: Array) -> None:
        d = len(floor)
        rows, columns = self.lower = np.tril_indices(d)
        self.floor, self.spread = floor, spread
        self.on_diagonal = (rows == columns).astype(float)
        self.powers = self.on_diagonal * (d - rows + 1)

    def forward(self, value: Any, *inputs: Any) -> Any:
        root = pt.linalg.cholesky(value - np.diag(self.floor**2))
        entries = (root / self.spread[:, None])[..., *self.lower]
        return pt.where(self.on_diagonal, pt.log(pt.abs(entries)), entries)

    def backward(self, value: Any, *inputs: Any) -> Any:
        if value.ndim == 2:
            return Covariances()(value, self.floor, self.spread)
        stack = self.backward(value.reshape((-1, len(self.powers))))
        return stack.reshape((*tuple(value.shape)[:-1], *stack.type.shape[1:]))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        d = len(self.floor)
        constant = d * np.log(2) + (d + 1) * np.log(self.spread).sum()
        return (value * self.powers).sum(axis=-1) + constant


class CentredLogs(SimplexTransform):
    """PyMC's own transform for weights, with a far smaller graph to compile."""

    def __init__(self, n_components: int) -> None:
        # The last centred log is minus the sum of the others.
        self.completion = np.vstack([np.eye(n_components - 1), -np.ones(n_components - 1)])

    def backward(self, value: Any, *inputs: Any) -> Any:
        unnormalised = pt.exp((value[..., None, :] * self.completion).sum(axis=-1))
        return unnormalised / unnormalised.sum(axis=-1, keepdims=True)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(self.backward(value)).sum(axis=-1) + np.log(len(self.completion))
