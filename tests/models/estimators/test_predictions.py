"""What a fitted posterior says of rows."""

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.models import BayesianMixture
from oracles.relabelling import log_joints
from samples import PETALS, blobs, with_gaps
from scipy import special

pytestmark = pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")


def test_predictions_average_over_the_draws(seed):
    X = blobs(gap=3)[0]
    model, new = BayesianMixture(3, draws=250, random_state=seed).fit(X), with_gaps(X[:9], 0.3)
    joint = log_joints(new, model.idata_["posterior"])
    chances, density = special.softmax(joint, axis=2), special.logsumexp(joint, (0, 2))
    np.testing.assert_allclose(model.predict_proba(new), chances.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(model.score_samples(new), density - np.log(1000), atol=1e-10)
    interval = np.quantile(chances, [0.1, 0.9], 0, method="nearest")
    np.testing.assert_allclose(model.predict_proba_interval(new, 0.8), interval, atol=1e-10)


def test_co_clustering_is_the_mean_product_of_memberships(seed):
    model = BayesianMixture(3, draws=250, random_state=seed).fit(PETALS)
    chances = special.softmax(log_joints(PETALS[::9], model.idata_["posterior"]), axis=2)
    expected = (chances @ chances.mT).mean(axis=0)
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(model.co_clustering(PETALS[::9]), expected, atol=1e-5)


def test_the_best_partition_of_iris_has_three_large_clusters():
    def has_three(seed):
        model = BayesianMixture(3, draws=250, random_state=seed).fit(PETALS)
        return (np.bincount(model.best_partition(PETALS)) > 20).sum() == 3

    assert_rate(has_three, at_least=5, of=8)
