"""Cells that no mixture of smooth groups would give: codes for a gap, gross errors, and piles."""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..core.wording import counted

_SETTINGS = SETTINGS.oddities
_CODE = re.compile(r"-?(9+|9+[0-8]|88+|77+|666+|1111+)(\.9+)?|-[1-8]")


class Tally(NamedTuple):
    """A column's distinct values in order, and how many rows hold each."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, column: Array, counts: Array | None = None) -> Tally:
        seen = ~np.isnan(column)
        if counts is None:
            return cls(*np.unique(column[seen], return_counts=True))
        values, which = np.unique(column[seen], return_inverse=True)
        return cls(values, np.bincount(which, counts[seen], len(values)))

    def without(self, values: list[float]) -> Tally:
        kept = ~np.isin(self.values, values)
        return Tally(self.values[kept], self.counts[kept])


def missing_codes(tally: Tally) -> list[float]:
    """Values such as -999 that repeat at either end, far from all others or alone in their sign."""
    values, low, high = tally.values, 0, len(tally.values)
    while low < high and _CODE.fullmatch(f"{values[low]:.12g}"):
        low += 1
    while low < high and _CODE.fullmatch(f"{values[high - 1]:.12g}"):
        high -= 1
    if high - low < 3:
        return []
    extent, step = values[high - 1] - values[low], np.median(np.diff(values[low:high]))
    found: list[float] = []
    for outwards, edge in ((range(low - 1, -1, -1), low), (range(high, len(values)), high - 1)):
        for i in outwards:
            gap = abs(values[i] - values[edge])
            apart = gap > _SETTINGS.code_gap * extent or values[i] < 0 <= values[edge]
            beyond = values[: i + 1] if i < low else values[i:]
            repeats = tally.counts[np.isin(values, beyond)].max() > 1
            if apart and repeats and gap > _SETTINGS.code_steps * step:
                found += beyond.tolist()
                break
            edge = i
    return found


def _apart_above(values: Array, counts: Array, extent_below: Array) -> int:
    """How many of the highest values are few, and far above the rest."""
    most = min(_SETTINGS.most_gross, max(_SETTINGS.most_gross_share * counts.sum(), 1))
    n = min(int((np.cumsum(counts[::-1]) <= most).sum()), len(values) - _SETTINGS.least_distinct)
    for n_apart in range(n, 0, -1):
        gap = values[-n_apart] - values[-n_apart - 1]
        if gap > _SETTINGS.gross_gap * (values[-n_apart - 1] - extent_below):
            return n_apart
    return 0


def bulk_of(tally: Tally) -> tuple[float, float]:
    """A column's least and greatest value, apart from a few that lie far outside the others."""
    values, counts = tally
    if len(values) <= _SETTINGS.least_distinct:
        return values[0], values[-1]
    # Each end is judged against the other end's bulk, so that errors at both do not hide.
    most = min(_SETTINGS.most_gross, int(_SETTINGS.most_gross_share * counts.sum()) + 1)
    inner = min(most, len(values) // 4)

    def ends(low: Array, high: Array) -> tuple[Array, Array]:
        n_high, n_low = (
            _apart_above(values, counts, low),
            _apart_above(-values[::-1], counts[::-1], -high),
        )
        return values[n_low], values[-1 - n_high]

    low, high = ends(*ends(values[inner], values[-1 - inner]))
    return float(low), float(high)


def gross_values(tally: Tally) -> list[float]:
    """Those outside the bulk that are neither the tail of a skewed column nor a small group."""
    (low, high), (values, counts), found = bulk_of(tally), tally, []
    for outside in (values < low, values > high):
        far = values[outside]
        if not len(far):
            continue
        is_group = counts[outside].sum() > 2 and 0 < np.ptp(far) < high - low
        least = values[(values >= low) & (values > 0)][:1]
        in_tail = low >= 0 and far[0] > high and far[0] / high < high / least[0]
        if not (is_group or (in_tail and _is_skewed(tally, low, high))):
            found += far.tolist()
    return found


def _is_skewed(tally: Tally, low: float, high: float) -> bool:
    median = tally.values[np.searchsorted(tally.counts.cumsum(), tally.counts.sum() / 2)]
    return bool(median - low < _SETTINGS.skewed_median * (high - low))


def piles(tally: Tally) -> tuple[float | None, float | None]:
    """The least and the greatest value, if far more rows hold it than hold its neighbours."""

    def is_pile(counts: Array) -> bool:
        neighbours = counts[1 : 1 + _SETTINGS.pile_neighbours]
        pile, neighbour = int(counts[0]), int(neighbours.max())
        share = _SETTINGS.pile_ratio / (1 + _SETTINGS.pile_ratio)
        if pile < _SETTINGS.least_pile:
            return False
        if neighbour <= 1 and tally.counts[1:-1].max() <= 2:  # no other value is tied to speak of
            return True
        chance = bdtrc(pile - 1, pile + neighbour, share)
        if pile > _SETTINGS.pile_ratio**2 * neighbour:  # small counts need each other's support
            pooled_share = _SETTINGS.pile_ratio / (len(neighbours) + _SETTINGS.pile_ratio)
            chance = bdtrc(pile - 1, pile + int(neighbours.sum()), pooled_share)
        return bool(chance < _SETTINGS.pile_level)

    if len(tally.values) <= _SETTINGS.least_distinct:
        return None, None
    low, high = is_pile(tally.counts), is_pile(tally.counts[::-1])
    return float(tally.values[0]) if low else None, float(tally.values[-1]) if high else None


def cautions(
    values: Array, counts: Array | None, rows: Array, names: list[str], robust: bool
) -> list[str]:
    """For an estimator, which fits what it is given. NaN marks cells that are no concern."""
    found = []
    for name, column in zip(names, values.T, strict=True):
        tally = Tally.of(column, counts)
        if not len(tally.values):
            continue
        if codes := missing_codes(tally):
            found.append(
                f"Column {name!r} repeats {codes[0]:g}, far outside its other values. If that "
                "marks a missing cell, replace it with NaN."
            )
        tally = tally.without(codes)
        if not robust and (gross := gross_values(tally)):
            row = rows[column == gross[-1]][0]
            found.append(
                f"Column {name!r} is {gross[-1]:g} in row {row + 1}, far outside its other values. "
                "Correct it, or give noise=True."
            )
        low, high = piles(tally)
        if low is not None or high is not None:
            pile = high if low is None else low
            size = counted(int(tally.counts[tally.values == pile][0]), "row")
            found.append(
                f"Column {name!r} has a pile of {size} at {pile:g}. If that is a limit of "
                f"measurement, give limits={{{name!r}: ({low}, {high})}}."
            )
    return found
