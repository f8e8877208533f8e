"""Starts that share out whole groups anew, for tables with more groups than components.

Each optimum is then one way of dealing the groups to the components, and EM cannot move a whole
group. Rows that every leading optimum keeps together form a *cell*. Cells are moved and swapped to
lower the entropy of the partition, which needs only their moments:

    sum over components of  n_k (log det(S_k) / 2 - log n_k)
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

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

type Dealing = tuple[int, ...]  # for each component, a bit mask of its cells


def _neighbours(dealing: Dealing, n_cells: int) -> Iterator[Dealing]:
    """One cell moved to another component, or two cells swapped."""
    held = [[1 << c for c in range(n_cells) if mask >> c & 1] for mask in dealing]
    for i, j in combinations(range(len(dealing)), 2):
        swapped = (given | taken for given in held[i] for taken in held[j])
        for moved in (*held[i], *held[j], *swapped):
            changed = list(dealing)
            changed[i], changed[j] = dealing[i] ^ moved, dealing[j] ^ moved
            yield tuple(changed)


def _best_dealings(problem: Problem, moments: Array, rng: np.random.Generator) -> list[Dealing]:
    """Local minima of the entropy, from random dealings, the lowest first."""
    spec, n_cells = problem.spec, len(moments)
    floor = np.diag(problem.data.floor**2)

    @cache
    def entropy(mask: int) -> float:
        total = moments[[c for c in range(n_cells) if mask >> c & 1]].sum(axis=0)
        if (size := total[-1, -1]) <= spec.rows_per_component:
            return np.inf
        mean = total[-1, :-1] / size
        covariance = total[:-1, :-1] / size - np.outer(mean, mean) + floor
        if spec.form.diagonal:
            covariance = np.diag(covariance.diagonal())
        return size * (np.linalg.slogdet(covariance)[1] / 2 - np.log(size))

    def total_entropy(dealing: Dealing) -> float:
        return sum(map(entropy, dealing))

    found = set()
    for _ in range(_SETTINGS.descents):
        owners = rng.permutation(n_cells) % spec.n_components
        dealing = tuple(
            sum(1 << int(c) for c in np.flatnonzero(owners == k)) for k in range(spec.n_components)
        )
        while True:
            best = min(_neighbours(dealing, n_cells), key=total_entropy)
            if not total_entropy(best) < total_entropy(dealing):
                break
            dealing = best
        if np.isfinite(total_entropy(dealing)):
            found.add(tuple(sorted(dealing)))
    return sorted(found, key=total_entropy)[: _SETTINGS.starts]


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
    if len(largest) <= n_components:
        return []

    standardised = data.scaling.standardise(filled(values, rng))
    with_ones = np.c_[standardised, np.ones(len(values))]
    moments = np.array([with_ones[cell == c].T @ with_ones[cell == c] for c in largest])
    starts = []
    for dealing in _best_dealings(problem, moments, rng):
        owner = np.full(len(sizes), -1)
        for k, mask in enumerate(dealing):
            owner[[c for bit, c in enumerate(largest) if mask >> bit & 1]] = k
        starts.append(from_partition(problem, standardised, np.ones(len(values)), owner[cell]))
    return starts
