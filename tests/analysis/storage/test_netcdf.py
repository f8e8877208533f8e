"""Saving a result, and loading it again."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mixlens.analysis import load
from mixlens.em import InputError


def test_load_gives_back_everything(result, folder, table):
    loaded = load(folder / "result.nc")
    assert list(loaded.tables) == list(result.tables)
    for name, expected in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], expected, check_exact=True)
    assert loaded.findings == result.findings
    assert loaded.dataset.names == list(table.columns[:4])
    pd.testing.assert_frame_equal(
        loaded.predict(table.iloc[:, ::-1]), result.predict(table.iloc[:, ::-1]), check_exact=True
    )
    np.testing.assert_allclose(
        loaded.bayes.log_evidence()[0], result.bayes.log_evidence()[0], atol=0.5
    )
    assert az.from_netcdf(folder / "result.nc")["posterior"]["means"].shape == (4, 300, 3, 4)


def test_broken_foreign_and_newer_files_are_refused(folder, tmp_path):
    (tmp_path / "cut.nc").write_bytes((folder / "result.nc").read_bytes()[:50_000])
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    xr.Dataset(attrs={"mixlens_format": 99}).to_netcdf(tmp_path / "newer.nc", engine="h5netcdf")
    messages = {
        "cut": "cut off",
        "foreign": "not a mixlens result",
        "newer": "Upgrade",
        "absent": "no such file",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / f"{name}.nc")
