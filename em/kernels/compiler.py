"""How compiled functions are built, linked and cached. The only file that uses numba's internals.

    @kernel   called from Python; may allocate
    @routine  called from compiled code, by address: compiled once however many callers it has
    @optional a routine that few models need: compiled only once its `prepare` is called
    @inner    called from compiled code, and compiled into each caller
    @entry    a routine that may allocate, for code that another library compiles
    @shared   a plain function that kernels and entries may also call

Routines and inner functions allocate nothing and skip reference counting, which on small tables
costs more than the arithmetic. A routine's annotations are its machine signature.

Loop counters are often cast to `np.uint64`. That spares the test for a negative index, which would
stop the loop from being vectorised.
"""

import ctypes
import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.caching import FunctionCache, NullCache
from numba.extending import intrinsic, register_jitable

from ..core.arrays import Array

#: How many floats one of the processor's vector registers holds.
REGISTER = 8 if binding.get_host_cpu_features().get("avx512f") else 4

Compiled = Callable[..., Any]
Vector = Annotated[Array, types.float64[::1]]
Matrix = Annotated[Array, types.float64[:, ::1]]
Stack = Annotated[Array, types.float64[:, :, ::1]]
Indices = Annotated[Array, types.int64[::1]]
ReadOnlyVector = Annotated[Array, types.Array(types.float64, 1, "C", readonly=True)]
Random = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.void}
# No "nnan" or "ninf": NaN marks a missing cell and -inf a point outside the prior.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp"},
    "no_cfunc_wrapper": True,
}
_INTERNAL_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}


def _machine_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([_machine_type(field) for field in fields], hint)


@cache
def _globals_named_by(function: Compiled) -> list[Any]:
    """The objects that a function names, whether as `f` or as `module.f`.

    Bytecode lists globals and attributes together, so a few namesakes may be included.
    """
    names, found = function.__code__.co_names, []
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                found.append(value)
            elif not any(vars(value) is known for known in namespaces):
                namespaces.append(vars(value))
    return found


@cache
def _callees(function: Compiled, through_optional: bool = True) -> frozenset[Any]:
    """Every compiled function that this one reaches."""
    found, waiting = set(), [function]
    while waiting:
        for each in _globals_named_by(waiting.pop()):
            if hasattr(each, "py_func") and each.py_func is not function and each not in found:
                found.add(each)
                if through_optional or not hasattr(each, "prepare"):
                    waiting.append(each.py_func)
    return frozenset(found)


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _describe(value: Any) -> Iterator[str]:
    """What numba builds into machine code when a function names this value."""
    if isinstance(value, int | float | tuple | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif isinstance(value, type) and issubclass(value, tuple):
        yield f"{value.__name__}{getattr(value, '_fields', '')}"
        for field in getattr(value, "__annotations__", {}).values():
            yield from _describe(field)
    elif hasattr(value, "_defn"):  # an intrinsic
        yield _file_digest(value._defn.__code__.co_filename)


@cache
def _own_ingredients(function: Compiled) -> frozenset[str]:
    named = [*_globals_named_by(function), *function.__annotations__.values()]
    described = (text for value in named for text in _describe(value))
    return frozenset([_file_digest(function.__code__.co_filename), *described])


def _publish_callees(function: Compiled) -> None:
    """Give every routine that this function calls an address, before it is loaded or compiled."""
    for callee in _callees(function, through_optional=False):
        if hasattr(callee, "publish"):
            callee.publish()


class _LinkedCache(FunctionCache):
    """numba's own cache watches only a function's file. This one watches all that goes into it."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        functions = [self._py_func, *(callee.py_func for callee in _callees(self._py_func))]
        ingredients = sorted(frozenset().union(*map(_own_ingredients, functions)))
        digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()
        return (*super()._index_key(sig, codegen), REGISTER, _file_digest(__file__), digest)

    def has_entries(self) -> bool:
        try:
            return bool(self._cache_file._load_index())
        except ImportError, AttributeError:  # an older version's index names a type that moved
            self.flush()
            return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        _publish_callees(self._py_func)
        if not self.has_entries():
            return None
        return super().load_overload(sig, target_context)


class _NoCache(NullCache):
    """Stands in where no folder can be written to. Each process then compiles for itself."""

    def __init__(self, function: Compiled) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> None:
        _publish_callees(self.function)


def _cached(function: Compiled, options: dict[str, Any]) -> Any:
    compiled = numba.njit(**options)(function)
    try:
        compiled._cache = _LinkedCache(function)
    except RuntimeError:
        compiled._cache = _NoCache(function)
    return compiled


def kernel(function: Compiled) -> Compiled:
    return _cached(function, _OPTIONS)


def inner(function: Compiled) -> Compiled:
    return numba.njit(**_INTERNAL_OPTIONS)(function)


def shared(function: Any) -> Any:
    function.py_func = function  # so that its callers' caches watch it
    return register_jitable(function)


def routine(function: Compiled) -> Compiled:
    return _called_by_address(function, _INTERNAL_OPTIONS)


def optional(function: Compiled) -> Any:
    """Callers find it through a slot, which is empty until `prepare` has been called."""
    return _called_by_address(function, _INTERNAL_OPTIONS, ctypes.c_void_p())


def entry(function: Compiled) -> Any:
    """Its `publish` must be called before code that calls it is compiled or loaded."""
    return _called_by_address(function, {**_OPTIONS, "no_cpython_wrapper": True})


def _in_slot(context: Any, builder: Any, prototype: Any, symbol: str) -> Any:
    slot = builder.module.globals.get(symbol)
    slot = slot or ir.GlobalVariable(builder.module, prototype.as_pointer(), symbol)
    callee = builder.load(slot, typ=prototype.as_pointer())
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, callee)):
        context.call_conv.return_user_exc(builder, RuntimeError, (f"{symbol} is not prepared",))
    return callee


def _called_by_address(function: Compiled, options: dict[str, Any], slot: Any = None) -> Compiled:
    *arguments, result = map(_machine_type, get_type_hints(function, include_extras=True).values())
    symbol = f"{function.__module__}.{function.__name__}"

    @cache
    def publish() -> Any:
        compiled = _cached(function, options)
        compiled.compile(result(*arguments))
        code = compiled.overloads[tuple(arguments)]
        address = code.library.get_pointer_to_function(code.fndesc.mangled_name)
        if slot is None:
            binding.add_symbol(symbol, address)
        else:
            slot.value = address
        return compiled  # held here, so that the machine code stays loaded

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, args[0]), sig.args[0], arguments, strict=True)
        values = [context.cast(builder, *argument) for argument in given]
        convention = context.call_conv
        prototype = convention.get_function_type(result, arguments)
        if slot is None:
            callee = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        else:
            callee = _in_slot(context, builder, prototype, symbol)
        status, value = convention.call_function(builder, callee, result, arguments, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    @intrinsic
    def call(typer: Any, *args: Any) -> Any:
        return result(types.StarArgTuple.from_types(args)), emit

    call.py_func = function
    if slot is None:
        call.publish = publish
    else:
        binding.add_symbol(symbol, ctypes.addressof(slot))
        call.prepare = publish
    return call


def is_compiled(compiled: Any) -> bool:
    """Whether a kernel will start at once, or has first to be compiled."""
    if compiled.signatures:
        return True
    on_disk = isinstance(compiled._cache, _LinkedCache)
    return on_disk and compiled._cache.has_entries()


def item_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """For intrinsics: the address of array[index]."""
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, index, wraparound=False)


def stack_view(context: Any, builder: Any, sig: Any, vector: Any, count: Any, side: Any) -> Any:
    """For intrinsics: the start of a vector as `count` square matrices, with no copy or check."""
    source = context.make_array(sig.args[0])(context, builder, vector)
    view = context.make_array(sig.return_type)(context, builder)
    row_bytes = builder.mul(side, source.itemsize)
    context.populate_array(
        view,
        data=source.data,
        shape=[count, side, side],
        strides=[builder.mul(side, row_bytes), row_bytes, source.itemsize],
        itemsize=source.itemsize,
        meminfo=source.meminfo,
    )
    return imputils.impl_ret_borrowed(context, builder, sig.return_type, view._getvalue())
