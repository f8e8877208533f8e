"""Dask arrays and data frames, as blocks of whole rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import numeric_table


class LazyBlock(NamedTuple):
    """Delayed arrays."""

    values: Any
    row_weights: Any  # None where every row counts once


def is_distributed(table: Any) -> bool:
    return hasattr(table, "__dask_graph__") and hasattr(table, "_meta")


def _as_array(table: Any, names: list[str]) -> Any:
    """A Dask array of floats whose blocks hold whole rows."""
    if hasattr(table, "columns"):
        by_name = set(names) <= set(table.columns)
        table = table[names] if by_name else table
        numeric_table(table._meta)  # refuses dates
        table = table.astype(float).to_dask_array()
    if table.ndim != 2 or table.shape[1] != len(names):
        raise InputError(f"The Dask data have shape {table.shape}. Give {len(names)} columns.")
    return table.astype(float) if table.numblocks[1] == 1 else table.rechunk({1: -1}).astype(float)


def _delayed_blocks(array: Any) -> list[Any]:
    return list(array.to_delayed().ravel())


def _with_known_lengths(array: Any) -> Any:
    """Counted block by block, since Dask may partition a frame anew if asked for lengths."""
    import dask
    import dask.array as da

    if not np.isnan(array.shape[0]):
        return array
    blocks = _delayed_blocks(array)
    lengths = dask.compute(*map(dask.delayed(len), blocks))
    shapes = ((length, *array.shape[1:]) for length in lengths)
    return da.concatenate(
        [da.from_delayed(*each, float) for each in zip(blocks, shapes, strict=True)]
    )


def lazy_blocks(table: Any, row_weights: Any, names: list[str]) -> list[LazyBlock]:
    """Each block of the table, with its own rows' weights. They are matched by position."""
    import dask.array as da

    array = _as_array(table, names)
    if row_weights is None:
        return [LazyBlock(values, None) for values in _delayed_blocks(array)]
    array = _with_known_lengths(array)
    if hasattr(row_weights, "to_dask_array"):
        row_weights = row_weights.to_dask_array()
    if is_distributed(row_weights):
        row_weights = _with_known_lengths(row_weights)
    else:
        row_weights = np.asarray(row_weights, dtype=float)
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
