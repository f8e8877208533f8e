"""The chance P that every Z_i exceeds t_i, for standard normals Z with correlations R.

With  slopes a = -gradient(P) / P  and  bends B = Hessian(P) / P,  both in t, the truncated Z has

    E Z = R a       E Z Z' = R + R B R

which is all that EM and the score need. P is exact for independent cells and for two. For more it
comes from expectation propagation (Cunningham, Hennig and Lacoste-Julien 2011).
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.settings import SETTINGS
from .compiler import Matrix, Stack, Vector, inner, routine
from .linalg import LOG_2PI
from .special import hazard, log_tail

_SETTINGS = SETTINGS.censoring
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(_SETTINGS.nodes)


class Orthant(NamedTuple):
    """Only the first entries, one for each censored cell, are in use."""

    thresholds: Vector
    slopes: Vector
    site_precisions: Vector
    site_shifts: Vector
    mean: Vector
    column: Vector
    correlations: Matrix
    bends: Matrix
    covariance: Matrix


@inner
def orthant_in(memory: Stack) -> Orthant:
    """Views on its first four matrices. One array is far cheaper to pass between routines."""
    v = memory[0]
    return Orthant(v[0], v[1], v[2], v[3], v[4], v[5], memory[1], memory[2], memory[3])


@inner
def _independent(orthant: Orthant, n: int, only: int) -> float:
    """Of all the cells or, unless it is negative, of `only` one."""
    log_chance, slopes = 0.0, orthant.slopes
    for i in range(n):
        slopes[i] = 0.0
        if only < 0 or i == only:
            own = log_tail(orthant.thresholds[i])
            log_chance += own
            slopes[i] = hazard(orthant.thresholds[i], own)
        for j in range(i):
            orthant.bends[i, j] = orthant.bends[j, i] = slopes[i] * slopes[j]
        orthant.bends[i, i] = orthant.thresholds[i] * slopes[i]
    return log_chance


@routine
def _pair_density(h: float, k: float, rho: float) -> float:
    rest = (1.0 - rho) * (1.0 + rho)
    return math.exp(-0.5 * (k * k + (h - rho * k) ** 2 / rest) - LOG_2PI) / math.sqrt(rest)


@routine
def _pair(memory: Stack) -> float:
    """By Plackett's identity: P rises with the correlation at the rate of the density at t.

    NaN where the result would drown in rounding, which is only far out in the tail.
    """
    orthant = orthant_in(memory)
    h, k, rho = orthant.thresholds[0], orthant.thresholds[1], orthant.correlations[0, 1]
    chance = if_independent = math.exp(log_tail(h) + log_tail(k))
    start, sign = 0.0, math.copysign(1.0, rho)
    while start < abs(rho):  # in panels that narrow towards the pole at 1
        end = min(1.0 - 0.5 * (1.0 - start), abs(rho))
        half = 0.5 * (end - start)
        for q in range(len(_NODES)):
            at = sign * (start + half * (1.0 + _NODES[q]))
            chance += sign * half * _WEIGHTS[q] * _pair_density(h, k, at)
        start = end
    if not chance > max(_SETTINGS.least_ratio * if_independent, _SETTINGS.least_chance):
        return np.nan
    log_chance, sd = math.log(chance), math.sqrt((1.0 - rho) * (1.0 + rho))
    corner = orthant.bends[0, 1] = orthant.bends[1, 0] = _pair_density(h, k, rho) / chance
    for i in range(2):
        own, other = orthant.thresholds[i], orthant.thresholds[1 - i]
        log_edge = log_tail((other - rho * own) / sd) - 0.5 * (own * own + LOG_2PI)
        orthant.slopes[i] = math.exp(log_edge - log_chance)
        orthant.bends[i, i] = own * orthant.slopes[i] - rho * corner
    return log_chance


@inner
def _cavity(orthant: Orthant, i: int, which: int) -> float:
    """Z_i under all the other sites: its variance (0) or its mean (1)."""
    variance = 1.0 / (1.0 / orthant.covariance[i, i] - orthant.site_precisions[i])
    if which == 0:
        return variance
    return variance * (orthant.mean[i] / orthant.covariance[i, i] - orthant.site_shifts[i])


@routine
def _propagate(memory: Stack, n: int) -> float:
    """Each truncation is replaced by the normal *site* that gives Z_i the same two moments."""
    orthant = orthant_in(memory)
    precisions, shifts, column = orthant.site_precisions, orthant.site_shifts, orthant.column
    mean, covariance, log_determinant = orthant.mean, orthant.covariance, 0.0
    for i in range(n):
        precisions[i] = shifts[i] = mean[i] = 0.0
        for j in range(n):
            covariance[i, j] = orthant.correlations[i, j]

    for _ in range(_SETTINGS.most_sweeps):
        change = 0.0
        for i in range(n):
            variance, centre = _cavity(orthant, i, 0), _cavity(orthant, i, 1)
            t = (orthant.thresholds[i] - centre) / math.sqrt(variance)
            excess = hazard(t, log_tail(t))
            new_mean = centre + math.sqrt(variance) * excess
            new_variance = variance * max(1.0 - excess * (excess - t), 1e-8)
            change = max(change, abs(new_mean - mean[i]), abs(new_variance - covariance[i, i]))
            precisions[i] = 1.0 / new_variance - 1.0 / variance
            shifts[i] = new_mean / new_variance - centre / variance
            # The others follow Z_i by regression.
            step, shrinkage = new_mean - mean[i], covariance[i, i] - new_variance
            log_determinant += math.log(covariance[i, i] / new_variance)
            for j in range(n):
                column[j] = covariance[i, j] / covariance[i, i]
            for j in range(n):
                mean[j] += column[j] * step
                for m in range(n):
                    covariance[j, m] -= column[j] * column[m] * shrinkage
        if change < _SETTINGS.settled:
            break

    log_chance = -0.5 * log_determinant
    for i in range(n):
        variance, centre = _cavity(orthant, i, 0), _cavity(orthant, i, 1)
        log_chance += log_tail((orthant.thresholds[i] - centre) / math.sqrt(variance))
        log_chance += 0.5 * (math.log(variance / covariance[i, i]) + shifts[i] * mean[i])
        log_chance += 0.5 * (centre**2 / variance - mean[i] ** 2 / covariance[i, i])
        orthant.slopes[i] = shifts[i] - precisions[i] * mean[i]
    for i in range(n):
        for j in range(n):
            both = orthant.slopes[i] * orthant.slopes[j]
            orthant.bends[i, j] = both + precisions[i] * covariance[i, j] * precisions[j]
        orthant.bends[i, i] -= precisions[i]
    return log_chance


@routine
def solve_orthant(memory: Stack, n: int, independent: bool) -> float:
    """log P, from the thresholds and correlations. Fills in the slopes and bends."""
    orthant = orthant_in(memory)
    if n == 1 or independent:
        return _independent(orthant, n, -1)
    highest = 0
    for i in range(n):
        if orthant.thresholds[i] > orthant.thresholds[highest]:
            highest = i
    if not orthant.thresholds[highest] < _SETTINGS.hopeless:
        return _independent(orthant, n, highest)
    if n == 2 and abs(orthant.correlations[0, 1]) < 1.0:
        log_chance = _pair(memory)
        if not math.isnan(log_chance):
            return log_chance
    return _propagate(memory, n)
