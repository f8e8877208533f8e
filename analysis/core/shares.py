"""Shares in words, as exactly as their Monte Carlo error allows."""

import math

from .settings import SETTINGS

_SETTINGS = SETTINGS.findings
UNKNOWN_SHARE = "an unknown share"


def is_known(share: float, error: float) -> bool:
    """Whether its error leaves it clear of both none and all."""
    margin = _SETTINGS.clear_of_error * error
    return error <= _SETTINGS.largest_quoted_error and margin <= min(share, 1 - share)


def share_with_error(share: float, error: float) -> str:
    """For a table or a figure."""
    if is_known(share, error) and 0.005 < share < 0.995:
        return f"{share:.0%} ± {error:.1%}"
    return share_in_words(share, error).replace(UNKNOWN_SHARE, "unknown")


def share_in_words(share: float, error: float) -> str:
    """Such as "37%", "under 2%", "over 90%" or "an unknown share"."""
    margin, bound = _SETTINGS.clear_of_error * error, _SETTINGS.loosest_quoted_bound
    if is_known(share, error) and 0.005 < share < 0.995:
        return f"{share:.0%}"
    if share + margin <= bound:
        return f"under {max(math.ceil(100 * (share + margin)), 1)}%"
    if share - margin >= 1 - bound:
        return f"over {min(math.floor(100 * (share - margin)), 99)}%"
    return UNKNOWN_SHARE
