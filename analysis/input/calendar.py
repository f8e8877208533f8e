"""Recognising years and dates that are written as numbers."""

from collections.abc import Collection

import numpy as np

from ...em.core.arrays import Array
from ..core.settings import SETTINGS

_YEAR_WORDS = {"year", "yr", "yyyy", "jahr", "année", "annee", "año", "ano", "anno", "jaar", "år"}
_DATE_WORDS = {"date", "datum", "fecha", "datetime", "timestamp", "dob"}
_SETTINGS = SETTINGS.columns


def _within(values: Array, limits: tuple[int, int]) -> bool:
    return bool(limits[0] <= values.min() and values.max() <= limits[1])


def is_year(words: list[str], values: Array, whole: bool) -> bool:
    """`words` are those of the column's name, and `values` have no gaps."""
    if not _YEAR_WORDS.intersection(words):
        return whole and _within(values, _SETTINGS.recent_years)
    return _within(values, _SETTINGS.named_years) or (whole and len(words) == 1)


def _is_packed_date(values: Array) -> bool:
    """202007, 20200729 and so on down to seconds; or 29072020 or 07292020."""
    years, month, day, clock = _SETTINGS.recent_years, (1, 12), (1, 31), (0, 59)
    year_first = [years, month, day, (0, 23), clock, clock]
    layouts = [year_first[:n] for n in range(2, 7)] + [[day, month, years], [month, day, years]]

    def follows(layout: list[tuple[int, int]], rest: Array) -> bool:
        for limits in reversed(layout):
            rest, part = np.divmod(rest, 10_000 if limits is years else 100)
            if not _within(part, limits):
                return False
        return not rest.any()

    return any(follows(layout, values[:100]) and follows(layout, values) for layout in layouts)


def is_date(words: list[str], values: Array, whole: bool, all_names: Collection[str]) -> bool:
    if _DATE_WORDS.intersection(words) and values.min() >= _SETTINGS.least_serial_date:
        return True
    if not whole:
        return False
    if words == ["month"]:
        return _within(values, (1, 12))
    if words == ["day"] and "month" in map(str.lower, all_names):
        return _within(values, (1, 31))
    return _is_packed_date(values)
