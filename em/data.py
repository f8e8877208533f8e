"""A checked table, ready for the kernels, and the passes over it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from .blocks import BLOCK, Rows, workspace
from .errors import InputError
from .forms import Form
from .jit import Array
from .passes import evaluate, factors_of, sweep_chunks
from .scaling import Scaling, read_scaling
from .threads import in_parallel

SURVEY_ROWS = 4096
_PARALLEL_COST = 2e-4  # seconds; below this, waking a thread costs more than it saves


def as_rows(values: Array, weights: Array | None, scaling: Scaling, incomplete: bool) -> Rows:
    """A view of the table, with no copy if it is contiguous in either order."""
    by_column = values.flags.f_contiguous and not values.flags.c_contiguous
    cells = values.ravel("F" if by_column else "C").view()
    cells.flags.writeable = False
    n, d = values.shape
    down, across = (1, n) if by_column else (d, 1)
    weights = np.zeros(0) if weights is None else np.require(weights, float, ["C", "W"])
    return Rows(
        cells, weights, np.array(scaling.shift), 1 / scaling.scale, n, down, across, incomplete
    )


def pass_cost(n: int, n_components: int, d: int, diagonal: bool, incomplete: bool = False) -> float:
    """Rough seconds for one pass. Budgets use this, never a clock, so that results repeat."""
    per_component = 1.0 + (0.3 * d if diagonal else 0.2 * d + 0.025 * d * d)
    if incomplete:
        per_component *= 8
    return 1e-9 * (n * (n_components * per_component + 0.5 * d) + n_components * (300 + d**3))


def has_missing(values: Array, names: list[str]) -> bool:
    """Whether any cell is missing. Refuses infinite cells."""
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return False
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"Column {names[column]!r} is infinite in row {row + 1}. "
            "Correct the value, or leave the cell empty (NaN) to mark it as missing."
        )
    return bool(np.isnan(values).any())


def check_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    weights = np.array(weights, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise InputError(f"The weights have shape {weights.shape}. Give one for each of {n} rows.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"The weight of row {bad.argmax() + 1} is {weights[bad.argmax()]}. "
            "Weights must be finite and not negative."
        )
    if not weights.any():
        raise InputError("All weights are zero. Give at least one row a positive weight.")
    return weights


@dataclass(frozen=True)
class Data:
    """The rows that carry information, with any that lack the same cells next to each other."""

    values: Array
    weights: Array | None
    names: list[str]
    incomplete: bool
    scaling: Scaling
    unit: float = 1.0  # the weight that counts as one row when judging a component's size
    n_empty: int = 0

    @classmethod
    def prepare(cls, values: Array, weights: Any, names: list[str], resolution: Any) -> "Data":
        weights = check_weights(weights, len(values))
        if weights is not None and not weights.all():
            values, weights = values[weights > 0], weights[weights > 0]
        incomplete, n_empty = has_missing(values, names), 0
        if incomplete:
            missing = np.isnan(values)
            if (unseen := missing.all(axis=0)).any():
                raise InputError(f"Column {names[unseen.argmax()]!r} has no values. Leave it out.")
            order = np.lexsort(np.packbits(missing, axis=1).T)
            order = order[~missing.all(axis=1)[order]]
            n_empty = len(values) - len(order)
            values, weights = values[order], None if weights is None else weights[order]
            incomplete = bool(missing[order].any())
        if not (values.flags.c_contiguous or values.flags.f_contiguous):
            values = np.ascontiguousarray(values)
        chosen = survey_rows(values)
        scaling = read_scaling(
            values[chosen], None if weights is None else weights[chosen], resolution
        )
        if (extreme := ~((scaling.scale > 1e-140) & (scaling.scale < 1e140))).any():
            raise InputError(
                f"Column {names[extreme.argmax()]!r} is so large or small that its variance "
                "cannot be represented. Express it in other units."
            )
        unit = 1.0 if weights is None else min(1.0, float(weights.mean()))
        return cls(values, weights, names, incomplete, scaling, unit, n_empty)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def suited_to(self, form: Form) -> "Data":
        return self if form.unit_free else replace(self, scaling=self.scaling.suited_to(form))

    def take(self, chosen: Array, weights: Array | None) -> "Data":
        return replace(self, values=self.values[chosen], weights=weights)

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def size(self) -> int:
        """How many rows a pass covers."""
        return self.n

    @property
    def d(self) -> int:
        return len(self.names)

    @cached_property
    def counts(self) -> Array:
        return np.broadcast_to(1.0, self.n) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.values, self.weights, self.scaling, self.incomplete)

    @cached_property
    def floor(self) -> Array:
        return self.scaling.floor / self.scaling.scale

    @cached_property
    def observed(self) -> Array:
        """The weight of the observed cells in each column."""
        if not self.incomplete:
            return np.full(self.d, self.total)
        return np.array([self.counts[column == column].sum() for column in self.values.T])

    @property
    def log_jacobian(self) -> float:
        """Add this to a log-likelihood of standardised values to get the user's."""
        return -float(self.observed @ np.log(self.scaling.scale))

    @cached_property
    def survey(self) -> Array:
        """A sample, standardised, that shows what the columns look like."""
        return (self.values[survey_rows(self.values)] - self.scaling.shift) / self.scaling.scale

    def cost(self, n_components: int, diagonal: bool) -> float:
        return pass_cost(self.n, n_components, self.d, diagonal, self.incomplete)

    def moments(self, factors: Array, diagonal: bool, threads: int) -> tuple[float, Array]:
        """One pass. Chunks do not depend on the number of threads, so neither does the sum."""
        pieces = 1 << min(max(self.n // max(2048, 32 * self.d), 1).bit_length() - 1, 5)
        edges = np.arange(pieces + 1) * self.n // pieces
        likelihood, moments = np.zeros(pieces), np.empty((pieces, *factors.shape))
        if self.cost(len(factors), diagonal) < _PARALLEL_COST:
            threads = 1
        threads = min(threads, pieces)

        def run(thread: int) -> None:
            first, end = thread * pieces // threads, (thread + 1) * pieces // threads
            work = workspace(len(factors), self.d)
            own = slice(first, end)
            sweep_chunks(
                self.rows, edges[first : end + 1], factors, diagonal, work, moments[own],
                likelihood[own],
            )  # fmt: skip

        in_parallel(run, range(threads), threads)
        return float(likelihood.sum()), moments.sum(axis=0)

    def sketch(self, size: int, rng: np.random.Generator) -> "Data":
        """A sample, weighted to stand for the whole."""
        chances = None if self.weights is None else self.weights / self.total
        drawn = rng.choice(self.n, size, replace=chances is not None, p=chances)
        chosen, times = np.unique(drawn, return_counts=True)
        unit = max(self.total / size, self.unit)
        values, weights = self.values[chosen], times * (self.total / size)
        return replace(self, values=values, weights=weights, unit=unit)

    @cached_property
    def coarse_values(self) -> dict[int, tuple[Array, Array]]:
        """Columns whose step varies, as after rounding then logging: their values, and the step
        at each that is well above the floor's (0 at the others). Standardised."""
        found = {}
        for j in np.flatnonzero(self.scaling.resolution):
            column = self.survey[:, j]
            values, times = np.unique(column[column == column], return_counts=True)
            gaps = np.concatenate([[np.inf], values[1:] - values[:-1], [np.inf]])
            steps = np.minimum(gaps[:-1], gaps[1:])
            # A value far from all others is a group of its own, not part of a widening grid.
            beside = np.where(gaps[:-1] < gaps[1:], np.roll(steps, 1), np.roll(steps, -1))
            coarse = (times >= 3) & (steps > 3 * self.floor[j]) & (steps < 3 * beside)
            if coarse.sum() > 1:
                found[int(j)] = values, np.where(coarse, steps, 0.0)
        return found


def survey_rows(values: Array) -> Array | slice:
    """A fixed sample of the rows, in which every column varies if it does at all."""
    if len(values) <= SURVEY_ROWS:
        return slice(None)
    chosen = np.sort(np.random.default_rng(0).choice(len(values), SURVEY_ROWS, replace=False))
    sample = values[chosen]
    for j in np.flatnonzero(~(np.fmax.reduce(sample) > np.fmin.reduce(sample))):
        chosen = np.union1d(chosen, [np.nanargmin(values[:, j]), np.nanargmax(values[:, j])])
    return chosen


def row_results(
    rows: Rows, mixtures: Array, diagonal: bool, *, memberships: bool = True, threads: int = 1
) -> Iterator[tuple[slice, Array, Array]]:
    """For a few rows at a time: log density (mixture, row) and membership (mixture, k, row)."""
    factors = factors_of(np.ascontiguousarray(mixtures), diagonal)
    n_mixtures, n_components = factors.shape[:2]
    size = min(max(2**20 // (n_mixtures * n_components) // BLOCK, 1) * BLOCK, 2**16)

    def run(start: int) -> tuple[slice, Array, Array]:
        count = min(size, rows.length - start)
        density = np.empty((n_mixtures, count))
        membership = np.empty((n_mixtures if memberships else 0, n_components, count))
        work = workspace(n_components, len(rows.shift))
        evaluate(rows, start, start + count, factors, diagonal, work, density, membership)
        return slice(start, start + count), density, membership

    starts = range(0, rows.length, size)
    for first in range(0, len(starts), threads):
        yield from in_parallel(run, starts[first : first + threads], threads)
