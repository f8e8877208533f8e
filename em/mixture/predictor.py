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

    def with_draws(self, chosen: slice | Array) -> Predictor:
        return replace(self, stack=self.stack[chosen])

    def with_threads(self, threads: int) -> Predictor:
        return replace(self, threads=threads)

    @property
    def components(self) -> Components:
        """The stack in the user's units."""
        return self.stack.in_user_units(self.scaling)

    def chunks(self, values: Array, memberships: bool = True) -> Iterator[RowResults]:
        """Each mixture's own results, a few rows at a time."""
        incomplete = has_missing(values, self.names)
        rows = as_rows(values, None, self.scaling, incomplete)
        log_spread = np.log(self.scaling.spread)
        for chunk in evaluate_rows(rows, self.stack, memberships=memberships, threads=self.threads):
            if incomplete:
                chunk.log_density[...] -= ~np.isnan(values[chunk.span]) @ log_spread
            else:
                chunk.log_density[...] -= log_spread.sum()
            yield chunk

    def log_density(self, values: Array) -> Array:
        result = np.empty(len(values))
        for span, log_density, _ in self.chunks(values, memberships=False):
            result[span] = largest = log_density.max(axis=0)
            if len(self.stack) > 1:
                result[span] += np.log(np.exp(log_density - largest).mean(axis=0))
        return result

    def membership(self, values: Array) -> Array:
        result = np.empty((len(values), self.stack.spec.n_components))
        for span, _, membership in self.chunks(values):
            result[span] = (membership[0] if len(self.stack) == 1 else membership.mean(axis=0)).T
        return result

    def membership_interval(self, values: Array, level: float) -> MembershipInterval:
        result = MembershipInterval(*np.empty((3, len(values), self.stack.spec.n_components)))
        n_outside = round((len(self.stack) - 1) * (1 - level) / 2)
        for span, _, membership in self.chunks(values):
            ordered = np.ascontiguousarray(membership.T)
            ordered.sort()
            result.mean[span] = membership.mean(axis=0).T
            result.lower[span] = ordered[..., n_outside]
            result.upper[span] = ordered[..., -1 - n_outside]
        return result

    def labels(self, values: Array) -> Array:
        result = np.empty(len(values), dtype=np.int64)
        for span, _, membership in self.chunks(values):
            result[span] = membership.sum(axis=0).argmax(axis=0)
        return result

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
        return draw_rows(self.components, n_rows, rng)
