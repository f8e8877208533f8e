"""Turning columns of text into numbers, under either decimal convention."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real

import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .identifiers import as_text, is_id_in_digits, na_is_a_value

_KIND_ROWS = SETTINGS.reading.kind_rows
_MISSING_TEXT = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "<NA>"]
MISSING_NUMBER = [*_MISSING_TEXT, ".", "*", "-", "--", "–", "—", "?", "n.a.", "\\N"]
MISSING_NUMBER += ["missing", "none", "None", "null", "n/a"]
_MISSING_IN_LOWER_CASE = {mark.lower() for mark in MISSING_NUMBER}
BEYOND = r"\s*[<>≤≥]=?\s*"  # before a limit, as in <0.6
_OTHER = {".": ",", ",": "."}
_GROUPED = r"[+-]?[1-9]\d{{0,2}}([{0} '’\x{{a0}}\x{{202f}}]\d{{3}})+"


def _plain(mark: str) -> str:
    return rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?|(?i:[+-]?inf(inity)?)"


def _pattern(mark: str) -> str:
    return rf"({_plain(mark)}|{_GROUPED.format(_OTHER[mark])}([{mark}]\d*)?)"


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip().str.replace("−", "-")
    return cells.mask(cells.str.lower().isin(_MISSING_IN_LOWER_CASE))


def number_or_word(cells: pd.Series) -> tuple[Array, Array]:
    """Which cells are numbers, and which are words. The rest are ways of writing a gap."""
    cells = _tidy(cells)
    numbers = cells.str.fullmatch(f"({BEYOND})?({_pattern('.')}|{_pattern(',')})").to_numpy()
    return numbers, cells.notna().to_numpy() & ~numbers


def _possible_marks(cells: pd.Series) -> set[str]:
    """The decimal marks under which all of these tidy cells are numbers."""
    return {mark for mark in _OTHER if cells.dropna().str.fullmatch(_pattern(mark)).all()}


@dataclass(frozen=True)
class DecimalMark:
    """What is known of a file's decimal mark, for a column such as 1,234 that reads both ways."""

    given: str | None = None
    likely: str = "."
    shown: frozenset[str] = frozenset()  # by columns that read one way only

    def after_seeing(self, possible_marks: Iterable[set[str]]) -> DecimalMark:
        shown = {min(marks) for marks in possible_marks if len(marks) == 1}
        return replace(self, shown=self.shown | shown)

    @property
    def settled(self) -> str | None:
        return self.given or (min(self.shown) if len(self.shown) == 1 else None)

    @property
    def best(self) -> str:
        return self.settled or self.likely

    def of(self, cells: pd.Series) -> str:
        """For a column whose every mark has three digits after it."""
        if self.settled:
            return self.settled
        mark = "," if cells.str.contains(",").any() else "."
        marked = cells.dropna().str.contains(mark, regex=False)
        if mark == self.likely or not marked.any() or (mark == "." and marked.all()):
            return mark
        raise InputError(
            f"In column {cells.name!r}, {cells.dropna()[marked].iloc[0]!r} could have a decimal "
            "mark or a thousands separator. Say which with --decimal , or --decimal . (decimal= "
            "in Python)."
        )


def plain_columns(early: list[pd.Series], decimal: DecimalMark) -> tuple[list[int], DecimalMark]:
    """The columns that begin as plain numbers, which a CSV parser can convert by itself."""
    cells = _tidy(pd.concat(early))

    def all_match(pattern: str) -> Array:
        return (
            (cells.str.fullmatch(pattern) | cells.isna()).to_numpy().reshape(len(early), -1).all(1)
        )

    numeric = [j for j, column in enumerate(early) if not is_id_in_digits(column)]
    reads = {mark: all_match(_pattern(mark)) for mark in _OTHER}
    decimal = decimal.after_seeing({mark for mark in reads if reads[mark][j]} for j in numeric)
    plain = all_match(_plain(decimal.best))
    return [j for j in numeric if plain[j]], decimal


def _as_floats(cells: pd.Series) -> pd.Series:
    return cells.astype("double[pyarrow]").astype(float)


def _with_point(cells: pd.Series, mark: str) -> pd.Series:
    digits = cells.str.replace(f"[{_OTHER[mark]} '’\xa0\u202f]", "", regex=True)
    return digits.str.replace(mark, ".")


def _as_words(cells: pd.Series) -> pd.Series:
    missing = cells.isin(_MISSING_TEXT)
    if (missing & (cells != "")).any() and na_is_a_value(cells):
        missing = cells == ""
    return cells.mask(missing)


def _from_text(
    columns: dict[int, pd.Series], decimal: DecimalMark, spare_ids: bool
) -> dict[int, pd.Series]:
    converted, numeric, possible = {}, {}, {}
    for j, cells in columns.items():
        cells, marks = cells.str.strip(), set[str]()
        if not (spare_ids and is_id_in_digits(cells)):
            marks = _possible_marks(_tidy(cells.head(_KIND_ROWS)))
        if marks and cells.str.isdecimal().all() and cells.str.isascii().all():
            converted[j] = _as_floats(cells)  # the quick way, for a long column of IDs
            continue
        if marks:
            numeric[j] = _tidy(cells)
            marks = _possible_marks(numeric[j]) & ({decimal.given} if decimal.given else marks)
        if marks:
            possible[j] = marks
        else:
            converted[j] = _as_words(cells)
    decimal = decimal.after_seeing(possible.values())
    for j, marks in possible.items():
        mark = min(marks) if len(marks) == 1 else decimal.of(numeric[j])
        converted[j] = _as_floats(_with_point(numeric[j], mark))
    return converted


def _from_objects(cells: pd.Series, decimal: DecimalMark, spare_ids: bool) -> pd.Series:
    """Cells that are already numbers stay as they are. Only the others are parsed."""
    kinds = cells.map(type)
    numeric = [kind for kind in kinds.unique() if issubclass(kind, Real | Decimal)]
    typed = kinds.isin(set(numeric) - {bool})
    others = _from_text({0: as_text(cells.mask(typed)).fillna("")}, decimal, spare_ids)[0]
    if others.dtype.kind == "f":
        return others.mask(typed, cells.where(typed).astype(float))
    return others.mask(typed, as_text(cells.where(typed)))


def convert_columns(
    columns: list[pd.Series], decimal: DecimalMark, spare_ids: bool = True
) -> list[pd.Series]:
    """Numbers where a whole column is numbers, and trimmed text elsewhere."""
    text = {j: cells for j, cells in enumerate(columns) if cells.dtype == "str"}
    converted = _from_text(text, decimal, spare_ids)
    for j, cells in enumerate(columns):
        if cells.dtype == object:
            converted[j] = _from_objects(cells, decimal, spare_ids)
    return [converted.get(j, cells) for j, cells in enumerate(columns)]
