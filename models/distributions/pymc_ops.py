"""Our compiled densities as PyTensor Ops. Each gives its gradient as further outputs."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op, Variable, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.basic import get_underlying_scalar_constant_value
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_specialize

from ...em.core.arrays import Array
from ...em.kernels.compiler import Compiled, kernel
from . import densities

# PyTensor's cache does not watch source. It links to `densities` by address, so only the Ops do.
_SOURCES = (
    Path(__file__).with_name(name).read_bytes() for name in ("pymc_ops.py", "pymc_extended.py")
)
_VERSION = int(hashlib.sha256(b"".join(_SOURCES)).hexdigest()[:15], 16)


def doubles(*values: Any) -> list[Any]:
    return [pt.as_tensor(each).astype("float64") for each in values]


def one_for_each(stack: Any) -> Any:
    return pt.vector(dtype="float64", shape=stack.type.shape[:1])


def _asks_for_second_derivatives(cotangents: list[Any]) -> bool:
    return any(not isinstance(each.type, DisconnectedType) for each in cotangents[1:])


class CompiledOp(Op):
    """One function serves both PyTensor's numba backend and its others."""

    entry: Any

    def function(self) -> Callable[..., Any]:
        raise NotImplementedError

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        found = _for_python(self)(*inputs)
        for output, value in zip(outputs, found if len(outputs) > 1 else [found], strict=True):
            output[0] = value

    def not_differentiable(self, inputs: Any) -> list[Any]:
        return [grad_not_implemented(self, i, each) for i, each in enumerate(inputs)]


@cache
def _for_python(op: CompiledOp) -> Compiled:
    return kernel(op.function())


@register_funcify_default_op_cache_key(CompiledOp)
def _for_numba(op: CompiledOp, **_: Any) -> tuple[Compiled, int]:
    op.entry.publish()
    return numba_njit(op.function()), _VERSION


class MixturePass(CompiledOp):
    """(columns, row weights, weights, means, covariances) to each row's log density.

    The further outputs are the gradient of their weighted sum in the three parameters, and then the
    memberships times the row weights, if those are asked for. Empty row weights stand for ones.
    """

    __props__ = ("diagonal", "incomplete", "with_membership", "summed")
    entry = densities.mixture

    def __init__(
        self, diagonal: bool, incomplete: bool, with_membership: bool = False, summed: bool = False
    ) -> None:
        self.diagonal, self.incomplete = diagonal, incomplete
        self.with_membership, self.summed = with_membership, summed

    def make_node(self, *inputs: Any) -> Apply:
        columns, _, *parameters = given = doubles(*inputs)
        gradient = (each.type() for each in parameters)
        log_density = pt.dvector() if self.summed else one_for_each(columns.T)
        return Apply(self, given, [log_density, *gradient, pt.dmatrix()])

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        (_, n_rows), _, weights, means, covariances = shapes
        membership = (n_rows if self.with_membership else 0, weights[0])
        return [(1 if self.summed else n_rows,), weights, means, covariances, membership]

    def function(self) -> Callable[..., Any]:
        diagonal, incomplete, with_membership, summed = self._props()

        def mixture_pass(
            columns: Array, row_weights: Array, weights: Array, means: Array, covariances: Array
        ) -> Any:
            (d, n_rows), k = columns.shape, len(weights)
            if means.shape != (k, d) or covariances.shape != (k, d, d):
                raise ValueError("The weights, means, covariances and data differ in shape.")
            log_density, by_weight = np.empty(1 if summed else n_rows), np.zeros(k)
            by_mean, by_covariance = np.zeros(means.shape), np.zeros(covariances.shape)
            membership, nothing = np.zeros((n_rows if with_membership else 0, k)), by_weight[:0]
            densities.mixture(
                columns.ravel(),
                row_weights.ravel(),
                weights.ravel(),
                means.ravel(),
                covariances.ravel(),
                nothing,
                nothing,
                nothing,
                diagonal,
                incomplete,
                log_density,
                by_weight,
                by_mean.ravel(),
                by_covariance.ravel(),
                nothing,
                membership.ravel(),
            )
            return log_density, by_weight, by_mean, by_covariance, membership

        return mixture_pass

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True] * 5, [False, *[True] * 4], *[[True] * 5] * 3]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """With the cotangents as row weights, the same pass gives it."""
        if _asks_for_second_derivatives(cotangents):
            return self.not_differentiable(inputs)
        columns, _, weights, means, covariances = inputs
        weighted = columns, cotangents[0], weights, means, covariances
        # Only a model whose rows are themselves unknown uses these.
        membership = MixturePass(self.diagonal, self.incomplete, True)(*weighted)[-1]
        slopes = pt.linalg.inv(covariances) @ (means[..., None] - columns)
        by_column = (membership.T[:, None] * slopes).sum(axis=0)
        return [by_column, disconnected_type(), *self(*weighted)[1:4]]


class InverseWishartDensity(CompiledOp):
    """(matrices, multiples, scale, dof) to each matrix's log density.

    The further outputs are the gradient of the sum of their multiples, in matrices and scale.
    """

    __props__ = ()
    entry = densities.inverse_wisharts

    def make_node(self, *inputs: Any) -> Apply:
        values, _, scale, _ = given = doubles(*inputs)
        return Apply(self, given, [one_for_each(values), values.type(), scale.type()])

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return [shapes[0][:1], shapes[0], shapes[2]]

    def function(self) -> Callable[..., Any]:
        def density(values: Array, multiples: Array, scale: Array, dof: Array) -> Any:
            if values.shape[1:] != scale.shape:
                raise ValueError("The shapes of the matrices and their scale do not agree.")
            found = np.zeros(len(values)), np.zeros(values.shape), np.zeros(scale.shape)
            given = values.ravel(), multiples.ravel(), scale.ravel(), dof.item()
            densities.inverse_wisharts(*given, found[0], found[1].ravel(), found[2].ravel())
            return found

        return density

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True] * 3, [False, True, True], [True] * 3, [True] * 3]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if _asks_for_second_derivatives(cotangents):
            return self.not_differentiable(inputs)
        _, by_value, by_scale = self(inputs[0], cotangents[0], *inputs[2:])
        return [by_value, disconnected_type(), by_scale, self.not_differentiable(inputs)[3]]


@register_specialize
@node_rewriter([MixturePass, InverseWishartDensity])
def drop_multiples_of_one(fgraph: Any, node: Any) -> list[Any] | None:
    """The gradient of a plain sum is then the call that gave its value, and the two are merged."""
    values, multiples, *parameters = node.inputs
    if multiples.type.shape == (0,):
        return None
    common = get_underlying_scalar_constant_value(multiples, raise_not_constant=False)
    if isinstance(common, Variable) or common != 1:
        return None
    return node.op(values, np.zeros(0), *parameters)


@register_specialize
@node_rewriter([MixturePass])
def sum_in_the_kernel(fgraph: Any, node: Any) -> dict[Any, Any] | None:
    """Where no row's own log density is wanted, which saves a log for each."""
    op, users = node.op, [user for user, _ in fgraph.clients[node.outputs[0]]]
    is_only_summed = all(isinstance(user.op, Sum) for user in users)
    if op.summed or op.incomplete or node.inputs[1].type.shape != (0,) or not is_only_summed:
        return None
    total, *others = MixturePass(op.diagonal, False, op.with_membership, True)(*node.inputs)
    totals = {user.outputs[0]: total[0] for user in users}
    return totals | dict(zip(node.outputs[1:], others, strict=True))


class Covariances(CompiledOp):
    """(coordinates of each matrix, floor, spread) to the matrices."""

    __props__ = ()
    entry = densities.covariances_from

    def make_node(self, *inputs: Any) -> Apply:
        coordinates, floor, _ = given = doubles(*inputs)
        shape = (coordinates.type.shape[0], *floor.type.shape * 2)
        return Apply(self, given, [pt.tensor(dtype="float64", shape=shape)])

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return [(shapes[0][0], *shapes[1] * 2)]

    def function(self) -> Callable[..., Any]:
        def covariances(coordinates: Array, floor: Array, spread: Array) -> Array:
            found = np.zeros((len(coordinates), len(floor), len(floor)))
            given = coordinates.ravel(), floor.ravel(), spread.ravel()
            densities.covariances_from(*given, np.zeros(0), found.ravel())
            return found

        return covariances

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [_CovariancesPullback()(*inputs, *cotangents), *self.not_differentiable(inputs)[1:]]


class _CovariancesPullback(CompiledOp):
    __props__ = ()
    entry = densities.covariances_from

    def make_node(self, *inputs: Any) -> Apply:
        given = doubles(*inputs)
        return Apply(self, given, [given[0].type()])

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return shapes[:1]

    def function(self) -> Callable[..., Any]:
        def pullback(coordinates: Array, floor: Array, spread: Array, cotangent: Array) -> Array:
            found = np.zeros(coordinates.shape)
            given = coordinates.ravel(), floor.ravel(), spread.ravel(), cotangent.ravel()
            densities.covariances_from(*given, found.ravel())
            return found

        return pullback
