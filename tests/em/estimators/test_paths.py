"""Plain EM, recorded step by step."""

import numpy as np
import pytest
from em_helpers import assert_same_mixture
from mixlens.em import EMMixture, InputError, em_paths
from oracles.m_step import em_step
from samples import IRIS, PETALS, log_joint, log_likelihood, with_gaps

MEANS = PETALS[[[0, 60, 120]]]


def test_recorded_paths_are_plain_steps():
    paths = em_paths(IRIS, 1 / 3, IRIS[[[0, 60, 120], [1, 2, 3]]], np.eye(4), 5)
    start = {"means_init": IRIS[[0, 60, 120]], "precisions_init": [np.eye(4)] * 3}
    model = EMMixture(3, tol=0, max_iter=5, accelerate=False, **start).fit(IRIS)
    np.testing.assert_allclose(paths.means[0, -1], model.means_)
    np.testing.assert_array_equal(paths.labels[0, -1], model.predict(IRIS))


def test_every_record_is_that_of_textbook_em():
    X, mixture = (
        with_gaps(PETALS, 0.1),
        (np.array([0.2, 0.3, 0.5]), MEANS[0], np.stack([np.eye(2)] * 3)),
    )
    X = X[~np.isnan(X).all(axis=1)]
    paths = em_paths(X, mixture[0], MEANS, mixture[2], 3, resolution=0)
    for step in range(4):
        assert_same_mixture([part[0, step] for part in paths[:3]], mixture)
        assert paths.log_likelihood[0, step] == pytest.approx(log_likelihood(X, *mixture))
        np.testing.assert_array_equal(paths.labels[0, step], log_joint(X, *mixture).argmax(axis=1))
        mixture = em_step(X, mixture, "VVV")


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("k", range(3))
def test_an_indefinite_covariance_is_refused(k, steps):
    covariances = np.tile(np.eye(2), (2, 3, 1, 1))
    covariances[1, k] = [[1, 2], [2, 1]]
    with pytest.raises(InputError, match="Start 1 is not a mixture"):
        em_paths(PETALS, 1 / 3, np.tile(MEANS, (2, 1, 1)), covariances, steps)


@pytest.mark.parametrize(
    ("weights", "means"),
    [
        ([-0.1, 0.6, 0.5], MEANS),
        (1 / 3, MEANS * np.nan),
        (1 / 3, MEANS * np.inf),
        (0.0, MEANS),
        (1 / 3, MEANS[0]),
    ],
    ids=[
        "negative weight",
        "missing means",
        "infinite means",
        "no weight at all",
        "no axis of starts",
    ],
)
def test_other_starts_that_are_no_mixture_are_refused(weights, means):
    with pytest.raises(InputError):
        em_paths(PETALS, weights, means, np.eye(2), 1)


@pytest.mark.parametrize("k", range(3))
def test_a_weight_of_exactly_zero_leaves_the_other_components_to_themselves(k):
    others = np.arange(3) != k
    found = em_paths(PETALS, others / 2, MEANS, np.eye(2), 2)
    expected = em_paths(PETALS, 1 / 2, MEANS[:, others], np.eye(2), 2)
    np.testing.assert_allclose(found.log_likelihood, expected.log_likelihood)
    np.testing.assert_allclose(found.means[:, :, others], expected.means)
    np.testing.assert_array_equal(found.labels, np.flatnonzero(others)[expected.labels])
