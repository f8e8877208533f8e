"""Choosing the columns to cluster on."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixlens.analysis import read_table
from mixlens.analysis.input.dataset import make_dataset
from samples import shared


def test_only_measurements_are_clustered_on():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "visit": rng.permutation(40) + 1,
            "patient_id": rng.integers(1000, 9000, 40),
            "site": "north",
            "dose": 5.0,
            "year": rng.integers(2007, 2010, 40),
            "length": rng.normal(size=40),
            "mass": rng.integers(30, 60, 40),
        }
    )
    dataset = make_dataset(read_table(io.StringIO(table.to_csv())))
    assert dataset.names == ["length", "mass"]
    assert list(dataset.left_out) == ["Unnamed: 0", *table.columns[:5]]
    assert dataset.ids["patient_id"].tolist() == table["patient_id"].tolist()
    assert make_dataset(pl.from_pandas(table)).names == ["length", "mass"]
    assert make_dataset(table, ["year", "mass"]).names == ["year", "mass"]


def test_an_index_that_repeats_is_still_an_index():
    part = pd.DataFrame({"a": np.random.default_rng(0).normal(size=30)})
    dataset = make_dataset(read_table(io.StringIO(pd.concat([part, part + 5]).to_csv(sep="\t"))))
    assert dataset.names == ["a"]
    assert dataset.ids["Unnamed: 0"].tolist() == [*range(30)] * 2


@pytest.mark.parametrize(
    ("name", "shape", "left_out"),
    [
        ("pandas_index.tsv", (60, 2), ["Unnamed: 0", "family"]),
        ("mplus_star_missing.dat", (60, 3), []),
        ("dotted_ids.csv", (300, 2), ["sample_id"]),
        ("blank_row.csv", (300, 2), []),
        ("year_column.csv", (300, 2), ["group", "year"]),
        ("dates_as_numbers.csv", (300, 2), ["group", "date"]),
        ("three_point_items.csv", (300, 7), ["group"]),
        ("length_frequency.csv", (24, 1), ["freq"]),
    ],
)
def test_the_hard_cases(name, shape, left_out):
    dataset = make_dataset(read_table(shared("cases") / name))
    assert (dataset.values.shape, list(dataset.left_out)) == (shape, left_out)
