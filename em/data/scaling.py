"""What each column is measured in: its centre, spread, recording step and floor."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from .oddities import Tally, bulk_of
from .resolution import recording_step
from .transform import Transform

_SETTINGS = SETTINGS.resolution


@dataclass(frozen=True, eq=False)
class Scaling:
    """A table's values, once clipped to any limits and transformed, are the *modelled* values y.

    Kernels work on *standardised* values, (y - centre) / spread. Only the limits are in the table's
    own units, and all else on the modelled scale.
    """

    centre: Array
    spread: Array
    resolution: Array
    floor: Array  # no component's covariance is below diag(floor ** 2)
    transform: Transform | None = None
    limits: Array | None = None  # (low and high, column)
    box: Array | None = None  # the same of the modelled values, if there is noise to fill it

    @classmethod
    def exact(cls, centre: Array, spread: Array) -> Scaling:
        """For values that are only to be evaluated, so that no floor is needed."""
        return cls(centre, spread, np.zeros(len(centre)), np.zeros(len(centre)))

    def take_columns(self, order: Array) -> Scaling:
        by_column = self.centre, self.spread, self.resolution, self.floor
        centre, spread, resolution, floor = (each[order] for each in by_column)
        limits, box = (None if each is None else each[:, order] for each in (self.limits, self.box))
        transform = self.transform and self.transform.take_columns(order)
        return Scaling(centre, spread, resolution, floor, transform, limits, box)

    @cached_property
    def modelled_limits(self) -> Array | None:
        if self.limits is None or self.transform is None:
            return self.limits
        return np.where(np.isfinite(self.limits), self.transform.forward(self.limits), self.limits)

    def modelled(self, values: Array) -> Array:
        """From the table's own values. A censored cell equals its modelled limit exactly."""
        result = values if self.transform is None else self.transform.forward(values)
        if self.limits is not None:
            assert self.modelled_limits is not None
            result = np.where(values <= self.limits[0], self.modelled_limits[0], result)
            result = np.where(values >= self.limits[1], self.modelled_limits[1], result)
        return result

    def recorded(self, modelled: Array) -> Array:
        """Modelled values as the table would hold them."""
        values = modelled if self.transform is None else self.transform.backward(modelled)
        return values if self.limits is None else np.clip(values, *self.limits)

    def is_censored(self, modelled: Array) -> Array:
        if self.modelled_limits is None:
            return np.zeros(modelled.shape, bool)
        return (modelled <= self.modelled_limits[0]) | (modelled >= self.modelled_limits[1])

    def is_exact(self, modelled: Array) -> Array:
        return ~(np.isnan(modelled) | self.is_censored(modelled))

    def log_slopes(self, values: Array, modelled: Array) -> Array:
        """Of each row: what the transform adds to the log density of its modelled values."""
        if self.transform is None:
            return np.zeros(len(values))
        return np.where(self.is_exact(modelled), self.transform.log_slopes(values), 0.0).sum(axis=1)

    def with_box(self, low: Array, high: Array) -> Scaling:
        """For noise that fills the range of the modelled values, and reaches past any limit."""
        extent = np.where(high > low, high - low, self.spread)
        box = np.array([low, low + extent])
        if self.modelled_limits is not None:
            reach = np.outer([-1, 1], extent) * SETTINGS.noise.beyond_limit
            beyond = self.modelled_limits + reach
            box = np.where(np.isfinite(beyond), beyond, box)
        return replace(self, box=box)

    def noise_terms(self) -> Array:
        """For standardised values: the uniform's log density, and its log chance beyond a limit."""
        if self.box is None:
            return np.zeros((0, len(self.centre)))
        width, beyond = self.box[1] - self.box[0], self.box[1] - self.box[0]
        if self.modelled_limits is not None:
            overhang = np.abs(self.modelled_limits - self.box).min(axis=0)
            beyond = np.where(np.isfinite(overhang), overhang, width)
        return np.log([self.spread / width, beyond / width])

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
    gaps, firsts = gaps[distinct], np.append(True, distinct)
    ties = np.bincount(firsts.cumsum() - 1, counts)
    # A few gross values must not set the scale. Each row counts once there, whatever its weight.
    low, high = bulk_of(Tally(values[firsts], np.bincount(firsts.cumsum() - 1)))
    in_bulk = counts * (values >= low) * (values[firsts][firsts.cumsum() - 1] <= high)
    # In units of the range, so that squares cannot overflow.
    offsets = (np.clip(values, low, high) - median) / (high - low)
    offsets -= in_bulk @ offsets / in_bulk.sum()
    sd = (high - low) * np.sqrt(in_bulk @ offsets**2 / in_bulk.sum())
    median_gap = np.sort(gaps)[(len(gaps) - 1) // 2]
    return _Column(median, sd, min(sd, median_gap * len(gaps)), recording_step(gaps, ties))


def read_scaling(sample: Array, row_weights: Array | None, given: Array | None) -> Scaling:
    """From a sample in which every column has an observed value."""
    columns = [_describe(column, row_weights) for column in sample.T]
    centre, spread, local_spread, steps = np.array(columns).T.copy()
    if given is not None:
        steps = given
    floor = np.maximum(_SETTINGS.floor_in_steps * steps, _SETTINGS.exact_floor * local_spread)
    return Scaling(centre, spread, steps, floor)
