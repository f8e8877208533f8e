"""Greedy k-means++."""

import numpy as np
import pytest
from em_helpers import random_row_weights
from mixlens.em.kernels.kmeans import kmeans_centres
from oracles.kmeans import greedy_centres


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k", "n_trials"), [(1, 1, 1, 1), (9, 2, 5, 1), (33, 1, 3, 2), (257, 5, 8, 4)]
)
def test_the_same_uniforms_choose_equally_good_rows(n, d, k, n_trials, weighted):
    rng = np.random.default_rng(n)
    values, uniforms = rng.normal(size=(n, d)), rng.random((6, k, n_trials))
    row_weights = random_row_weights(n) if weighted else np.ones(n)
    found = kmeans_centres(values.T.copy(), row_weights, uniforms)
    for ours, each in zip(found, uniforms, strict=True):
        theirs = greedy_centres(values, row_weights, each)
        if (parted := np.flatnonzero(ours != theirs)).size:
            # Two candidates that would only cover each other tie, and rounding picks between them.
            ends = [values[np.array(rows)[: parted[0] + 1]] for rows in (ours, theirs)]
            costs = [row_weights @ np.square(values[:, None] - e).sum(2).min(1) for e in ends]
            assert costs[0] == pytest.approx(costs[1], rel=1e-12)


def test_rows_of_weight_zero_are_never_chosen():
    rng = np.random.default_rng(0)
    row_weights = (np.arange(40) % 4 == 1).astype(float)
    uniforms = rng.random((50, 4, 3))
    uniforms[0] = 0.0
    assert row_weights[kmeans_centres(rng.normal(size=(2, 40)), row_weights, uniforms)].all()


def test_more_centres_than_distinct_rows_still_cover_every_row():
    values, uniforms = np.tile([0.0, 5.0], 4), np.random.default_rng(0).random((10, 4, 2))
    for chosen in kmeans_centres(values[None], np.ones(8), uniforms):
        assert set(values[chosen]) == {0.0, 5.0}
