"""Settings at and beyond their limits."""

import numpy as np
import pytest
from em_helpers import fit
from mixlens.em import FORM_NAMES, EMMixture, InputError
from oracles.m_step import obeys
from samples import IRIS, blobs, fitted, log_likelihood

LONG = blobs(4200, 3, gap=3)[0]  # long enough to be searched through a sample


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"covariance_type": "XYZ"},
        {"resolution": -1},
        {"resolution": [1, 2]},
        {"tol": -1},
        {"n_init": 0},
        {"n_jobs": 0},
        {"means_init": [[1]]},
        {"labels_init": [0, 1]},
        {"precisions_init": -np.eye(4)},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        EMMixture(**{"n_components": 3, **settings}).fit(IRIS)


def assert_sound(model, X, form):
    assert obeys(form, model.covariances_)
    assert model.log_likelihood_ == pytest.approx(log_likelihood(X, *fitted(model)), rel=1e-10)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("form", FORM_NAMES)
@pytest.mark.parametrize("max_iter", range(7))
def test_a_fit_of_few_steps_or_none_obeys_its_form(form, max_iter):
    # These runs end within the warm-up, whose own form is another.
    for X, n_init in [(IRIS, 1), (IRIS, "auto"), (LONG, 8)]:
        model = fit(X, covariance_type=form, max_iter=max_iter, n_init=n_init)
        assert_sound(model, X, form)
        assert all(obeys(form, each) for each in model.optima_["covariances"])
        assert model.n_iter_ <= max_iter


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_with_no_steps_a_given_start_is_the_fit():
    start = (
        np.array([0.2, 0.3, 0.5]),
        IRIS[[120, 0, 60]],
        np.array([0.5, 1, 2])[:, None, None] * np.eye(4),
    )
    given = {
        "weights_init": start[0],
        "means_init": start[1],
        "precisions_init": np.linalg.inv(start[2]),
    }
    for found, expected in zip(fitted(fit(IRIS, max_iter=0, **given)), start, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("third_mean", [IRIS[120], np.full(4, 50.0)], ids=["near", "far"])
def test_with_no_steps_covariances_made_for_given_means_obey_the_form(third_mean):
    means = np.vstack([IRIS[[0, 60]], third_mean])
    for form in FORM_NAMES:
        assert_sound(fit(IRIS, covariance_type=form, max_iter=0, means_init=means), IRIS, form)
