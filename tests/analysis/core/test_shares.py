"""Shares are given only as exactly as their error allows."""

import pytest
from mixlens.analysis.core.shares import share_in_words, share_with_error


@pytest.mark.parametrize(
    ("share", "error", "words", "in_a_table"),
    [
        (0.372, 0.02, "37%", "37% ± 2.0%"),
        (0.0, 0.00075, "under 1%", "under 1%"),
        (0.036, 0.04, "under 12%", "under 12%"),
        (1.0, 0.054, "over 89%", "over 89%"),
        (0.5, 0.2, "an unknown share", "unknown"),
        (0.0, 0.5, "an unknown share", "unknown"),
    ],
)
def test_wording(share, error, words, in_a_table):
    assert (share_in_words(share, error), share_with_error(share, error)) == (words, in_a_table)
