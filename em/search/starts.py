"""Random starts, of several kinds in turn."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.forms import Form
from ..core.settings import SETTINGS
from ..data.subsample import at_most
from ..kernels.kmeans import kmeans_centres
from ..mixture.parameters import Parameters
from .problem import Problem
from .runs import WARM_UP

_SETTINGS = SETTINGS.starts
# Where the means are put: by k-means++, on random rows, or all near the grand mean.
KMEANS, RANDOM_ROWS, CENTRAL = range(3)


class _Kind(NamedTuple):
    means: int
    whitened: bool  # whether distances allow for the correlations
    warm_up: str | None  # the form of the first few steps


_CYCLE = (
    _Kind(KMEANS, False, "EII"),
    _Kind(RANDOM_ROWS, True, None),
    _Kind(KMEANS, False, "VVI"),
    _Kind(CENTRAL, True, None),
    _Kind(KMEANS, True, "EEE"),
    _Kind(RANDOM_ROWS, False, None),
    _Kind(KMEANS, False, "EEI"),
    _Kind(CENTRAL, False, None),
)
_MEANS = np.array([kind.means for kind in _CYCLE])
_WHITENED = np.array([int(kind.whitened) for kind in _CYCLE])
_WIDTHS = np.array([_SETTINGS.kmeans_width, _SETTINGS.random_row_width, _SETTINGS.central_width])
_WARM_UPS = np.array(
    [
        (_SETTINGS.warm_up_steps, *Form.named(kind.warm_up)) if kind.warm_up else (0, 0, 0, 0)
        for kind in _CYCLE
    ],
    WARM_UP,
)


def warm_ups_under(forms: list[Form], n_starts: int) -> list[Array]:
    """For each form: warm-ups that are long enough for a fit of that form to settle."""
    return [np.array([(_SETTINGS.seeding_steps, *form)] * n_starts, WARM_UP) for form in forms]


class _Sample(NamedTuple):
    """Standardised rows with their gaps filled."""

    values: Array
    chances: Array
    mean: Array
    covariance: Array


@dataclass
class RandomStarts:
    problem: Problem
    rng: np.random.Generator
    n_drawn: int = 0

    @cached_property
    def _sample(self) -> _Sample:
        data, n_components = self.problem.data, self.problem.spec.n_components
        size = max(_SETTINGS.sample_rows, _SETTINGS.sample_rows_per_component * n_components)
        chosen = at_most(data.n_held, size, self.rng)
        values = data.scaling.standardise(data.values[chosen])
        if data.incomplete:
            values = np.nan_to_num(values)
        chances = data.counts[chosen] / data.counts[chosen].sum()
        mean = chances @ values
        covariance = (values - mean).T * chances @ (values - mean)
        covariance += np.diag(data.floor**2 + _SETTINGS.ridge * covariance.diagonal())
        return _Sample(values, chances, mean, covariance)

    def _metrics(self) -> Array:
        """The covariance by which distances are measured: not whitened, then whitened."""
        covariance = self._sample.covariance
        variances = covariance.diagonal()
        if not self.problem.spec.form.unit_free:
            variances = np.full_like(variances, variances.mean())
        return np.stack([np.diag(variances), covariance])

    def _central_means(self, count: int, root: Array) -> Array:
        spec = self.problem.spec
        noise = self.rng.standard_normal((count, spec.n_components, spec.n_columns))
        offset = _SETTINGS.central_offset / np.sqrt(spec.n_columns)
        return self._sample.mean + noise @ root.T * offset

    def _kmeans_means(self, count: int, root: Array) -> Array:
        values, chances = self._sample.values, self._sample.chances
        n_components = self.problem.spec.n_components
        n_trials = 2 + int(np.log(n_components))  # as Arthur and Vassilvitskii suggest
        uniforms = self.rng.random((count, n_components, n_trials))
        return values[kmeans_centres(np.linalg.inv(root) @ values.T, chances, uniforms)]

    def _random_row_means(self, count: int) -> Array:
        """Distinct rows, with chances in proportion to their weights."""
        values, chances = self._sample.values, self._sample.chances
        n_components = self.problem.spec.n_components
        keys = self.rng.exponential(size=(count, len(values))) / chances
        return values[np.argpartition(keys, n_components - 1)[:, :n_components]]

    def draw(self, count: int) -> tuple[Parameters, Array]:
        """The next starts in the cycle of kinds, and their warm-ups."""
        spec, metrics = self.problem.spec, self._metrics()
        kinds = (self.n_drawn + np.arange(count)) % len(_CYCLE)
        self.n_drawn += count
        placement, whitened = _MEANS[kinds], _WHITENED[kinds]
        means = np.empty((count, spec.n_components, spec.n_columns))
        for metric, root in enumerate(np.linalg.cholesky(metrics)):
            central = (placement == CENTRAL) & (whitened == metric)
            means[central] = self._central_means(central.sum(), root)
            kmeans = (placement == KMEANS) & (whitened == metric)
            means[kmeans] = self._kmeans_means(kmeans.sum(), root)
        on_rows = placement == RANDOM_ROWS
        means[on_rows] = self._random_row_means(on_rows.sum())
        covariances = metrics[whitened] * _WIDTHS[placement, None, None]
        starts = Parameters.of(spec, 1 / spec.n_components, means, covariances[:, None])
        noise = SETTINGS.noise.first_weights
        starts.shared[...] = np.take(noise, self.n_drawn - count + np.arange(count), mode="wrap")[
            :, None
        ]
        return starts, _WARM_UPS[kinds]
