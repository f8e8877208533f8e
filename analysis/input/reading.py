"""Tables as people save them."""

import io
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from ...em.core.errors import InputError
from .delimited import text_grid
from .header import Grid, to_table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _decode(raw: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    allowed = [encoding.lower().removesuffix("-sig")] if encoding else _ENCODINGS
    decoded = from_bytes(raw, cp_isolation=allowed, threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            f"The file is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
            "UTF-8 CSV or xlsx, or name its encoding, as in --encoding cp932."
        )
    return text


def _workbook_grid(raw: bytes, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read ({error}). Save it again as xlsx.") from None
    filled = [name for name, found in sheets.items() if found.height > 1]
    if (sheet is None and len(filled) != 1) or (sheet is not None and sheet not in filled):
        raise InputError(
            f"The workbook's sheets with data are: {', '.join(map(repr, filled)) or 'none'}. "
            "Name one with --sheet (sheet= in Python)."
        )
    cells = sheets[sheet or filled[0]].to_python(skip_empty_area=False)
    return pd.DataFrame(
        [
            [
                repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
                for cell in row
            ]
            for row in cells
        ]
    )


def _read_parquet(source: Any) -> pd.DataFrame:
    try:
        table = pd.read_parquet(source)
    except (ValueError, OSError) as error:
        raise InputError(f"The Parquet data cannot be read ({error}). Write them again.") from None
    return table.reset_index(drop=not any(table.index.names))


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
        CSV, TSV, a workbook, Parquet (a file or a folder), or "-" for standard input.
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
        Columns of numbers are floats, with NaN for a missing cell. The others are text.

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
        raw = raw.encode() if isinstance(raw, str) else raw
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
        return to_table(Grid(_workbook_grid(raw, sheet)), decimal, header)
    return to_table(text_grid(_decode(raw, encoding), sep, decimal), decimal, header)


def place(table: pd.DataFrame, row: int) -> str:
    """Where a row is, in the terms of the file that it came from."""
    if "skipped_lines" not in table.attrs:
        return f"row {row + 1}"
    for skipped in table.attrs["skipped_lines"]:
        if skipped <= row:
            row += 1
    return f"line {row + 1}"
