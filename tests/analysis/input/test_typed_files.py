"""Workbooks, Parquet and the files of statistical packages, whose cells have types."""

import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from mixlens.analysis import read_table
from mixlens.analysis.input import statistical
from mixlens.analysis.input.dataset import make_dataset
from mixlens.em import InputError
from random_tables import random_table


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read(book, **options):
    book.save(saved := io.BytesIO())
    return read_table(io.BytesIO(saved.getvalue()), **options)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_comes_back_from_a_workbook(seed):
    table = random_table(np.random.default_rng(seed))
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    # openpyxl writes 16 digits.
    pd.testing.assert_frame_equal(read(workbook(list(table), *rows)), table, rtol=1e-15, atol=0)


def test_typed_numbers_are_not_parsed_again():
    rows = [10.126, "0,5", 10.126], [11.234, "1,5", "2,5"], [9.875, "2,5", 9.875]
    expected = {"a": [10.126, 11.234, 9.875], "b": [0.5, 1.5, 2.5], "c": [10.126, 2.5, 9.875]}
    assert read(workbook(["a", "b", "c"], *rows)).to_dict("list") == expected
    frame = pd.DataFrame({"a": [10.126, Decimal("1.234"), "0,5", None, pd.NA]})
    np.testing.assert_array_equal(
        make_dataset(frame).values[:, 0], [10.126, 1.234, 0.5, np.nan, np.nan]
    )


def test_an_error_in_a_cell_is_named_and_only_na_is_missing():
    table = read(workbook(["a", "b"], [1.5, "#N/A"], ["#DIV/0!", 2.5], [3.5, 1.5], [4, 2]))
    assert table["b"].isna().tolist() == [True, False, False, False]
    with pytest.raises(InputError, match="'#DIV/0!' in line 3"):
        make_dataset(table)


def test_a_merged_label_belongs_to_each_of_its_rows_and_an_empty_row_stays():
    book = workbook(["Birds"], ["kind", "a"], ["x", 1.5], [None, 2], [], ["y", 3], [None, 4])
    for cells in ("A1:B1", "A3:A4", "A6:A7"):
        book.active.merge_cells(cells)
    assert read(book)["kind"].fillna("").tolist() == ["x", "x", "", "y", "y"]


def test_sheets_of_notes_and_hidden_sheets_are_passed_over():
    book = workbook(["About this file"], ["Collected in", 2019], ["By", "the field team"])
    for name in ("Data", "Lookup"):
        sheet = book.create_sheet(name)
        for row in ([name], [1.5], [2.5]):
            sheet.append(row)
    with pytest.raises(InputError, match="'Data', 'Lookup'"):
        read(book)
    book["Lookup"].sheet_state = "hidden"
    assert list(read(book)) == ["Data"]
    assert list(read(book, sheet="Lookup")) == ["Lookup"]


def test_awkward_parquet_columns(tmp_path):
    ids, values = [2**60 + 1, None, 2**60 + 3], [0.5, 1.5, 0.25]
    pl.DataFrame({"id": ids, "raw": [b"\xff", b"\0", b"a"], "a": values}).write_parquet(
        tmp_path / "a"
    )
    dataset = make_dataset(read_table(tmp_path / "a"))
    assert dataset.names == ["a"]
    assert dataset.ids.fillna("").to_dict("list") == {
        "id": [str(ids[0]), "", str(ids[2])],
        "raw": ["ff", "00", "61"],
    }
    table = pd.DataFrame({"who": ["x", "y", "z"], "a": values})
    for saved in (table.set_index("who"), table.set_index("who", drop=False)):
        saved.to_parquet(tmp_path / "b")
        pd.testing.assert_frame_equal(read_table(tmp_path / "b"), table)


def test_partition_keys_are_not_measurements(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=60), "batch": np.arange(60) % 6 * 10})
    table.to_parquet(tmp_path, partition_cols=["batch"])
    assert make_dataset(read_table(tmp_path)).names == ["a"]


SURVEY = pd.DataFrame(
    {
        "who": ["007", "NA", "x", "y", "z", "w"],
        "score": [1.5, -99, 2.25, 4, 10.126, 3],
        "region": [1.0, 2, 3, 4, 5, 1],
    }
)
REGIONS = {"region": dict(enumerate("NESWC", 1))}
EXPECTED = SURVEY.replace({"score": {-99: np.nan}})


def test_spss_codes_and_labels(tmp_path):
    path, missing = tmp_path / "a.sav", {"score": [-99]}
    pyreadstat.write_sav(SURVEY, path, missing_ranges=missing, variable_value_labels=REGIONS)
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)
    assert make_dataset(read_table(path)).names == ["score"]
    assert make_dataset(read_table(path), truth="region").truth.tolist() == list("NESWCN")


def test_stata_and_sas(tmp_path):
    tagged = SURVEY.astype({"score": object}).replace({"score": {-99: "a"}})
    for version in (10, 15):
        path = tmp_path / f"{version}.dta"
        pyreadstat.write_dta(tagged, path, version=version, missing_user_values={"score": ["a"]})
    pyreadstat.write_xport(EXPECTED, tmp_path / "a.xpt")
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_a_cut_off_file_and_a_missing_extra_are_named(monkeypatch):
    with pytest.raises(InputError, match="cannot be read"):
        read_table(io.BytesIO(b"$FL2 cut off"))
    monkeypatch.setattr(statistical, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\[readstat\]"):
        read_table(io.BytesIO(b"$FL2"))
