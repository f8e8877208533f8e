"""Splitting delimited text into a grid of cells."""

import csv
import io
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .header import Grid

_SETTINGS = SETTINGS.reading
_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"\s*[-+−]?\d*([.,]?\d+|[\d.,]+[.,]\d*)([eE][-+]?\d+)?\s*")
_COMMENT = re.compile(r"(?m)^#(?:[ #\t].*)?$")


def _squeeze_spaces(text: str) -> str:
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """One row for each line. A record that spans lines is listed at its first."""
    lines = [_squeeze_spaces(line) for line in lines] if separator == " " else lines
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    for row in reader:
        rows += [row, *[[]] * (reader.line_num - len(rows) - 1)]
    return rows


def _width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows[::-1] if any(row))
    return counts.most_common(1)[0][0] if counts else 1


def _choose_separator(lines: list[str]) -> str:
    """The one that gives a steady number of fields, with the largest share of numbers."""
    body = [line for line in lines if line.strip()]
    if body[1:] and all(re.fullmatch(r"\s*(-?\d+(,\d+)?|NA)\s*", line) for line in body[1:]):
        uneven = not all("," in line for line in body)
        if uneven or any(re.search(r",0\d", line) for line in body):
            return "\t"  # one column, with decimal commas
        if re.fullmatch(r"\s*-?\d+,\d+\s*", body[0]):
            raise InputError(
                f"Line 1, {body[0]!r}, could be two columns or one number with a decimal comma. "
                "Add a header line, or give --sep , or --decimal , (sep= or decimal= in Python)."
            )

    def score(separator: str) -> tuple[bool, bool, float]:
        rows = list(filter(None, _split(body, separator)))
        width = _width(rows)
        steady = [row for row in rows if len(row) == width]
        cells = [cell for row in steady for cell in row if cell.strip()]
        share = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / max(len(cells), 1)
        return width > 1 and share > 0, len(steady) > _SETTINGS.steady_share * len(rows), share

    best = max(_SEPARATORS, key=score)
    return best if score(best)[0] else "\t"


def _above_the_table(rows: list[list[str]], width: int) -> list[list[str]]:
    """The leading lines of another width: blanked if they are titles, mended if a header."""
    top = next((i for i, row in enumerate(rows) if len(row) == width and any(row)), 0)
    head, above = [[""] * width for _ in range(top)], [row for row in rows[:top] if any(row)]
    if not above or not any(map(_NUMBER.fullmatch, rows[top])):
        return head
    names, body = above[-1], [row for row in rows[top:] if len(row) == width]
    if all(_NUMBER.fullmatch(cell) for cell in names if cell):
        return head[: rows.index(names)]  # a ragged row of data, which the parser will report
    if len(names) > width and not any(names[width:]):
        head[-1] = names[:width]
    elif len(names) == width - 1 and np.mean([not row[-1].strip() for row in body]) > 0.5:
        head[-1] = [*names, ""]
    elif len(names) == width - 1 and len({row[0] for row in body}) == len(body):
        head[-1] = ["", *names] if not re.search(r"\d\.\d", body[0][0]) or width > 2 else head[-1]
    elif len(names) > 1 and width > 1:
        raise InputError(
            f"Line {top + 1} has {width} fields, but the line above it has {len(names)}. "
            "Give every column one name, and quote names that hold the separator."
        )
    return head


def _parse(text: str, sep: str, width: int, top: int) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import csv as arrow

    ragged, names = [], [str(j) for j in range(width)]

    def note(row: Any) -> str:
        ragged.append(row)
        return "error"

    try:
        cells = arrow.read_csv(
            io.BytesIO(text.encode()),
            arrow.ReadOptions(column_names=names, use_threads=False),
            arrow.ParseOptions(
                delimiter=sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).to_pandas()
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"The file is not a table ({error}). Check its quotes.") from None
        if not ragged[0].text.strip(f" \t{sep}"):
            return _parse(re.sub(rf"(?m)^[ \t{re.escape(sep)}]+$", "", text), sep, width, top)
        raise InputError(
            f"Line {top + ragged[0].number} has {ragged[0].actual_columns} fields where the others "
            f"have {width}: {ragged[0].text[:60]!r}. Mend or remove that line."
        ) from None
    if '"' in text and len(cells) < text.count("\n"):
        record = rf"\n([^\n{re.escape(sep)}]*{re.escape(sep)}){{{width - 1}}}"
        for _, column in cells.items():
            swallowed = column.str.count(record) * column.str.contains(r"\n.*\d") > 0
            if swallowed.any():
                raise InputError(
                    f"A quote that opens in line {top + swallowed.argmax() + 1} runs on into the "
                    "next rows. Close it, or remove it."
                )
    return cells


def text_grid(text: str, sep: str | None, decimal: str | None) -> Grid:
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    text = text if text.endswith("\n") else text.rstrip("\x1a") + "\n"
    if hint := re.match(r"sep=(.)\n", text):
        sep, text = sep or hint[1], text[5:]
    comments = re.match(r"(#.*\n)*", text)[0].splitlines()  # type: ignore[index]
    text = _COMMENT.sub("", text) if "#" in text else text
    if text.isspace():
        raise InputError("The file is empty. Give a table with a row for each observation.")
    lines = text[: _SETTINGS.dialect_characters].split("\n", _SETTINGS.dialect_lines)[:-1]
    if not any(map(str.strip, lines)):
        raise InputError(
            "The file's lines are too long, or its start is blank. Check that it is a table."
        )
    plain = [line.replace(",", ".") for line in lines] if decimal == "," else lines
    sep = sep or _choose_separator(plain)
    width = _width(rows := _split(lines, sep))
    head = pd.DataFrame(_above_the_table(rows, width), columns=map(str, range(width)), dtype=str)
    text = text.split("\n", len(head))[-1]
    text = _squeeze_spaces(text) if sep == " " else text
    if '"' in text and f'{sep} "' in text:
        text = re.sub(f'{re.escape(sep)} +"', f'{sep}"', text)
    names = _split([comments[-1].lstrip("# ")], sep)[0] if comments else []
    cells = pd.concat([head, _parse(text, sep, width, len(head))])
    return Grid(cells, "," if sep == ";" else ".", [name.strip() for name in names])
