"""PyMC transforms that give NUTS the compiled sampler's coordinates.

The variables are in the user's units. These standardise them and keep each covariance above the
floor, so NUTS meets neither bad scaling nor a hard edge. Importing this file imports PyMC.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from ...em.core.arrays import Array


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
        self.least, self.spread = np.diag(floor**2), spread[:, None]
        self.on_diagonal = (rows == columns).astype(float)
        self.powers = self.on_diagonal * (d - rows + 1)
        # A product with this places the entries; it compiles far faster than indexing does.
        self.placement = np.eye(d * d)[rows * d + columns]

    def forward(self, value: Any, *inputs: Any) -> Any:
        entries = (pt.linalg.cholesky(value - self.least) / self.spread)[..., *self.lower]
        return pt.where(self.on_diagonal, pt.log(pt.abs(entries)), entries)

    def backward(self, value: Any, *inputs: Any) -> Any:
        # exp on the diagonal and the value itself off it, without a switch in the graph.
        entries = pt.exp(value * self.on_diagonal) + (value - 1) * (1 - self.on_diagonal)
        d = len(self.least)
        root = pt.dot(entries, self.placement).reshape((*value.shape[:-1], d, d)) * self.spread
        return self.least + (root[..., :, None, :] * root[..., None, :, :]).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        d = len(self.least)
        constant = d * np.log(2) + (d + 1) * np.log(self.spread).sum()
        return (value * self.powers).sum(axis=-1) + constant


def precision_root(covariances: Any, d: int) -> tuple[Any, Any]:
    """U with U'U the inverse of each covariance, and log det U."""
    root = pt.linalg.cholesky(covariances)
    log_determinant = -pt.log((root * np.eye(d)).sum(axis=-1)).sum(axis=-1)
    return pt.linalg.solve_triangular(root, np.eye(d), lower=True), log_determinant
