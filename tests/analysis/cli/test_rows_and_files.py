"""A row in is a row out, and an output folder holds one fit."""

import io
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from samples import PETALS

COMMAND = [sys.executable, "-m", "mixlens.analysis"]


def as_typed(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def test_every_row_comes_back_in_place_with_its_ids(run):
    table = pd.DataFrame(PETALS, columns=["length", "width"]).astype(str)
    table.insert(0, "plot", [f"{i // 15}.{i % 15 + 1}" for i in range(150)])
    table["well"] = ["NA", "12E3", "007", *(f"w{i}" for i in range(147))]
    table.loc[[0, 70, 71], ["length", "width"]] = ""
    table.loc[[20, 21]] = ""
    table.to_csv("plots.csv", index=False)
    assert run("em", "plots.csv", "-k", 2, "--out", "fit")[0] == 0
    for rows in (
        as_typed("fit/rows.csv"),
        as_typed(io.StringIO(run("predict", "fit", "plots.csv")[1])),
    ):
        pd.testing.assert_frame_equal(rows[["plot", "well"]], table[["plot", "well"]])
        assert rows["row"].tolist() == [str(i + 1) for i in range(150)]
        assert (rows["em_component"] == "").equals(table["length"] == "")


def test_predictions_leave_with_their_fit_and_stay_out_of_anothers_folder(run, tmp_path):
    run("em", "petals.csv", "-k", 2, "--out", "a")
    assert run("predict", "a", "petals.csv", "--out", "a")[0] == 0
    run("em", "petals.csv", "-k", 3, "--out", "b")
    assert "holds another result" in run("predict", "a", "petals.csv", "--out", "b")[2]
    run("em", "petals.csv", "-k", 3, "--out", "a")
    assert not (tmp_path / "a/predictions.csv").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line_and_changes_nothing(run, tmp_path):
    import resource

    run("em", "petals.csv", "-k", 2, "--out", "fit")
    before = (tmp_path / "fit/result.nc").read_bytes()
    with open("/dev/full", "w") as full:
        printed = subprocess.run(
            [*COMMAND, "predict", "fit", "petals.csv"], stdout=full, stderr=subprocess.PIPE
        )
    written = subprocess.run(
        [*COMMAND, "em", "petals.csv", "-k", "3", "--out", "fit"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2),
    )
    for done in (printed, written):
        assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
        assert b"Cannot write" in done.stderr
    assert (tmp_path / "fit/result.nc").read_bytes() == before


def test_control_characters_reach_neither_figures_nor_the_terminal(run, tmp_path):
    pd.DataFrame(PETALS, columns=["長さ\x1b[31m", "w\x07"]).to_csv("odd.csv", index=False)
    _, printed, _ = run("em", "odd.csv", "-k", 2, "--out", "fit")
    assert "長さ?[31m" in printed
    figures = list(tmp_path.glob("fit/figures/*.svg"))
    assert figures
    for path in figures:
        ElementTree.parse(path)


@pytest.mark.parametrize("n_files", [5, 9, 12])
def test_a_weighted_folder_of_any_number_of_files(n_files, run, tmp_path):
    table = pd.DataFrame(PETALS, columns=["length", "width"]).assign(w=np.arange(150) % 4 + 1)
    table.to_csv("whole.csv", index=False)
    table.assign(batch=np.arange(150) % n_files).to_parquet("parts", partition_cols=["batch"])
    whole, parts = (
        json.loads(run("em", source, "-k", 2, "--weights", "w", "--json")[1])
        for source in ("whole.csv", "parts")
    )
    assert parts["columns"] == whole["columns"]
    assert parts["em"]["log_likelihood"] == pytest.approx(whole["em"]["log_likelihood"])
