"""Observations that stay in Dask: a pass is a map-reduce of moments."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.settings import SETTINGS
from ..core.validation import as_row_weights, has_missing
from ..kernels.layout import Layout
from .dask_blocks import LazyBlock, lazy_blocks, map_blocks
from .observations import Observations
from .passes import as_rows, sum_moments
from .scaling import Scaling

_MERGED_AT_ONCE = 8


class _Census(NamedTuple):
    """Totals of some blocks, and their rows with the lowest random keys: a uniform sample."""

    n_rows: int
    n_empty: int
    total_weight: float
    observed_weight: Array
    keys: Array
    values: Array
    row_weights: Array


def _lowest(keys: Array, size: int) -> Array:
    return np.argsort(keys) if len(keys) <= size else np.argpartition(keys, size)[:size]


def _census_of(values: Array, row_weights: Any, names: list[str], size: int, seed: Any) -> _Census:
    row_weights = as_row_weights(1.0 if row_weights is None else row_weights, len(values))
    has_missing(values, names)
    seen = ~np.isnan(values)
    has_values = seen.any(axis=1)
    used = np.flatnonzero(has_values & (row_weights > 0))
    keys = np.random.default_rng(seed).random(len(used))
    lowest = _lowest(keys, size)
    return _Census(
        n_rows=len(used),
        n_empty=int((~has_values).sum()),
        total_weight=row_weights[used].sum(),
        observed_weight=row_weights @ seen,
        keys=keys[lowest],
        values=values[used[lowest]],
        row_weights=row_weights[used[lowest]],
    )


def _merge(size: int, *parts: _Census) -> _Census:
    keys = np.concatenate([part.keys for part in parts])
    lowest = np.argsort(keys)[:size]
    return _Census(
        n_rows=sum(part.n_rows for part in parts),
        n_empty=sum(part.n_empty for part in parts),
        total_weight=sum(part.total_weight for part in parts),
        observed_weight=np.sum([part.observed_weight for part in parts], axis=0),
        keys=keys[lowest],
        values=np.concatenate([part.values for part in parts])[lowest],
        row_weights=np.concatenate([part.row_weights for part in parts])[lowest],
    )


def _block_moments(
    values: Array, row_weights: Any, scaling: Scaling, factors: Array, layout: Layout
) -> tuple[float, Array]:
    row_weights = None if row_weights is None else np.array(row_weights, dtype=float)
    rows = as_rows(values, row_weights, scaling, bool(np.isnan(values.sum())))
    return sum_moments(rows, factors.copy(), layout, threads=1)  # Dask's own copy is read-only


@dataclass(frozen=True, kw_only=True)
class DistributedObservations(Observations):
    """The held rows are only a sample, for starts and checks. Totals and passes cover them all."""

    blocks: list[LazyBlock]
    census: _Census

    @property
    def n_rows(self) -> int:
        return self.census.n_rows

    @cached_property
    def total_weight(self) -> float:
        return float(self.census.total_weight)

    @cached_property
    def observed_weight(self) -> Array:
        return self.census.observed_weight

    def pass_cost(self, layout: Layout) -> float:
        overhead = 1e-9 * SETTINGS.costs.per_dask_pass
        return overhead + super().pass_cost(layout) * self.n_rows / self.n_held

    def sum_moments(self, factors: Array, layout: Layout, threads: int) -> tuple[float, Array]:
        parts = map_blocks(_block_moments, self.blocks, self.scaling, factors.copy(), layout)
        log_likelihoods, moments = zip(*parts, strict=True)
        return float(sum(log_likelihoods)), np.sum(moments, axis=0)

    def subsample(self, size: int, rng: np.random.Generator) -> Observations:
        """The sample that is already held, whatever the size asked for."""
        held = Observations(*(getattr(self, field.name) for field in fields(Observations)))
        row_weights = self.counts * (self.total_weight / self.counts.sum())
        return held.reweighted(row_weights, self.total_weight / self.n_held)


def prepare_distributed(
    table: Any,
    row_weights: Any,
    names: list[str],
    resolution: Any,
    most_held: int,
    rng: np.random.Generator,
) -> Observations:
    """Read a Dask collection once. At most `most_held` rows ever reach this process."""
    import dask

    blocks = lazy_blocks(table, row_weights, names)
    seeds = rng.integers(2**63, size=len(blocks))
    parts = [
        dask.delayed(_census_of)(*block, names, most_held, seed)
        for block, seed in zip(blocks, seeds, strict=True)
    ]
    while len(parts) > 1:
        firsts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [dask.delayed(_merge)(most_held, *parts[i : i + _MERGED_AT_ONCE]) for i in firsts]
    census = parts[0].compute()
    if census.n_rows < 2:
        raise InputError("The Dask data have fewer than 2 rows with values. Check the source.")
    held_weights = None if row_weights is None else census.row_weights
    held = Observations.prepare(census.values, held_weights, names, resolution)
    if census.n_rows <= most_held:
        return held
    known = {**held.__getstate__(), "n_empty": census.n_empty}
    return DistributedObservations(**known, blocks=blocks, census=census)
