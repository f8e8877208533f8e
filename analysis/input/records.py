"""The records of delimited text, one by one, with the lines that they stand on."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...em.core.errors import InputError
from .header import numbers_and_words


class Record(NamedTuple):
    line: int  # on which it starts, from 0
    cells: list[str]
    lines: list[str]  # as written. There are several if a quoted cell holds a line break.

    @property
    def is_empty(self) -> bool:
        return self.lines[0] == "\n"

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()

    @property
    def starts_as_comment(self) -> bool:
        return self.lines[0].startswith("#")


def lines_of(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")


def records(text: bytes, sep: str) -> Iterator[Record]:
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines_of(text):
            taken.append(line)
            yield line

    start = 0
    try:
        for cells in csv.reader(watched(), delimiter=sep):
            yield Record(start, cells, taken.copy())
            start += len(taken)
            taken.clear()
    except csv.Error:
        raise InputError(
            f"A cell in line {start + 1} is too long. If a quote opens there, close it."
        ) from None


def usual_width(early: Iterable[Record]) -> int:
    filled = [record for record in early if not record.is_blank]
    voters = [record for record in filled if not record.starts_as_comment] or filled
    widths = Counter(len(record.cells) for record in reversed(voters))  # a tie goes to the data
    return widths.most_common(1)[0][0] if widths else 1


def refuse_runaway_quote(record: Record, sep: str, width: int) -> None:
    """A cell may span lines, unless its quote is never closed, or those lines are whole rows."""
    try:
        list(csv.reader(record.lines, delimiter=sep, strict=True))
    except csv.Error:
        runs_away = True
    else:
        rows = [line.rstrip("\n").split(sep) for line in record.lines]
        runs_away = all(len(row) == width for row in rows)
        if runs_away:
            numbers, _ = numbers_and_words(np.array(rows, dtype=object))
            runs_away = numbers[0].any() and (numbers == numbers[0]).all()
    if runs_away:
        raise InputError(
            f"A quote that opens in line {record.line + 1} runs on into the next rows. Close it, "
            "or remove it."
        )
