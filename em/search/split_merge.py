"""Starts made from a known optimum, by splitting and merging components (Ueda et al. 2000)."""

import numpy as np

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..mixture.likelihood import log_densities
from ..mixture.parameters import Components, Parameters
from .problem import Problem

_SETTINGS = SETTINGS.split_merge


def _half_log_determinant(covariances: Array) -> Array:
    return np.linalg.slogdet(covariances)[1] / 2


def _merged(mixture: Parameters, pairs: Array) -> Components:
    """Each pair of components as one, with the same total moments."""
    weights, means, covariances = mixture.components.at(pairs)
    shares = weights / weights.sum(axis=1, keepdims=True)
    gap = means[:, 0] - means[:, 1]
    between = shares.prod(axis=1)[:, None, None] * gap[:, :, None] * gap[:, None]
    return Components(
        weights.sum(axis=1),
        (means * shares[..., None]).sum(axis=1),
        (covariances * shares[..., None, None]).sum(axis=1) + between,
    )


def _loss_by_merging(mixture: Parameters, pairs: Array, merged: Components) -> Array:
    """The rise in entropy, which is the fall in expected log-likelihood for each row."""
    weights = mixture.weights[pairs]
    shares = weights / weights.sum(axis=1, keepdims=True)
    apart = _half_log_determinant(mixture.covariances)[pairs] - np.log(shares)
    return (weights * (_half_log_determinant(merged.covariances)[:, None] - apart)).sum(axis=1)


def merged_pairs(mixture: Parameters) -> tuple[Array, Components]:
    """Pairs of components, and each pair as one. Those that lose least by merging come first."""
    pairs = np.transpose(np.triu_indices(mixture.spec.n_components, 1))
    if len(pairs) > _SETTINGS.most_pairs:
        distances = np.square(np.diff(mixture.means[pairs], axis=1)).sum(axis=(1, 2))
        lightest = mixture.weights[pairs].min(axis=1)
        pairs = pairs[np.argsort(lightest * distances)[: _SETTINGS.most_pairs]]
    merged = _merged(mixture, pairs)
    order = np.argsort(_loss_by_merging(mixture, pairs, merged))
    return pairs[order], merged.at(order)


def _split(
    one: Components, rng: np.random.Generator | None = None
) -> tuple[Components, Components]:
    """Two halves with the same total moments, apart along the longest axis or a random one."""
    variances, axes = np.linalg.eigh(one.covariances)
    direction = np.eye(len(axes))[-1] if rng is None else rng.standard_normal(len(axes))
    in_sds = np.sqrt(np.abs(variances)) * direction / np.linalg.norm(direction)
    step = _SETTINGS.split_offset * axes @ in_sds
    weight, covariance = one.weights / 2, one.covariances - np.outer(step, step)
    return (
        Components(weight, one.means + step, covariance),
        Components(weight, one.means - step, covariance),
    )


def _core_and_halo(one: Components) -> tuple[Components, Components]:
    core, halo = _SETTINGS.core_and_halo
    return (
        Components(one.weights / 2, one.means, one.covariances * core),
        Components(one.weights / 2, one.means, one.covariances * halo),
    )


def with_one_more(mixture: Parameters) -> Parameters:
    """Starts in which each component in turn is split in two, or into a core and a halo."""
    starts, labels = [], np.arange(mixture.spec.n_components)
    for k in labels:
        doubled = mixture.take_components(np.append(np.delete(labels, k), [k, k]))
        one = mixture.components.at(k)
        for first, second in (_split(one), _core_and_halo(one)):
            starts.append(doubled.replacing({-2: first, -1: second}))
    return Parameters.join(starts)


def with_one_fewer(mixture: Parameters) -> Parameters:
    """Starts in which each of the cheapest pairs of components is merged."""
    (pairs, merged), labels = merged_pairs(mixture), np.arange(mixture.spec.n_components)
    starts = [
        mixture.replacing({kept: merged.at(rank)}).take_components(np.delete(labels, freed))
        for rank, (kept, freed) in enumerate(pairs[: len(labels)])
    ]
    return Parameters.join(starts)


def without_strays(mixture: Parameters) -> list[Parameters]:
    """A start in which the lightest component is trimmed, if it is far longer than it is wide.

    A stray row stretches a tight component towards itself, and then seems to belong to it.
    """
    k = int(mixture.weights.argmin())
    one = mixture.components.at(k)
    root = np.linalg.cholesky(np.tensordot(mixture.weights, mixture.covariances, 1))
    whitening = np.linalg.inv(root)
    variances, axes = np.linalg.eigh(whitening @ one.covariances @ whitening.T)
    cap = _SETTINGS.cap_in_medians * np.quantile(variances, 0.5, method="lower")
    if variances[-1] <= _SETTINGS.cap_in_medians * cap:
        return []
    axes = root @ axes
    return [
        mixture.replacing({k: one._replace(covariances=axes * np.minimum(variances, cap) @ axes.T)})
    ]


def _on_worst_row(problem: Problem, mixture: Parameters) -> Components:
    """A light component, of the average shape, on the row that the mixture fits worst."""
    data = problem.data
    worst = data.values[log_densities(data.rows, mixture).argmin()]
    return Components(
        np.array(_SETTINGS.planted_weight),
        np.nan_to_num(data.scaling.standardise(worst)),
        np.average(mixture.covariances, axis=0, weights=mixture.weights),
    )


def rearrangements(
    problem: Problem, mixture: Parameters, rng: np.random.Generator, most: int
) -> Parameters:
    """Merge two components, and use the one set free to split another or to cover a bad row."""
    pairs, merged = merged_pairs(mixture)
    planted = _on_worst_row(problem, mixture)
    bulk = np.log(mixture.weights) + _half_log_determinant(mixture.covariances)
    bulkiest = np.argsort(-bulk)[: max(most // 2, 2)]
    starts = []
    for rank, (kept, freed) in enumerate(pairs):
        base = mixture.replacing({kept: merged.at(rank), freed: planted})
        if rank < _SETTINGS.planted_merges:
            starts.append(base)
        for k in bulkiest:
            # Splitting the merged pair anew is tried only for the cheapest merge.
            if k == freed or (k == kept and rank > 0):
                continue
            along_random_axis = k == kept or rank % 2 == 1
            first, second = _split(base.components.at(k), rng if along_random_axis else None)
            starts.append(base.replacing({k: first, freed: second}))
        if len(starts) >= most:
            break
    return Parameters.join(starts[:most]).normalised()
