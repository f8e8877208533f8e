"""Which of a file's first rows are titles, names, units and data."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .numbers import number_or_word

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?i:units?|years?|days?|hours?|min(utes?)?|sec(onds?)?|deg(rees?)?|counts?)|%|"
    r"°[CF]?|ppm|[µμunmcdkMh]?(m|g|s|[lL]|mol|M|Hz|Pa|V|W|J|K|h|in|ft|lb)[²³23]?(/.+)?"
)
_SETTINGS = SETTINGS.reading


@dataclass
class Header:
    """Lines count from 0. A name is empty where a column has none."""

    names: list[str] | None
    first_line: int  # of the data
    notes: list[str] = field(default_factory=list)


def numbers_and_words(text: Array) -> tuple[Array, Array]:
    """Which cells of a grid are numbers, and which are words. The rest are missing."""
    numbers, words = number_or_word(pd.Series(text.ravel(), dtype=str))
    return numbers.reshape(text.shape), words.reshape(text.shape)


def numeric_columns(numbers: Array, words: Array) -> Array:
    return numbers.sum(axis=0) >= np.maximum(words[1:].sum(axis=0), 1)


def _could_be_names(first: Array, rest: Array) -> bool:
    """Whether a first row of numbers, such as years or wavelengths, is unlike all the others."""
    rising_whole_numbers = first.size and (first % 1 == 0).all() and (np.diff(first) > 0).all()
    if len(rest) < _SETTINGS.rows_to_judge_names or not rising_whole_numbers:
        return False
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    outside = (first > 2 * high - low) | (first < 2 * low - high)
    return bool((outside | ((rest % 1 > 0).mean(axis=0) > _SETTINGS.fractional_share)).all())


def _is_header_of_numbers(text: Array, numeric: Array, line: int) -> bool:
    """pandas names columns 0, 1, 2. Other names that are numbers cannot be told from data."""
    counted = [str(j) for j in range(text.shape[1])]
    if len(counted) > 1 and list(text[0]) in (counted, ["", *counted[:-1]]):
        return True
    values = pd.DataFrame(text[:, numeric]).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if _could_be_names(values[0], values[1:]):
        raise InputError(
            f"Line {line + 1} could be data, or column names that are numbers. Say which with "
            "--header or --no-header (header= in Python)."
        )
    return False


def _locate(text: Array, lines: Array, header: bool | None) -> tuple[int | None, int]:
    """Among rows that are not empty: the header, if any, and the row after it and its units."""
    numbers, words = numbers_and_words(text)
    numeric = numeric_columns(numbers, words)
    n_numbers, n_words = numbers[:, numeric].sum(axis=1), words[:, numeric].sum(axis=1)
    is_data = (n_numbers > 0) & (n_words == 0)
    first = int(is_data.argmax()) if is_data.any() else int(header is not False)
    filled = (text[:, 1:] != "").sum(axis=1)
    above = [i for i in range(first) if words[i].any() and filled[i] >= filled[:3].max() / 2]
    if not above or header is False:
        while first > 0 and not words[first - 1].any():
            first -= 1  # rows in which every cell is marked as missing
        if header is None:
            header = _is_header_of_numbers(text[first:], numeric, lines[first])
        return (first, first + 1) if header else (None, first)

    last = max(i for i in range(first) if words[i].any())
    has_units = not n_numbers[last] and any(map(_UNIT.fullmatch, text[last, numeric]))
    has_units = has_units and any(i < last and n_words[i] >= n_words[last] for i in above)
    if has_units:
        above = [i for i in above if i < last]
    # A title has numbers or gaps where a header has words, or an empty line below it. If two lines
    # still qualify the second counts as data, so that its words are reported and not dropped.
    followed = np.append(np.diff(lines) == 1, True)
    best = max(above, key=lambda i: (n_words[i], filled[i], followed[i], -i))
    return best, last + 1 if has_units else best + 1


def find_header(rows: dict[int, list[str]], header: bool | None) -> Header:
    """`rows` are a file's first, all of one width, by the line on which each starts."""
    filled = {line: row for line, row in rows.items() if any(map(str.strip, row))}
    if not filled:
        raise InputError("The file is empty. Give a table with a row for each observation.")
    lines = np.array(list(filled)[: _SETTINGS.header_rows])
    text = np.array([[cell.strip() for cell in filled[line]] for line in lines], dtype=object)
    top, first = _locate(text[:, (text != "").any(axis=0)], lines, header)
    if top is None:
        note = f"No header was found, so line {lines[first] + 1} was read as data."
        return Header(None, lines[first], [note])
    later = [line for line in rows if line > lines[first - 1]]
    if not later:
        raise InputError("The file has no rows of data. Give a row for each observation.")
    return Header(
        [" ".join(name.splitlines()) for name in text[top]],
        later[0],
        [f"Line {line + 1} was taken for units, and skipped." for line in lines[top + 1 : first]],
    )
