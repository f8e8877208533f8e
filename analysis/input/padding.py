"""Removing the white space that only lays a text file out."""

import re
from itertools import islice

from ..core.settings import SETTINGS
from .records import lines_of, records

_EARLY = SETTINGS.reading.kind_rows


def without_padding(text: bytes, sep: str) -> bytes:
    """Without the blank rows at its end, or any spaces between a separator and a quote."""
    blank, end = b" \t\r\n\x1a" + sep.encode(), len(text)
    while end and text[end - 1] in blank:
        end -= 1
    last_line_end = re.compile(rb"\r\n?|\n|\x1a|$").search(text, end)
    assert last_line_end is not None
    text = text[: last_line_end.end()].removesuffix(b"\x1a")
    if sep != " " and any(f'{sep} "' in line for line in islice(lines_of(text), _EARLY)):
        quoted_cell = rb'(?<![^\r\n%s]) *("(?:[^"]|"")*")' % re.escape(sep.encode())
        text = re.sub(quoted_cell, rb"\1", text)
    return text


def _squeezed(text: bytes, gap: bytes) -> bytes:
    """Outside quotes, a run of `gap` becomes one, and none is left at either end of a line."""
    parts = re.split(rb'("(?<!\S")(?:[^"]|"")*")', text.strip(gap))
    for i, part in islice(enumerate(parts), 0, None, 2):
        while 2 * gap in part:
            part = part.replace(2 * gap, gap)
        for line_break in (b"\n", b"\r"):
            part = part.replace(line_break + gap, line_break).replace(gap + line_break, line_break)
        parts[i] = part
    return b"".join(parts)


def _is_even(text: bytes, sep: str) -> bool:
    whole = [r for r in records(text, sep) if "".join(r.lines).count('"') % 2 == 0]
    return len({len(r.cells) for r in whole if not (r.is_empty or r.starts_as_comment)}) == 1


def without_alignment(text: bytes, sep: str) -> bytes:
    """Runs of spaces or tabs either line columns up or stand for gaps. Even rows show which."""
    if sep not in " \t":
        return text
    early = "".join(islice(lines_of(text), _EARLY)).encode()
    tidied = _squeezed(early, sep.encode())
    if tidied == early:
        return text
    even_before, even_after = _is_even(early, sep), _is_even(tidied, sep)
    aligned = (sep == " ") if even_before == even_after else even_after
    return _squeezed(text, sep.encode()) if aligned else text
