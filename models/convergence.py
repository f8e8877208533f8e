"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

They equal ArviZ's, but take microseconds a parameter, so the sampler can consult them as it runs.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from ..em.jit import Array, Matrix, kernel, routine

MAX_RHAT, MIN_ESS = 1.01, 400


@routine
def _variances(chains: Matrix, out: Matrix) -> None:
    """Centre each chain in place; out[0, :2] gets the within-chain and pooled variance."""
    m, n = chains.shape
    within = means = squares = 0.0
    for c in range(m):
        mean = 0.0
        for i in range(np.uint64(n)):
            mean += chains[c, i]
        mean /= n
        for i in range(np.uint64(n)):
            chains[c, i] -= mean
            within += chains[c, i] ** 2
        means, squares = means + mean, squares + mean * mean
    out[0, 0] = within / (m * (n - 1))
    out[0, 1] = within / (m * n) + (squares - means * means / m) / (m - 1)


@routine
def _autocorrelation(chains: Matrix, lag: int, variances: Matrix) -> float:
    value, shift = 0.0, np.uint64(lag)
    for c in range(len(chains)):
        for i in range(np.uint64(chains.shape[1] - lag)):
            value += chains[c, i] * chains[c, i + shift]
    return 1.0 - (variances[0, 0] - value / chains.size) / variances[0, 1]


@kernel
def _rhat_and_ess(series: Array, with_ess: bool, out: Array) -> None:
    """Geyer's initial monotone sequence, on each series[p] of split chains."""
    n, variances = series.shape[2], np.zeros((1, 2))
    for p in range(len(series)):
        chains = series[p]
        _variances(chains, variances)
        out[0, p], out[1, p] = 1.0, chains.size
        if variances[0, 1] <= 1e-14:
            continue
        out[0, p] = np.sqrt(variances[0, 1] / variances[0, 0])
        if with_ess:
            even, odd = 1.0, _autocorrelation(chains, 1, variances)
            time, bound, lag = -1.0, np.inf, 1
            while lag < n - 3 and even + odd > 0.0:
                bound = min(bound, even + odd)
                time += 2.0 * bound
                even = _autocorrelation(chains, lag + 1, variances)
                odd = _autocorrelation(chains, lag + 2, variances)
                lag += 2
            time += even if even > 0.0 or even + odd >= 0.0 else 0.0
            out[1, p] = chains.size / max(time, 1.0 / np.log10(chains.size))


@kernel
def _normal_scores(values: Array, order: Array, table: Array, out: Array) -> None:
    for p in range(len(values)):
        first, n = 0, values.shape[1]
        while first < n:
            last = first
            while last + 1 < n and values[p, order[p, last + 1]] == values[p, order[p, first]]:
                last += 1
            for i in range(first, last + 1):
                out[p, order[p, i]] = table[first + last]
            first = last + 1


@lru_cache(maxsize=4)
def _score_table(n: int) -> Array:
    """Indexed by twice the rank, so that ties can take their mean rank."""
    return ndtri((np.arange(2 * n - 1) / 2 + 1 - 3 / 8) / (n + 1 / 4))


def _split(values: Array) -> Array:
    """(chain, draw, parameter) to (parameter, half chain, draw)"""
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, values.shape[1] - half :]])
    return np.ascontiguousarray(halves.transpose(2, 0, 1), dtype=float)


def _measure(series: Array, ranked: bool, with_ess: bool = True) -> Array:
    flat = series.reshape(len(series), -1)
    scores = np.empty_like(flat, dtype=float) if ranked else flat.astype(float)
    if ranked:
        _normal_scores(flat, np.argsort(flat, axis=1), _score_table(flat.shape[1]), scores)
    out = np.empty((2, len(series)))
    _rhat_and_ess(scores.reshape(series.shape), with_ess, out)
    return out


def standard_error(values: Array) -> Array:
    """The Monte Carlo standard error of the mean of each values[chain, draw, parameter]."""
    spread = values.std(axis=(0, 1))
    standard = (values - values.mean(axis=(0, 1))) / np.where(spread > 0, spread, 1)
    if values.shape[1] < 8:
        return spread / np.sqrt(values[..., 0].size)
    return spread / np.sqrt(_measure(_split(standard), ranked=False)[1])


@dataclass(frozen=True)
class Convergence:
    """One value for each parameter."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array

    @classmethod
    def of(cls, values: Array) -> "Convergence":
        """From values[chain, draw, parameter]."""
        if values.shape[1] < 4:
            return cls(*np.full((3, values.shape[2]), np.nan))
        parts = []
        for first in range(0, values.shape[2], 256):
            series = _split(values[..., first : first + 256])
            ordered = np.sort(series.reshape(len(series), -1), axis=1)[..., None, None]
            last = ordered.shape[1] - 1
            median = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
            rhat, bulk = _measure(series, ranked=True)
            folded = _measure(np.abs(series - median), ranked=True, with_ess=False)[0]
            tails = [_measure(series <= ordered[:, int(q * last)], False)[1] for q in (0.05, 0.95)]
            parts.append([np.maximum(rhat, folded), bulk, np.minimum(*tails)])
        return cls(*np.concatenate(parts, axis=1))

    @property
    def max_rhat(self) -> float:
        return float(self.rhat.max())

    @property
    def min_ess(self) -> float:
        return float(min(self.ess_bulk.min(), self.ess_tail.min()))

    @property
    def passed(self) -> bool:
        return self.max_rhat <= MAX_RHAT and self.min_ess >= MIN_ESS

    def summary(self) -> dict[str, float]:
        return {
            "max_rhat": self.max_rhat,
            "min_ess_bulk": float(self.ess_bulk.min()),
            "min_ess_tail": float(self.ess_tail.min()),
        }
