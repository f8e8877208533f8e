"""The scan with the parameters integrated out. Geweke's test covers the whole move."""

import numpy as np
import pytest
from mixlens.em.kernels.compiler import kernel
from mixlens.models import Prior
from mixlens.models.core.convergence import standard_error
from mixlens.models.mcmc.collapsed import _scan, clusters_for, is_worthwhile
from mixlens.models.mcmc.partition_jumps import PartitionTerms
from oracles.enumeration import cluster_summary, under_flat_means
from samples import blobs, with_gaps
from targets import target_for


@kernel
def _scan_often(clusters, dof, rng, kept):
    """The whole move would not do: under a flat prior it sticks where a cluster is empty."""
    for s in range(len(kept)):
        _scan(clusters, dof, rng)
        for r in range(len(clusters.labels)):
            kept[s, r] = clusters.labels[r]


@pytest.mark.parametrize("d", [2, 9])  # under and over the width of a vector
def test_rows_share_a_cluster_as_often_as_enumeration_says(d, rng):
    target = target_for(blobs(6, d, 2, gap=2)[0], 2, prior=Prior(1.5, dof=d + 2))
    clusters, scale = clusters_for(target, PartitionTerms.none()), d * (np.eye(d) + 0.3)
    X, labels = clusters.values, np.empty((30_000, 6), np.int64)
    held = (
        clusters.sizes,
        clusters.means,
        clusters.inverses[..., :d],
        clusters.half_log_determinants,
    )

    def afresh():
        return zip(*(cluster_summary(X[clusters.labels == k], scale) for k in (0, 1)), strict=True)

    clusters.labels[3:] = 1
    for part, values in zip(held, afresh(), strict=True):
        part[:] = values
    _scan_often(clusters, d + 2.0, rng, labels)
    for part, values in zip(held, afresh(), strict=True):
        np.testing.assert_allclose(part, values, atol=1e-7)

    (i, j), (every, chances) = np.triu_indices(len(X), 1), under_flat_means(X, 1.5, d + 2, scale)
    together, expected = labels[:, i] == labels[:, j], chances @ (every[:, i] == every[:, j])
    assert (np.abs(together.mean(axis=0) - expected) < 4.5 * standard_error(together[None])).all()


def test_it_is_used_only_on_short_plain_tables_with_full_covariances():
    X = blobs(24, 2, 2)[0]
    assert is_worthwhile(target_for(X[:20], 2))
    for target in (
        target_for(X, 2),
        target_for(X[:8], 1),
        target_for(X[:20], 2, "tied"),
        target_for(with_gaps(X[:20]), 2),
        target_for(X[:20], 2, sample_weight=1 + np.arange(20) % 2),
    ):
        assert not is_worthwhile(target)
