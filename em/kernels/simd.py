"""A vector of rows as one numba value, so that kernels can tile registers by hand.

A `Lanes` value fills four of the processor's vector registers. LLVM lowers it to whatever the
machine has. A loop with many sums uses `ONE` register for each, or they would not all fit.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from .compiler import REGISTER, item_pointer

WIDTH = 4 * REGISTER

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_VECTOR, _BITS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)
_ROUND = 1.5 * 2**52  # adding this leaves the nearest integer in the low bits


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


LANES, ONE = Lanes(WIDTH), Lanes(REGISTER)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, kind.width))


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _broadcast(builder: Any, value: Any, width: int = WIDTH) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    one = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return _pick(builder, one, one, [0] * width)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, size: int) -> Any:
    item = item_pointer(context, builder, kind, array, index)
    return builder.bitcast(item, ir.VectorType(_DOUBLE, size).as_pointer())


def _read(context: Any, builder: Any, kind: Any, array: Any, index: Any, size: int) -> Any:
    pointer = _pointer(context, builder, kind, array, index, size)
    return builder.load(pointer, align=8, typ=ir.VectorType(_DOUBLE, size))


def _constant(value: float) -> Any:
    return _VECTOR([value] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        product = builder.fmul(result, x, flags=_FUSE)
        result = builder.fadd(product, _constant(coefficient), flags=_FUSE)
    return result


def _at_least(builder: Any, value: Any, bound: Any) -> Any:
    """The larger in each lane. A NaN in `value` stays."""
    return builder.select(builder.fcmp_ordered(">", bound, value), bound, value)


def _fold(builder: Any, vector: Any, first: int, size: int) -> Any:
    vector = _pick(builder, vector, vector, range(first, first + size))
    while size > 1:
        size //= 2
        low = _pick(builder, vector, vector, range(size))
        vector = builder.fadd(low, _pick(builder, vector, vector, range(size, 2 * size)))
    return builder.extract_element(vector, _INDEX(0))


@intrinsic
def splat(typer: Any, value: Any) -> Any:
    """One number in every lane."""
    return LANES(types.float64), lambda context, builder, sig, args: _broadcast(builder, args[0])


@intrinsic
def load(typer: Any, array: Any, line: Any, start: Any) -> Any:
    """array[line, start : start + WIDTH]"""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _read(context, builder, array, args[0], args[1:], WIDTH)

    return LANES(array, types.intp, types.intp), emit


@intrinsic
def splat_one(typer: Any, value: Any) -> Any:
    """As `splat`, in one register."""
    return ONE(types.float64), lambda context, builder, sig, a: _broadcast(builder, a[0], REGISTER)


@intrinsic
def load_one(typer: Any, array: Any, line: Any, start: Any) -> Any:
    """array[line, start : start + REGISTER]"""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _read(context, builder, array, args[0], args[1:], REGISTER)

    return ONE(array, types.intp, types.intp), emit


@intrinsic
def store(typer: Any, array: Any, line: Any, start: Any, value: Any) -> Any:
    """array[line, start : start + WIDTH] = value"""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, array, args[0], args[1:3], WIDTH), 8)

    return types.void(array, types.intp, types.intp, LANES), emit


@intrinsic
def load_repeated(typer: Any, array: Any, line: Any, start: Any) -> Any:
    """One register of a line, four times over."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        one = _read(context, builder, array, args[0], args[1:], REGISTER)
        return _pick(builder, one, one, list(range(REGISTER)) * 4)

    return LANES(array, types.intp, types.intp), emit


@intrinsic
def load_stacked(typer: Any, array: Any, line: Any, start: Any) -> Any:
    """One register from each of four consecutive lines."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lines = [builder.add(args[1], args[1].type(step)) for step in range(4)]
        a, b, c, d = (
            _read(context, builder, array, args[0], [i, args[2]], REGISTER) for i in lines
        )
        half = range(2 * REGISTER)
        return _pick(builder, _pick(builder, a, b, half), _pick(builder, c, d, half), range(WIDTH))

    return LANES(array, types.intp, types.intp), emit


@intrinsic
def add_stacked(typer: Any, array: Any, line: Any, start: Any, value: Any) -> Any:
    """Add the sum of each of the four registers to array[line, start : start + 4]."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        vector = args[3]
        while vector.type.count > 4:
            size = vector.type.count
            even = _pick(builder, vector, vector, range(0, size, 2))
            vector = builder.fadd(even, _pick(builder, vector, vector, range(1, size, 2)))
        before = _read(context, builder, array, args[0], args[1:3], 4)
        target = _pointer(context, builder, array, args[0], args[1:3], 4)
        builder.store(builder.fadd(before, vector), target, 8)

    return types.void(array, types.intp, types.intp, LANES), emit


@intrinsic
def total(typer: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return types.float64(value), lambda _, builder, sig, a: _fold(builder, a[0], 0, value.width)


@intrinsic
def maximum(typer: Any, a: Any, b: Any) -> Any:
    """The larger in each lane, or NaN if either is: that marks an invalid mixture."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        second_is_nan = builder.fcmp_unordered("uno", args[1], args[1])
        return builder.select(second_is_nan, args[1], _at_least(builder, *args))

    return LANES(LANES, LANES), emit


@intrinsic
def where_less(typer: Any, a: Any, b: Any) -> Any:
    """1.0 where a < b, and 0.0 elsewhere."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), _constant(1.0), _constant(0.0))

    return LANES(LANES, LANES), emit


@intrinsic
def exp(typer: Any, value: Any) -> Any:
    """exp of values <= 0. It stops at exp(-300), so that later products are never subnormal.

    exp(x) = 2^n exp(x - n log 2), with n the nearest whole number to x / log 2. The second factor
    is a Taylor series, and the first is added to its exponent bits.
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        x = _at_least(builder, args[0], _constant(-300.0))
        doublings = builder.fmul(x, _constant(1 / math.log(2)), flags=_FUSE)
        rounded = builder.fadd(doublings, _constant(_ROUND), flags=_FUSE)
        whole = builder.fsub(rounded, _constant(_ROUND))
        rest = builder.fsub(
            x, builder.fmul(whole, _constant(math.log(2)), flags=_FUSE), flags=_FUSE
        )
        series = _polynomial(builder, rest, [1 / math.factorial(i) for i in range(13)])
        exponent = builder.shl(builder.bitcast(rounded, _BITS), _BITS([52] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(series, _BITS), exponent), _VECTOR)

    return LANES(LANES), emit


@intrinsic
def log(typer: Any, value: Any) -> Any:
    """log of positive, normal values.

    With x = 2^n m and m within a factor of sqrt(2) of 1,

        log x = n log 2 + 2 atanh((m - 1) / (m + 1))
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        bits, shift = builder.bitcast(args[0], _BITS), _BITS([52] * WIDTH)
        root_half = builder.bitcast(_constant(math.sqrt(0.5)), _BITS)
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        near_one = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _VECTOR)
        one = _constant(1.0)
        ratio = builder.fdiv(builder.fsub(near_one, one), builder.fadd(near_one, one))
        atanh = _polynomial(builder, builder.fmul(ratio, ratio), [2 / i for i in range(1, 21, 2)])
        whole = builder.fmul(builder.sitofp(exponent, _VECTOR), _constant(math.log(2)))
        return builder.fadd(builder.fmul(atanh, ratio, flags=_FUSE), whole, flags=_FUSE)

    return LANES(LANES), emit


def _define_operator(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typer: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, Lanes) else b

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            left, right = (_broadcast(builder, value, lanes.width) for value in args)
            return getattr(builder, instruction)(left, right, flags=_FUSE)

        return lanes(*(kind if kind == lanes else types.float64 for kind in (a, b))), emit

    @overload(operation, jit_options={"forceinline": True})
    def _resolve(a, b):  # type: ignore[no-untyped-def]  # numba wants both signatures identical
        return (lambda a, b: apply(a, b)) if {LANES, ONE} & {a, b} else None


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), f"f{_name}")
_define_operator(operator.truediv, "fdiv")
