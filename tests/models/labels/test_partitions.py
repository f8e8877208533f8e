"""The partition with the least expected loss."""

import itertools

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.models.labels.partitions import least_loss_partition
from oracles.relabelling import expected_loss

pytestmark = pytest.mark.parametrize("loss", ["binder", "vi"])


def noisy_draws(truth, noise, rng):
    """labels[row, draw]"""
    shape = len(truth), 40
    draws = np.where(rng.random(shape) < noise, rng.integers(3, size=shape), np.c_[truth])
    return draws.astype(np.uint8)


def test_the_best_partition_equals_exhaustive_search(loss):
    every = [
        np.array([0, *rest])
        for rest in itertools.product(range(4), repeat=5)
        if np.diff(np.maximum.accumulate([0, *rest])).max() <= 1  # each partition once
    ]

    def is_best(seed):
        draws = noisy_draws([0, 0, 1, 1, 2, 2], 0.25, np.random.default_rng(seed))
        best = min(expected_loss(labels, draws, loss) for labels in every)
        found = least_loss_partition(draws, list(draws.T[:5]), loss)
        return expected_loss(found, draws, loss) == pytest.approx(best)

    assert_rate(is_best, at_least=9, of=10)


def test_no_start_and_no_move_of_one_row_does_better(loss, rng):
    draws = noisy_draws(np.arange(20) % 3, 0.4, rng)
    found = least_loss_partition(draws, starts := list(draws.T[:3]), loss)
    moves = [np.where(row, cluster, found) for row in np.eye(20) for cluster in np.unique(found)]
    least = min(expected_loss(labels, draws, loss) for labels in starts + moves)
    assert expected_loss(found, draws, loss) <= least + 1e-9
