"""Names, numbers and paragraphs, fitted to the space that they have."""

import math
import re
import textwrap
from collections.abc import Sequence

_LINE = 96


def shortened(text: str, most: int) -> str:
    """Both ends are kept, since either may be what tells names apart."""
    return text if len(text) <= most else text[: most - 1 - most // 3] + "…" + text[-(most // 3) :]


def feature_label(parameter: str, feature: str, names: list[str]) -> str:
    """A parameter's kind and its column, or its two columns, briefly."""
    if parameter != "correlation":
        return f"{parameter} {shortened(feature, 30)}".strip()
    first = max((name for name in names if feature.startswith(f"{name}, ")), key=len)
    return f"corr. {shortened(first, 17)}, {shortened(feature[len(first) + 2 :], 17)}"


def with_precision(value: float, error: float) -> str:
    """With as many digits as an uncertainty of this size warrants."""
    if not math.isfinite(value):
        return "–"
    if not error > 0:
        return f"{value:.4g}"
    last_place = math.floor(math.log10(error)) - 1
    if -7 < last_place < 7:
        return f"{round(value, -last_place):z.{max(-last_place, 0)}f}"
    first_place = math.floor(math.log10(abs(value) or error))
    return f"{value:.{min(max(first_place - last_place, 1), 16)}e}"


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.rjust, row, widths, strict=True)) for row in rows]


def paragraphs(sentences: Sequence[str], bullet: str = "") -> list[str]:
    hanging = " " * len(bullet)
    return [
        textwrap.fill(text, _LINE, initial_indent=bullet, subsequent_indent=hanging)
        for text in sentences
    ]


def joined(blocks: Sequence[Sequence[str]]) -> str:
    """Blocks of lines, with an empty line between those that have any."""
    return "\n\n".join("\n".join(map(str.rstrip, block)) for block in blocks if block)


def printable(text: str) -> str:
    """Control characters in a user's names would drive a terminal, and are not valid in SVG."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", "?", text)


def source_name(component: int) -> str:
    return "noise" if component < 0 else str(component)
