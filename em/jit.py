"""How the package's kernels are compiled, linked and cached.

kernel   called from Python; may allocate
routine  called from kernels, by address: compiled once however many kernels use it
inner    called from kernels, and compiled into each of them

The last two allocate nothing and skip reference counting, which on small tables costs more than
the arithmetic.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from . import simd

Array = np.ndarray[Any, np.dtype[Any]]
Kernel = Callable[..., Any]
# Contiguous arrays. Their annotations give routines their machine signatures.
Vector = Annotated[Array, types.float64[::1]]
Matrix = Annotated[Array, types.float64[:, ::1]]
Stack = Annotated[Array, types.float64[:, :, ::1]]
Stacks = Annotated[Array, types.float64[:, :, :, ::1]]
Indices = Annotated[Array, types.int64[::1]]
Random = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]
ReadOnly = Annotated[Array, types.Array(types.float64, 1, "C", readonly=True)]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.void}
# No "nnan" or "ninf": NaN marks a missing cell and -inf a point outside the prior.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp"},
    "no_cfunc_wrapper": True,
}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}


def _machine_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([_machine_type(field) for field in fields], hint)


@cache
def _callees(function: Kernel) -> frozenset[Any]:
    """Every compiled function that this one reaches."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    direct = {callee for callee in named if hasattr(callee, "py_func")}
    return frozenset(direct).union(*(_callees(callee.py_func) for callee in direct))  # type: ignore[union-attr]


@cache
def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class _LinkedCache(FunctionCache):
    """numba's cache watches only a function's own file, and knows nothing of routines."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        paths = {callee.py_func.__code__.co_filename for callee in _callees(self._py_func)}
        sources = sorted(map(_digest, {*paths, __file__, simd.__file__}))
        return (*super()._index_key(sig, codegen), *sources)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for callee in _callees(self._py_func):
            if hasattr(callee, "publish"):
                callee.publish()
        return super().load_overload(sig, target_context)


def _cached(function: Kernel, options: dict[str, Any]) -> Any:
    compiled = numba.njit(**options)(function)
    compiled._cache = _LinkedCache(function)
    return compiled


def kernel(function: Kernel) -> Kernel:
    return _cached(function, _OPTIONS)


def inner(function: Kernel) -> Kernel:
    return numba.njit(**_INTERNAL)(function)


def routine(function: Kernel) -> Kernel:
    *arguments, result = map(_machine_type, get_type_hints(function, include_extras=True).values())
    symbol = f"{function.__module__}.{function.__name__}"

    @cache
    def publish() -> Any:
        compiled = _cached(function, _INTERNAL)
        compiled.compile(result(*arguments))
        code = compiled.overloads[tuple(arguments)]
        binding.add_symbol(symbol, code.library.get_pointer_to_function(code.fndesc.mangled_name))
        return compiled  # held here, so that the machine code stays loaded

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, args[0]), sig.args[0], arguments, strict=True)
        values = [context.cast(builder, *argument) for argument in given]
        prototype = context.call_conv.get_function_type(result, arguments)
        callee = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        return context.call_conv.call_function(builder, callee, result, arguments, values)[1]

    @intrinsic
    def call(typer: Any, *args: Any) -> Any:
        return result(types.StarArgTuple.from_types(args)), emit

    call.py_func, call.publish = function, publish
    return call


def is_compiled(compiled: Any) -> bool:
    """Whether a kernel will start at once, or has first to be compiled."""
    return bool(compiled.signatures or compiled._cache._cache_file._load_index())
