"""A file as people save it gives the clean file's table, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import read_table
from mixlens.analysis.input.dataset import make_dataset
from mixlens.em import InputError
from random_tables import random_text_file

CLEAN = pd.DataFrame(
    {
        "Größe (µm)": [1.5, -2.25, np.nan, 1234.5, 0.125, 7.0],
        "body mass": [3.0, 41.0, 5.0, 60.0, 7.0, 18.0],
        "kind": ["a", "b, c", "été", "a", "d", "e"],
    }
)
TEXT = CLEAN.to_csv(index=False)
SAVED = {
    "plain": TEXT.encode(),
    "tabs": CLEAN.to_csv(index=False, sep="\t").encode(),
    "bars": CLEAN.to_csv(index=False, sep="|").encode(),
    "spaces": CLEAN.to_csv(index=False, sep=" ", na_rep="NA").encode(),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=",").encode(),
    "all quoted": CLEAN.to_csv(index=False, quoting=1).encode(),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "unicode text": CLEAN.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "no final newline": TEXT.rstrip().encode(),
    "title": f"Field notes, 2024\n\n{TEXT}".encode(),
    "padded title": f"Field notes,,\n,,\n{TEXT},,\n,,\n".encode(),
    "comments": f"# made by a logger, v2, today\n{TEXT}".encode(),
    "separator hint": ("sep=;\n" + CLEAN.to_csv(index=False, sep=";")).encode(),
    "empty rows": TEXT.replace("\n", "\n\n").encode(),
    "stray spaces": TEXT.replace('"b, c"', "@").replace(",", " , ").replace("@", '"b, c"').encode(),
    "trailing separators": TEXT.replace("\n", ",\n").encode(),
    "thousands": TEXT.replace("1234.5", '"1,234.5"').encode(),
    "typeset minus": TEXT.replace("-", "−").encode(),
    **{
        f"missing as {mark}": CLEAN.to_csv(index=False, na_rep=mark).encode()
        for mark in ("NA", "n/a", "?", ".", "#N/A", "null")
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_give_the_clean_table(name):
    pd.testing.assert_frame_equal(read_table(io.BytesIO(SAVED[name])), CLEAN)


def test_western_symbols_are_not_mistaken_for_another_script():
    table = read_table(io.BytesIO("temp °C,µg\n1.5,2\n3,4\n".encode("cp1252")))
    assert list(table.columns) == ["temp °C", "µg"]


def test_workbooks_and_parquet(tmp_path):
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet(tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp932"])
def test_japanese_names(encoding):
    table = read_table(
        io.BytesIO("花弁の長さ,幅\n1.5,2\n3,4\n".encode(encoding)),
        encoding="cp932" if encoding == "cp932" else None,
    )
    assert list(table.columns) == ["花弁の長さ", "幅"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5,2\n3,4\n", {"x0": [1.5, 3], "x1": [2, 4]}),
        ("1.5,2,a\n3,4,b\n", {"x0": [1.5, 3], "x1": [2, 4], "x2": ["a", "b"]}),
        ("Geyser, 1985\na,b\n1.5,2\n3,4\n", {"a": [1.5, 3], "b": [2, 4]}),
        ("# a b\n1.5 2\n# 9 9\n3 4\n", {"a": [1.5, 3], "b": [2, 4]}),
        ('"a\nx",b\n1.5,2\n3,4\n', {"a x": [1.5, 3], "b": [2, 4]}),
        (
            "a,b\n1.5,2,\n3,4,x\n5,6,\n",
            {"a": [1.5, 3, 5], "b": [2, 4, 6], "Unnamed: 2": [np.nan, "x", np.nan]},
        ),
        ("id,a\n12345678901234567,1.5\n2,2\n", {"id": ["12345678901234567", "2"], "a": [1.5, 2]}),
        ("1.5\n3\n", {"x0": [1.5, 3]}),
        ("body mass\n1,5\n3\n2,25\n", {"body mass": [1.5, 3, 2.25]}),
        ("0,1\n1.5,2\n3,4\n", {"0": [1.5, 3], "1": [2, 4]}),
        (
            '"a" "b"\n"r1" 1.5 2\n"r2" 3 4\n',
            {"Unnamed: 0": ["r1", "r2"], "a": [1.5, 3], "b": [2, 4]},
        ),
        ("a;b\n1.234;0,5\n2.000;1,5\n", {"a": [1234, 2000], "b": [0.5, 1.5]}),
        ("a,b\ncm,kg\n1,2.5\n3,4\n", {"a": [1, 3], "b": [2.5, 4]}),
        ("id,a\n007,1.5\n012,2\n", {"id": ["007", "012"], "a": [1.5, 2]}),
        ("id,a\n1.1,1.5\n1.10,2\n", {"id": ["1.1", "1.10"], "a": [1.5, 2]}),
        ("well,a\n12E3,1.5\n14E1,2\n", {"well": ["12E3", "14E1"], "a": [1.5, 2]}),
        ("who,a\nNA,1.5\nJo,2\n", {"who": ["NA", "Jo"], "a": [1.5, 2]}),
        ("a,in\n1,NA\n2,EU\n3,EU\n", {"a": [1, 2, 3], "in": ["NA", "EU", "EU"]}),
        ("a,sex\n1,NA\n2,f\n3,f\n", {"a": [1, 2, 3], "sex": [np.nan, "f", "f"]}),
        ("obs,a\n1.25,1\n2.5,2\n", {"obs": [1.25, 2.5], "a": [1, 2]}),
        ("nest,a\n# 4,1.5\nold,2\n", {"nest": ["# 4", "old"], "a": [1.5, 2]}),
        ("nest,a\n# 4,1.5\n# 5,2\n", {"nest": ["# 4", "# 5"], "a": [1.5, 2]}),
        ("nest,a\nn4,1.5\n# wet, windy\nn5,2\n", {"nest": ["n4", "n5"], "a": [1.5, 2]}),
        ("a,b\n1,1.5\n# 9,9\n3,2\n", {"a": [1, 3], "b": [1.5, 2]}),
        ("# of eggs,a\n3,1.5\n4,2\n", {"# of eggs": [3, 4], "a": [1.5, 2]}),
        ("# a,b\n3,1.5\n4,2\n", {"a": [3, 4], "b": [1.5, 2]}),
        ("#,a\n1,1.5\n2,2\n", {"#": [1, 2], "a": [1.5, 2]}),
        (
            'a,at\n1.5,"1 High St\nTown, 40"\n2,x\n',
            {"a": [1.5, 2], "at": ["1 High St\nTown, 40", "x"]},
        ),
        (
            "a,b,c,d\n,,mm,\n1,2,3,4\n5,6,7,8\n",
            {"a": [1, 5], "b": [2, 6], "c": [3, 7], "d": [4, 8]},
        ),
        ("δ13C,b\n1.5,2\n3,4\n", {"δ13C": [1.5, 3], "b": [2, 4]}),
        ("body mass, kind\n1.5, a b\n3, c d\n", {"body mass": [1.5, 3], "kind": ["a b", "c d"]}),
        ("body mass\tkind\n1.5\ta\n3\tc\n", {"body mass": [1.5, 3], "kind": ["a", "c"]}),
        ("body mass\n1.5\n3\n", {"body mass": [1.5, 3]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("1,5;2,5\n3,5;4,5\n", {"x0": [1.5, 3.5], "x1": [2.5, 4.5]}),
        ("1,5\t2,5\n3,5\t4,5\n", {"x0": [1.5, 3.5], "x1": [2.5, 4.5]}),
        ("1.5, 2.5\n3.5, 4.5\n", {"x0": [1.5, 3.5], "x1": [2.5, 4.5]}),
        ("     *  -0.5\n  2.25  1.75\n", {"x0": [np.nan, 2.25], "x1": [-0.5, 1.75]}),
        ("   *   *\n 1.5 2.5\n 3.5   *\n", {"x0": [np.nan, 1.5, 3.5], "x1": [np.nan, 2.5, np.nan]}),
        ("a,b\n,\n1,2\n\n,\n3,4\n,\n", {"a": [np.nan, 1, np.nan, 3], "b": [np.nan, 2, np.nan, 4]}),
        ("a\n1.5\n\n3\n", {"a": [1.5, np.nan, 3]}),
        ("a,b\nNA,NA\nNA,NA\n", {"a": [np.nan] * 2, "b": [np.nan] * 2}),
    ],
)
def test_headers_and_conventions(text, expected):
    table = read_table(io.BytesIO(text.encode()))
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected), check_dtype=False)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_table_comes_back_from_text(seed):
    table, raw, _ = random_text_file(np.random.default_rng(seed))
    pd.testing.assert_frame_equal(read_table(io.BytesIO(raw)), table, check_exact=True)


LONG = pd.DataFrame({"a": np.arange(3000) + 0.5, "b": np.arange(3000) % 7.0, "kind": "x"})


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('"1,234.5",−2,x', [1234.5, -2, "x"]),
        ("Missing,2,x", [np.nan, 2, "x"]),
        (",,", [np.nan] * 3),
        ('1.5,2,"two\nlines"', [1.5, 2, "two\nlines"]),
        ("\n# a remark\n# 1,2,x\n1.5,2,x", [1.5, 2, "x"]),
    ],
)
def test_surprises_far_down_a_file(line, row):
    lines, expected = LONG.to_csv(index=False).splitlines(), LONG.copy()
    lines[2501], expected.loc[2500] = line, row
    pd.testing.assert_frame_equal(read_table(io.StringIO("\n".join(lines))), expected)


def test_a_message_gives_the_line_in_the_file_even_after_rows_are_dropped():
    text = 'a,b\n1,"two\nlines"\n\n# remark\n2,x\n3,y\noops,z\n5,w\n'
    table = read_table(io.StringIO(text))
    for rows in (table, table[1:]):
        with pytest.raises(InputError, match="'oops' in line 8"):
            make_dataset(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1.5 mm,2\n2.5 mm,3\n", "'1.5 mm' in line 2"),
        (b"# only a comment\n", "empty"),
        (b'a,b\n1,x\n2,"big\n3,y\n4,z\n', "quote that opens in line 3"),
        (b"s,450,550\n" + b"x,1.5,2.5\ny,2.5,3.5\n" * 4, "--header or --no-header"),
        (b"s,e\ns0,<LOD\ns1,2\ns2,3.5\n", "'<LOD' in line 2"),
        (b"s,e\nx,1\ny,2.5\nTotal,3.5\n", "Line 4, 'Total', looks like a summary"),
        (b"mass\n1,234\n2,345\n987\n", "decimal mark or a thousands"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 has 3 fields"),
        (b"Title\n\na,b\n1,2\n\n3,oops\n5,6\n", "'b' has the text 'oops' in line 6"),
        (b"a,b\n1,2\n3,inf\n5,6\n", "'b' is infinite in line 3"),
        (b'a,b\n"1,234",2\n"2,345",4\n', "decimal mark or a thousands"),
        (b"1,5\n2,25\n", "two columns or one number"),
        (b"a,b\n1.5,2\nn.d.,3\n2.5,4\n", "'n.d.' in line 3"),
        (b"a,b\n1.5,2\nnil,3\n2.5,4\n", "'nil' in line 3"),
        (b"a,b\nNA,NA\nNA,NA\n", "'a' is empty"),
        (b'a,b,c\n1.5,x,2\n2.5,",3\n3.5,",4\n4.5,y,5\n', "quote that opens in line 3"),
        (b"a,a\n1,2\n3,5\n", "Two columns are named 'a'"),
        (b"a,b\nx,y\nz,w\n", "No column holds measurements"),
        (bytes(range(256)), "not text"),
        (b"PK\x03\x04 cut off", "workbook cannot be read"),
    ],
)
def test_bad_files_name_their_cause(content, message):
    with pytest.raises(InputError, match=message):
        make_dataset(read_table(io.BytesIO(content)))
