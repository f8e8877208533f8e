"""Dask arrays and data frames: the same pass as a map-reduce of moments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .blocks import workspace
from .data import Data, as_rows, check_weights, has_missing
from .errors import InputError
from .jit import Array
from .passes import sweep_chunks
from .scaling import Scaling


def is_distributed(table: Any) -> bool:
    return hasattr(table, "__dask_graph__") and hasattr(table, "_meta")


def as_blocks(table: Any, names: list[str]) -> Any:
    """A Dask array of floats whose blocks hold whole rows."""
    if hasattr(table, "columns"):
        by_name = set(names) <= set(table.columns)
        table = (table[names] if by_name else table).astype(float).to_dask_array()
    if table.ndim != 2 or table.shape[1] != len(names):
        raise InputError(f"The Dask data have shape {table.shape}. Give {len(names)} columns.")
    return table.astype(float) if table.numblocks[1] == 1 else table.rechunk({1: -1}).astype(float)


def map_rows(function: Callable[[Array], Array], table: Any, names: list[str]) -> Any:
    """A lazy Dask array with one result for each row."""
    blocks, example = as_blocks(table, names), function(np.zeros((1, len(names))))
    if example.ndim == 1:
        return blocks.map_blocks(function, drop_axis=1, meta=example[:0])
    return blocks.map_blocks(
        function, chunks=(blocks.chunks[0], example.shape[1]), meta=example[:0]
    )


def _survey_block(values: Array, weights: Any, names: list[str], size: int, seed: Any) -> tuple:
    """The block's totals, and its entries in a draw of `size` rows: those with the lowest keys."""
    counts = np.ones(len(values))
    if weights is not None and np.any(weights):
        counts = check_weights(weights, len(values))  # type: ignore[assignment]
    elif weights is not None:
        counts[:] = 0
    has_missing(values, names)
    seen = ~np.isnan(values)
    used = np.flatnonzero(seen.any(axis=1) & (counts > 0))
    keys = np.random.default_rng(seed).random(len(used))
    lowest = np.argsort(keys)[:size] if len(used) <= size else np.argpartition(keys, size)[:size]
    totals = np.array([len(used), counts[used].sum(), (~seen.any(axis=1)).sum(), *counts @ seen])
    return totals, keys[lowest], values[used[lowest]], counts[used[lowest]]


def _merge_surveys(size: int, *surveys: tuple) -> tuple:
    totals, *parts = zip(*surveys, strict=True)
    keys, values, counts = map(np.concatenate, parts)
    lowest = np.argsort(keys)[:size]
    return np.sum(totals, axis=0), keys[lowest], values[lowest], counts[lowest]


def _sweep_block(
    values: Array, weights: Any, scaling: Scaling, factors: Array, diagonal: bool
) -> tuple[float, Array]:
    weights = None if weights is None else np.array(weights, dtype=float)
    rows = as_rows(values, weights, scaling, bool(np.isnan(values.sum())))
    likelihood, moments = np.zeros(1), np.zeros((1, *factors.shape))
    work = workspace(len(factors), values.shape[1])
    sweep_chunks(
        rows, np.array([0, len(values)]), factors.copy(), diagonal, work, moments, likelihood
    )
    return likelihood[0], moments[0]


@dataclass(frozen=True)
class DistributedData(Data):
    """`values` is only a sample, for starts and checks; totals and passes cover every row."""

    blocks: list[tuple[Any, Any]] = field(default_factory=list)
    totals: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def size(self) -> int:
        return int(self.totals[0])

    @cached_property
    def total(self) -> float:
        return float(self.totals[1])

    @cached_property
    def observed(self) -> Array:
        return self.totals[3:]

    def cost(self, n_components: int, diagonal: bool) -> float:
        return 0.01 + super().cost(n_components, diagonal) * self.size / self.n

    def moments(self, factors: Array, diagonal: bool, threads: int) -> tuple[float, Array]:
        import dask

        step = dask.delayed(_sweep_block)
        shared = [dask.delayed(value, traverse=False) for value in (self.scaling, factors.copy())]
        parts = dask.compute(*(step(*block, *shared, diagonal) for block in self.blocks))
        return float(sum(part[0] for part in parts)), np.sum([part[1] for part in parts], axis=0)

    def sketch(self, size: int, rng: np.random.Generator) -> Data:
        weights = self.counts * (self.total / self.counts.sum())
        unit = self.total / self.n
        return Data(self.values, weights, self.names, self.incomplete, self.scaling, unit)


def prepare_distributed(
    table: Any, weights: Any, names: list[str], resolution: Any, size: int, rng: np.random.Generator
) -> Data:
    """Survey a Dask collection in one pass. Only `size` rows ever reach this process."""
    import dask
    import dask.array as da

    array = as_blocks(table, names)
    values = list(array.to_delayed().ravel())
    shares = [None] * len(values)
    if weights is not None:
        weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else weights
        if np.isnan(array.shape[0]) and not is_distributed(weights):
            array = array.compute_chunk_sizes()
        if not np.isnan(array.shape[0]):
            weights = da.asarray(weights).rechunk(array.chunks[:1])
        shares = list(weights.to_delayed().ravel())
    blocks = list(zip(values, shares, strict=True))
    seeds = rng.integers(2**63, size=len(blocks))
    surveys = [
        dask.delayed(_survey_block)(*block, names, size, seed)
        for block, seed in zip(blocks, seeds, strict=True)
    ]
    while len(surveys) > 1:
        groups = [surveys[first : first + 8] for first in range(0, len(surveys), 8)]
        surveys = [dask.delayed(_merge_surveys)(size, *members) for members in groups]
    totals, _, sample, counts = surveys[0].compute()
    if len(sample) < 2:
        raise InputError("The Dask data have fewer than 2 rows with values. Check the source.")
    data = Data.prepare(sample, None if weights is None else counts, names, resolution)
    if totals[0] <= size:
        return data
    fields = data.values, data.weights, names, data.incomplete, data.scaling, data.unit
    return DistributedData(*fields, int(totals[2]), blocks, totals)
