"""The costs of relabelling by how each draw classifies the rows."""

import numpy as np
import pytest
from mixlens.models.labels import by_rows
from mixlens.models.labels.by_rows import Chunk, Classifications
from oracles import relabelling as oracle

DRAWS, K, ROWS = 30, 4, 37


@pytest.fixture
def membership(rng):
    return rng.dirichlet(np.ones(K), (DRAWS, ROWS)).mT


@pytest.fixture
def permutations(rng):
    return rng.random((DRAWS, K)).argsort(axis=1)


def in_two_chunks(membership):
    chunks = [Chunk(span, K, membership[..., span]) for span in (slice(0, 20), slice(20, ROWS))]
    return Classifications(lambda: chunks, DRAWS, K, ROWS)


def costs_of(score, membership, permutations):
    rows = in_two_chunks(membership)
    costs = rows.no_costs()
    for chunk in rows.chunks():
        score(chunk, permutations, costs)
    return costs


def test_labels_and_memberships_give_each_other(membership):
    labels = Chunk(slice(None), K, membership).labels
    np.testing.assert_array_equal(labels, membership.argmax(axis=1))
    certain = Chunk(slice(None), K, given_labels=labels).membership
    np.testing.assert_array_equal(certain, np.eye(K)[labels].mT)


def test_stephens_costs_are_divergences_from_the_mean(membership, permutations):
    reference = oracle.relabelled(membership, permutations).mean(axis=0)
    entropy = -(membership * np.log(membership)).sum(axis=2)  # which no labelling changes
    expected = oracle.divergences(membership, reference) + entropy[:, None]
    np.testing.assert_allclose(costs_of(by_rows.stephens, membership, permutations), expected)


@pytest.mark.parametrize("score", [by_rows.ecr_by_votes, by_rows.ecr_by_membership])
def test_ecr_costs_count_the_rows_that_match(score, membership, permutations):
    labels = membership.argmax(axis=1)
    support = np.eye(K)[labels].mT if score is by_rows.ecr_by_votes else membership
    reference = oracle.relabelled(support, permutations).sum(axis=0).argmax(axis=0)
    expected = -oracle.matches(labels, reference, K)
    np.testing.assert_array_equal(costs_of(score, membership, permutations), expected)


def test_ecr_matches_the_pivot_as_well_as_any_permutation(membership):
    labels = membership.argmax(axis=1)
    matches = oracle.matches(labels, labels[7], K)
    found, best = (
        np.take_along_axis(matches, orders[..., None], axis=2).sum(axis=(1, 2))
        for orders in (by_rows.ecr(in_two_chunks(membership), 7), oracle.cheapest_orders(-matches))
    )
    np.testing.assert_array_equal(found, best)
