"""The command line, as a user meets it."""

import io
import json
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mixlens.analysis.cli import main
from samples import PETALS, SPECIES, blobs, shared

COMMAND = [sys.executable, "-m", "mixlens.analysis"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(PETALS, columns=["length", "width"]).assign(
        kind=np.take(list("abc"), SPECIES)
    ).to_csv("petals.csv")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["mixlens", *map(str, arguments)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capfd.readouterr()

    return call


def test_compare_then_predict_report_and_relabel(run, tmp_path):
    done = subprocess.run(
        [*COMMAND, "compare", "petals.csv", "-k", "3", "--truth", "kind", "--json"],
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    found, out = json.loads(done.stdout), tmp_path / "mixlens-petals"
    assert (found["n_rows"], found["columns"], found["n_components"]) == (
        150,
        ["length", "width"],
        3,
    )
    assert found["em"]["log_likelihood"] == pytest.approx(-134.136, abs=1e-3)
    assert sum(optimum["posterior_mass"] for optimum in found["em"]["optima"]) == pytest.approx(1)
    assert found["bayes"]["max_rhat"] <= 1.01
    assert found["bayes"]["min_ess_bulk"] >= 400

    predicted = pd.read_csv(io.StringIO(run("predict", out / "result.nc", "petals.csv")[1]))
    pd.testing.assert_frame_equal(
        predicted, pd.read_csv(out / "rows.csv").drop(columns="known_class")
    )

    assert run("report", out, "--out", "again")[0] == 0
    assert (tmp_path / "again/report.html").read_text().count("<img") == (
        out / "report.html"
    ).read_text().count("<img")

    with xr.open_datatree(out / "result.nc") as saved:
        xr.DataTree.from_dict({"posterior": saved["raw_posterior"].to_dataset()}).to_netcdf(
            "raw.nc"
        )
    status, printed, _ = run("relabel", "raw.nc", "--dim", "component", "--json")
    assert (status, json.loads(printed)["after"]["max_rhat"] < 1.02) == (0, True)
    assert (tmp_path / "mixlens-raw/relabelled.nc").exists()


def test_em_and_select(run, tmp_path):
    assert "log L -134.136" in run("em", "petals.csv", "-k", 3)[1]
    assert [path.name for path in tmp_path.iterdir()] == ["petals.csv"]
    found = json.loads(
        run("select", "petals.csv", "--max-k", 3, "--no-bayes", "--json", "--out", "chosen")[1]
    )
    assert found["n_components"] == found["selection"][0]["n_components"]
    assert run("predict", "chosen", "petals.csv", "--out", "chosen")[0] == 0
    assert {"report.html", "selection.csv", "predictions.csv"} <= {
        p.name for p in (tmp_path / "chosen").iterdir()
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare absent.csv -k 2", "No such file"),
        ("compare petals.csv -k 2 --columns length,girth", "no column 'girth'"),
        ("compare petals.csv -k 2 --columns length,kind", "'kind' has the text 'a' in line 2"),
        ("compare petals.csv -k 120", "only 102 distinct rows"),
        ("compare petals.csv -k 2 --form VEV", "no VEV form"),
        ("compare petals.csv -k 2 --out petals.csv", "Cannot write"),
        ("em petals.csv -k 2 --resolution fine", "resolution"),
        ("em petals.csv -k 2 --weights kind", "has the text"),
        ("predict petals.csv petals.csv", "not a NetCDF"),
        ("relabel absent.nc", "no such file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, tmp_path, arguments, message):
    status, printed, error = run(*arguments.split())
    assert (status, printed, error.count("\n")) == (2, "", 1)
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["petals.csv"]


def test_standard_input():
    text = pd.DataFrame(PETALS, columns=["a", "b"]).to_csv(index=False)
    printed = subprocess.check_output([*COMMAND, "em", "-", "-k", "3"], input=text, text=True)
    assert "log L -134.136" in printed


@pytest.mark.parametrize(
    ("name", "message"), [("sum_column", "'z' is a linear"), ("too_few_rows", "need more rows")]
)
def test_reference_cases_are_refused(run, name, message):
    shared(f"cases/{name}.csv").to_csv("case.csv", index=False)
    status, _, error = run("compare", "case.csv", "-k", 2)
    assert status == 2
    assert message in error


@pytest.mark.slow
@pytest.mark.parametrize(("name", "d"), [("penguins", 4), ("faithful", 2), ("diabetes", 3)])
def test_public_tables_need_no_options(run, name, d):
    shared(f"data/{name}.csv").to_csv("table.csv", index=False)
    found = json.loads(run("compare", "table.csv", "--json")[1])
    assert len(found["columns"]) == d
    assert found["bayes"]["converged"]


@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit_and_writes_nothing(tmp_path):
    pd.DataFrame(blobs(100_000, 6, 1)[0]).add_prefix("x").to_parquet(tmp_path / "long.parquet")
    with subprocess.Popen(
        [*COMMAND, "compare", "long.parquet", "-k", "6"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as child:
        time.sleep(12)
        child.send_signal(signal.SIGINT)
        assert child.wait(20) == 130
        assert b"Traceback" not in child.stderr.read()
    assert not (tmp_path / "mixlens-long").exists()
