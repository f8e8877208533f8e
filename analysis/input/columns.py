"""Which columns are measurements, and why each of the others is not."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ..core.settings import SETTINGS
from .calendar import is_date, is_year
from .frames import is_text, numbers
from .frequencies import is_tabulated, may_be_counts
from .identifiers import as_text, has_serial_name, is_id_in_digits, is_named_as_id

_CLASS_NAME = re.compile(r"(?i)label|class|species|group|cluster|target|category|type")
_ERROR_WORDS = {"err", "error", "errors", "stderr", "unc", "uncertainty"}
# These mean an error only beside the name of another column. Se is selenium.
_ERROR_AFFIXES = _ERROR_WORDS | {"e", "se", "sem", "sd", "std", "stdev", "sigma"}
_SETTINGS = SETTINGS.columns

_AN_ID, _RUNNING = "an index or ID", "an index or ID, as it counts up"
_A_CODE, _A_CATEGORY = "a few whole numbers, so probably a code", "categories"
_A_YEAR, _A_DATE, _AN_ERROR = "a year", "a date", "an error of measurement"
# Numbers that were left out on these grounds may be measurements after all.
DOUBTFUL_REASONS = {_RUNNING, _A_CODE, _A_CATEGORY, _A_YEAR, _A_DATE, _AN_ERROR}


@dataclass
class Choice:
    measurements: dict[str, Array] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    counts: str | None = None  # the column that makes this a frequency table
    notes: list[str] = field(default_factory=list)


def _words(name: str) -> list[str]:
    """Of a name, in lower case, without any unit in brackets."""
    name = re.sub(r"[(\[].*[)\]]|(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", name.lower())


def _is_whole(values: Array) -> bool:
    return all((part == np.rint(part)).all() for part in (values[:100], values))


def _counts_up(values: Array, n_distinct: int) -> bool:
    running = n_distinct == len(values) == np.ptp(values) + 1
    if running and n_distinct >= _SETTINGS.least_running:
        return True
    compact = np.ptp(values) < _SETTINGS.rising_range * n_distinct
    return bool(n_distinct >= _SETTINGS.least_rising and compact and (np.diff(values) > 0).all())


def _reason_in_type(cells: pd.Series) -> str | None:
    if cells.dtype == object and is_text(cells):
        return _AN_ID if is_named_as_id(as_text(cells)) else "text"
    if is_named_as_id(cells) or (cells.dtype == "str" and is_id_in_digits(cells)):
        return _AN_ID
    if cells.dtype.kind in "mM":
        return "a date or time"
    return "text" if is_text(cells) else None


def _reason_in_values(table: pd.DataFrame, name: str, values: Array) -> str | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if values.min() == values.max():
        return "constant"
    dtype, whole = table[name].dtype, _is_whole(values)
    if is_year(_words(name), values, whole):
        return _A_YEAR
    if is_date(_words(name), values, whole, table.columns):
        return _A_DATE
    unordered = isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered
    if unordered or name in table.attrs.get("value_labels", ()):
        return _A_CATEGORY
    if not whole:
        return None
    if has_serial_name(table[name]):
        return _AN_ID
    n_distinct = len(pd.unique(values))
    if _counts_up(values, n_distinct):
        return _RUNNING
    few = min(_SETTINGS.most_codes, len(values) // _SETTINGS.rows_per_code)
    if _CLASS_NAME.fullmatch(name):
        few = _SETTINGS.most_named_codes
    return _A_CODE if n_distinct <= few else None


def _rating_items(found: dict[str, Array], reasons: dict[str, str]) -> list[str]:
    """The seeming codes that belong to a battery: q1, q2, q3, or more that share one scale."""
    codes = [n for n in found if reasons.get(n) == _A_CODE and not _CLASS_NAME.fullmatch(n)]
    if not codes:
        return []
    stems = {name: re.sub(r"\d+[a-z]?$|\d+", "", name.lower()) for name in found}
    peers = [name for name in found if name in codes or name not in reasons]
    scales = {name: frozenset(pd.Series(found[name]).dropna().unique()) for name in peers}
    graded = [name for name in peers if _SETTINGS.least_points <= len(scales[name])]
    graded = [name for name in graded if len(scales[name]) <= _SETTINGS.most_points]
    by_stem, by_scale = Counter(map(stems.get, graded)), Counter(map(scales.get, graded))
    return [
        name
        for name in codes
        if by_stem[stems[name]] >= _SETTINGS.least_items
        or by_scale[scales[name]] > _SETTINGS.least_items
    ]


def _errors(used: dict[str, Array]) -> list[str]:
    """Columns such as flux_err beside flux."""
    stems, errors = {tuple(_words(name)) for name in used}, []
    for name, values in used.items():
        words = _words(name)
        if np.nanmin(values) < 0 or re.search(r"(?<![A-Za-z])(Se|E)(?![a-z])", name):
            continue
        stem = tuple(word for word in words if word not in _ERROR_AFFIXES)
        of_another = len(stem) < len(words) and stem in stems
        plainly_named = _ERROR_WORDS.intersection(words) or (words == ["se"] and len(used) == 2)
        if of_another if stem else plainly_named:
            errors.append(name)
    return errors


def _find_counts(table: pd.DataFrame, found: dict[str, Array], choice: Choice) -> None:
    """Takes a column as counts where the table shows that it is, and otherwise offers to."""
    reasons = choice.left_out
    present = table.notna().any(axis=1).to_numpy()
    named = [name for name, values in found.items() if may_be_counts(name, values[present])]
    if not named or reasons.get(counts := named[-1]) == "constant":
        return
    used = [name for name in found if name not in reasons and name != counts]
    # Classes one unit apart count up as an index does, but an index starts at 0 or 1.
    running = [name for name in found if reasons.get(name) == _RUNNING and name != counts]
    classes = used or [name for name in running if np.nanmin(found[name]) not in (0, 1)]
    keys = {name: found[name] for name in classes}
    for name in table.columns.difference([*classes, counts, *running]):
        if reasons.get(name) != _AN_ID and table[name].duplicated().any():
            keys[name] = as_text(table[name]).to_numpy()
    if classes and is_tabulated(pd.DataFrame(keys)[present]):
        choice.counts = counts
        for name in (*classes, counts):
            reasons.pop(name, None)
        choice.notes.append(
            f"No row repeats, so {counts!r} was taken to count how often each was seen. If it is a "
            "measurement, name it in --columns (columns= in Python)."
        )
    elif (used or running) and counts not in reasons:
        choice.notes.append(
            f"{counts!r} was used as a measurement. If it counts how often each row was seen, give "
            f"--weights {counts} (sample_weight= in Python)."
        )


def choose_columns(table: pd.DataFrame, names: list[str], weighted: bool) -> Choice:
    """Among `names`. Unless the rows are `weighted` already, one column may count them."""
    choice, found = Choice(), {}
    reasons = choice.left_out
    for name in names:
        alone_and_unnamed = len(names) == 1 and re.fullmatch(r"Unnamed: 0|", name)
        reason = None if alone_and_unnamed else _reason_in_type(table[name])
        if reason is None:
            found[name] = numbers(table, name)
            reason = _reason_in_values(table, name, found[name])
        if reason is not None:
            reasons[name] = reason
    for name in _rating_items(found, reasons):
        del reasons[name]
    if len(used := {name: found[name] for name in found if name not in reasons}) > 1:
        reasons |= dict.fromkeys(_errors(used), _AN_ERROR)
    if not weighted and any(may_be_counts(name, np.zeros(1)) for name in found):
        _find_counts(table, found, choice)
    if set(found) <= set(reasons):  # with nothing else to cluster on, these are the measurements
        spared = [name for name in found if reasons[name] in (_A_CODE, _A_CATEGORY)]
        if len(found) == 1 and (len(names) == 1 or reasons[min(found)] in (_A_YEAR, _A_DATE)):
            spared = [name for name in found if reasons[name] not in ("empty", "constant")]
        for name in spared:
            del reasons[name]
    choice.measurements = {n: found[n] for n in found if n not in reasons and n != choice.counts}
    choice.left_out = {name: reasons[name] for name in names if name in reasons}
    return choice
