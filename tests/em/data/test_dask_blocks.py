"""Each block of a Dask collection meets its own rows' weights."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from em_helpers import fit
from mixlens.em import InputError
from samples import blobs, with_gaps

N_ROWS = 6000
TABLE = pd.DataFrame(with_gaps(blobs(N_ROWS, gap=4)[0], 0.05), columns=["a", "b"])
ROW_WEIGHTS = pd.Series(np.random.default_rng(1).integers(4, size=N_ROWS), dtype=float)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def model():
    return fit(TABLE, row_weights=ROW_WEIGHTS)


@pytest.fixture(scope="module", params=[5, 9, 12])
def folder(request, tmp_path_factory):
    """At these counts of files, Dask fuses the reads of one column and of two differently."""
    path = tmp_path_factory.mktemp("parts")
    table = TABLE.assign(w=ROW_WEIGHTS)
    for i, rows in enumerate(np.array_split(np.arange(N_ROWS), request.param)):
        table.iloc[rows].to_parquet(path / f"{i:02}.parquet", index=False)
    return path


def assert_scored_as_in_memory(model, X, given, row_weights=ROW_WEIGHTS):
    for method in (model.bic, model.icl, model.score):
        expected = method(TABLE, sample_weight=row_weights)
        assert method(X, sample_weight=given) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(ROW_WEIGHTS.to_numpy(), id="array"),
        pytest.param(ROW_WEIGHTS, id="series"),
        pytest.param(da.from_array(ROW_WEIGHTS.to_numpy(), 700), id="lazy array"),
        pytest.param(dd.from_pandas(ROW_WEIGHTS, 4), id="lazy series"),
        pytest.param(dd.from_pandas(ROW_WEIGHTS, 3), id="lazy series in other parts"),
        pytest.param(dd.from_pandas(ROW_WEIGHTS, 3).to_dask_array(), id="of unknown length"),
    ],
)
@pytest.mark.parametrize(
    "X",
    [
        pytest.param(dd.from_pandas(TABLE, 4), id="frame"),
        pytest.param(da.from_array(TABLE.to_numpy(), (1700, 1)), id="array"),
    ],
)
def test_weighted_scores(model, X, given):
    assert_scored_as_in_memory(model, X, given)


def test_weights_that_average_under_one_and_a_single_number(model):
    frame, fractions = dd.from_pandas(TABLE, 4), ROW_WEIGHTS / 100
    assert_scored_as_in_memory(model, frame, dd.from_pandas(fractions, 4), fractions)
    assert_scored_as_in_memory(model, frame, 2.0, np.full(N_ROWS, 2.0))


@pytest.mark.parametrize("lazy", [True, False])
def test_weighted_scores_of_parquet_files(model, folder, lazy):
    frame = dd.read_parquet(folder)
    assert_scored_as_in_memory(model, frame[["a", "b"]], frame["w"] if lazy else ROW_WEIGHTS)


def test_a_weighted_fit_of_parquet_files(model, folder):
    frame = dd.read_parquet(folder)
    start = {"means_init": model.means_, "precisions_init": model.precisions_, "tol": 1e-6}
    found = fit(frame[["a", "b"]], row_weights=frame["w"], weights_init=model.weights_, **start)
    assert found.log_likelihood_ == pytest.approx(model.log_likelihood_, rel=1e-9)


def test_an_array_from_parquet_files_with_a_column_of_them_as_weights(model, folder):
    frame = dd.read_parquet(folder)
    assert_scored_as_in_memory(model, frame[["a", "b"]].to_dask_array(), frame["w"])


@pytest.mark.parametrize("source", ["another read", "memory"])
def test_lazy_weights_from_elsewhere_go_by_position(model, folder, source):
    # Each file's index starts at 0, so matching by index would pair the wrong rows.
    if source == "memory":
        given = dd.from_pandas(ROW_WEIGHTS, 3)
    else:
        given = dd.read_parquet(folder, columns=["w"])["w"]
    assert_scored_as_in_memory(model, dd.read_parquet(folder)[["a", "b"]], given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.ones(7), "Give one for each of 6000 rows"),
        (np.zeros(N_ROWS), "All weights are zero"),
        (dd.from_pandas(ROW_WEIGHTS - 1, 4), "not negative"),
    ],
)
def test_bad_weights_are_refused(model, given, message):
    with pytest.raises(InputError, match=message):
        model.bic(dd.from_pandas(TABLE, 4), given)
