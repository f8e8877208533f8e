"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

Each chain is split in half. With W the mean variance within the halves, and V the estimate that
adds the variance between their means,

    R-hat = sqrt(V / W)      rho_t = 1 - (W - autocovariance at lag t) / V
    ESS   = draws / (1 + 2 sum_t rho_t)

The sum runs over pairs of lags while they are positive, and each pair is capped by the one before
(Geyer 1992). The results equal ArviZ's, but take microseconds a parameter, so the sampler can
consult them as it runs.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from ...em.core.arrays import Array
from ...em.kernels.compiler import Matrix, Vector, kernel, routine
from .settings import SETTINGS

_PARAMETERS_AT_ONCE = 256
# Each lag takes a pass over the draws. Beyond this many, a Fourier transform gives them all sooner.
_DIRECT_LAGS = 200


@routine
def _autocovariance(centred: Matrix, known: Vector, lag: int) -> float:
    if lag < len(known):
        return known[lag]
    total, shift = 0.0, np.uint64(lag)
    for c in range(len(centred)):
        for i in range(np.uint64(centred.shape[1] - lag)):
            total += centred[c, i] * centred[c, i + shift]
    return total / centred.size


@routine
def _centre(chains: Matrix) -> float:
    """Centre each chain in place. Returns the variance of their means."""
    m, n = chains.shape
    total = squares = 0.0
    for c in range(m):
        mean = 0.0
        for i in range(np.uint64(n)):
            mean += chains[c, i]
        mean /= n
        for i in range(np.uint64(n)):
            chains[c, i] -= mean
        total, squares = total + mean, squares + mean * mean
    return (squares - total * total / m) / (m - 1)


@routine
def _autocorrelation_time(centred: Matrix, known: Vector, within: float, pooled: float) -> float:
    """Infinite if it needs many more autocovariances than are known."""
    even, odd = 1.0, 1.0 - (within - _autocovariance(centred, known, 1)) / pooled
    time, cap, lag = -1.0, np.inf, 1
    while lag < centred.shape[1] - 3 and even + odd > 0.0:
        if lag > len(known) + _DIRECT_LAGS:
            return np.inf
        cap = min(cap, even + odd)
        time += 2.0 * cap
        even = 1.0 - (within - _autocovariance(centred, known, lag + 1)) / pooled
        odd = 1.0 - (within - _autocovariance(centred, known, lag + 2)) / pooled
        lag += 2
    if even > 0.0 or even + odd >= 0.0:
        time += even
    return max(time, 1.0 / math.log10(centred.size))


@kernel
def _rhat_and_ess(series: Array, known: Array, with_ess: bool, rhat: Array, ess: Array) -> None:
    """For each series[parameter] of split chains, which it overwrites. ESS is 0 if unfinished."""
    n = series.shape[2]
    for p in range(len(series)):
        chains = series[p]
        between = _centre(chains)
        variance = _autocovariance(chains, known[p], 0)
        within, pooled = variance * n / (n - 1), variance + between
        rhat[p], ess[p] = 1.0, chains.size
        if pooled <= 1e-14:  # a constant
            continue
        rhat[p] = math.sqrt(pooled / within) if within > 0 else np.inf
        if with_ess:
            ess[p] = chains.size / _autocorrelation_time(chains, known[p], within, pooled)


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
    """Blom's normal scores, indexed by twice the rank so that ties can take their mean rank."""
    return ndtri((np.arange(2 * n - 1) / 2 + 1 - 3 / 8) / (n + 1 / 4))


def _split(values: Array) -> Array:
    """(chain, draw, parameter) to (parameter, half chain, draw)"""
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, values.shape[1] - half :]])
    return np.ascontiguousarray(halves.transpose(2, 0, 1), dtype=float)


def _rank_normalised(series: Array) -> Array:
    flat = series.reshape(len(series), -1)
    scores = np.empty_like(flat)
    _normal_scores(flat, np.argsort(flat, axis=1), _score_table(flat.shape[1]), scores)
    return scores.reshape(series.shape)


def _measure(series: Array, with_ess: bool = True) -> tuple[Array, Array]:
    """R-hat and ESS."""
    (rhat, ess), centred = np.empty((2, len(series))), series.astype(float)
    _rhat_and_ess(centred, np.empty((len(series), 0)), with_ess, rhat, ess)
    if (slow := ess == 0).any():
        n = series.shape[2]
        power = np.square(np.abs(np.fft.rfft(centred[slow], 2 * n))).mean(axis=1)
        autocovariances = np.ascontiguousarray(np.fft.irfft(power)[:, :n] / n)
        again = np.empty((2, slow.sum()))
        _rhat_and_ess(series[slow].astype(float), autocovariances, True, *again)
        ess[slow] = again[1]
    return rhat, ess


def standard_error(values: Array) -> Array:
    """The Monte Carlo standard error of the mean of each values[chain, draw, parameter]."""
    sd = values.std(axis=(0, 1))
    if values.shape[1] < 8:
        return sd / np.sqrt(values[..., 0].size)
    standardised = (values - values.mean(axis=(0, 1))) / np.where(sd > 0, sd, 1)
    return sd / np.sqrt(_measure(_split(standardised))[1])


def _diagnose(series: Array) -> list[Array]:
    ordered = np.sort(series.reshape(len(series), -1), axis=1)[..., None, None]
    last = ordered.shape[1] - 1
    median = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
    rhat, bulk = _measure(_rank_normalised(series))
    # Distances from the median show chains that agree in place but differ in width.
    folded_rhat, _ = _measure(_rank_normalised(np.abs(series - median)), with_ess=False)
    tails = [_measure(series <= ordered[:, int(q * last)])[1] for q in SETTINGS.convergence.tails]
    return [np.maximum(rhat, folded_rhat), bulk, np.minimum(*tails)]


@dataclass(frozen=True)
class Convergence:
    """One value for each parameter."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array

    @classmethod
    def of(cls, values: Array) -> Convergence:
        """From values[chain, draw, ...]."""
        values = values.reshape(*values.shape[:2], -1)
        if values.shape[1] < 4:
            return cls(*np.full((3, values.shape[2]), np.nan))
        firsts = range(0, values.shape[2], _PARAMETERS_AT_ONCE)
        parts = [_diagnose(_split(values[..., i : i + _PARAMETERS_AT_ONCE])) for i in firsts]
        return cls(*np.concatenate(parts, axis=1))

    @classmethod
    def joined(cls, parts: Iterable[Convergence]) -> Convergence:
        return cls(*np.hstack([(each.rhat, each.ess_bulk, each.ess_tail) for each in parts]))

    @property
    def max_rhat(self) -> float:
        return float(self.rhat.max())

    @property
    def min_ess(self) -> float:
        return float(min(self.ess_bulk.min(), self.ess_tail.min()))

    @property
    def passed(self) -> bool:
        return not self.n_failed

    @property
    def n_failed(self) -> int:
        wanted, ess = SETTINGS.convergence, np.minimum(self.ess_bulk, self.ess_tail)
        return int((~((self.rhat <= wanted.max_rhat) & (ess >= wanted.min_ess))).sum())

    def summary(self) -> dict[str, float]:
        return {
            "max_rhat": self.max_rhat,
            "min_ess_bulk": float(self.ess_bulk.min()),
            "min_ess_tail": float(self.ess_tail.min()),
        }
