"""The PyMC distribution of a mixture that has t components, noise or limits.

Beyond the weights, means and covariances it takes four inputs, each of which may be empty: nu for
each component, the noise weight, the limits (low and high, column), and the noise's box.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import Apply, Constant
from pytensor.tensor.random.utils import normalize_size_param

from ...em.core.arrays import Array
from ...em.kernels.censoring import prepare_censoring
from . import densities
from .pymc_mixture import MixtureRV
from .pymc_ops import CompiledOp, doubles, one_for_each

_N_PARAMETERS = 5


class ExtendedPass(CompiledOp):
    """As `MixturePass`: each row's log density, then the gradient of their weighted sum."""

    __props__ = ()
    entry = densities.mixture

    def make_node(self, *inputs: Any) -> Apply:
        columns, _, *rest = given = doubles(*inputs)
        return Apply(
            self, given, [one_for_each(columns.T), *(x.type() for x in rest[:_N_PARAMETERS])]
        )

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return [shapes[0][1:], *shapes[2 : 2 + _N_PARAMETERS]]

    def function(self) -> Callable[..., Any]:
        prepare_censoring()

        def extended_pass(
            columns: Array,
            row_weights: Array,
            weights: Array,
            means: Array,
            covariances: Array,
            nu: Array,
            noise: Array,
            limits: Array,
            noise_terms: Array,
        ) -> Any:
            log_density, by_weight = np.empty(columns.shape[1]), np.zeros(len(weights))
            by_mean, by_covariance = np.zeros(means.shape), np.zeros(covariances.shape)
            others, by_others = np.concatenate((nu, noise)), np.zeros(len(nu) + len(noise))
            densities.mixture(
                columns.ravel(),
                row_weights.ravel(),
                weights.ravel(),
                means.ravel(),
                covariances.ravel(),
                others,
                limits.ravel(),
                noise_terms.ravel(),
                False,
                True,
                log_density,
                by_weight,
                by_mean.ravel(),
                by_covariance.ravel(),
                by_others,
                by_others[:0],
            )
            by_nu, by_noise = by_others[: len(nu)].copy(), by_others[len(nu) :].copy()
            return log_density, by_weight, by_mean, by_covariance, by_nu, by_noise

        return extended_pass

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        found = self.not_differentiable(inputs)
        found[2 : 2 + _N_PARAMETERS] = self(inputs[0], cotangents[0], *inputs[2:])[1:]
        return found


class ExtendedRV(MixtureRV):
    name = "extended_mixture"
    extended_signature = "[rng],[size],(k),(k,d),(k,d,d),(n),(e),(l,d),(b,d),(b,d)->[rng],(d)"
    _print_name = ("ExtendedMixture", "\\operatorname{ExtendedMixture}")

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> Any:
        w, mu, cov, nu, noise, limits, box, _ = parameters
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        shape = () if rv_size_is_none(size) else tuple(size)
        cells, state = (*shape, mu.shape[-1]), rng

        def draw(distribution: Any, *arguments: Any, size: tuple) -> Any:
            nonlocal state
            state, values = distribution(*arguments, size=size, rng=state, return_next_rng=True)
            return values

        labels = draw(pt.random.categorical, w, size=shape)
        normals = draw(pt.random.normal, size=cells)
        offsets = (pt.linalg.cholesky(cov)[labels] * normals[..., None, :]).sum(axis=-1)
        if nu.type.shape != (0,):
            precisions = draw(pt.random.chisquare, nu[labels], size=shape) / nu[labels]
            offsets = offsets / pt.sqrt(precisions)[..., None]
        rows = mu[labels] + offsets
        if noise.type.shape != (0,):
            is_noise = draw(pt.random.uniform, size=shape) < noise[0]
            uniform = draw(pt.random.uniform, box[0], box[1], size=cells)
            rows = pt.where(is_noise[..., None], uniform, rows)
        if limits.type.shape[0]:
            rows = pt.clip(rows, limits[0], limits[1])
        inputs = [rng, size, *parameters]
        return cls(inputs=inputs, outputs=[state, rows])(*inputs)


@_logprob.register(ExtendedRV)
def _log_density(op: ExtendedRV, values: Any, *inputs: Any, **_: Any) -> Any:
    (value,), (*parameters, limits, _box, noise_terms) = values, inputs[2:]
    parameters += [limits, noise_terms]
    if not (isinstance(value, Constant) and value.ndim == 2):
        columns = value.reshape((-1, value.shape[-1])).T
        return ExtendedPass()(columns, np.zeros(0), *parameters)[0].reshape(tuple(value.shape)[:-1])
    rows = value.data
    ends = (rows == np.fmin.reduce(rows)) | (rows == np.fmax.reduce(rows))
    order = np.lexsort((np.isnan(rows) | ends).T)  # like gaps and piles next to each other
    columns = np.ascontiguousarray(rows[order].T, dtype=float)
    return ExtendedPass()(columns, np.zeros(0), *parameters)[0][np.argsort(order)]


class ExtendedMixture(Continuous):
    rv_type = ExtendedRV
    rv_op = ExtendedRV.rv_op

    @classmethod
    def dist(cls, *parameters: Any, **options: Any) -> Any:
        return super().dist(doubles(*parameters), **options)

    def support_point(rv: Any, size: Any, w: Any, mu: Any, *others: Any) -> Any:
        return pt.zeros_like(rv) + w @ mu
