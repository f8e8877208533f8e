"""Delimited text. Its first records show which lines are the table, and Arrow parses those."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.wording import counted
from ..core.settings import SETTINGS
from .dialect import NO_SEPARATOR, find_separator
from .header import Header, find_header, numbers_and_words, numeric_columns
from .identifiers import is_named_as_id
from .numbers import MISSING_NUMBER, DecimalMark, plain_columns
from .padding import without_alignment, without_padding
from .records import Record, records, refuse_runaway_quote, usual_width
from .table import assemble

_EARLY = SETTINGS.reading.kind_rows


def _as_wide_as(names: Record, data: list[Record], width: int) -> list[str] | None:
    """The line just above the rows, mended if it is a header, or None if it is a title."""
    cells, rows = names.cells, [record.cells for record in data]
    numbers, _ = numbers_and_words(np.array(rows[0], dtype=object))
    if not numbers.any():
        return None  # the header is below it
    if not numbers_and_words(np.array(cells, dtype=object))[1].any():
        raise _ragged(names, width)
    if len(cells) > width and not any(cells[width:]):
        return cells[:width]
    if len(cells) == width - 1:
        if np.mean([not row[-1].strip() for row in rows]) > 0.5:
            return [*cells, ""]
        if len({row[0] for row in rows}) == len(rows):  # R gives its row names no heading
            return ["", *cells] if width > 2 or not re.search(r"\d\.\d", rows[0][0]) else None
    if len(cells) > 1:
        raise InputError(
            f"Line {data[0].line + 1} has {width} fields, but the line above it has {len(cells)}. "
            "Give every column one name, and quote names that hold the separator."
        )
    return None


def _ragged(record: Record, width: int) -> InputError:
    return InputError(
        f"Line {record.line + 1} has {counted(len(record.cells), 'field')} where the others have "
        f"{width}: {record.lines[0].rstrip()[:60]!r}. Mend or remove that line."
    )


@dataclass
class Layout:
    """What the first records show about all the others."""

    sep: str
    width: int
    numeric: Array  # which columns

    def is_comment(self, record: Record) -> bool:
        """A line that starts with # is a row if it has a row's shape, in a column of text."""
        if not record.starts_as_comment or record.cells[0] == "#N/A":
            return False
        if len(record.cells) != self.width:
            return True
        if self.numeric[0]:
            return bool(re.match(r"#([ #\t]|$)", record.lines[0]))
        return not self.numeric.any() or self._has_words_for_numbers(record)

    def _has_words_for_numbers(self, record: Record) -> bool:
        cells = np.array(record.cells, dtype=object)[self.numeric]
        return not any(re.search(r"\d", cell) for cell in cells) and any(map(str.strip, cells))


def _find_table(
    early: list[Record], sep: str, width: int, header: bool | None
) -> tuple[Layout, Header]:
    full = [record for record in early if len(record.cells) == width and not record.is_blank]
    if not full:
        raise InputError("The file is empty. Give a table with a row for each observation.")
    grid = np.array([record.cells for record in full[: SETTINGS.reading.header_rows]], dtype=object)
    layout = Layout(sep, width, numeric_columns(*numbers_and_words(grid)))
    comments = [r for r in early if re.match(r"#[ #\t]", r.lines[0]) and layout.is_comment(r)]
    hidden = {record.line for record in comments}
    full = [record for record in full if record.line not in hidden]
    if not full:
        raise InputError("The file is empty but for comments. Give a row for each observation.")
    rows = {r.line: r.cells for r in early if len(r.cells) == width and r.line not in hidden}
    above = [r for r in early if r.line < full[0].line and not (r.is_blank or r.line in hidden)]
    if above and (names := _as_wide_as(above[-1], full, width)):
        rows = dict(sorted({**rows, above[-1].line: names}.items()))
    found = find_header(rows, header)
    comments = [record for record in comments if record.line < found.first_line]
    if found.names is None and header is not False and comments:
        names = _commented_names(comments[-1], sep)
        found = Header(names, found.first_line) if len(names) == width else found
    return layout, found


def _commented_names(comment: Record, sep: str) -> list[str]:
    """NumPy writes its header as a comment. In "# of eggs", the # belongs to the name."""
    line = comment.lines[0]
    line = line if line.startswith("# of ") else line.lstrip("# \t")
    return [name.strip() for name in next(csv.reader([line], delimiter=sep))]


def _parse(text: bytes, start: int, layout: Layout, plain: Iterable[int], mark: str) -> Any:
    """An Arrow table of the records that have the table's width."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    types = {str(j): pa.string() for j in range(layout.width)}
    floats = {str(j): pa.float64() for j in plain}
    try:
        return arrow.read_csv(
            pa.BufferReader(memoryview(text)[start:]),
            arrow.ReadOptions(column_names=list(types), block_size=2**22),
            arrow.ParseOptions(
                delimiter=layout.sep,
                newlines_in_values=len(floats) < layout.width and b'"' in text,
                ignore_empty_lines=layout.width > 1,
                invalid_row_handler=lambda row: "skip",  # `_rows_in` then finds out why
            ),
            arrow.ConvertOptions(
                column_types=types | floats, null_values=MISSING_NUMBER, decimal_point=mark
            ),
        )
    except pa.ArrowInvalid as error:
        if floats:  # further down, some cell is not a plain number
            return _parse(text, start, layout, (), mark)
        raise InputError(f"The file is not a table ({error}). Check its quotes.") from None


def _rows_in(text: bytes, layout: Layout, header: Header) -> tuple[Array, Array]:
    """The line of each record that Arrow keeps, and whether it is a row. Refuses broken ones."""
    lines, is_row = [], []
    for record in records(text, layout.sep):
        if record.line < header.first_line:
            continue
        if len(record.lines) > 1:
            refuse_runaway_quote(record, layout.sep, layout.width)
        if len(record.cells) == layout.width or layout.width == 1:
            lines.append(record.line)
            is_row.append(not layout.is_comment(record))
        elif not (record.is_blank or record.starts_as_comment):
            raise _ragged(record, layout.width)
    return np.array(lines, int), np.array(is_row, bool)


def _plain_columns(
    early: list[Record], layout: Layout, header: Header, decimal: DecimalMark
) -> tuple[list[int], DecimalMark]:
    if len(early) < _EARLY:
        return [], decimal  # a short file is quick as text
    rows = [r.cells for r in early if r.line >= header.first_line and len(r.cells) == layout.width]
    names = header.names or [f"x{j}" for j in range(layout.width)]
    grid = pd.DataFrame(rows, columns=range(layout.width), dtype=str)
    columns = [grid[j].str.strip().rename(name) for j, name in enumerate(names)]
    plain, decimal = plain_columns(columns, decimal)
    return [j for j in plain if not is_named_as_id(columns[j])], decimal


def _count(byte: bytes, text: memoryview) -> int:
    """Five times as fast as bytes.count."""
    codes, step = np.frombuffer(text, np.uint8), 2**18
    parts = (codes[i : i + step] for i in range(0, len(codes), step))
    return sum(int(np.count_nonzero(part == byte[0])) for part in parts)


def _read_rows(text: bytes, layout: Layout, header: Header, plain: list[int], mark: str) -> Any:
    """The columns below the header, and the line of each row."""
    line_break = b"\n" if b"\n" in text else b"\r"
    above = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""), header.first_line)
    start = sum(len(line.encode()) for line in above)
    cells = _parse(text, start, layout, plain, mark)
    n_lines = _count(line_break, memoryview(text)[start:]) + (not text.endswith(line_break))
    may_hold_comments = cells[0].type == "string" and text.find(b"#", start) >= 0
    if len(cells) == n_lines and not may_hold_comments:
        lines = header.first_line + np.arange(n_lines)
    else:
        lines, is_row = _rows_in(text, layout, header)
        if len(lines) != len(cells):
            raise InputError("The file is not a table. Check its quotes and line ends.")
        if not is_row.all():
            header.notes.append(
                f"Lines that start with # were taken for comments, and skipped: "
                f"{(~is_row).sum():,} of them, from line {lines[~is_row][0] + 1}."
            )
            cells, lines = cells.filter(is_row), lines[is_row]
    return [column for _, column in cells.to_pandas(split_blocks=True).items()], lines


def read_delimited(
    text: bytes, sep: str | None, decimal: str | None, header: bool | None
) -> pd.DataFrame:
    """`text` is UTF-8."""
    if hint := re.match(rb"sep=([ -~\t])(?=[\r\n])", text):  # Excel's
        sep, text = sep or hint[1].decode(), text[hint.end() :]
    sep = sep or find_separator(text, decimal)
    text = without_padding(without_alignment(text, sep), sep)
    early = list(islice(records(text, sep), _EARLY))
    if (width := usual_width(early)) == 1:  # whatever looked like a separator is part of a name
        sep = NO_SEPARATOR
        early = [r._replace(cells=r.cells or [""]) for r in islice(records(text, sep), _EARLY)]
    for record in early:
        if len(record.lines) > 1:
            refuse_runaway_quote(record, sep, width)
    layout, found = _find_table(early, sep, width, header)
    mark = DecimalMark(decimal, likely="," if sep == ";" else ".")
    plain, mark = _plain_columns(early, layout, found, mark)
    columns, lines = _read_rows(text, layout, found, plain, mark.best)
    return assemble(columns, lines, found, mark)
