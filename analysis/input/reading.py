"""Tables as people save them."""

import io
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from ...em.core.errors import InputError
from .delimited import read_delimited
from .dialect import as_utf8
from .frames import from_arrow
from .statistical import MARKS, read_statistical
from .workbook import read_workbook

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _read_parquet(source: Any) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        table = from_arrow(parquet.read_table(source))
    except (ArrowException, OSError) as error:
        raise InputError(f"The Parquet data cannot be read ({error}). Write them again.") from None
    named = [name for name in table.index.names if name not in (None, "__null_dask_index__")]
    table = table.reset_index([name for name in named if name not in table.columns])
    if table.index.dtype.kind == "i" or named:
        return table.reset_index(drop=True)
    return table  # with the row names that pandas saved


def read_table(
    source: Any,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Read a table as people save it.

    The separator, decimal mark, encoding and header are worked out from the contents. The options
    are for the few files that read two ways.

    Parameters
    ----------
    source : str, path or file object
        CSV, TSV, a workbook, Parquet (a file or a folder), an SPSS, Stata or SAS file, or "-" for
        standard input.
    sep : str, optional
        The separator: one character, or "tab".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        Needed if it is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The sheet, if a workbook has several.
    header : bool, optional
        Whether the file has a line of column names.

    Returns
    -------
    table : pandas.DataFrame
        Columns of numbers are floats, with NaN for a missing cell. The others, and IDs that a
        float would alter, are text. A file that declares its columns' types keeps them.

    Examples
    --------
    >>> import io
    >>> from mixlens.analysis import read_table
    >>> read_table(io.StringIO("length;kind\\n1,5;a\\n2,25;b\\n"))
       length kind
    0    1.50    a
    1    2.25    b
    """
    sep = "\t" if sep in ("\\t", "tab") else sep
    if decimal not in (None, ".", ",") or (sep is not None and len(sep.encode()) != 1):
        raise InputError("The separator must be one ASCII character, and the decimal mark . or ,")
    if hasattr(source, "read"):
        raw = source.read()
        if isinstance(raw, str):
            raw, encoding = raw.encode(), None
    elif str(source) == "-":
        raw = sys.stdin.buffer.read()
    elif Path(source).is_dir():
        return _read_parquet(source)
    else:
        try:
            raw = Path(source).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from None
    if raw.startswith(b"PAR1"):
        return _read_parquet(io.BytesIO(raw))
    if raw.startswith(_WORKBOOK_MARKS):
        return read_workbook(raw, sheet, decimal, header)
    for marks, kind in MARKS.items():
        if raw.startswith(marks):
            return read_statistical(raw, kind, encoding)
    return read_delimited(as_utf8(raw, encoding), sep, decimal, header)
