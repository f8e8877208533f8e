"""Recognising a frequency table, in which one column says how often each row was seen."""

import math
import re

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ..core.settings import SETTINGS

_COUNT_NAME = re.compile(r"(?i)_?(freq(uency|uencies|s)?|counts?|n|n[_. ]?obs|number|tally)[_.]?")


def may_be_counts(name: str, values: Array) -> bool:
    return bool(_COUNT_NAME.fullmatch(name) and (values >= 0).all() and (values % 1 == 0).all())


def _likely_values(cells: pd.Series) -> float:
    """About how many values a row could well take in this column."""
    if cells.dtype.kind != "f":
        return cells.nunique()
    steps = np.diff(np.unique(cells.dropna()))
    spread = 2 * (cells.quantile(0.75) - cells.quantile(0.25))
    return 1 + spread / steps.min() if len(steps) else 1


def is_tabulated(rows: pd.DataFrame) -> bool:
    """Whether no two rows are alike, though single observations on such a grid often would be."""
    pairs = math.comb(len(rows), 2)
    expected_ties = pairs / math.prod(_likely_values(cells) for _, cells in rows.items())
    return expected_ties >= SETTINGS.columns.least_expected_ties and not rows.duplicated().any()
