"""The rows decide which variables of a trace are the mixture's, and how each is to be read."""

import numpy as np
import pytest
from arviz_base import dict_to_dataset
from mixlens.em import InputError
from mixlens.models import BayesianMixture
from mixlens.models.labels.roles import families_among, find_roles
from samples import blobs

X = blobs(200, 2, 3)[0] * [3, 0.2]


def draws_for(rows, k, form="full"):
    fit = BayesianMixture(k, covariance_type=form, draws=300, random_state=0).fit(rows)
    return [fit.idata_["posterior"][name].values for name in ("weights", "means", "covariances")]


def assert_read(variables, rows, expected):
    found = find_roles(dict_to_dataset(variables), rows).components
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, np.concatenate(theirs), atol=1e-9)


@pytest.fixture(scope="module")
def draws():
    return draws_for(X, 3)


def packed(covariances):
    return np.linalg.cholesky(covariances)[..., *np.tril_indices(2)]


@pytest.mark.parametrize("written_as", [np.array, np.linalg.inv, np.linalg.cholesky, packed])
@pytest.mark.parametrize("as_a_family", [False, True])
def test_matrices_are_known_whatever_they_are_called(written_as, as_a_family, draws, rng):
    weights, means, covariances = draws
    scales = written_as(covariances)
    variables = {f"c{k + 1}": scales[:, :, k] for k in range(3)} if as_a_family else {"c": scales}
    variables |= {"a": weights, "b": means.mT, "decoy": rng.gamma(2, size=means.shape)}
    assert_read(variables, X, draws)


@pytest.mark.parametrize("power", [0.5, 1, -1])
def test_one_column_with_one_weight_and_sds_variances_or_precisions(power):
    rows = blobs(200, 1, 2)[0] * 5
    weights, means, covariances = expected = draws_for(rows, 2)
    variables = {"p": weights[..., 1], "m": means[..., 0], "s": covariances[..., 0, 0] ** power}
    assert_read(variables, rows, expected)


def test_what_cannot_be_read_is_refused(draws):
    posterior = dict_to_dataset(dict(zip("wmc", draws, strict=True)))
    with pytest.raises(InputError, match="no weights, means and scales of a mixture in 2 columns"):
        find_roles(posterior[["w", "m"]], X)
    with pytest.raises(InputError, match=r"no variable 'mu'\. It has: w, m, c"):
        find_roles(posterior, X, ["w", "mu", "c"])


def test_families_are_in_the_order_of_their_numbers():
    names = ["chol_10_corr", "chol_2_corr", "sigma2", "sigma1", "w"]
    expected = {"chol_*_corr": ["chol_2_corr", "chol_10_corr"], "sigma*": ["sigma1", "sigma2"]}
    assert families_among(names) == expected


@pytest.mark.parametrize(("name", "power"), [("cov", 1), ("chol", 0.5), ("tau", -1)])
def test_where_variances_are_near_one_names_settle_it(name, power, rng):
    rows = rng.normal(size=(200, 2)) + np.repeat([[0, 0], [9, 5]], 100, axis=0)
    weights, means, covariances = expected = draws_for(rows, 2, "spherical")
    scales = covariances[..., :1, :1] ** power * np.eye(2)
    assert_read({"w": weights, "m": means, name: scales}, rows, expected)
