"""A PyMC distribution whose log density and gradient are one pass of our kernel."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import convert_observed_data, normalize_rng_param
from pytensor.graph import Constant, Variable
from pytensor.tensor.random.utils import normalize_size_param

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from .pymc_ops import MixturePass


class MixtureRV(SymbolicRandomVariable):
    name = "mv_normal_mixture"
    extended_signature = "[rng],[size],(k),(k,d),(k,d,d)->[rng],(d)"
    _print_name = ("MvNormalMixture", "\\operatorname{MvNormalMixture}")
    diagonal = False

    @classmethod
    def rv_op(cls, w: Any, mu: Any, cov: Any, *, size: Any = None, rng: Any = None) -> Any:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        shape = () if rv_size_is_none(size) else tuple(size)
        next_rng, labels = pt.random.categorical(w, size=shape, rng=rng, return_next_rng=True)
        noise_shape = (*shape, mu.shape[-1])
        next_rng, noise = pt.random.normal(size=noise_shape, rng=next_rng, return_next_rng=True)
        rows = mu[labels] + (pt.linalg.cholesky(cov)[labels] * noise[..., None, :]).sum(axis=-1)
        inputs = [rng, size, w, mu, cov]
        return cls(inputs=inputs, outputs=[next_rng, rows])(*inputs)


class _DiagonalRV(MixtureRV):
    diagonal = True


def parameters_of(variable: Any) -> list[Any]:
    """The weights, means and covariances of an `MvNormalMixture` variable."""
    return variable.owner.inputs[2:5]


def _of_known_rows(rows: Array, diagonal: bool, parameters: Any) -> Any:
    """They are laid out for the kernel once: by column, and with like gaps next to each other."""
    missing = np.isnan(rows)
    order = np.lexsort(missing.T) if missing.any() else np.arange(len(rows))
    columns = np.ascontiguousarray(rows[order].T, dtype=float)
    found = MixturePass(diagonal, bool(missing.any()))(columns, np.zeros(0), *parameters)[0]
    return found[np.argsort(order)] if missing.any() else found


@_logprob.register(MixtureRV)
def _log_density(op: MixtureRV, values: Any, *inputs: Any, **_: Any) -> Any:
    (value,), parameters = values, inputs[2:]
    if isinstance(value, Constant) and value.ndim == 2:
        return _of_known_rows(value.data, op.diagonal, parameters)
    columns = value.reshape((-1, value.shape[-1])).T
    found = MixturePass(op.diagonal, incomplete=True)(columns, np.zeros(0), *parameters)[0]
    return found.reshape(tuple(value.shape)[:-1])


def _checked(name: str, given: Any, ranks: tuple[int, ...], shape: str) -> Any:
    tensor = pt.as_tensor(given).astype("float64")
    if tensor.ndim not in ranks:
        raise InputError(f"{name} has {tensor.ndim} dimensions. Give it the shape {shape}.")
    return tensor


class MvNormalMixture(Continuous):
    """A mixture of multivariate normals, with the labels summed out.

    It has the density of `pm.Mixture` of `pm.MvNormal`, and is far quicker to compile and to
    evaluate. It works under any priors, with PyMC's own samplers and with nutpie.

    Parameters
    ----------
    name : str
        The variable's name in the model.
    w : tensor of shape (K,)
        The weights, which sum to 1.
    mu : tensor of shape (K, n_columns), or a list of K vectors
        The means.
    cov, chol : tensor of shape (K, n_columns, n_columns), or a list of K matrices
        The covariances, or their lower Cholesky factors. One matrix is shared by all components.
    observed : array or data frame of shape (n_rows, n_columns), optional
        NaN marks a missing cell, which is integrated out and not imputed.
    dims : tuple of str, optional
        The names of the rows' and the columns' dimensions.

    See Also
    --------
    sample_mixture : Sample a model that holds one, across its modes.
    build_model : The model with mixlens's own prior.

    Examples
    --------
    >>> import numpy as np, pymc as pm
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.models import MvNormalMixture
    >>> with pm.Model() as model:
    ...     w = pm.Dirichlet("w", np.ones(2))
    ...     mu = pm.Normal("mu", 3, 2, shape=(2, 2))
    ...     x = MvNormalMixture("x", w, mu, cov=np.eye(2) / 4, observed=load_iris().data[:, 2:])
    >>> model.observed_RVs
    [x]
    """

    rv_type: type[MixtureRV] = MixtureRV
    rv_op = MixtureRV.rv_op

    def __new__(cls, name: str, *arguments: Any, observed: Any = None, **options: Any) -> Any:
        if observed is not None and not isinstance(observed, Variable):
            # As a tensor, its missing cells reach the kernel. PyMC would make them unknowns.
            rows = np.ma.filled(convert_observed_data(observed).astype(float), np.nan)
            if rows.ndim != 2:
                raise InputError(f"observed has the shape {rows.shape}. Give rows by columns.")
            observed = pt.constant(rows, name=name)
        return super().__new__(cls, name, *arguments, observed=observed, **options)

    @classmethod
    def dist(cls, w: Any, mu: Any, cov: Any = None, chol: Any = None, **options: Any) -> Any:
        if (cov is None) == (chol is None):
            raise InputError("Give either cov or chol.")
        w, mu = _checked("w", w, (1,), "(K,)"), _checked("mu", mu, (2,), "(K, n_columns)")
        name, given = ("chol", chol) if cov is None else ("cov", cov)
        matrices = _checked(name, given, (2, 3), "(K, n_columns, n_columns)")
        if cov is None:  # written out, since a batched product is slow to compile
            matrices = (matrices[..., :, None, :] * matrices[..., None, :, :]).sum(axis=-1)
        if matrices.ndim == 2:
            matrices = pt.broadcast_to(matrices, (mu.shape[0], *matrices.shape))
        return super().dist([w, mu, matrices], **options)

    def support_point(rv: Any, size: Any, w: Any, mu: Any, cov: Any) -> Any:
        return pt.zeros_like(rv) + w @ mu


class DiagonalMixture(MvNormalMixture):
    """The same, for covariances that are diagonal. Its kernel is quicker, and looks at no more."""

    rv_type = _DiagonalRV
    rv_op = _DiagonalRV.rv_op
