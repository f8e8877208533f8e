"""From a file's bytes to UTF-8 text with a known separator."""

import re
from itertools import dropwhile, islice

from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .padding import without_alignment
from .records import lines_of

NO_SEPARATOR = "\x1f"  # for a file of one column
_SEPARATORS = [",", "\t", ";", "|", " "]
_SETTINGS = SETTINGS.reading


def as_utf8(raw: bytes, encoding: str | None) -> bytes:
    not_text = InputError(
        f"The file is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
        "UTF-8 CSV or xlsx, or name its encoding, as in --encoding cp932."
    )
    if encoding or not raw.isascii():  # ASCII is UTF-8 already
        from ftfy import guess_bytes

        try:
            text = raw.decode(encoding) if encoding else guess_bytes(raw)[0]
            raw = text.removeprefix("\ufeff").encode()
        except UnicodeError, LookupError:
            raise not_text from None
    if b"\0" in raw[: _SETTINGS.dialect_characters]:
        raise not_text
    return raw


def _is_one_column_with_decimal_commas(lines: list[str], decimal: str | None) -> bool:
    """Lines such as 1,5 are valid in either reading, so no dialect tells the two apart."""
    if not (lines[1:] and all(re.fullmatch(r"-?\d+(,\d+)?|NA", line) for line in lines[1:])):
        return False
    uneven = not all("," in line for line in lines)
    if decimal == "," or uneven or any(re.search(r",0\d", line) for line in lines):
        return True
    if re.fullmatch(r"-?\d+,\d+", lines[0]):
        raise InputError(
            f"Line 1, {lines[0]!r}, could be two columns or one number with a decimal comma. "
            "Add a header line, or give --sep , or --decimal , (sep= or decimal= in Python)."
        )
    return False


def find_separator(text: bytes, decimal: str | None) -> str:
    from clevercsv import Detector

    filled = (line.rstrip("\n") for line in lines_of(text) if line.strip())
    early = list(islice(filled, _SETTINGS.kind_rows))
    lines = list(dropwhile(lambda line: line.startswith("#"), early)) or early
    if _is_one_column_with_decimal_commas(list(map(str.strip, lines)), decimal):
        return NO_SEPARATOR
    sample = "\n".join(lines[: _SETTINGS.dialect_lines])[: _SETTINGS.dialect_characters]
    sample = without_alignment(sample.encode(), " ").decode()
    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or NO_SEPARATOR
