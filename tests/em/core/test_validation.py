"""Every way of marking a gap means the same, wherever a table is taken."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixlens.em import EMMixture, InputError
from mixlens.em.core.validation import as_values
from mixlens.models import Prior, build_model
from samples import PETALS

GAPS = np.where(np.arange(300).reshape(150, 2) % 37 == 0, np.nan, PETALS)
FRAME = pd.DataFrame(GAPS, columns=["a", "b"])
MARKED = {
    "nullable": FRAME.astype("Float64"),
    "objects": FRAME.astype("Float64").astype(object),
    "array of objects": FRAME.astype("Float64").to_numpy(object),
    "polars": pl.from_pandas(FRAME),
    "masked": np.ma.masked_equal(np.nan_to_num(GAPS, nan=-999), -999),
}


@pytest.mark.parametrize("name", MARKED)
def test_a_gap_is_a_gap(name):
    np.testing.assert_array_equal(as_values(MARKED[name]), GAPS)
    fitted, expected = (EMMixture(1).fit(X) for X in (MARKED[name], GAPS))
    np.testing.assert_allclose(fitted.means_, expected.means_)


def test_the_bayesian_side_takes_pandas_na():
    drawn, expected = (Prior().sample(X, 2, random_state=0) for X in (MARKED["objects"], FRAME))
    np.testing.assert_array_equal(drawn["means"], expected["means"])
    starts = (build_model(X, 2).initial_point(0) for X in (MARKED["objects"], FRAME))
    np.testing.assert_equal(*starts)


def test_dates_are_not_numbers():
    table = FRAME.assign(b=pd.date_range("2020-01-01", periods=150))
    for dated in (table, pl.from_pandas(table).cast({"b": pl.Date}), dd.from_pandas(table, 2)):
        with pytest.raises(InputError, match="'b' holds text or dates"):
            EMMixture(1).fit(dated)


def test_dask_columns_are_matched_by_name():
    fitted = EMMixture(2, random_state=0).fit(FRAME)
    swapped = dd.from_pandas(FRAME[["b", "a"]], 2)
    np.testing.assert_array_equal(fitted.predict(swapped).compute(), fitted.predict(FRAME))
    with pytest.raises(InputError, match="no column 'a'"):
        fitted.predict(swapped.rename(columns={"a": "c"}))
