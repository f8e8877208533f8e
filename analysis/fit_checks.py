"""Posterior predictive checks: the shape of each column, and of each component within it.

Shape is measured by L-skewness and L-kurtosis (Hosking 1990), which unlike the usual moments are
close to normal under the model even in small samples.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtr, ndtr, ndtri

from ..em.jit import Array
from ..em.predictor import Predictor, draw_labels

WHOLE_COLUMN = -1
DISTANCE = "(distance from the centre)"
STATISTICS = ("skewness", "tail weight")
_NORMAL_SHAPE = np.array([[0.0], [0.1226]])
_DRAWS = 100
_LEAST_ROWS = 12
_FALSE_ALARM = 0.005


def shape(values: Array) -> Array:
    """L-skewness and L-kurtosis of each column, ignoring NaN."""
    ordered = np.nan_to_num(np.sort(values, axis=0))
    n = np.maximum((values == values).sum(axis=0), 4)
    rank, weight, moments = np.arange(len(values))[:, None], 1 / n, []
    for order in range(4):
        moments.append((weight * ordered).sum(axis=0))
        weight = weight * (rank - order) / np.maximum(n - 1 - order, 1)
    b0, b1, b2, b3 = moments
    spread = np.maximum(2 * b1 - b0, 1e-300)
    return np.array([6 * b2 - 6 * b1 + b0, 20 * b3 - 30 * b2 + 12 * b1 - b0]) / spread


def replicate(predictor: Predictor, rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Data sets like the observed one, each from one draw, with the same cells missing."""
    chosen = np.linspace(0, len(predictor.mixtures) - 1, count).astype(int)
    copies = [predictor.with_draws(slice(s, s + 1)).sample(len(rows), rng)[0] for s in chosen]
    return np.where(np.isnan(rows), np.nan, copies)


def _records(component: int, names: list[str], observed: Array, expected: Array, z: Array) -> list:
    return [
        (component, name, statistic, observed[i, j], expected[i, j], z[i, j])
        for j, name in enumerate(names)
        for i, statistic in enumerate(STATISTICS)
        if np.isfinite(z[i, j])
    ]


def _within_components(predictor: Predictor, rows: Array, rng: np.random.Generator) -> list:
    predictor = predictor.with_draws(slice(None, None, max(len(predictor.mixtures) // _DRAWS, 1)))
    _, means, covariances = predictor.scaling.unpack(predictor.mixtures)
    membership = np.concatenate([part for *_, part in predictor.chunks(rows)], axis=2)
    labels = draw_labels(membership, rng)
    whitening, d = np.linalg.inv(np.linalg.cholesky(covariances)), rows.shape[1]
    names, records = [*predictor.names, DISTANCE][: d + (d > 1)], []
    for k in range(means.shape[1]):
        shapes, scores = [], []
        for s, own in enumerate(labels == k):
            offsets = rows[own] - means[s, k]
            if len(offsets) < _LEAST_ROWS:
                continue
            chance = chdtr(d, np.square(offsets @ whitening[s, k].T).sum(axis=1))
            columns = np.column_stack([offsets, ndtri(np.clip(chance, 1e-15, 1 - 1e-15))])
            n = (columns == columns).sum(axis=0).astype(float)
            n[n < _LEAST_ROWS] = np.nan
            sd = np.sqrt([0.1866 / n + 0.8 / n**2, 0.0883 / n + 0.68 / n**2 + 4.9 / n**3])
            shapes.append(shape(columns))
            scores.append((shapes[-1] - _NORMAL_SHAPE) / sd)
        if len(shapes) > len(labels) / 2:
            expected = np.broadcast_to(_NORMAL_SHAPE, shapes[0].shape)
            records += _records(
                k, names, np.mean(shapes, axis=0), expected, np.mean(scores, axis=0)
            )
    return records


def check_fit(predictor: Predictor, rows: Array, rng: np.random.Generator) -> pd.DataFrame:
    """One row for each check. `flagged` allows for how many checks there are."""
    # Spreading each value over its recording step keeps ties from passing for odd shapes.
    rows = rows + rng.uniform(-0.5, 0.5, rows.shape) * predictor.scaling.resolution
    centre = predictor.scaling.shift
    copies = np.array(
        [shape(copy - centre) for copy in replicate(predictor, rows, 2 * _DRAWS, rng)]
    )
    observed, expected = shape(rows - centre), copies.mean(axis=0)
    z = (observed - expected) / (copies.std(axis=0) + 1e-300)
    records = _records(WHOLE_COLUMN, predictor.names, observed, expected, z)
    records += _within_components(predictor, rows, rng)
    columns = ["component", "feature", "statistic", "observed", "expected", "z"]
    table = pd.DataFrame(records, columns=columns)
    p_value = 2 * ndtr(-table["z"].abs())
    return table.assign(p_value=p_value, flagged=p_value < _FALSE_ALARM / max(len(table), 1))
