"""Small pieces of English for messages."""

from collections.abc import Sequence


def in_words(items: Sequence[str]) -> str:
    """As a message lists them: a, b and c."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"


def counted(n: float, noun: str) -> str:
    """1 row, but 1,200 rows."""
    return f"{n:,.0f} {noun}" if n == 1 else f"{n:,.0f} {noun}s"
