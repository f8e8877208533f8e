"""Each relabelling method undoes switching."""

import itertools

import numpy as np
import pytest
from em_helpers import assert_rate
from mixlens.em import FitWarning
from mixlens.models import METHODS, BayesianMixture, relabel
from mixlens.models.labels.methods import agreement
from oracles.relabelling import log_joints
from samples import PETALS, blobs
from scipy import special


def undone(order, mended):
    """The share of draws in which the relabelling is the inverse of `order`."""
    found, k = mended["relabelling"]["permutation"].values, order.shape[2]
    return agreement(order.argsort(axis=2).reshape(-1, k), found.reshape(-1, k))


def test_agreement_allows_one_renaming(rng):
    first = rng.random((100, 4)).argsort(axis=1)
    second = first[:, [2, 0, 3, 1]]
    second[:10] = second[:10, ::-1]
    assert agreement(first, second) == 0.9


@pytest.mark.parametrize("k", [2, 3, 7, 15, 30])
def test_random_permutations_are_undone_where_ordering_fails(k, tree_of, scramble):
    def is_undone(seed):
        rng = np.random.default_rng(seed)
        centres = np.column_stack([np.zeros(k), 12 * np.arange(k), np.zeros(k)])
        order = rng.random((4, 200, k)).argsort(axis=2)
        means = scramble((centres + rng.normal(size=(4, 200, k, 3))) * [1e6, 1e-6, 1] + 7, order)
        tree = tree_of(mu=(("component", "column"), means))
        assert undone(order, relabel(tree, method="ordering")) < 0.6
        return undone(order, relabel(tree)) == 1

    assert_rate(is_undone, at_least=3, of=3)


@pytest.fixture(scope="module")
def scrambled_fit(seed, tree_of, scramble):
    X = blobs(120, 2, 4, gap=7)[0]
    posterior = BayesianMixture(4, draws=200, random_state=seed).fit(X).idata_["posterior"]
    order = np.random.default_rng(seed).random((4, 200, 4)).argsort(axis=2)
    arrays = (posterior[name] for name in ("weights", "means", "covariances"))
    return X, order, tree_of(**{a.name: (a.dims[2:], scramble(a.values, order)) for a in arrays})


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_undoes_clear_switching_and_leaves_its_input(method, scrambled_fit):
    X, order, tree = scrambled_fit
    before = tree.copy(deep=True)
    assert undone(order, relabel(tree, method=method, data=X)) == 1
    assert tree.identical(before)


def test_stephens_ends_where_no_permutation_does_better(seed):
    with pytest.warns(FitWarning):
        tree = BayesianMixture(3, draws=60, random_state=seed).fit(PETALS).idata_
    posterior = relabel(tree, method="stephens", data=PETALS)["posterior"]
    chances = special.softmax(log_joints(PETALS, posterior), axis=2)
    logs, orders = np.log(chances.mean(axis=0)), itertools.permutations(range(3))
    fits = np.array([(chances[..., order] * logs).sum((1, 2)) for order in orders])
    assert (fits.argmax(axis=0) == 0).all()
