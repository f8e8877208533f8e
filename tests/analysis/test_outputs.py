"""Saved results, reports and output folders."""

import re
import shutil
from pathlib import Path

import arviz as az
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mixlens.analysis import compare, load
from mixlens.analysis.files import Folder
from mixlens.em import InputError
from samples import blobs, with_gaps

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x_{$", "a/b"]
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def table():
    X, labels = blobs(150, 4)
    ids = [f"@{i}" for i in range(150)]
    return pd.DataFrame(with_gaps(X, 0.02), columns=AWKWARD).assign(
        kind=np.take(AWKWARD, labels), tag=ids
    )


@pytest.fixture(scope="module")
def result(table):
    return compare(table, 3, "kind", draws=300)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("out")
    result.write(path)
    return path


def test_load_gives_back_everything(result, folder, table):
    loaded = load(folder / "result.nc")
    assert list(loaded.tables) == list(result.tables)
    for name, expected in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], expected, check_exact=True)
    assert loaded.findings == result.findings
    assert loaded.dataset.names == AWKWARD
    pd.testing.assert_frame_equal(
        loaded.predict(table.iloc[:, ::-1]), result.predict(table.iloc[:, ::-1]), check_exact=True
    )
    np.testing.assert_allclose(
        loaded.bayes.log_evidence()[0], result.bayes.log_evidence()[0], atol=0.5
    )
    assert az.from_netcdf(folder / "result.nc")["posterior"]["means"].shape == (4, 300, 3, 4)


def test_format_1_still_opens():
    loaded, expected = load(SAVED / "format_1.nc"), pd.read_csv(SAVED / "format_1_predictions.csv")
    found = loaded.predict(expected[loaded.dataset.names])
    np.testing.assert_allclose(
        found[["em_p0", "posterior_p0"]], expected[["em_p0", "posterior_p0"]], atol=1e-9
    )
    assert loaded.summary()["bayes"]["converged"]


def test_users_text_stays_text(result, folder):
    for html in ((folder / "report.html").read_text(), result._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;" in html
    for path in folder.glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.match(r"[=@+]").any(), path


def test_the_report_is_self_contained_and_links_findings_to_figures(folder):
    html = (folder / "report.html").read_text()
    assert not re.search(r"(src|href)=\"(?!data:|#)", html)
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(re.findall(r'id="([^"]+)"', html))
    assert html.count("<img") == len(list((folder / "figures").iterdir())) > 10
    assert str(folder) not in html


def test_plots_are_calls_that_leave_settings_alone(result):
    before = dict(mpl.rcParams)
    assert isinstance(result.plot("fit"), mpl.figure.Figure)
    assert isinstance(result.plot("forest"), az.PlotCollection)
    assert dict(mpl.rcParams) == before
    with pytest.raises(InputError, match="no figure 'pie'"):
        result.plot("pie")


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


def test_a_users_file_is_never_replaced(result, folder, tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        result.save(mine)
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "rows.csv").write_text("edited")
    with pytest.raises(InputError, match=r"rows\.csv exists"):
        Folder(copy).write({"rows.csv": Path.touch})
    assert (mine.read_text(), (copy / "rows.csv").read_text()) == ("mine", "edited")
    result.save(copy / "result.nc")


def test_an_interrupted_write_leaves_the_earlier_result(tmp_path):
    def interrupt(path):
        raise KeyboardInterrupt

    def contents():
        return {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}

    Folder(tmp_path).write({name: lambda path: path.write_text("old") for name in "ab"})
    with pytest.raises(KeyboardInterrupt):
        Folder(tmp_path).write({"a": lambda path: path.write_text("new"), "b": interrupt})
    assert contents() == {"a": "old", "b": "old"}
    Folder(tmp_path).write({"a": lambda path: path.write_text("new")}, outdated=["b"])
    assert contents() == {"a": "new"}
