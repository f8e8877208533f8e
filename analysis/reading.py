"""Tables as people save them."""

import csv
import io
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..em.errors import InputError
from .numbers import convert_columns, is_number, is_word

_SEPARATORS = ("\t", ";", "|", ",", " ")
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NUMBERISH = re.compile(r"\s*[-+−]?\d*([.,]?\d+|[\d.,]+[.,]\d*)([eE][-+]?\d+)?\s*")


def _squeeze_spaces(text: str) -> str:
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [_squeeze_spaces(line) for line in lines] if separator == " " else lines
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def _width(rows: list[list[str]]) -> int:
    return Counter(len(row) for row in rows[::-1] if any(row)).most_common(1)[0][0]


def _choose_separator(lines: list[str]) -> str:
    """The one that gives a steady number of fields, with the largest share of numbers."""
    body = [line for line in lines if line.strip()]
    if all(re.fullmatch(r"\s*(-?\d+(,\d+)?|NA)\s*", line) for line in body[1:]) and body[1:]:
        if "," not in body[0] or any(re.search(r",0\d", line) for line in body):
            return ";"  # one column, with decimal commas
        if re.fullmatch(r"\s*-?\d+,\d+\s*", body[0]):
            raise InputError(
                f"Line 1, {body[0]!r}, could be two columns or one number with a decimal comma. "
                "Add a header line, or give --sep , or --decimal , (sep= or decimal= in Python)."
            )

    def score(separator: str) -> tuple[bool, bool, float]:
        rows = _split(body, separator)
        if not any(map(any, rows)):
            return False, False, 0.0
        width = _width(rows)
        steady = [row for row in rows if len(row) == width]
        cells = [cell for row in steady for cell in row if cell.strip()]
        share = sum(bool(_NUMBERISH.fullmatch(cell)) for cell in cells) / max(len(cells), 1)
        return width > 1 and share > 0, len(steady) > 0.8 * len(rows), share

    best = max(_SEPARATORS, key=score)
    return best if score(best)[0] else "\t"


def _text_grid(raw: bytes, sep: str | None, decimal: str | None, encoding: str | None) -> tuple:
    """Every line of the file as a row of text cells, and the separator."""
    import pyarrow as pa
    from charset_normalizer import from_bytes
    from pyarrow import csv as arrow_csv

    decoded = from_bytes(
        raw, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            "The file is not text that mixlens can read. Save it as UTF-8 CSV or xlsx."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a") + "\n"
    if not text.strip():
        raise InputError("The file is empty. Give a table with a row for each observation.")
    if hint := re.match(r"sep=(.)\n", text):
        sep, text = sep or hint[1], text[5:]
    lines = text[:2_000_000].split("\n", 200)[:-1] or [text]
    lines = ["" if line.startswith("# ") else line[:130_000] for line in lines]
    sep = sep or _choose_separator(
        [line.replace(",", ".") for line in lines] if decimal == "," else lines
    )
    rows = _split(lines, sep)
    width = _width(rows)
    # Lines of another width may stand above the table: a title, or R's header for row names.
    top = next(i for i, row in enumerate(rows) if len(row) == width and any(row))
    above = [row for row in rows[:top] if any(row)][-1:]
    if above and all(_NUMBERISH.fullmatch(cell) for cell in above[0] if cell):
        top = next(i for i, row in enumerate(rows) if any(row))
        top += len(rows[top]) != width and not _NUMBERISH.fullmatch(rows[top][0])
    head = [[""] * width for _ in range(top)]
    if above and len(above[0]) == width - 1 and any(map(_NUMBERISH.fullmatch, rows[top])):
        trailing = not any(row[-1].strip() for row in rows[top:] if row)
        head[-1] = [*above[0], ""] if trailing else ["", *above[0]]
    elif above and len(above[0]) > width and not any(above[0][width:]):
        head[-1] = above[0][:width]
    elif above and len(above[0]) > width > 1 and any(map(_NUMBERISH.fullmatch, rows[top])):
        raise InputError(
            f"Line {top + 1} has {width} fields, but the line above it has {len(above[0])}. "
            "Give every column one name, and quote names that hold the separator."
        )
    text = text.split("\n", top)[-1]
    text = _squeeze_spaces(text) if sep == " " else text
    if f'{sep} "' in text:
        text = re.sub(f'{re.escape(sep)} +"', f'{sep}"', text)
    ragged = []

    def note(row: Any) -> str:
        if row.text.strip(f" \t{sep}") and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    names = [str(j) for j in range(width)]
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"The file is not a table ({error}). Check its quotes.") from None
        raise InputError(
            f"Line {top + ragged[0].number} has {ragged[0].actual_columns} fields where the others "
            f"have {width}: {ragged[0].text[:60]!r}. Mend or remove that line."
        ) from None
    return pd.concat([pd.DataFrame(head, columns=names, dtype=str), table.to_pandas()]), sep


def _workbook_grid(raw: bytes, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw), load_merged_cells=False)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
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
            [f"{cell:.17g}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in cells
        ]
    )


def _from_grid(grid: pd.DataFrame, decimal: str | None, likely: str) -> pd.DataFrame:
    """Find the header among rows of text, and convert what lies below it."""
    grid = grid.reset_index(drop=True)
    filled = np.column_stack([cells.str.strip() != "" for _, cells in grid.items()])
    grid, filled = grid.loc[:, filled.any(axis=0)], filled[:, filled.any(axis=0)]
    used = np.flatnonzero(filled.any(axis=1))
    if len(used) < 2:
        raise InputError("The file has no rows of data. Give a row for each observation.")
    early = grid.iloc[used[:200]]
    cells = pd.Series(early.to_numpy().ravel(), dtype=str)
    numbers, words = (test(cells).to_numpy().reshape(early.shape) for test in (is_number, is_word))
    numeric = numbers.sum(axis=0) >= np.maximum(words[1:].sum(axis=0), 1)
    # Data begin at the first row that has no fewer numbers than words in the numeric columns.
    found, wordy = numbers[:, numeric].sum(axis=1), words[:, numeric].sum(axis=1)
    is_data = (found > wordy) | ((wordy == 0) & (np.arange(len(early)) > 0) & np.roll(wordy > 0, 1))
    is_data[1:] |= (found[1:] > 0) & (found[1:] == wordy[1:])
    first = int(is_data.argmax()) if is_data.any() else 1
    if is_data[first] and _names_columns(early.iloc[first], words[first:], numeric, first):
        first += 1
    header = None
    if first:
        # Of several lines of words, the header is the first full one; units may follow it.
        header = int(filled[used[:first]].sum(axis=1).argmax())
        if grid.shape[1] == 1 or filled[used[header]].sum() == 1:
            header = first - 1
        if header < first - 2:
            raise InputError(
                f"Line {used[header + 1] + 1} has words where numbers should be. Keep one header "
                "line above the numbers."
            )
    given = [""] * grid.shape[1] if header is None else list(early.iloc[header].str.strip())
    unnamed = "x{}" if header is None else "Unnamed: {}"
    names = [name or unnamed.format(j) for j, name in enumerate(given)]
    rows = used[first:]
    columns = [grid.iloc[rows, j].rename(name) for j, name in enumerate(names)]
    table = pd.concat(convert_columns(columns, decimal, likely), axis=1).reset_index(drop=True)
    skipped = np.setdiff1d(np.arange(used[-1]), rows, assume_unique=True)
    table.attrs["skipped_lines"] = skipped.tolist()
    table.attrs["empty_lines"] = int((skipped > rows[0]).sum()) if len(rows) else 0
    return table


def _names_columns(row: pd.Series, words: np.ndarray, numeric: np.ndarray, position: int) -> bool:
    """Whether a first row that is mostly numbers is a header all the same."""
    cells = [cell.strip() for cell in row]
    counted = [str(j) for j in range(len(cells))]
    if position or len(cells) < 2:
        return False
    if cells in (counted, ["", *counted[:-1]]):
        return True  # as pandas names the columns of an array
    return bool(words[0, numeric].any())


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
) -> pd.DataFrame:
    """Read CSV, TSV, a workbook, Parquet (a file or a folder), or "-" for standard input.

    The separator, decimal mark, encoding and header are worked out from the contents; the options
    are for the few files that read two ways.
    """
    sep = "\t" if sep in ("\\t", "tab") else sep
    if decimal not in (None, ".", ",") or (sep is not None and len(sep) != 1):
        raise InputError("The separator must be one character, and the decimal mark . or ,")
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
        return _from_grid(_workbook_grid(raw, sheet), decimal, ".")
    grid, sep = _text_grid(raw, sep, decimal, encoding)
    return _from_grid(grid, decimal, "," if sep == ";" else ".")


def place(table: pd.DataFrame, row: int) -> str:
    """Where a row is, in the terms of the file that it came from."""
    if "skipped_lines" not in table.attrs:
        return f"row {row + 1}"
    for skipped in table.attrs["skipped_lines"]:
        row += skipped <= row
    return f"line {row + 1}"
