"""The files of SPSS, Stata and SAS, through pyreadstat."""

import io
from collections import Counter
from importlib.util import find_spec

import pandas as pd

from ...em.core.errors import InputError
from ..core.settings import SETTINGS

# Before version 13, a Stata file starts with its format's number and its byte order.
_OLD_STATA = [bytes([number, order, 1]) for number in range(104, 116) for order in (1, 2)]
# The start of each kind of file, and the name that pyreadstat has for it.
MARKS = {
    (b"$FL2", b"$FL3"): "sav",
    (b"<stata_dta>", *_OLD_STATA): "dta",
    (bytes(12) + b"\xc2\xea\x81\x60",): "sas7bdat",
    (b"HEADER RECORD*******LIB",): "xport",
}


def _categories(table: pd.DataFrame, labels: dict[str, dict]) -> dict[str, list[list]]:
    """Columns with a label for every value, unless so many share them that they are ratings."""
    sharing = Counter(tuple(each.items()) for each in labels.values())
    return {
        name: [list(pair) for pair in each.items()]
        for name, each in labels.items()
        if table[name].dropna().isin(each).all()
        and sharing[tuple(each.items())] < SETTINGS.columns.least_items
    }


def read_statistical(raw: bytes, kind: str, encoding: str | None) -> pd.DataFrame:
    """Values that the file declares to be missing are NaN."""
    if not find_spec("pyreadstat"):
        raise InputError(
            "SPSS, Stata and SAS files need pyreadstat. Install mixlens with its extra "
            "(pip install '.[readstat]'), or save the table as CSV."
        )
    import pyreadstat

    try:
        table, about = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(raw), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"The file cannot be read ({error}). Save it again, or name its --encoding."
        ) from None
    for name, stored_as in about.readstat_variable_types.items():
        if stored_as == "string":
            table[name] = table[name].astype(str).replace("", None)
        elif pd.api.types.infer_dtype(table[name]) in ("integer", "integer-na", "empty"):
            table[name] = table[name].astype(float)
    table.attrs = {"value_labels": _categories(table, about.variable_value_labels)}
    return table
