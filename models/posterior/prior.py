"""The prior, in the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import as_values, check_count, check_random_state
from ...em.data.observations import Observations
from ...em.data.oddities import Tally, bulk_of
from ...em.mixture.simulate import draw_from
from ...em.mixture.specification import Specification
from ..blocks.covariances import Covariances
from ..blocks.joint import Blocks
from ..blocks.means import Means
from ..blocks.noise import Noise
from ..blocks.prior_draws import draw_prior
from ..blocks.scale import Scale
from ..blocks.tails import Tails
from ..blocks.weights import Weights
from ..core.settings import SETTINGS
from .counted_rows import prepare_table


def _midranges_and_ranges(X: Any) -> tuple[Array, Array]:
    """Without any few gross values. A constant column takes its own size, or 1, for a range."""
    values = as_values(X)
    values = values.reshape(len(values), -1)
    tallies = (Tally.of(column) for column in values.T)
    low, high = np.transpose(
        [bulk_of(each) if len(each.values) else (np.nan,) * 2 for each in tallies]
    )
    size = np.where(high != 0, np.abs(high), 1.0)
    return (low + high) / 2, np.where(high > low, high - low, size)


def _checked(name: str, value: Any, shape: tuple[int, ...], above: float) -> Array:
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), shape).copy()
    except TypeError, ValueError:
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
        correlations = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        if np.allclose(correlations, correlations.T) and np.linalg.eigvalsh(correlations)[0] > 0:
            return matrix
    raise InputError(
        f"The prior's scale is not a symmetric, positive definite {d} x {d} matrix. "
        "Give one, or give its diagonal."
    )


def _listed(values: Any) -> str:
    return "[" + ", ".join(f"{value:.4g}" for value in np.ravel(values)) + "]"


@dataclass(frozen=True, eq=False)
class Prior:
    """Dirichlet weights, independent normal means, and inverse Wishart covariances.

    Whatever is left out is set from each column's range R, so the default has no units.

    Parameters
    ----------
    concentration : float, default 2
        Of the symmetric Dirichlet. Larger values favour even weights.
    mean : float or array of shape (n_columns,), default the middle of each range
        The prior mean of each component's mean.
    mean_sd : float or array of shape (n_columns,), default R
        Its prior sd.
    dof : float, default n_columns + 2
        The inverse Wishart's degrees of freedom. Larger values favour similar covariances.
    scale : array of shape (n_columns, n_columns) or (n_columns,), optional
        The inverse Wishart's scale matrix, or its diagonal. If it is left out, the scale is
        diagonal and learned from the data, with a Gamma prior on each entry.
    scale_shape : float, default 0.5
        The shape of that Gamma prior.
    scale_mean : float or array of shape (n_columns,), default R ** 2 / 25
        Its mean.

    References
    ----------
    .. [1] Richardson and Green (1997). On Bayesian analysis of mixtures with an unknown number of
       components. Journal of the Royal Statistical Society B 59, 731-792.

    Examples
    --------
    >>> from mixlens.models import Prior
    >>> print(Prior(concentration=4).completed([[1.0], [6.0]]))
    weights ~ Dirichlet(4)
    means ~ Normal([3.5], sd [5])
    covariances ~ inverse Wishart(3 degrees of freedom, scale)
    scale learned: Gamma(shape 0.5, mean [1])
    """

    concentration: Any = None
    mean: Any = None
    mean_sd: Any = None
    dof: Any = None
    scale: Any = None
    scale_shape: Any = None
    scale_mean: Any = None

    @classmethod
    def richardson_green(cls, X: Any) -> Prior:
        """Richardson and Green's prior, which each column's variances follow exactly.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The data, whose ranges set the prior.

        Returns
        -------
        prior : Prior

        References
        ----------
        .. [1] Richardson and Green (1997). On Bayesian analysis of mixtures with an unknown number
           of components. Journal of the Royal Statistical Society B 59, 731-792.

        Examples
        --------
        >>> from mixlens.models import Prior
        >>> Prior.richardson_green([[1.0], [6.0]]).concentration
        1.0
        """
        midranges, ranges = _midranges_and_ranges(X)
        return cls(
            concentration=1.0,
            mean=midranges,
            mean_sd=ranges,
            dof=len(ranges) + 3.0,
            scale_shape=0.2,
            scale_mean=ranges**2 / 25,
        )

    def completed(self, X: Any) -> Prior:
        """This prior, checked, with everything that was left out set from the data.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The data, whose ranges set the defaults.

        Returns
        -------
        prior : Prior

        Examples
        --------
        >>> from mixlens.models import Prior
        >>> Prior().completed([[1.0], [6.0]]).mean_sd
        array([5.])
        """
        (midranges, ranges), default = _midranges_and_ranges(X), SETTINGS.default_prior
        d = len(ranges)

        def given_or(name: str, usual: Any, shape: tuple[int, ...], above: float) -> Any:
            value = getattr(self, name)
            return _checked(name, usual if value is None else value, shape, above)[()]

        prior = Prior(
            concentration=given_or("concentration", default.concentration, (), above=0),
            mean=given_or("mean", midranges, (d,), above=-np.inf),
            mean_sd=given_or("mean_sd", ranges, (d,), above=0),
            dof=given_or("dof", d + default.extra_dof, (), above=d - 1),
        )
        if self.scale is not None:
            return replace(prior, scale=_scale_matrix(self.scale, d))
        return replace(
            prior,
            scale_shape=given_or("scale_shape", default.scale_shape, (), above=0),
            scale_mean=given_or("scale_mean", ranges**2 / default.ranges_per_sd**2, (d,), above=0),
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
        """Draw mixtures from the prior, and one row from each.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The data, which set the defaults and the floor. They do not inform the draws otherwise.
        n_components : int
            The number of components, K.
        draws : int, default 1000
            How many mixtures.
        covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
            As in `BayesianMixture`.
        resolution : "auto", float or array of shape (n_columns,), default "auto"
            As in `BayesianMixture`.
        random_state : int or numpy.random.Generator, optional
            The same seed gives the same draws.

        Returns
        -------
        draws : dict of ndarray
            "weights" (draws, K), "means" (draws, K, n_columns), "covariances"
            (draws, K, n_columns, n_columns) and "rows" (draws, n_columns).

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import Prior
        >>> Prior().sample(load_iris().data, 3, draws=100, random_state=0)["rows"].shape
        (100, 4)
        """
        data, rng = prepare_table(X, None, resolution), check_random_state(random_state)
        spec = Specification.of(n_components, covariance_type, data.n_columns).for_posterior()
        data, count = data.suited_to(spec.form), check_count("draws", draws)
        blocks = blocks_of(self.completed(data.values), spec, data)
        mixtures = draw_prior(blocks, spec, count, rng).mixtures.in_user_units(data.scaling)
        each, labels = np.arange(count), rng.multinomial(1, mixtures.weights).argmax(axis=1)
        return {**mixtures._asdict(), "rows": draw_from(mixtures.at((each, labels)), each, rng)}

    def __str__(self) -> str:
        if any(value is None for value in (self.concentration, self.mean, self.mean_sd, self.dof)):
            return repr(self)
        if self.scale is not None:
            diagonal = np.diag(self.scale) if np.ndim(self.scale) == 2 else self.scale
            scale = f"fixed, with diagonal {_listed(diagonal)}"
        elif self.scale_mean is not None and self.scale_shape is not None:
            scale = f"learned: Gamma(shape {self.scale_shape:g}, mean {_listed(self.scale_mean)})"
        else:
            scale = "learned"
        return (
            f"weights ~ Dirichlet({self.concentration:g})\n"
            f"means ~ Normal({_listed(self.mean)}, sd {_listed(self.mean_sd)})\n"
            f"covariances ~ inverse Wishart({self.dof:g} degrees of freedom, scale)\n"
            f"scale {scale}"
        )


def blocks_of(prior: Prior, spec: Specification, data: Observations) -> Blocks:
    """A completed prior as parameter blocks, in the data's standardised units."""
    scaling, spread = data.scaling, data.scaling.spread
    weights = Weights(0, spec.n_components, float(prior.concentration))
    first = weights.size
    means = Means(first, spec.n_components, scaling.standardise(prior.mean), prior.mean_sd / spread)
    first += means.size
    covariances = Covariances.of(first, spec, prior.dof, data.floor)
    first += covariances.size
    if prior.scale is None:
        scale = Scale.learned(first, covariances, prior.scale_shape, prior.scale_mean / spread**2)
    else:
        scale = Scale.of_matrix(first, covariances, prior.scale / np.outer(spread, spread))
    first += scale.size
    fixed_nu = spec.parts.nu if isinstance(spec.parts.nu, float) else np.inf
    tails = Tails(first, spec.n_nus, spec.n_components * spec.layout.student, fixed_nu)
    noise = Noise(first + tails.size, spec.parts.noise)
    return Blocks(spec.layout, weights, means, covariances, scale, tails, noise)
