"""Choosing the columns to cluster on."""

import io

import numpy as np
import pandas as pd
import polars as pl
from mixlens.analysis import read_table
from mixlens.analysis.input.dataset import make_dataset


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
