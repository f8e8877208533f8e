"""The files that a result is written to."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from mixlens.analysis.core.files import Folder
from mixlens.em import InputError


def test_no_cell_is_a_spreadsheet_formula(result, folder):
    assert {path.stem for path in folder.glob("*.csv")} == set(result.tables)
    for path in folder.glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.match(r"[=@+]").any(), path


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
