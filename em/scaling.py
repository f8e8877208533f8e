"""What each column is measured in: its centre, spread, recording step and variance floor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .errors import InputError
from .forms import Form
from .jit import Array

_EXACT_FLOOR = 1e-6  # the least sd in an exact column, relative to its local spread


@dataclass(frozen=True)
class Scaling:
    """Kernels work on (x - shift) / scale. All four arrays are in the user's units."""

    shift: Array
    scale: Array
    resolution: Array
    floor: Array  # no component's covariance is below diag(floor ** 2)

    def suited_to(self, form: Form) -> "Scaling":
        """Forms that depend on units may be rescaled only by one common factor."""
        if form.unit_free:
            return self
        return replace(self, scale=np.full_like(self.scale, np.exp(np.log(self.scale).mean())))

    def pack(self, weights: Array, means: Array, covariances: Array) -> Array:
        """The user's parameters in the kernels' layout and units. Leading axes are kept."""
        d = len(self.shift)
        packed = np.zeros((*weights.shape, d + 1, d + 1))
        packed[..., :d, :d] = covariances / np.outer(self.scale, self.scale)
        packed[..., d, :d] = (means - self.shift) / self.scale
        packed[..., d, d] = weights
        return packed

    def unpack(self, packed: Array) -> tuple[Array, Array, Array]:
        return (
            packed[..., -1, -1].copy(),
            packed[..., -1, :-1] * self.scale + self.shift,
            packed[..., :-1, :-1] * np.outer(self.scale, self.scale),
        )


def _recording_step(gaps: Array, counts: Array) -> float:
    """The step between a column's distinct values, or 0 if they look continuous."""
    smallest = gaps.min()
    near = gaps[gaps < 100 * smallest] / smallest
    if len(near) >= min(len(gaps), 5):
        divisors = np.arange(1, 11 if len(near) >= 8 else 2)
        multiples = np.outer(divisors, near)
        on_grid = np.abs(multiples - np.rint(multiples)).max(axis=1) < 0.02
        if on_grid.any():
            best = on_grid.argmax()
            return float(smallest * near.sum() / np.rint(multiples[best]).sum())
    if counts.sum() < 2 * len(counts):
        return 0.0
    # Heavily tied but off any grid: rounded values that were transformed, or had strays added.
    # The finest stretch decides, so that the floor never presses on a real group.
    stretches = np.lib.stride_tricks.sliding_window_view(gaps, min(len(gaps), 9))
    return float(np.median(stretches, axis=1).min())


def _survey(column: Array, weights: Array | None) -> tuple[float, float, float, float]:
    """Centre, spread, local spread and recording step."""
    order = np.argsort(column)[: np.count_nonzero(column == column)]
    values = column[order]
    counts = np.ones(len(values)) if weights is None else weights[order]
    centre = values[len(values) // 2]
    gaps = values[1:] - values[:-1]
    distinct = gaps > 4e-15 * max(-values[0], values[-1])
    if not distinct.any():
        size = abs(centre) or 1.0
        return centre, size, size, 0.0
    gaps, reach = gaps[distinct], values[-1] - values[0]
    offsets = (values - centre) / reach
    offsets -= counts @ offsets / counts.sum()
    spread = reach * np.sqrt(counts @ offsets**2 / counts.sum())
    ties = np.bincount(np.concatenate(([0], distinct.cumsum())), counts)
    local = np.sort(gaps)[(len(gaps) - 1) // 2] * len(gaps)
    return centre, spread, min(spread, local), _recording_step(gaps, ties)


def read_scaling(sample: Array, weights: Array | None, resolution: Any) -> Scaling:
    """Survey a sample in which every column has an observed value."""
    shift, scale, local, step = np.array([_survey(column, weights) for column in sample.T]).T.copy()
    if not (isinstance(resolution, str) and resolution == "auto"):
        try:
            step = np.broadcast_to(np.asarray(resolution, dtype=float), step.shape).copy()
        except (TypeError, ValueError):
            step = np.array([np.nan])
        if not (np.isfinite(step) & (step >= 0)).all():
            raise InputError(
                f'resolution is {resolution!r}. Give "auto", or the step to which values were '
                f"recorded: one number, or one for each of the {len(shift)} columns (0 if exact)."
            )
    return Scaling(shift, scale, step, np.maximum(step / 2, _EXACT_FLOOR * local))
