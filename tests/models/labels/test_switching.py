"""Telling harmless switching from different modes and from overlap."""

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.models import BayesianMixture, diagnose_switching, relabel
from samples import blobs


@pytest.mark.parametrize(
    ("centres", "moved", "verdict"),
    [
        ([0, 9, 20], 0, "labels only"),
        ([0, 9, 20], 4, "different modes"),
        ([0, 0, 20], 0, "overlap"),
    ],
)
def test_the_three_cases_are_told_apart(centres, moved, verdict, tree_of, scramble):
    def is_told(seed):
        rng = np.random.default_rng(seed)
        means = rng.normal(centres, 1, (4, 500, 3))
        means[0, :, 2] += moved
        order = rng.random((4, 5, 3)).argsort(axis=2).repeat(100, axis=1)
        tree = tree_of(mu=(["component"], scramble(means, order)))
        return all(
            found.verdict == verdict
            and found.before["max_rhat"] > 1.05
            and (found.after["max_rhat"] > 1.05) == (verdict == "different modes")
            for found in (diagnose_switching(tree), diagnose_switching(relabel(tree)))
        )

    assert_rate(is_told, at_least=5, of=5)


@pytest.mark.parametrize("d", [1, 3])
def test_a_surplus_component_has_no_identity(d):
    def is_overlap(seed):
        fit = BayesianMixture(2, random_state=seed).fit(blobs(200, d, 1, seed=seed)[0])
        return diagnose_switching(fit.idata_).verdict == "overlap"

    assert_rate(is_overlap, at_least=3, of=5)
