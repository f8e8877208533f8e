"""Agreement between a clustering and known classes."""

import numpy as np
import pytest
from mixlens.analysis import agreement
from sklearn.metrics import adjusted_rand_score


def test_the_adjusted_rand_index_equals_scikit_learns():
    a, b = np.random.default_rng(0).integers(3, size=(2, 90))
    assert agreement(a, a * (b > 0)).adjusted_rand == pytest.approx(
        adjusted_rand_score(a, a * (b > 0))
    )


def test_clusters_are_paired_with_classes_one_to_one():
    # Taking the largest cell first would match 3, and a majority vote 5.
    assert agreement(list("aaaaabb"), [0, 0, 0, 1, 1, 0, 0])[:2] == (4, 7)


def test_a_row_weight_counts_as_repeats():
    a, b, counts = np.random.default_rng(0).integers(3, size=(3, 90))
    assert agreement(a, b, counts) == pytest.approx(agreement(a.repeat(counts), b.repeat(counts)))


def test_rows_with_no_class_or_no_cluster_are_not_counted():
    assert agreement(["a", "b", None, "a"], [0, 1, 1, np.nan]) == (2, 2, 1)
