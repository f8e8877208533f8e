"""scikit-learn's conventions."""

import pickle

import numpy as np
import pytest
from mixlens.em import EMMixture
from samples import blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


def rightly_refused(estimator):
    if estimator.n_components == 1:
        return {}
    reason = "two full covariances in 30 columns need 62 rows, and the check has 27"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@parametrize_with_checks(
    [EMMixture(), EMMixture(2, random_state=0)],
    expected_failed_checks=rightly_refused,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle():
    X, _ = blobs(gap=10)
    pipeline = make_pipeline(StandardScaler(), EMMixture(random_state=0))
    search = GridSearchCV(pipeline, {"emmixture__n_components": [1, 2, 3]}, cv=3).fit(X)
    assert search.best_params_ == {"emmixture__n_components": 3}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
