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
from .observations import Observations, unit_weight_of
from .passes import as_rows, sum_moments
from .recording import Recording, given_limits
from .scaling import Scaling

_MERGED_AT_ONCE = 8


class _Census(NamedTuple):
    """Totals of some blocks, and their rows with the lowest random keys: a uniform sample."""

    n_rows: int
    n_empty: int
    total_weight: float
    observed_weight: Array  # of the exact cells
    log_sums: Array  # of the same cells, where they are positive
    extremes: Array
    squared_weight: float
    fractional: bool  # whether any weight is
    keys: Array
    values: Array
    row_weights: Array


def _lowest(keys: Array, size: int) -> Array:
    return np.argsort(keys) if len(keys) <= size else np.argpartition(keys, size)[:size]


def _census_of(
    values: Array,
    row_weights: Any,
    names: list[str],
    limits: Array | None,
    logs: bool,
    size: int,
    seed: Any,
) -> _Census:
    row_weights = as_row_weights(1.0 if row_weights is None else row_weights, len(values))
    has_missing(values, names)
    seen = ~np.isnan(values)
    has_values = seen.any(axis=1)
    used = np.flatnonzero(has_values & (row_weights > 0))
    keys = np.random.default_rng(seed).random(len(used))
    lowest = _lowest(keys, size)
    if limits is not None:
        values = np.clip(values, *limits)
        seen &= (values > limits[0]) & (values < limits[1])
    log_cells = (
        np.log(np.where(seen & (values > 0), values, 1.0)) if logs else np.zeros((len(values), 1))
    )
    extremes = [end.reduce(values[used], initial=np.nan) for end in (np.fmin, np.fmax)]
    return _Census(
        n_rows=len(used),
        n_empty=int((~has_values).sum()),
        total_weight=row_weights[used].sum(),
        observed_weight=row_weights @ seen,
        log_sums=row_weights @ log_cells,
        extremes=np.array(extremes),
        squared_weight=np.square(row_weights[used]).sum(),
        fractional=bool((row_weights != np.rint(row_weights)).any()),
        keys=keys[lowest],
        values=values[used[lowest]],
        row_weights=row_weights[used[lowest]],
    )


def _merge(size: int, *parts: _Census) -> _Census:
    keys = np.concatenate([part.keys for part in parts])
    lowest, ends = np.argsort(keys)[:size], np.vstack([part.extremes for part in parts])
    return _Census(
        n_rows=sum(part.n_rows for part in parts),
        n_empty=sum(part.n_empty for part in parts),
        total_weight=sum(part.total_weight for part in parts),
        observed_weight=np.sum([part.observed_weight for part in parts], axis=0),
        log_sums=np.sum([part.log_sums for part in parts], axis=0),
        extremes=np.array([end.reduce(ends) for end in (np.fmin, np.fmax)]),
        squared_weight=sum(part.squared_weight for part in parts),
        fractional=any(part.fractional for part in parts),
        keys=keys[lowest],
        values=np.concatenate([part.values for part in parts])[lowest],
        row_weights=np.concatenate([part.row_weights for part in parts])[lowest],
    )


def _block_moments(
    values: Array, row_weights: Any, scaling: Scaling, factors: Array, layout: Layout
) -> tuple[float, Array]:
    row_weights = None if row_weights is None else np.array(row_weights, dtype=float)
    rows = as_rows(scaling.modelled(values), row_weights, scaling, bool(np.isnan(values.sum())))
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

    @cached_property
    def log_slope(self) -> float:
        if (transform := self.scaling.transform) is None:
            return 0.0
        log_pivots = np.log(np.nan_to_num(transform.pivots, nan=1.0))
        return float(
            (transform.powers - 1) @ (self.census.log_sums - self.observed_weight * log_pivots)
        )

    def extremes(self) -> tuple[Array, Array]:
        low, high = self.scaling.modelled(self.census.extremes)
        return low, high

    @property
    def held(self) -> Observations:
        return Observations(*(getattr(self, field.name) for field in fields(Observations)))

    def pass_cost(self, layout: Layout) -> float:
        overhead = 1e-9 * SETTINGS.costs.per_dask_pass
        return overhead + super().pass_cost(layout) * self.n_rows / self.n_held

    def sum_moments(self, factors: Array, layout: Layout, threads: int) -> tuple[float, Array]:
        parts = map_blocks(_block_moments, self.blocks, self.scaling, factors.copy(), layout)
        log_likelihoods, moments = zip(*parts, strict=True)
        return float(sum(log_likelihoods)), np.sum(moments, axis=0)

    def subsample(self, size: int, rng: np.random.Generator) -> Observations:
        """The sample that is already held, whatever the size asked for."""
        row_weights = self.counts * (self.total_weight / self.counts.sum())
        return self.held.reweighted(
            row_weights, max(self.total_weight / self.n_held, self.unit_weight)
        )


def prepare_distributed(
    table: Any,
    row_weights: Any,
    names: list[str],
    recording: Recording,
    most_held: int,
    rng: np.random.Generator,
) -> Observations:
    """Read a Dask collection once. At most `most_held` rows ever reach this process."""
    import dask

    blocks = lazy_blocks(table, row_weights, names)
    seeds = rng.integers(2**63, size=len(blocks))
    limits, logs = given_limits(recording.limits, names), recording.transform is not None
    parts = [
        dask.delayed(_census_of)(*block, names, limits, logs, most_held, seed)
        for block, seed in zip(blocks, seeds, strict=True)
    ]
    while len(parts) > 1:
        firsts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [dask.delayed(_merge)(most_held, *parts[i : i + _MERGED_AT_ONCE]) for i in firsts]
    census = parts[0].compute()
    if census.n_rows < 2:
        raise InputError("The Dask data have fewer than 2 rows with values. Check the source.")
    held_weights = None if row_weights is None else census.row_weights
    held = Observations.prepare(census.values, held_weights, names, *recording)
    if census.n_rows <= most_held:
        return held
    if (transform := held.scaling.transform) is not None:
        for j in transform.columns[census.extremes[0, transform.columns] <= 0]:
            raise InputError(
                f"Column {names[j]!r} goes down to {census.extremes[0, j]:g}, and only positive "
                "values have a log or a power. Leave that column as it is."
            )
    is_sample = held.sampling_weights or (census.fractional and recording.weights_are == "auto")
    squares = census.squared_weight if is_sample else None
    unit_weight = unit_weight_of(census.total_weight, census.n_rows, squares)
    known = {**held.__getstate__(), "n_empty": census.n_empty}
    known |= {"sampling_weights": is_sample, "unit_weight": unit_weight}
    return DistributedObservations(**known, blocks=blocks, census=census)
