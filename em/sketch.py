"""Seeing a long table through a sample, without losing its rare groups."""

from dataclasses import replace

import numpy as np
from scipy.special import gammainc, gammaln

from .data import Data, as_rows, row_results
from .forms import Form
from .jit import Array

_NEIGHBOURS = 8
_PEAK_ROWS, _PEAK_COLUMNS = 30_000, 4


def sketch_size(form: Form, n_components: int, d: int) -> int:
    """Tables over twice this long are searched on a sample of this many rows."""
    return max(2048, 16 * n_components * (4 if form.diagonal else d + 1))


def log_densities(data: Data, mixture: Array, diagonal: bool) -> Array:
    passes = row_results(data.rows, mixture[None], diagonal, memberships=False)
    return np.concatenate([density[0] for _, density, _ in passes])


def with_outliers(
    data: Data, sample: Data, pilot: Array, diagonal: bool, rng: np.random.Generator, threads: int
) -> Data | None:
    """The sample joined by rows far outside a pilot fit, or None if there are hardly any.

    They get a sampled row's weight, so that a rare group is as plain to see as a common one.
    """
    if data.size > data.n:
        return None
    pilot = pilot[pilot[:, -1, -1] >= min(0.015, pilot[:, -1, -1].max())]
    edge = np.quantile(log_densities(sample, pilot, diagonal), 0.05) - np.log(data.n / sample.n)
    edge -= 4 + 2 * np.sqrt(data.d)  # log densities spread more widely in more columns
    passes = row_results(data.rows, pilot[None], diagonal, memberships=False, threads=threads)
    far = np.concatenate([span.start + np.flatnonzero(part[0] < edge) for span, part, _ in passes])
    if data.counts[far].sum() < (data.d + 2) * data.unit:
        return None
    far = np.sort(rng.choice(far, min(len(far), sample.n // 4), replace=False))
    weights = np.concatenate([sample.counts, sample.unit * np.clip(data.counts[far], 1, 10)])
    return replace(
        sample, values=np.concatenate([sample.values, data.values[far]]), weights=weights
    )


def unexplained_peak(data: Data, mixture: Array, rng: np.random.Generator) -> Array | None:
    """A component for the tightest cluster of rows that the mixture does not account for."""
    from scipy.spatial import KDTree

    d, width = data.d, min(data.d, _PEAK_COLUMNS)
    chosen = rng.choice(data.n, _PEAK_ROWS, replace=False) if data.n > _PEAK_ROWS else slice(None)
    values = data.values[chosen]
    values = values[~np.isnan(values[:, :width]).any(axis=1)]
    if len(values) < 10 * _NEIGHBOURS:
        return None
    # Spread over their recording step, tied values are no closer than any others.
    values = values + rng.uniform(-0.5, 0.5, values.shape) * data.scaling.resolution
    standard = (values - data.scaling.shift) / data.scaling.scale
    distances, near = KDTree(standard[:, :width]).query(standard[:, :width], _NEIGHBOURS + 1)
    marginal = np.ascontiguousarray(mixture[:, [*range(width), d]][:, :, [*range(width), d]])
    flat = replace(data.scaling, shift=np.zeros(width), scale=np.ones(width))
    rows = as_rows(np.ascontiguousarray(standard[:, :width]), None, flat, False)
    density = np.hstack([part[0] for _, part, _ in row_results(rows, marginal[None], False)])
    log_ball = width * np.log(np.sqrt(np.pi) * distances[:, -1] + 1e-300) - gammaln(width / 2 + 1)
    expected = len(values) * np.exp(density[near].max(axis=1) + log_ball)
    if gammainc(_NEIGHBOURS, expected.min()) * len(values) > 0.01:
        return None
    members = np.nan_to_num(standard[near[expected.argmin()]])
    peak = np.diag([*(2 * members.var(axis=0) + data.floor**2), _NEIGHBOURS / len(values)])
    peak[d, :d] = members.mean(axis=0)
    return peak
