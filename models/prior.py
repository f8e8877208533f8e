"""The prior, in the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..em.errors import InputError
from ..em.jit import Array


def _ranges(X: Any) -> tuple[Array, Array]:
    """Each column's midrange and range."""
    values = np.asarray(X, dtype=float)
    values = values.reshape(len(values), -1)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return (low + high) / 2, np.where(high > low, high - low, np.where(high, np.abs(high), 1.0))


def _checked(name: str, value: Any, shape: tuple[int, ...], above: float) -> Array:
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), shape).copy()
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not (np.isfinite(array) & (array > above)).all():
        count = f"one number, or {shape[0]} (one for each column)" if shape else "one number"
        bound = f", above {above:g}" if np.isfinite(above) else ""
        raise InputError(f"The prior's {name} is {value!r}. Give {count}{bound}.")
    return array


def _scale_matrix(scale: Any, d: int) -> Array:
    if np.ndim(scale) < 2:
        return np.diag(_checked("scale", scale, (d,), 0))
    matrix = np.array(scale, dtype=float)
    if matrix.shape == (d, d) and np.isfinite(matrix).all() and matrix.diagonal().min() > 0:
        unit = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        if np.allclose(unit, unit.T) and np.linalg.eigvalsh(unit)[0] > 0:
            return matrix
    raise InputError(
        f"The prior's scale is not a symmetric, positive definite {d} x {d} matrix. "
        "Give one, or give its diagonal."
    )


@dataclass(frozen=True, eq=False)
class Prior:
    """Weights Dirichlet, means independent normal, covariances inverse Wishart.

    Whatever is left out is set from each column's range R, so the default has no units.

    Parameters
    ----------
    concentration : float, default 2
    mean, mean_sd : one per column, default the midrange and R
    dof : float, default d + 2
    scale : matrix or its diagonal
        Fixed if given. Otherwise it is diagonal and learned, each entry being Gamma with shape
        `scale_shape` (default 1/2) and mean `scale_mean` (default R ** 2 / 25).
    """

    concentration: Any = None
    mean: Any = None
    mean_sd: Any = None
    dof: Any = None
    scale: Any = None
    scale_shape: Any = None
    scale_mean: Any = None

    @classmethod
    def richardson_green(cls, X: Any) -> "Prior":
        """Richardson and Green's (1997) prior, which each column's variances follow exactly."""
        middle, reach = _ranges(X)
        return cls(1.0, middle, reach, len(reach) + 3.0, None, 0.2, reach**2 / 25)

    def completed(self, X: Any) -> "Prior":
        """This prior, checked, with everything that was left out set from the data."""
        middle, reach = _ranges(X)
        d = len(reach)

        def fill(name: str, default: Any, shape: tuple[int, ...], above: float) -> Any:
            value = getattr(self, name)
            return _checked(name, default if value is None else value, shape, above)[()]

        prior = Prior(
            fill("concentration", 2, (), 0),
            fill("mean", middle, (d,), -np.inf),
            fill("mean_sd", reach, (d,), 0),
            fill("dof", d + 2, (), d - 1),
        )
        if self.scale is not None:
            return replace(prior, scale=_scale_matrix(self.scale, d))
        return replace(
            prior,
            scale_shape=fill("scale_shape", 0.5, (), 0),
            scale_mean=fill("scale_mean", reach**2 / 25, (d,), 0),
        )

    def sample(
        self,
        X: Any,
        n_components: int,
        draws: int = 1000,
        *,
        covariance_type: str = "full",
        resolution: Any = "auto",
        random_state: Any = None,
    ) -> dict[str, Array]:
        """Prior draws of `weights`, `means` and `covariances`, and one predicted row from each."""
        from ..em.fit import generator
        from .target import Target

        target = Target.of(X, n_components, covariance_type, self, resolution)
        rng = generator(random_state)
        weights, means, covariances = target.data.scaling.unpack(target.draw_prior(draws, rng)[0])
        source = np.arange(draws), rng.multinomial(1, weights).argmax(axis=1)
        noise = np.linalg.cholesky(covariances[source]) @ rng.normal(size=(draws, target.data.d, 1))
        rows = means[source] + noise[..., 0]
        return {"weights": weights, "means": means, "covariances": covariances, "rows": rows}

    def __str__(self) -> str:
        if any(value is None for value in (self.concentration, self.mean, self.mean_sd, self.dof)):
            return repr(self)

        def listed(values: Any) -> str:
            return "[" + ", ".join(f"{value:.4g}" for value in np.ravel(values)) + "]"

        if self.scale is not None:
            diagonal = np.diag(self.scale) if np.ndim(self.scale) == 2 else self.scale
            scale = f"fixed, with diagonal {listed(diagonal)}"
        elif self.scale_mean is not None and self.scale_shape is not None:
            scale = f"learned: Gamma(shape {self.scale_shape:g}, mean {listed(self.scale_mean)})"
        else:
            scale = "learned"
        return (
            f"weights ~ Dirichlet({self.concentration:g})\n"
            f"means ~ Normal({listed(self.mean)}, sd {listed(self.mean_sd)})\n"
            f"covariances ~ inverse Wishart({self.dof:g} degrees of freedom, scale)\n"
            f"scale {scale}"
        )
