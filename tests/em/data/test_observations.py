"""Rows that are dropped, sorted and sampled still know where they came from."""

import pickle

import numpy as np
import pytest
from em_helpers import prepared
from mixlens.em import InputError
from mixlens.em.core.forms import Form
from samples import blobs, with_gaps


@pytest.fixture(params=["plain", "weights", "gaps", "both"])
def table(request):
    """The user's values and row weights, and the observations made of them."""
    values, row_weights = blobs(200, 3)[0], None
    if request.param in ("weights", "both"):
        row_weights = np.random.default_rng(1).integers(5, size=200).astype(float)
    if request.param in ("gaps", "both"):
        values = with_gaps(values, 0.25)
        values[[4, 90]] = np.nan
    counts = np.ones(200) if row_weights is None else row_weights
    return values, counts, prepared(values, row_weights)


def assert_rows_are_the_users(data, values, counts):
    np.testing.assert_array_equal(data.values, data.aligned(values))
    np.testing.assert_array_equal(data.counts, data.aligned(counts))


def informative(values, counts):
    return np.flatnonzero((counts > 0) & ~np.isnan(values).all(axis=1))


def test_exactly_the_informative_rows_are_held(table):
    values, counts, data = table
    kept = informative(values, counts)
    np.testing.assert_array_equal(np.sort(data.aligned(np.arange(200))), kept)
    assert_rows_are_the_users(data, values, counts)
    assert data.n_empty == (counts > 0).sum() - len(kept)
    assert (data.n_rows, data.total_weight) == (len(kept), counts[kept].sum())
    np.testing.assert_array_equal(data.observed_weight, counts @ ~np.isnan(values))


def test_a_complete_unweighted_table_is_neither_moved_nor_copied():
    values = blobs()[0]
    data = prepared(values)
    assert data.origins is None and data.row_weights is None and not data.incomplete
    assert np.shares_memory(data.rows.cells, values)


def test_rows_that_lack_the_same_cells_are_neighbours():
    missing = np.isnan(prepared(with_gaps(blobs(400, 10)[0], 0.1)).values)
    n_runs = 1 + (missing[1:] != missing[:-1]).any(axis=1).sum()
    assert n_runs == len(np.unique(missing, axis=0))


def test_taking_twice_keeps_origins_weights_and_units(table):
    values, counts, data = table
    total_before = data.total_weight  # now cached, and must not be inherited
    first, second = np.array([50, 3, 3, 99, 20]), np.array([3, 0, 2])
    taken = data.take(first).take(second)
    np.testing.assert_array_equal(taken.values, data.values[first[second]])
    assert_rows_are_the_users(taken, values, counts)
    assert taken.total_weight == taken.aligned(counts).sum() < total_before
    assert taken.scaling is data.scaling


def test_input_order_undoes_any_shuffle(table):
    values, counts, data = table
    shuffled = data.take(np.random.default_rng(0).permutation(data.n_held))
    for restored in (data.in_input_order(), shuffled.in_input_order()):
        np.testing.assert_array_equal(restored.values, values[informative(values, counts)])
        assert_rows_are_the_users(restored, values, counts)


def test_joined_parts_keep_their_origins(table):
    values, counts, data = table
    joined = data.take(np.array([7, 2])).followed_by(data.take(np.array([30])))
    np.testing.assert_array_equal(joined.values, data.values[[7, 2, 30]])
    assert_rows_are_the_users(joined, values, counts)


def test_a_subsample_stands_for_the_whole(table):
    values, _, data = table
    sample = data.subsample(50, np.random.default_rng(0))
    np.testing.assert_array_equal(sample.values, sample.aligned(values))
    assert len(set(sample.origins)) == sample.n_held <= 50
    assert sample.total_weight == pytest.approx(data.total_weight)
    assert sample.effective_rows == pytest.approx(50)


def test_subsamples_give_each_row_its_weight_on_average(table):
    _, counts, data = table
    rng, totals = np.random.default_rng(0), np.zeros(200)
    for _ in range(1000):
        sample = data.subsample(50, rng)
        totals[sample.origins] += sample.counts
    stands_for = data.total_weight / 50
    found, expected = (data.aligned(each) / stands_for for each in (totals, 1000 * counts))
    assert (np.abs(found - expected) < 6 * np.sqrt(expected)).all()  # no wider than Poisson


@pytest.mark.parametrize(("each", "effective"), [(3.0, 900), (1.0, 300), (1e-3, 300)])
def test_weights_are_counts_unless_they_average_under_one(each, effective):
    assert prepared(blobs()[0], np.full(300, each)).effective_rows == pytest.approx(effective)


def test_only_forms_that_depend_on_units_share_one_spread():
    data = prepared(blobs()[0] * [1, 100])
    assert data.suited_to(Form.named("full")) is data
    shared = data.suited_to(Form.named("spherical"))
    np.testing.assert_allclose(shared.scaling.spread, np.sqrt(data.scaling.spread.prod()))
    np.testing.assert_allclose(shared.floor * shared.scaling.spread, data.scaling.floor)


def test_a_pickle_holds_the_table_once():
    data = prepared(blobs(5000)[0])
    assert data.rows.length == 5000
    assert len(pickle.dumps(data)) < 1.1 * data.values.nbytes
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(data)).rows.cells, data.rows.cells)


@pytest.mark.parametrize(
    ("values", "row_weights", "message"),
    [
        ([[1, np.nan], [2, np.nan]], None, "'x1' has no values"),
        ([[1, 5], [2, np.nan], [3, np.nan]], [0, 1, 1], "'x1' has no values"),
        ([[1, 1e200], [2, 3e200]], None, "'x1' is so large or small"),
        ([[1], [2]], [0, 0], "All weights are zero"),
        ([[1], [2]], [1, -1], "weight of row 2 is -1"),
        ([[1], [2]], [1, 1, 1], "one for each of 2 rows"),
    ],
)
def test_refusals(values, row_weights, message):
    with pytest.raises(InputError, match=message):
        prepared(np.array(values, dtype=float), row_weights)


def test_an_infinite_cell_is_named_by_its_row_in_the_users_table():
    values = np.array([[1.0], [2.0], [3.0], [np.inf], [5.0]])
    with pytest.raises(InputError, match="infinite in row 4"):
        prepared(values, [0, 0, 1, 1, 1])
