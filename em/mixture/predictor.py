"""Predictions for rows in the user's units: from one mixture, or averaged over posterior draws."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.validation import has_missing
from ..data.passes import as_rows
from ..data.scaling import Scaling
from .likelihood import RowResults, evaluate_rows
from .parameters import Components, Parameters
from .simulate import draw_rows


class MembershipInterval(NamedTuple):
    """Each is (row, component)."""

    mean: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Predictor:
    stack: Parameters
    scaling: Scaling
    names: list[str]
    threads: int = 1
    recorded: bool = False  # whether rows are as the user has them, and not yet modelled

    def for_recorded_rows(self, recorded: bool = True) -> Predictor:
        return replace(self, recorded=recorded)

    def modelled(self, values: Array) -> Array:
        return self.scaling.modelled(values) if self.recorded else values

    @property
    def n_sources(self) -> int:
        """The components, and then any noise."""
        return self.stack.spec.n_components + self.stack.spec.parts.noise

    def with_draws(self, chosen: slice | Array) -> Predictor:
        return replace(self, stack=self.stack[chosen])

    def with_threads(self, threads: int) -> Predictor:
        return replace(self, threads=threads)

    @property
    def components(self) -> Components:
        """The stack on the modelled scale."""
        return self.stack.in_user_units(self.scaling)

    def chunks(self, values: Array, memberships: bool = True) -> Iterator[RowResults]:
        """Each mixture's own results, a few rows at a time."""
        incomplete = has_missing(values, self.names)
        modelled = self.modelled(values)
        rows = as_rows(modelled, None, self.scaling, incomplete)
        log_spread = np.log(self.scaling.spread)
        for chunk in evaluate_rows(rows, self.stack, memberships=memberships, threads=self.threads):
            if self.recorded and self.scaling.transform is not None:
                slopes = self.scaling.log_slopes(values[chunk.span], modelled[chunk.span])
                chunk.log_density[...] += slopes
            if rows.incomplete:
                chunk.log_density[...] -= self.scaling.is_exact(modelled[chunk.span]) @ log_spread
            else:
                chunk.log_density[...] -= log_spread.sum()
            yield chunk

    def log_density(self, values: Array) -> Array:
        result = np.empty(len(values))
        for span, log_density, _ in self.chunks(values, memberships=False):
            result[span] = largest = log_density.max(axis=0)
            if len(self.stack) > 1:
                finite = np.where(np.isinf(largest), 0.0, largest)
                result[span] += np.log(np.exp(log_density - finite).mean(axis=0) + 1e-300)
        return result

    def membership(self, values: Array) -> Array:
        result = np.empty((len(values), self.n_sources))
        for span, _, membership in self.chunks(values):
            result[span] = (membership[0] if len(self.stack) == 1 else membership.mean(axis=0)).T
        return result

    def membership_interval(self, values: Array, level: float) -> MembershipInterval:
        result = MembershipInterval(*np.empty((3, len(values), self.n_sources)))
        n_outside = round((len(self.stack) - 1) * (1 - level) / 2)
        for span, _, membership in self.chunks(values):
            ordered = np.ascontiguousarray(membership.T)
            ordered.sort()
            result.mean[span] = membership.mean(axis=0).T
            result.lower[span] = ordered[..., n_outside]
            result.upper[span] = ordered[..., -1 - n_outside]
        return result

    def as_labels(self, sources: Array) -> Array:
        """Noise is -1."""
        return np.where(sources == self.stack.spec.n_components, -1, sources)

    def labels(self, values: Array) -> Array:
        result = np.empty(len(values), dtype=np.int64)
        for span, _, membership in self.chunks(values):
            result[span] = membership.sum(axis=0).argmax(axis=0)
        return self.as_labels(result) if self.stack.spec.parts.noise else result

    def log_certainty(self, values: Array) -> Array:
        """The log of each row's largest membership."""
        result = np.empty(len(values))
        for span, _, membership in self.chunks(values):
            result[span] = np.log(membership.mean(axis=0).max(axis=0))
        return result

    def replicates(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        """Tables like this one, each from one mixture of the stack, with the same cells missing."""
        chosen = np.linspace(0, len(self.stack) - 1, count).astype(int)
        copies = [self.with_draws(slice(s, s + 1)).sample(len(rows), rng)[0] for s in chosen]
        return np.where(np.isnan(rows), np.nan, copies)

    def sample(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        rows, labels = draw_rows(self.stack, self.scaling, n_rows, rng)
        if self.recorded:
            return self.scaling.recorded(rows), labels
        limits = self.scaling.modelled_limits
        return rows if limits is None else np.clip(rows, *limits), labels
