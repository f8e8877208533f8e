"""Relabelling from how each draw classifies the rows.

Rows arrive in chunks. A chunk's reference depends only on the current permutations, so one pass
both forms the reference and scores every draw against it, and memory never grows as draws x rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import kernel
from ..core.assignment import assign_all, permute
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.relabelling


@kernel
def _add_permuted(membership: Array, permutations: Array, total: Array) -> None:
    """total[k, row] += membership[draw, permutations[draw, k], row], for every draw."""
    for s in range(len(membership)):
        for k in range(len(total)):
            old = permutations[s, k]
            for r in range(np.uint64(total.shape[1])):
                total[k, r] += membership[s, old, r]


@kernel
def _most_probable(membership: Array, labels: Array) -> None:
    """labels = membership.argmax(axis=1), written without branches so that it is vectorised."""
    best = np.empty(labels.shape[1])
    for s in range(len(membership)):
        for r in range(np.uint64(len(best))):
            best[r], labels[s, r] = membership[s, 0, r], 0
        for k in range(1, membership.shape[1]):
            for r in range(np.uint64(len(best))):
                higher = membership[s, k, r] > best[r]
                labels[s, r] = k if higher else labels[s, r]
                best[r] = membership[s, k, r] if higher else best[r]


@kernel
def _add_votes(labels: Array, renamed: Array, votes: Array) -> None:
    """votes[k, row] += how many draws give the row the label k, once labels are renamed."""
    for s in range(len(labels)):
        for r in range(np.uint64(labels.shape[1])):
            votes[np.uint64(renamed[s, labels[s, r]]), r] += 1.0


@kernel
def _count_matches(labels: Array, reference: Array, costs: Array, counts: Array) -> None:
    for s in range(len(labels)):
        for r in range(np.uint64(labels.shape[1])):
            counts[np.uint64(reference[r]), labels[s, r]] += 1
        for new in range(len(counts)):
            for old in range(len(counts)):
                costs[s, new, old] -= counts[new, old]
                counts[new, old] = 0


def _subtract_matches(labels: Array, reference: Array, costs: Array) -> None:
    """costs[draw, new, old] -= the rows that the reference calls `new` and the draw calls `old`."""
    _count_matches(labels, reference, costs, np.zeros(costs.shape[1:], np.int64))


@dataclass
class Chunk:
    """Some rows: membership[draw, component, row], or labels[draw, row], or both."""

    span: slice
    n_components: int
    given_membership: Array | None = None
    given_labels: Array | None = None

    @cached_property
    def membership(self) -> Array:
        if self.given_membership is not None:
            return np.ascontiguousarray(self.given_membership, dtype=float)
        return (self.labels[:, None] == np.arange(self.n_components)[:, None]).astype(float)

    @cached_property
    def labels(self) -> Array:
        if self.given_labels is not None:
            return np.ascontiguousarray(self.given_labels, dtype=np.uint16)
        labels = np.empty(self.membership.shape[::2], dtype=np.uint16)
        _most_probable(self.membership, labels)
        return labels

    def mean_membership(self, permutations: Array) -> Array:
        total = np.zeros(self.membership.shape[1:])
        _add_permuted(self.membership, permutations, total)
        return total / len(permutations)


@dataclass
class Classifications:
    """Chunks on demand, kept between passes only if they are small."""

    produce: Callable[[], Iterable[Chunk]]
    n_draws: int
    n_components: int
    n_rows: int

    @property
    def small(self) -> bool:
        return self.n_draws * self.n_components * self.n_rows <= _SETTINGS.kept_cells

    @cached_property
    def _kept(self) -> list[Chunk]:
        return list(self.produce())

    def chunks(self) -> Iterable[Chunk]:
        return self._kept if self.small else self.produce()

    def no_costs(self) -> Array:
        return np.zeros((self.n_draws, self.n_components, self.n_components))


type Scorer = Callable[[Chunk, Array, Array], None]


def stephens(chunk: Chunk, permutations: Array, costs: Array) -> None:
    """Stephens (2000): Kullback-Leibler divergence from the mean memberships q.

    cost[draw, new, old] = -sum over rows of membership[draw, old] * log q[new]
    """
    logs = np.log(np.maximum(chunk.mean_membership(permutations), _SETTINGS.least_membership))
    costs -= (chunk.membership.reshape(-1, logs.shape[1]) @ logs.T).reshape(costs.shape).mT


def ecr_by_votes(chunk: Chunk, permutations: Array, costs: Array) -> None:
    """Rodriguez and Walker's (2014) first form: agreement with each row's commonest label."""
    votes = np.zeros((chunk.n_components, chunk.labels.shape[1]))
    _add_votes(chunk.labels, np.argsort(permutations, axis=1), votes)
    _subtract_matches(chunk.labels, votes.argmax(axis=0), costs)


def ecr_by_membership(chunk: Chunk, permutations: Array, costs: Array) -> None:
    """Their second form: agreement with each row's most probable label."""
    _subtract_matches(chunk.labels, chunk.mean_membership(permutations).argmax(axis=0), costs)


def iterate(rows: Classifications, score: Scorer, permutations: Array) -> tuple[Array, float]:
    """Alternate between the reference and the permutations until the objective stops falling."""
    objective = np.inf
    for _ in range(_SETTINGS.most_rounds):
        costs = rows.no_costs()
        for chunk in rows.chunks():
            score(chunk, permutations, costs)
        before, previous = objective, permutations
        permutations, objective = assign_all(costs)
        if objective >= before or (permutations == previous).all():
            break
    return permutations, objective


def ecr(rows: Classifications, pivot: int) -> Array:
    """Papastamoulis and Iliopoulos (2010): agreement with one draw's labels."""
    costs = rows.no_costs()
    for chunk in rows.chunks():
        _subtract_matches(chunk.labels, chunk.labels[pivot].astype(np.int64), costs)
    return assign_all(costs)[0]


def data_based(rows: Classifications, values: Array, permutations: Array) -> Array:
    """Rodriguez and Walker (2014): how far each cluster's rows lie from each component's centre."""
    sds = np.nanstd(values, axis=0)
    values = (values - np.nanmean(values, axis=0)) / np.where(sds > 0, sds, 1)
    sums = np.zeros((3, rows.n_draws, rows.n_components, values.shape[1]))
    for chunk in rows.chunks():
        part = values[chunk.span]
        powers = np.stack([~np.isnan(part), np.nan_to_num(part), np.nan_to_num(part) ** 2])
        for k in range(rows.n_components):
            sums[:, :, k] += (chunk.labels == k).astype(float) @ powers
    count, first, second = sums
    for _ in range(_SETTINGS.most_rounds):
        n, total, squares = (permute(part, permutations).sum(axis=0) for part in sums)
        centre = total / np.maximum(n, 1)
        precision = 1 / np.maximum(squares / np.maximum(n, 1) - centre**2, 1e-9)
        terms = precision @ second.mT - 2 * (centre * precision) @ first.mT
        previous = permutations
        permutations = assign_all(terms + (centre**2 * precision) @ count.mT)[0]
        if (permutations == previous).all():
            break
    return permutations
