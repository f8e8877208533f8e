"""Dask arrays and data frames, as blocks of whole rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError


class LazyBlock(NamedTuple):
    """Delayed arrays."""

    values: Any
    row_weights: Any  # None where every row counts once


def is_distributed(table: Any) -> bool:
    return hasattr(table, "__dask_graph__") and hasattr(table, "_meta")


def _is_frame(table: Any) -> bool:
    return hasattr(table, "to_dask_array")


def _fitted_columns(frame: Any, names: list[str]) -> Any:
    return frame[names] if set(names) <= set(frame.columns) else frame


def _as_array(table: Any, names: list[str]) -> Any:
    """A Dask array of floats whose blocks hold whole rows."""
    if hasattr(table, "columns"):
        table = _fitted_columns(table, names).astype(float).to_dask_array()
    if table.ndim != 2 or table.shape[1] != len(names):
        raise InputError(f"The Dask data have shape {table.shape}. Give {len(names)} columns.")
    return table.astype(float) if table.numblocks[1] == 1 else table.rechunk({1: -1}).astype(float)


def _delayed_blocks(array: Any) -> list[Any]:
    return list(array.to_delayed().ravel())


def lazy_blocks(table: Any, row_weights: Any, names: list[str]) -> list[LazyBlock]:
    """Each block of the table, with its own rows' weights."""
    import dask.array as da

    if row_weights is None:
        return [LazyBlock(values, None) for values in _delayed_blocks(_as_array(table, names))]
    if _is_frame(table) and _is_frame(row_weights):
        # As one frame, since Dask may partition two selections from the same files differently.
        columns, extra = _fitted_columns(table, names), "(the row weights)"
        both = _as_array(columns.assign(**{extra: row_weights}), [*names, extra])
        return [LazyBlock(block[:, :-1], block[:, -1]) for block in _delayed_blocks(both)]

    array = _as_array(table, names)
    if np.isnan(array.shape[0]):
        array = array.compute_chunk_sizes()
    if _is_frame(row_weights):
        row_weights = row_weights.to_dask_array(lengths=True)
    elif not is_distributed(row_weights):
        row_weights = np.asarray(row_weights, dtype=float)
    elif np.isnan(row_weights.size):
        row_weights = row_weights.compute_chunk_sizes()
    if row_weights.shape not in ((), array.shape[:1]):
        raise InputError(
            f"The weights have shape {row_weights.shape}. Give one for each of {len(array)} rows."
        )
    row_weights = da.broadcast_to(row_weights, array.shape[:1]).rechunk(array.chunks[:1])
    pairs = zip(_delayed_blocks(array), _delayed_blocks(row_weights), strict=True)
    return [LazyBlock(*pair) for pair in pairs]


def map_blocks(function: Callable[..., Any], blocks: list[LazyBlock], *shared: Any) -> tuple:
    """`function(values, row_weights, *shared)` of every block, computed now."""
    import dask

    sent_once = [dask.delayed(value, traverse=False) for value in shared]
    return dask.compute(*(dask.delayed(function)(*block, *sent_once) for block in blocks))


def map_rows(function: Callable[[Array], Array], table: Any, names: list[str]) -> Any:
    """A lazy Dask array with one result for each row."""
    array, example = _as_array(table, names), function(np.zeros((1, len(names))))
    if example.ndim == 1:
        return array.map_blocks(function, drop_axis=1, meta=example[:0])
    return array.map_blocks(function, chunks=(array.chunks[0], example.shape[1]), meta=example[:0])
