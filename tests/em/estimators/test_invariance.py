"""What must not change a fit: units, order, repeated rows, storage and threads."""

import tracemalloc

import numpy as np
import pytest
from em_helpers import fit
from samples import IRIS, blobs, with_gaps


@pytest.mark.parametrize("seed", range(4))
def test_units_and_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    scale, shift = 10 ** rng.uniform(-6, 6, 4), rng.normal(size=4) * 1000
    rows, columns = rng.permutation(150), rng.permutation(4)
    plain, moved = fit(IRIS), fit(((IRIS + shift) * scale)[rows][:, columns], seed=seed)
    means = moved.means_[:, np.argsort(columns)] / scale - shift
    np.testing.assert_allclose(means[np.argsort(means[:, 0])], plain.means_, atol=1e-5)
    assert moved.log_likelihood_ + 150 * np.log(scale).sum() == pytest.approx(plain.log_likelihood_)


@pytest.mark.parametrize("form", ["full", "VEV", "diag"])
def test_whole_weights_equal_repeated_rows(form):
    X, counts = with_gaps(blobs()[0].round(1), 0.05), np.random.default_rng(0).integers(4, size=300)
    X[counts == 0] = 900
    written = np.repeat(X, counts, axis=0)
    weighted, repeated = (
        fit(X, row_weights=counts, covariance_type=form),
        fit(written, covariance_type=form),
    )
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, atol=1e-5)
    assert weighted.bic(X, counts) == pytest.approx(repeated.bic(written))
    assert weighted.icl(X, counts) == pytest.approx(repeated.icl(written))
    assert weighted.icl(X, counts) > weighted.bic(X, counts)


def test_float32_and_memory_order_lose_nothing():
    X = (blobs()[0] + 1000).astype(np.float32)
    expected = fit(X.astype(float))
    for variant in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        np.testing.assert_allclose(fit(variant).covariances_, expected.covariances_, rtol=1e-9)


@pytest.mark.parametrize("n", [300, 60_000])
def test_a_seed_gives_one_result_on_any_number_of_threads(n):
    X, state = blobs(n, 5, 4, gap=3)[0], np.random.get_state()[1].copy()  # noqa: NPY002
    first, *others = (fit(X, 4, n_jobs=jobs) for jobs in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.covariances_, first.covariances_)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_large_fit_does_not_copy_the_data():
    X = blobs(2_000_000, 4, 3)[0]
    fit(X[:9000])
    tracemalloc.start()
    fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
