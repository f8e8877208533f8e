"""Every relabelling method behind one interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..em.data import as_rows, has_missing, row_results
from ..em.errors import InputError
from ..em.jit import Array
from ..em.scaling import Scaling
from . import by_parameters, by_rows
from .assignment import assign_all, permute
from .by_rows import Chunk, Classifications

METHODS = (
    *("parameters", "stephens", "ecr", "ecr-iterative-1", "ecr-iterative-2"),
    *("pivot", "data-based", "ordering"),
)
_ITERATED = {
    "stephens": by_rows.stephens,
    "ecr-iterative-1": by_rows.ecr_by_votes,
    "ecr-iterative-2": by_rows.ecr_by_membership,
}


def gaussian_classifications(
    mixtures: Array, scaling: Scaling, values: Array, threads: int
) -> Classifications:
    incomplete = has_missing(values, [f"x{j}" for j in range(values.shape[1])])
    rows, (n_draws, n_components) = as_rows(values, None, scaling, incomplete), mixtures.shape[:2]

    def produce() -> Iterator[Chunk]:
        for span, _, membership in row_results(rows, mixtures, False, threads=threads):
            yield Chunk(span, n_components, membership)

    return Classifications(produce, n_draws, n_components, len(values))


def gaussian_features(mixtures: Array) -> Array:
    """Means, log sds, correlations (of up to 8 columns) and the weight."""
    sds = np.sqrt(mixtures.diagonal(axis1=-2, axis2=-1))
    i, j = np.triu_indices(min(mixtures.shape[-1] - 1, 8), 1)
    correlations = mixtures[..., i, j] / (sds[..., i] * sds[..., j])
    parts = mixtures[..., -1, :-1], np.log(sds[..., :-1]), correlations, mixtures[..., -1, -1:]
    return np.concatenate(parts, axis=-1)


@dataclass
class Relabeller:
    """What is known of the draws. Methods give permutations[draw, new label] = old label."""

    features: Array  # (draw, component, feature)
    parameters: Array  # the same in the user's own terms, for "pivot"
    ordered: Array  # (draw, component), for "ordering"
    density: Array | None = None
    rows: Classifications | None = None
    values: Array | None = None

    @cached_property
    def _clustered(self) -> Array:
        return by_parameters.by_clustering(self.features)

    @cached_property
    def _pivot(self) -> int:
        """The draw of highest density or, where that is unknown, the most central."""
        if self.density is not None:
            return int(np.nanargmax(self.density))
        values = np.sort(self.features, axis=1)
        offsets = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
        return int(np.square(offsets).sum(axis=(1, 2)).argmin())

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
                "`data` with a trace whose variables are named weights, means and covariances, or "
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
        starts = by_parameters.identity(*self.ordered.shape), by_rows.ecr(self.rows, self._pivot)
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
