"""Telling measurements from years, dates, errors, counts and codes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixlens.analysis.input.dataset import make_dataset
from mixlens.analysis.results.as_text import describe_data

N = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def beside_flux(rng, **columns):
    return pd.DataFrame({"flux (Jy)": rng.normal(size=N), "size": rng.normal(size=N), **columns})


def days(rng):
    return pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 900, N), "D")


NOT_MEASURED = {
    "year": ("a year", lambda rng: rng.integers(70, 83, N)),
    "born": ("a year", lambda rng: rng.integers(1950, 2000, N)),
    "yearBuilt": ("a year", lambda rng: rng.integers(1750, 2000, N)),
    "seen": ("a date", lambda rng: days(rng).strftime("%Y%m%d").astype(int)),
    "taken": ("a date", lambda rng: days(rng).strftime("%d%m%Y").astype(int)),
    "period": ("a date", lambda rng: days(rng).strftime("%Y%m").astype(int)),
    "visit_date": ("a date", lambda rng: rng.uniform(43000, 45000, N)),
    "month": ("a date", lambda rng: rng.integers(1, 13, N)),
    "flux_err": ("an error of measurement", lambda rng: rng.random(N)),
    "e_size": ("an error of measurement", lambda rng: rng.random(N)),
    "size SD": ("an error of measurement", lambda rng: rng.random(N)),
    "error": ("an error of measurement", lambda rng: rng.random(N)),
}
MEASURED = {
    "mass": lambda rng: rng.integers(1500, 2500, N),
    "years": lambda rng: rng.integers(0, 40, N),
    "price": lambda rng: rng.integers(190_000, 210_000, N),
    "flowering date": lambda rng: rng.integers(90, 180, N),
    "obs": lambda rng: rng.normal(size=N),
    "Se": lambda rng: rng.random(N),
    "radius error": lambda rng: rng.random(N),
    "error": lambda rng: rng.normal(size=N),
    "count": lambda rng: rng.poisson(20, N),
}


@pytest.mark.parametrize("name", NOT_MEASURED)
def test_it_is_left_out_and_named_with_the_option(name, rng):
    reason, draw = NOT_MEASURED[name]
    table = beside_flux(rng, **{name: draw(rng)})
    dataset = make_dataset(table)
    assert dataset.left_out == {name: reason}
    assert "--columns" in describe_data(dataset.facts())[-1]
    assert make_dataset(table, [name]).names == [name]


@pytest.mark.parametrize("name", MEASURED)
def test_a_look_alike_is_used(name, rng):
    assert name in make_dataset(beside_flux(rng, **{name: MEASURED[name](rng)})).names


def test_typed_dates_are_left_out(rng):
    table = pl.from_pandas(beside_flux(rng, seen=days(rng))).cast({"seen": pl.Date})
    assert list(make_dataset(table).left_out) == ["seen"]


@pytest.mark.parametrize(
    ("names", "used"),
    [
        (["q1", "q2", "q3"], True),
        (["mood", "sleep", "pain", "worry"], True),
        (["site", "arm"], False),
    ],
)
def test_a_battery_of_short_scales_is_used(names, used, rng):
    items = {name: rng.integers(1, 4, N) for name in names}
    table = beside_flux(rng, **items, sex=rng.integers(1, 3, N), group=rng.integers(1, 4, N))
    assert make_dataset(table).names[2:] == names * used


@pytest.mark.parametrize(("n_columns", "step"), [(1, 1), (1, 2), (1, 0.5), (2, 1)])
def test_a_frequency_table_is_its_rows_written_out(n_columns, step, rng):
    rows = pd.DataFrame(step * rng.normal(30, 4, (2000, n_columns)).round()).add_prefix("length")
    dataset = make_dataset(rows.value_counts().sort_index().reset_index(name="freq"))
    assert (dataset.names, dataset.weight_column) == (list(rows), "freq")
    np.testing.assert_allclose(np.average(dataset.values, 0, dataset.row_weights), rows.mean())
    assert "--columns" in dataset.notes[0]


def test_counts_that_may_be_measurements_are_offered_as_weights(rng):
    counts = rng.poisson(20, N)
    for table in (
        beside_flux(rng, count=counts),
        pd.DataFrame({"plot": range(N), "count": counts}),
    ):
        dataset = make_dataset(table)
        assert dataset.row_weights is None
        assert "--weights count" in dataset.notes[0]


def test_ids_survive_gaps_and_an_index(rng):
    ids = pd.array([None, *range(2**60, 2**60 + N - 1)], dtype="Int64")
    table = beside_flux(rng, patient_id=ids).set_axis([f"r{i}" for i in range(N)])
    found = make_dataset(table).ids
    assert found["index"].tolist() == list(table.index)
    assert found["patient_id"].dropna().tolist() == [str(each) for each in ids[1:]]


def test_masked_cells_are_missing():
    masked = np.ma.masked_equal([[1, 2], [-999, 3], [4, 5]], -999)
    np.testing.assert_array_equal(make_dataset(masked).values, [[1, 2], [np.nan, 3], [4, 5]])
