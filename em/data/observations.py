"""A checked table, ready for the kernels, whose rows remember where they came from."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.forms import Form
from ..core.settings import SETTINGS
from ..core.validation import check_row_weights, has_missing
from ..kernels.block import Rows
from ..kernels.layout import Layout
from .passes import as_rows, sum_moments
from .recording import are_sampling_weights, given_limits, limits_as_argument
from .resolution import VaryingSteps, given_resolution, varying_steps
from .scaling import Scaling, read_scaling
from .subsample import draw_by_weight, fixed_sample
from .transform import Transform


def unit_weight_of(total_weight: float, n_rows: float, squares: float | None = None) -> float:
    """The weight that counts as one row. Weights that average under 1 cannot be counts.

    For sampling weights, the sum of their `squares` gives Kish's effective number of rows.
    """
    return min(1.0, total_weight / n_rows) if squares is None else squares / total_weight


def fingerprints(standardised: Array) -> Array:
    """A number for each row, which is the same for equal rows. BLAS would not promise that."""
    direction = np.cos(np.arange(1, standardised.shape[1] + 1) ** 2)  # an irregular one
    return (np.nan_to_num(standardised, nan=np.pi) * direction).sum(axis=1)


@dataclass(frozen=True)
class Observations:
    """The rows that carry information, with any that lack the same cells next to each other.

    Whatever belongs to a row is a field here, and only `take` and `followed_by` move rows.
    """

    values: Array  # modelled: the user's own, unless the scaling has a transform or limits
    row_weights: Array | None  # None where every row counts once
    origins: Array | None  # each row's position in the user's table; None if nothing has moved
    names: list[str]
    incomplete: bool
    scaling: Scaling
    unit_weight: float = 1.0
    n_empty: int = 0  # rows that were left out because they had no values
    sampling_weights: bool = False  # as opposed to counts
    recorded: Array | None = None  # the values before any transform
    given_steps: Array | None = None  # the resolution, if the user gave it

    @classmethod
    def prepare(
        cls,
        values: Array,
        row_weights: Any,
        names: list[str],
        resolution: Any,
        transform: Any = None,
        limits: Any = None,
        weights_are: str = "auto",
    ) -> Observations:
        """The last four arguments are a `Recording`. A `Transform` is taken as it stands."""
        row_weights, bounds = (
            check_row_weights(row_weights, len(values)),
            given_limits(limits, names),
        )
        if bounds is not None:
            has_missing(values, names)  # an infinite cell is refused before a limit hides it
            values = np.clip(values, *bounds)
        origins, incomplete, n_empty = _informative_rows(values, row_weights, names, bounds)
        if not isinstance(transform, Transform | None):
            transform = Transform.of(transform, values[_revealing_sample(values)], names)
        if transform is not None:
            counted = values if row_weights is None else np.where(row_weights[:, None], values, 1.0)
            transform.refuse_impossible(counted, names)
        if origins is not None:
            values = values[origins]
            row_weights = None if row_weights is None else row_weights[origins]
        if not (values.flags.c_contiguous or values.flags.f_contiguous):
            values = np.ascontiguousarray(values)
        is_sample, unit_weight = are_sampling_weights(row_weights, weights_are), 1.0
        if row_weights is not None:
            squares = float(row_weights @ row_weights) if is_sample else None
            unit_weight = unit_weight_of(float(row_weights.sum()), len(values), squares)
        d = len(names)
        scaling = replace(
            Scaling.exact(np.zeros(d), np.ones(d)), transform=transform, limits=bounds
        )
        data = cls(
            scaling.modelled(values),
            *(row_weights, origins, names, incomplete, scaling, unit_weight, n_empty, is_sample),
            recorded=None if transform is None else values,
            given_steps=given_resolution(resolution, d),
        )
        return data._rescaled()

    def _rescaled(self) -> Observations:
        """With the centre, spread and floor that suit its modelled values."""
        sample, old, steps = _revealing_sample(self.values), self.scaling, self.given_steps
        if steps is not None and old.transform is not None and self.recorded is not None:
            # The finest that the step becomes, so that the floor never presses on a real group.
            steps = steps * np.exp(
                np.nanmin(old.transform.log_slopes(self.recorded[sample]), axis=0)
            )
        weights = None if self.row_weights is None else self.row_weights[sample]
        if weights is not None and self.sampling_weights:
            weights = weights / weights.mean()  # or every value would seem to be tied
        new = read_scaling(self.values[sample], weights, steps)
        _refuse_extreme_units(new, self.names)
        if old.limits is not None and (lost := ~old.is_exact(self.values).any(axis=0)).any():
            raise InputError(
                f"Every value of {self.names[lost.argmax()]!r} is at or beyond a limit. Check the "
                "limits, or leave the column out."
            )
        data = replace(self, scaling=replace(new, transform=old.transform, limits=old.limits))
        return data if old.box is None else data.with_box()

    def extremes(self) -> tuple[Array, Array]:
        """Of each column's modelled values."""
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    def with_extreme_rows(self) -> Observations:
        """Of a long table, a fixed sample and the rows that hold any value far outside it."""
        if isinstance(sample := _revealing_sample(self.values), slice):
            return self
        low, high = np.fmin.reduce(self.values[sample]), np.fmax.reduce(self.values[sample])
        margin = SETTINGS.oddities.code_gap * (high - low)
        outside = np.flatnonzero((self.values < low - margin) | (self.values > high + margin))
        return self.take(np.union1d(sample, outside // self.n_columns))

    def with_box(self) -> Observations:
        return replace(self, scaling=self.scaling.with_box(*self.extremes()))

    def with_powers(self, estimates: Array, rescale: bool = True) -> Observations:
        """Unless it is to `rescale`, the centre, spread and floor stay as they are."""
        assert self.scaling.transform is not None and self.recorded is not None
        scaling = replace(self.scaling, transform=self.scaling.transform.with_estimates(estimates))
        data = replace(self, values=scaling.modelled(self.recorded), scaling=scaling)
        if rescale:
            return data._rescaled()
        return data if scaling.box is None else data.with_box()

    @classmethod
    def as_fitted(
        cls, values: Array, row_weights: Any, names: list[str], scaling: Scaling, weights_are: str
    ) -> Observations:
        """In the units, and with the transform and limits, of a fit that was made before."""
        limits = limits_as_argument(scaling.limits, names)
        data = cls.prepare(values, row_weights, names, 0, scaling.transform, limits, weights_are)
        return replace(data, scaling=scaling)

    def with_rows(self, modelled: Array) -> Observations:
        """Other rows on the same modelled scale, which they take for their own."""
        limits = limits_as_argument(self.scaling.modelled_limits, self.names)
        data = Observations.prepare(
            modelled, None, self.names, self.scaling.resolution, None, limits
        )
        return replace(data, scaling=replace(data.scaling, box=self.scaling.box))

    @property
    def held(self) -> Observations:
        """The rows that are in memory."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, chosen: Array) -> Observations:
        """The rows at these positions, in the same units."""
        return replace(
            self,
            values=self.values[chosen],
            recorded=None if self.recorded is None else self.recorded[chosen],
            row_weights=None if self.row_weights is None else self.row_weights[chosen],
            origins=chosen if self.origins is None else self.origins[chosen],
        )

    def followed_by(self, other: Observations) -> Observations:
        """These rows and then the other's. Both must have been taken from one table."""
        assert self.origins is not None and other.origins is not None
        return replace(
            self,
            values=np.concatenate([self.values, other.values]),
            recorded=None,
            row_weights=np.concatenate([self.counts, other.counts]),
            origins=np.concatenate([self.origins, other.origins]),
        )

    def reweighted(self, row_weights: Array, unit_weight: float | None = None) -> Observations:
        return replace(self, row_weights=row_weights, unit_weight=unit_weight or self.unit_weight)

    def in_input_order(self) -> Observations:
        if self.origins is None:
            return self
        return self.take(np.argsort(self.origins, kind="stable"))

    def aligned(self, per_input_row: Array) -> Array:
        """Something known of each row of the user's table, for the rows held here."""
        return per_input_row if self.origins is None else per_input_row[self.origins]

    def subsample(self, size: int, rng: np.random.Generator) -> Observations:
        """A sample, weighted to stand for the whole."""
        chosen, repeats = draw_by_weight(self.n_held, self.row_weights, size, rng)
        stands_for = self.total_weight / size
        return self.take(chosen).reweighted(repeats * stands_for, max(stands_for, self.unit_weight))

    def suited_to(self, form: Form, noise: bool = False) -> Observations:
        data = self.with_box() if noise and self.scaling.box is None else self
        if form.unit_free or np.ptp(data.scaling.spread) == 0:
            return data
        return replace(data, scaling=data.scaling.with_common_spread())

    @property
    def n_held(self) -> int:
        """How many rows `values` holds."""
        return len(self.values)

    @property
    def n_rows(self) -> int:
        """How many rows a pass covers. With Dask, that is more than are held."""
        return self.n_held

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @cached_property
    def counts(self) -> Array:
        """Each held row's weight, even where none were given."""
        return np.broadcast_to(1.0, self.n_held) if self.row_weights is None else self.row_weights

    @cached_property
    def total_weight(self) -> float:
        return float(self.n_held if self.row_weights is None else self.row_weights.sum())

    @property
    def effective_rows(self) -> float:
        """How many rows' worth of information there is."""
        return self.total_weight / self.unit_weight

    @cached_property
    def observed_weight(self) -> Array:
        """The weight of the exact cells in each column."""
        if self.scaling.limits is not None:
            return self.counts @ self.scaling.is_exact(self.values)
        if not self.incomplete:
            return np.full(self.n_columns, self.total_weight)
        return np.array([self.counts[~np.isnan(column)].sum() for column in self.values.T])

    @cached_property
    def log_slope(self) -> float:
        """What the transform adds to the log-likelihood."""
        if self.recorded is None:
            return 0.0
        return float(self.counts @ self.scaling.log_slopes(self.recorded, self.values))

    @cached_property
    def n_censored(self) -> int:
        return (
            0 if self.scaling.limits is None else int(self.scaling.is_censored(self.values).sum())
        )

    @property
    def log_jacobian(self) -> float:
        """Add this to a log-likelihood of standardised values to get the user's."""
        return self.log_slope - float(self.observed_weight @ np.log(self.scaling.spread))

    @cached_property
    def floor(self) -> Array:
        """Standardised."""
        return self.scaling.floor / self.scaling.spread

    @cached_property
    def glimpse(self) -> Array:
        """A fixed sample, standardised, that shows what the columns look like."""
        return self.scaling.standardise(self.values[_revealing_sample(self.values)])

    @cached_property
    def varying_steps(self) -> dict[int, VaryingSteps]:
        """By column, for those whose recording step varies. Standardised."""
        rounded = np.flatnonzero(self.scaling.resolution).tolist()
        found = {j: varying_steps(self.glimpse[:, j], self.floor[j]) for j in rounded}
        return {j: steps for j, steps in found.items() if steps is not None}

    @cached_property
    def weight_of_repeats(self) -> Array:
        """For each held row, its weight beyond that of the first copy of its values."""
        keys = fingerprints(self.scaling.standardise(self.values))
        repeats, firsts = np.array(self.counts), np.unique(keys, return_index=True)[1]
        repeats[firsts] = np.maximum(repeats[firsts] - self.unit_weight, 0)
        return repeats

    @cached_property
    def rows(self) -> Rows:
        """The held rows as kernels take them."""
        return as_rows(self.values, self.row_weights, self.scaling, self.incomplete)

    def pass_cost(self, layout: Layout) -> float:
        """Nominal seconds."""
        return layout.pass_cost(
            self.n_held, self.incomplete or self.n_censored > 0, self.n_censored
        )

    def sum_moments(self, factors: Array, layout: Layout, threads: int) -> tuple[float, Array]:
        """One pass over every row: the standardised log-likelihood, and the moments."""
        return sum_moments(self.rows, factors, layout, threads)


def _informative_rows(
    values: Array, row_weights: Array | None, names: list[str], limits: Array | None
) -> tuple[Array | None, bool, int]:
    """Which rows to keep and in what order, whether they have gaps, and how many were empty."""
    origins = None
    if row_weights is not None and not row_weights.all():
        origins = np.flatnonzero(row_weights)
        values = values[origins]
    if not has_missing(values, names, origins) and limits is None:
        return origins, False, 0
    missing = np.isnan(values)
    never_seen = missing.all(axis=0)
    if never_seen.any():
        raise InputError(f"Column {names[never_seen.argmax()]!r} has no values. Leave it out.")
    hidden = missing if limits is None else missing | (values <= limits[0]) | (values >= limits[1])
    by_pattern = np.lexsort(np.packbits(hidden, axis=1).T)
    kept = by_pattern[~missing.all(axis=1)[by_pattern]]
    origins = kept if origins is None else origins[kept]
    return origins, bool(missing[kept].any()), len(values) - len(kept)


def _revealing_sample(values: Array) -> Array | slice:
    """A fixed sample of the rows, in which every column varies if it does at all."""
    if len(values) <= SETTINGS.resolution.sample_rows:
        return slice(None)
    chosen = fixed_sample(len(values), SETTINGS.resolution.sample_rows)
    sample = values[chosen]
    varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
    for j in np.flatnonzero(~varies):
        chosen = np.union1d(chosen, [np.nanargmin(values[:, j]), np.nanargmax(values[:, j])])
    return chosen


def _refuse_extreme_units(scaling: Scaling, names: list[str]) -> None:
    limit = SETTINGS.limits.extreme_spread
    ordinary = (scaling.spread > 1 / limit) & (scaling.spread < limit)
    if not ordinary.all():
        raise InputError(
            f"Column {names[ordinary.argmin()]!r} is so large or small that its variance "
            "cannot be represented. Express it in other units."
        )
