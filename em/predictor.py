"""Predictions from one mixture, or averaged over a stack of posterior draws."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .data import as_rows, has_missing, row_results
from .jit import Array
from .scaling import Scaling


def draw_labels(membership: Array, rng: np.random.Generator) -> Array:
    """From membership[mixture, k, row], one sampled label for each mixture and row."""
    uniforms = rng.random(membership.shape[::2])[:, None]
    return (membership[:, :-1].cumsum(axis=1) < uniforms).sum(axis=1)


@dataclass(frozen=True)
class Predictor:
    mixtures: Array
    scaling: Scaling
    diagonal: bool
    names: list[str]
    threads: int = 1

    def with_draws(self, chosen: slice | Array) -> "Predictor":
        return replace(self, mixtures=self.mixtures[chosen])

    def chunks(
        self, values: Array, memberships: bool = True
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Log density (mixture, row) and membership (mixture, k, row), a few rows at a time."""
        incomplete = has_missing(values, self.names)
        rows = as_rows(values, None, self.scaling, incomplete)
        log_scale = np.log(self.scaling.scale)
        results = row_results(
            rows, self.mixtures, self.diagonal, memberships=memberships, threads=self.threads
        )
        for span, density, membership in results:
            density -= ~np.isnan(values[span]) @ log_scale if incomplete else log_scale.sum()
            yield span, density, membership

    def log_density(self, values: Array) -> Array:
        result = np.empty(len(values))
        for span, density, _ in self.chunks(values, memberships=False):
            result[span] = peak = density.max(axis=0)
            if len(density) > 1:
                result[span] += np.log(np.exp(density - peak).mean(axis=0))
        return result

    def membership(self, values: Array) -> Array:
        result = np.empty((len(values), self.mixtures.shape[1]))
        for span, _, membership in self.chunks(values):
            result[span] = (membership[0] if len(membership) == 1 else membership.mean(axis=0)).T
        return result

    def membership_summary(self, values: Array, level: float) -> Array:
        """The mean of each membership over the draws, and its interval's lower and upper ends."""
        result = np.empty((3, len(values), self.mixtures.shape[1]))
        outer = round((len(self.mixtures) - 1) * (1 - level) / 2)
        for span, _, membership in self.chunks(values):
            ordered = np.ascontiguousarray(membership.T)
            ordered.sort()
            result[:, span] = (
                membership.mean(axis=0).T,
                ordered[..., outer],
                ordered[..., -1 - outer],
            )
        return result

    def labels(self, values: Array) -> Array:
        result = np.empty(len(values), dtype=np.int64)
        for span, _, membership in self.chunks(values):
            result[span] = membership.sum(axis=0).argmax(axis=0)
        return result

    def log_certainty(self, values: Array) -> Array:
        """The log of each row's largest membership: what ICL adds to the likelihood."""
        result = np.empty(len(values))
        for span, _, membership in self.chunks(values):
            result[span] = np.log(membership.mean(axis=0).max(axis=0))
        return result

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        weights, means, covariances = self.scaling.unpack(self.mixtures)
        n_components, d = means.shape[1:]
        source = rng.choice(weights.size, n, p=(weights / weights.sum()).ravel())
        values = rng.standard_normal((n, d))
        order = np.argsort(source, kind="stable")
        used, firsts = np.unique(source[order], return_index=True)
        roots = np.linalg.cholesky(covariances.reshape(-1, d, d)[used])
        for root, members in zip(roots, np.split(order, firsts[1:]), strict=True):
            values[members] = values[members] @ root.T
        return values + means.reshape(-1, d)[source], source % n_components
