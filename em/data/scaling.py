"""What each column is measured in: its centre, spread, recording step and floor."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from .resolution import given_resolution, recording_step

_SETTINGS = SETTINGS.resolution


@dataclass(frozen=True)
class Scaling:
    """Kernels work on *standardised* values, (x - centre) / spread. All four are in user units."""

    centre: Array
    spread: Array
    resolution: Array
    floor: Array  # no component's covariance is below diag(floor ** 2)

    @classmethod
    def exact(cls, centre: Array, spread: Array) -> Scaling:
        """For values that are only to be evaluated, so that no floor is needed."""
        return cls(centre, spread, np.zeros(len(centre)), np.zeros(len(centre)))

    def standardise(self, values: Array) -> Array:
        return (values - self.centre) / self.spread

    def unstandardise(self, values: Array) -> Array:
        return values * self.spread + self.centre

    def with_common_spread(self) -> Scaling:
        """For models that depend on units, whose columns may only be divided by one factor."""
        geometric_mean = np.exp(np.log(self.spread).mean())
        return replace(self, spread=np.full_like(self.spread, geometric_mean))


class _Column(NamedTuple):
    centre: float
    spread: float
    local_spread: float  # judged from the typical gap, so that distant groups do not inflate it
    step: float


def _describe(column: Array, row_weights: Array | None) -> _Column:
    observed = np.argsort(column)[: np.count_nonzero(column == column)]
    values = column[observed]
    counts = np.ones(len(values)) if row_weights is None else row_weights[observed]
    median = values[len(values) // 2]
    gaps = values[1:] - values[:-1]
    distinct = gaps > _SETTINGS.rounding * max(-values[0], values[-1])
    if not distinct.any():
        size = abs(median) or 1.0
        return _Column(median, size, size, 0.0)
    gaps, extent = gaps[distinct], values[-1] - values[0]
    offsets = (values - median) / extent  # in units of the range, so that squares cannot overflow
    offsets -= counts @ offsets / counts.sum()
    sd = extent * np.sqrt(counts @ offsets**2 / counts.sum())
    ties = np.bincount(np.concatenate(([0], distinct.cumsum())), counts)
    median_gap = np.sort(gaps)[(len(gaps) - 1) // 2]
    return _Column(median, sd, min(sd, median_gap * len(gaps)), recording_step(gaps, ties))


def read_scaling(sample: Array, row_weights: Array | None, resolution: Any) -> Scaling:
    """From a sample in which every column has an observed value."""
    columns = [_describe(column, row_weights) for column in sample.T]
    centre, spread, local_spread, steps = np.array(columns).T.copy()
    if (given := given_resolution(resolution, len(columns))) is not None:
        steps = given
    floor = np.maximum(_SETTINGS.floor_in_steps * steps, _SETTINGS.exact_floor * local_spread)
    return Scaling(centre, spread, steps, floor)
