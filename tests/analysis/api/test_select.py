"""`select`'s arguments."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import select
from mixlens.em import InputError
from samples import blobs


@pytest.mark.parametrize("sizes", [np.arange(1, 4), range(1, 4), [3, 1, 2], np.int64(3)], ids=repr)
def test_the_sizes_may_be_any_iterable_or_the_largest(sizes):
    def table(n_components):
        return select(blobs(100)[0], n_components, covariance_types=["full"], bayes=False).table

    assert sorted(table(sizes)["n_components"]) == [1, 2, 3]
    pd.testing.assert_frame_equal(table(sizes), table(3))


def test_an_array_of_sizes_reaches_the_second_opinions():
    chosen = select(blobs(60, 1, 2)[0], np.arange(1, 4))
    assert chosen.bayes["n_components"].tolist() == [1, 2, 3]


def test_normalised_row_weights_choose_the_same_k(assert_rate):
    def finds_three(seed):
        X, shares = blobs(seed=seed)[0], np.full(300, 1 / 300)
        k = select(X, 6, sample_weight=shares, bayes=False, random_state=seed).n_components
        assert k == select(X, 6, bayes=False, random_state=seed).n_components
        return k == 3

    assert_rate(0.75, finds_three)


def test_selection_refuses_a_dependent_column():
    X = blobs()[0]
    with pytest.raises(InputError, match="linear combination"):
        select(np.column_stack([X, X.sum(axis=1)]))
