"""Starts that share out whole groups anew, for tables with more groups than components.

Each optimum is then one way of dealing the groups to the components, and EM cannot move a whole
group. Rows that every leading optimum keeps together form a *cell*. Cells are moved and swapped to
lower the entropy of the partition, which needs only their moments:

    sum over components of  n_k (log det(S_k) / 2 - log n_k)
"""

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.observations import fingerprints
from ..data.passes import as_rows
from ..mixture.parameters import Parameters
from .given_start import from_partition
from .partitions import filled, labels_under, sample_of_rows
from .problem import Problem

_SETTINGS = SETTINGS.regrouping


def _neighbours(owners: Array, n_components: int) -> Array:
    """(dealing, cell): this one with a cell moved to another component, or two cells swapped."""
    cells, new_owners = np.nonzero(owners[:, None] != np.arange(n_components))
    moved = np.tile(owners, (len(cells), 1))
    moved[np.arange(len(cells)), cells] = new_owners
    first, second = np.nonzero(owners[:, None] < owners)
    swapped, each = np.tile(owners, (len(first), 1)), np.arange(len(first))
    swapped[each, first], swapped[each, second] = owners[second], owners[first]
    return np.vstack([moved, swapped])


class _Entropy:
    """Of any sets of cells, each of which is computed once."""

    def __init__(self, problem: Problem, moments: Array) -> None:
        self.problem, self.moments = problem, moments
        self.bits = 1 << np.arange(len(moments))
        self.known = np.full(1 << len(moments), np.nan)  # by the bit mask of the set

    def _compute(self, masks: Array) -> Array:
        spec, floor = self.problem.spec, self.problem.data.floor
        totals = np.tensordot((masks[:, None] & self.bits > 0).astype(float), self.moments, 1)
        sizes = np.maximum(totals[:, -1, -1], 1)
        means = totals[:, -1, :-1] / sizes[:, None]
        covariances = totals[:, :-1, :-1] / sizes[:, None, None] + np.diag(floor**2)
        covariances -= means[:, :, None] * means[:, None]
        if spec.form.diagonal:
            covariances *= np.eye(spec.n_columns)
        entropies = sizes * (np.linalg.slogdet(covariances)[1] / 2 - np.log(sizes))
        return np.where(sizes > spec.rows_per_component, entropies, np.inf)

    def masks(self, dealings: Array) -> Array:
        """(dealing, component)"""
        return (dealings[:, None] == np.arange(self.problem.spec.n_components)[:, None]) @ self.bits

    def of(self, dealings: Array) -> Array:
        masks = self.masks(dealings)
        new = np.unique(masks[np.isnan(self.known[masks])])
        self.known[new] = self._compute(new)
        return self.known[masks].sum(axis=1)


def _best_dealings(problem: Problem, moments: Array, rng: np.random.Generator) -> list[Array]:
    """Each cell's component at local minima of the entropy, the lowest first."""
    n_components, entropy = problem.spec.n_components, _Entropy(problem, moments)
    found: dict[float, Array] = {}
    for _ in range(_SETTINGS.descents):
        owners = rng.permutation(len(moments)) % n_components
        lowest = entropy.of(owners[None])[0]
        while True:
            neighbours = _neighbours(owners, n_components)
            entropies = entropy.of(neighbours)
            if not entropies.min() < lowest - _SETTINGS.least_fall:
                break
            owners, lowest = neighbours[entropies.argmin()], entropies.min()
        if np.isfinite(lowest):
            found[round(lowest, 6)] = owners
    return [found[value] for value in sorted(found)[: _SETTINGS.starts]]


def regroupings(
    problem: Problem, leaders: Parameters, rng: np.random.Generator
) -> list[Parameters]:
    data, n_components = problem.data, problem.spec.n_components
    if len(leaders) < 2:
        return []
    values = sample_of_rows(data, n_components, rng)
    labels = labels_under(as_rows(values, None, data.scaling, data.incomplete), leaders)
    _, cell, sizes = np.unique(fingerprints(labels.T), return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: _SETTINGS.most_cells]
    largest = largest[sizes[largest] >= _SETTINGS.least_share * len(values) / n_components]
    # Leaders that cut through groups, and not between them, leave mostly fragments.
    if len(largest) <= n_components or sizes[largest].sum() < _SETTINGS.least_cover * len(values):
        return []

    standardised = data.scaling.standardise(filled(values, rng))
    with_ones = np.c_[standardised, np.ones(len(values))]
    moments = np.array([with_ones[cell == c].T @ with_ones[cell == c] for c in largest])
    starts = []
    for dealing in _best_dealings(problem, moments, rng):
        owner = np.full(len(sizes), -1)
        owner[largest] = dealing
        starts.append(from_partition(problem, standardised, np.ones(len(values)), owner[cell]))
    return starts
