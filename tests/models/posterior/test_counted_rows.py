"""Row weights as counts of identical rows."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.models import BayesianMixture
from samples import blobs, with_gaps
from targets import target_for

X, COUNTS = with_gaps(blobs(30, 3, 2)[0]), np.arange(30) % 4


def test_only_rows_with_gaps_are_written_out():
    target = target_for(X, 2, sample_weight=COUNTS)
    gaps = np.isnan(target.data.values).any(axis=1)
    assert set(target.data.counts[gaps]) == {1}
    assert set(target.data.counts[~gaps]) == {1, 2, 3}
    rows = np.repeat(X, COUNTS, axis=0)
    np.testing.assert_array_equal(target.observed_rows(), rows[~np.isnan(rows).all(axis=1)])


def test_the_first_fraction_is_named_by_its_row_in_the_users_table():
    with pytest.raises(InputError, match=r"row 12 is 3\.5"):
        counts = COUNTS + 0.5 * (np.arange(30) >= 11)
        BayesianMixture(2, weights_are="counts").fit(X, sample_weight=counts)


def test_too_many_copies_are_refused():
    with pytest.raises(InputError, match="writes each counted row out"):
        target_for(X, 2, sample_weight=COUNTS * 10**8)
