"""EM from a given start, against scikit-learn, SciPy and mclust."""

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.em import FORM_NAMES, EMMixture
from samples import IRIS, SPECIES, blobs, features, log_likelihood, shared, with_gaps
from scipy import optimize, special
from sklearn.mixture import GaussianMixture


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(("n", "d"), [(50, 1), (257, 2), (700, 7), (9001, 12)])
def test_plain_steps_equal_scikit_learns(form, n, d):
    X, _ = blobs(n, d, 3, gap=2)
    precisions = {"full": [np.eye(d)] * 3, "tied": np.eye(d), "diag": np.ones((3, d))}
    start = {
        "covariance_type": form,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[:3],
        "precisions_init": precisions.get(form, np.ones(3)),
        "tol": 0,
        "max_iter": 7,
    }
    ours = EMMixture(3, accelerate=False, **start).fit(X)
    theirs = GaussianMixture(3, reg_covar=0, **start).fit(X)
    assert ours.n_iter_ == 7
    np.testing.assert_allclose(ours.means_, theirs.means_, atol=1e-10)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-10)
    np.testing.assert_allclose(ours.log_likelihood_, theirs.score(X) * n, rtol=1e-12)
    np.testing.assert_allclose([ours.bic(X), ours.aic(X)], [theirs.bic(X), theirs.aic(X)])


def test_missing_cells_reach_the_maximum_that_a_general_optimiser_finds():
    def loss(x, X):
        roots = np.tril(x[6:].reshape(2, 2, 2))
        return -log_likelihood(X, special.softmax(x[:2]), x[2:6].reshape(2, 2), roots @ roots.mT)

    def agree(seed):
        X = with_gaps(blobs(120, 2, 2, gap=4, seed=seed)[0], 0.25, seed)
        model = EMMixture(2, random_state=seed).fit(X)
        parts = np.log(model.weights_), model.means_, np.linalg.cholesky(model.covariances_)
        found = optimize.minimize(
            loss, np.concatenate([part.ravel() for part in parts]) + 0.05, (X,)
        )
        assert -found.fun < model.log_likelihood_ + 1e-5
        return (
            -found.fun > model.log_likelihood_ - 1e-5
        )  # now and then it slides to a lesser optimum

    assert_rate(agree, at_least=2, of=3)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("form", FORM_NAMES)
@pytest.mark.parametrize("resolution", [0, 0.6])
@pytest.mark.parametrize("accelerate", [False, True])
def test_likelihood_never_falls_and_the_floor_holds(form, resolution, accelerate):
    X, labels = with_gaps(IRIS, 0.05), np.random.default_rng(1).integers(3, size=150)
    settings = {"labels_init": labels, "resolution": resolution, "accelerate": accelerate, "tol": 0}
    fits = [EMMixture(3, covariance_type=form, max_iter=m, **settings).fit(X) for m in range(30)]
    assert np.diff([fit.log_likelihood_ for fit in fits]).min() > -1e-8
    assert np.linalg.eigvalsh(fits[-1].covariances_).min() > (resolution / 2) ** 2 - 1e-10


@pytest.mark.parametrize("form", FORM_NAMES)
def test_each_form_obeys_its_constraints(form):
    covariances = EMMixture(3, covariance_type=form, labels_init=SPECIES).fit(IRIS).covariances_
    volumes = np.linalg.det(covariances) ** 0.25
    values = covariances.diagonal(0, 1, 2) if form[2] == "I" else np.linalg.eigvalsh(covariances)
    shapes, (a, b, _) = values / volumes[:, None], covariances
    assert np.allclose(volumes, volumes[0]) == (form[0] == "E")
    assert np.allclose(shapes, 1) == (form[1] == "I")
    assert np.allclose(shapes, shapes[0]) == (form[1] != "V")
    assert np.allclose(a, np.diag(a.diagonal())) == (form[2] == "I")
    assert np.allclose(a @ b, b @ a) == (form[2] != "V")


def test_forms_match_mclust_from_the_true_labels():
    for row in shared("reference/mclust_from_labels.csv").itertuples():
        labels, X = shared(f"data/{row.data}.csv")["label"], features(f"data/{row.data}.csv")
        model = EMMixture(row.n_components, covariance_type=row.form, labels_init=labels).fit(X)
        assert model.n_parameters_ == row.n_parameters
        assert model.log_likelihood_ > row.log_likelihood - 0.01, row
        assert row.form in ("EVE", "VVE") or model.log_likelihood_ < row.log_likelihood + 0.01, row
