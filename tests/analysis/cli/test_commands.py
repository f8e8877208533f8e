"""The command line, as a user meets it."""

import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mixlens.analysis import load
from samples import PETALS, blobs, shared

COMMAND = [sys.executable, "-m", "mixlens.analysis"]


def test_compare_then_predict_report_and_relabel(run, tmp_path, petals):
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
    masses = [optimum["posterior_mass"] for optimum in found["em"]["optima"]]
    assert masses == pytest.approx(petals.optima["posterior_mass"].tolist())  # it has the same seed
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
    "command", ["em -k 2", "select --max-k 2 --no-bayes --plain", "compare -k 2 --draws 200"]
)
def test_a_given_resolution_is_saved(run, monkeypatch, command):
    monkeypatch.setattr("mixlens.analysis.report.outline.available", lambda result: [])  # for speed
    assert run(*command.split(), "petals.csv", "--resolution", 0.5, "--out", "out")[0] == 0
    loaded = load("out")
    assert loaded.em.resolution == 0.5
    assert loaded.bayes is None or loaded.bayes.resolution == 0.5
    np.testing.assert_array_equal(loaded.em.resolution_, [0.5, 0.5])
    # Setosa's petals vary by less than half this step, so the floor binds.
    assert np.linalg.eigvalsh(loaded.em.covariances_).min() == pytest.approx(0.25**2)


def test_standard_input():
    text = pd.DataFrame(PETALS, columns=["a", "b"]).to_csv(index=False)
    printed = subprocess.check_output([*COMMAND, "em", "-", "-k", "3"], input=text, text=True)
    assert "log L -134.136" in printed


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


def test_compare_takes_a_trace_with_its_variables_named(run, petals):
    raw = petals.bayes.idata_["raw_posterior"].dataset.rename(
        weights="w", means="m", covariances="c"
    )
    xr.DataTree.from_dict({"posterior": raw}).to_netcdf("draws.nc")
    status, out, _ = run(
        "compare", "petals.csv", "--trace", "draws.nc", "--variables", "w,m,c", "--json"
    )
    found = json.loads(out)
    assert (status, found["n_components"], found["finding_kinds"][0]) == (0, 3, "rival_optima")
