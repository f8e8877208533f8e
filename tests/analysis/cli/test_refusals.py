"""Bad input gets one line that names the cause."""

import pytest
from samples import shared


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


@pytest.mark.parametrize(
    ("name", "message"), [("sum_column", "'z' is a linear"), ("too_few_rows", "need more rows")]
)
def test_reference_cases_are_refused(run, name, message):
    shared(f"cases/{name}.csv").to_csv("case.csv", index=False)
    status, _, error = run("compare", "case.csv", "-k", 2)
    assert status == 2
    assert message in error
