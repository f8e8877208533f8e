"""Every relabelling method behind one interface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.mixture.parameters import Parameters
from ..core.assignment import assign_all, identity, permute
from ..core.settings import SETTINGS
from . import by_parameters, by_rows
from .by_rows import Classifications

METHODS: tuple[str, ...] = (
    *("parameters", "stephens", "ecr", "ecr-iterative-1", "ecr-iterative-2"),
    *("pivot", "data-based", "ordering"),
)
"""The relabelling methods that `relabel` takes."""

_ITERATED = {
    "stephens": by_rows.stephens,
    "ecr-iterative-1": by_rows.ecr_by_votes,
    "ecr-iterative-2": by_rows.ecr_by_membership,
}


def gaussian_features(mixtures: Parameters) -> Array:
    """Means, log sds, the correlations of the first few columns, and the weight."""
    sds = np.sqrt(mixtures.variances)
    i, j = np.triu_indices(min(mixtures.spec.n_columns, SETTINGS.relabelling.correlated_columns), 1)
    correlations = mixtures.covariances[..., i, j] / (sds[..., i] * sds[..., j])
    parts = mixtures.means, np.log(sds), correlations, mixtures.weights[..., None]
    return np.concatenate(parts, axis=-1)


def _is_an_energy(log_density: Array, distances: Array) -> bool:
    """Old NumPyro traces hold minus the log density, whose long tail is upwards and outwards."""
    known = np.isfinite(log_density)
    height, distances = (x[known] - x[known].mean() for x in (log_density, np.sqrt(distances)))
    least = SETTINGS.relabelling.wrong_sign_correlation
    rises_outwards = height @ distances > least * np.linalg.norm(height) * np.linalg.norm(distances)
    return bool(rises_outwards and (height**3).sum() > 0)


@dataclass
class Relabeller:
    """What is known of the draws. Methods give permutations[draw, new label] = old label."""

    features: Array  # (draw, component, feature)
    parameters: Array  # the same in the user's own terms, for "pivot"
    ordered: Array  # (draw, component), for "ordering"
    log_density: Array | None = None
    rows: Classifications | None = None
    values: Array | None = None

    @cached_property
    def _clustered(self) -> Array:
        return by_parameters.by_clustering(self.features)

    @cached_property
    def _pivot(self) -> int:
        """The draw of highest density or, where that is unknown, the most central."""
        values = np.sort(self.features, axis=1)
        offsets = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
        distances = np.square(offsets).sum(axis=(1, 2))
        if self.log_density is None:
            return int(distances.argmin())
        sign = -1 if _is_an_energy(self.log_density, distances) else 1
        return int(np.nanargmax(sign * self.log_density))

    def available(self) -> list[str]:
        if self.rows is None:
            return ["parameters", "pivot", "ordering"]
        return [name for name in METHODS if name != "data-based" or self.values is not None]

    def resolved(self, method: str) -> str:
        if method != "auto":
            return method
        return "parameters" if self.rows is None else "stephens"

    def permutations(self, method: str) -> Array:
        if method not in METHODS:
            raise InputError(f"Unknown method {method!r}. Use one of {', '.join(METHODS)}.")
        if method not in self.available():
            raise InputError(
                f"The {method} method needs to know how each draw classifies the rows. Pass "
                "the `data` of a Gaussian mixture, with its `variables` if they are unclear, or "
                f"name its allocations or memberships, or use one of {', '.join(self.available())}."
            )
        if method == "parameters":
            return self._clustered
        if method == "ordering":
            return by_parameters.by_ordering(self.ordered)
        if method == "pivot":
            return by_parameters.by_pivot(self.parameters, self._pivot)
        assert self.rows is not None
        if method == "ecr":
            return by_rows.ecr(self.rows, self._pivot)
        if method == "data-based":
            assert self.values is not None
            return by_rows.data_based(self.rows, self.values, self._clustered)
        if not self.rows.small:
            return by_rows.iterate(self.rows, _ITERATED[method], self._clustered)[0]
        # The published start leaves the labels as they are; a second start escapes its traps.
        starts = identity(*self.ordered.shape), by_rows.ecr(self.rows, self._pivot)
        found = (by_rows.iterate(self.rows, _ITERATED[method], start) for start in starts)
        return min(found, key=lambda result: result[1])[0]

    def in_order(self, permutations: Array) -> Array:
        """The same relabelling, with components numbered by the mean of the ordered feature."""
        return permutations[:, np.argsort(permute(self.ordered, permutations).mean(axis=0))]


def agreement(first: Array, second: Array) -> float:
    """The share of draws on which two relabellings agree, up to one renaming of the components."""
    n_components = first.shape[1]
    matches = np.array([(second == first[:, [k]]).sum(axis=0) for k in range(n_components)])
    renaming = assign_all(-matches[None])[0][0]
    return float((first == second[:, renaming]).all(axis=1).mean())
