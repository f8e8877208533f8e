"""Posterior predictive checks: the shape of each column, and of each component within it.

Shape is measured by L-skewness and L-kurtosis (Hosking 1990), which unlike the usual moments are
close to normal under the model even in small samples.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtr, fdtr, ndtr, ndtri, stdtr

from ...em.core.arrays import Array
from ...em.mixture.predictor import Predictor
from ...em.mixture.simulate import draw_labels
from ..core.row_sample import RowSample
from ..core.settings import SETTINGS
from .check import Cause, Check

_SETTINGS = SETTINGS.shapes
WHOLE_COLUMN = -1
DISTANCE = "(distance from the centre)"
STATISTICS = ("skewness", "tail weight")
# For the worst statistic, and whether it is too high.
_REMEDIES = {
    ("skewness", True): "Logs or powers (--transform) often mend a skew to the right.",
    ("skewness", False): "A skew to the left often comes from a ceiling, or from a missed group.",
    ("tail weight", True): "Look for a few outlying rows, or fit t components (--family t).",
    ("tail weight", False): "Light tails often mean that one component covers several groups.",
}
_NORMAL_SHAPE = np.array([[0.0], [0.1226]])


@dataclass(frozen=True)
class Shapes(Check):
    table: pd.DataFrame  # one line for each test

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"fit_checks": self.table}

    @property
    def fail(self) -> bool:
        return bool(self.table["flagged"].any())

    def cause(self, n_components: int, bic_saved_by_one_more: float) -> Cause | None:
        table = self.table
        if not self.fail:
            return None
        worst = table.loc[table["z"].abs().idxmax()]
        if worst["statistic"] == "skewness":
            fault = f"is skewed to the {'right' if worst['z'] > 0 else 'left'}"
        else:
            fault = f"has {'heavier' if worst['z'] > 0 else 'lighter'} tails"
        subject = (
            "the distance from the centre" if worst["feature"] == DISTANCE else worst["feature"]
        )
        k = worst["component"]
        where = "overall" if k == WHOLE_COLUMN else f"in component {k}"
        evidence = (
            f"The groups are not Gaussian: {where}, {subject} {fault} beyond what the model allows "
            f"(z = {worst['z']:.1f}; {table['flagged'].sum()} of {len(table)} checks fail)."
        )
        remedy = _REMEDIES[worst["statistic"], bool(worst["z"] > 0)]
        advice = f"Take the intervals of both fits as rough, since both assume that shape. {remedy}"
        if bic_saved_by_one_more > 0:
            advice += (
                f" BIC is {bic_saved_by_one_more:,.1f} better with {n_components + 1} components, "
                "though the new one may only patch this shape."
            )
        return Cause("misfit", "the model", evidence, advice, "shapes")


def l_shape(values: Array) -> Array:
    """L-skewness and L-kurtosis of each column, ignoring NaN."""
    ordered = np.nan_to_num(np.sort(values, axis=0))
    n = np.maximum((~np.isnan(values)).sum(axis=0), 4)
    rank, coefficient, moments = np.arange(len(values))[:, None], 1 / n, []
    for order in range(4):
        moments.append((coefficient * ordered).sum(axis=0))
        coefficient = coefficient * (rank - order) / np.maximum(n - 1 - order, 1)
    b0, b1, b2, b3 = moments
    l2 = np.maximum(2 * b1 - b0, 1e-300)
    l2[np.fmax.reduce(values) == np.fmin.reduce(values)] = np.nan  # a constant has no shape
    return np.array([6 * b2 - 6 * b1 + b0, 20 * b3 - 30 * b2 + 12 * b1 - b0]) / l2


def _sds_of_normal_shape(n: Array) -> Array:
    """The sampling sds of both statistics, for n normal values."""
    return np.sqrt([0.1866 / n + 0.8 / n**2, 0.0883 / n + 0.68 / n**2 + 4.9 / n**3])


def _lines(component: int, names: list[str], observed: Array, expected: Array, z: Array) -> list:
    return [
        (component, name, statistic, observed[i, j], expected[i, j], z[i, j])
        for j, name in enumerate(names)
        for i, statistic in enumerate(STATISTICS)
        if np.isfinite(z[i, j])
    ]


def _whole_columns(predictor: Predictor, rows: Array, rng: np.random.Generator) -> list:
    """Against data replicated from the posterior."""
    centre, copies = predictor.scaling.centre, predictor.replicates(rows, _SETTINGS.replicates, rng)
    shapes = np.array([l_shape(copy - centre) for copy in copies])
    observed, expected = l_shape(rows - centre), shapes.mean(axis=0)
    z = (observed - expected) / (shapes.std(axis=0) + 1e-300)
    return _lines(WHOLE_COLUMN, predictor.names, observed, expected, z)


def _within_components(predictor: Predictor, rows: Array, rng: np.random.Generator) -> list:
    """Against the normal's shape, averaged over draws of the labels."""
    thinning = max(len(predictor.stack) // _SETTINGS.draws, 1)
    predictor, d = predictor.with_draws(slice(None, None, thinning)), rows.shape[1]
    _, means, covariances = predictor.components
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    membership = np.concatenate([chunk.membership for chunk in predictor.chunks(rows)], axis=2)
    labels, lines = draw_labels(membership, rng), []
    # A column that a limit has cut has no simple shape. The whole columns' test covers it.
    is_cut = predictor.scaling.is_censored(rows)
    # In one column the distance would only repeat the column's own test.
    names = predictor.names if d == 1 else [*predictor.names, DISTANCE]
    for k in range(means.shape[1]):
        shapes, scores = [], []
        for s, own in enumerate(labels == k):
            offsets = np.where(is_cut[own].any(axis=0), np.nan, rows[own] - means[s, k])
            if len(offsets) < _SETTINGS.least_rows:
                continue
            distances = np.square(offsets @ whitening[s, k].T).sum(axis=1)
            if np.isinf(nu := predictor.stack.nu[s, k]):
                chance = chdtr(d, distances)
            else:  # as the normal scores of their t distribution
                chance, sds = fdtr(d, nu, distances / d), np.sqrt(covariances[s, k].diagonal())
                offsets = ndtri(np.clip(stdtr(nu, offsets / sds), 1e-15, 1 - 1e-15))
            columns = np.column_stack([offsets, ndtri(np.clip(chance, 1e-15, 1 - 1e-15))])
            n = (~np.isnan(columns)).sum(axis=0).astype(float)
            n[n < _SETTINGS.least_rows] = np.nan
            shapes.append(l_shape(columns))
            scores.append((shapes[-1] - _NORMAL_SHAPE) / _sds_of_normal_shape(n))
        if len(shapes) > len(labels) / 2:
            expected = np.broadcast_to(_NORMAL_SHAPE, shapes[0].shape)
            lines += _lines(k, names, np.mean(shapes, axis=0), expected, np.mean(scores, axis=0))
    return lines


def check_shapes(predictor: Predictor, sample: RowSample, rng: np.random.Generator) -> Shapes:
    # Spreading each value over its recording step keeps ties from passing for odd shapes.
    jitter = rng.uniform(-0.5, 0.5, sample.values.shape) * predictor.scaling.resolution
    rows = sample.values + jitter * predictor.scaling.is_exact(sample.values)
    lines = _whole_columns(predictor, rows, rng) + _within_components(predictor, rows, rng)
    columns = ["component", "feature", "statistic", "observed", "expected", "z"]
    table = pd.DataFrame(lines, columns=columns)
    p_value = 2 * ndtr(-table["z"].abs())
    flagged = p_value < _SETTINGS.false_alarm / max(len(table), 1)
    notes = sample.notes("The predictive checks, the reassigned shares and EM's restarts")
    return Shapes(table.assign(p_value=p_value, flagged=flagged), notes=notes)
