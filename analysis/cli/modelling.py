"""The options that describe the model, from the text that was typed."""

import csv
from typing import Any

from ...em.core.errors import InputError
from ..core.options import Modelling

_EXAMPLES = {
    "limits": "--limits titre=0.6:,score=:100",
    "na": "--na -999,9999 or --na age=999",
    "nu": "--nu 4 or --nu shared",
    "transform": "--transform log or --transform mass=log,length=power",
}


def _pairs(text: str) -> list[tuple[str, str]]:
    """A,B or column=A,column=B. The column is empty where there is none."""
    items = (item.rpartition("=") for item in next(csv.reader([text]), []))
    return [(name.strip(), value.strip()) for name, _, value in items]


def _number_or_word(text: str, *words: str) -> Any:
    return text if text in words else float(text)


def _limits(text: str, names: list[str]) -> dict[str, tuple]:
    found: dict[str, tuple] = {}
    for name, value in _pairs(text):
        low, high = (float(end) if end else None for end in value.split(":"))
        found |= dict.fromkeys([name] if name else names, (low, high))
    return found


def _na(text: str, names: list[str]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, value in _pairs(text):
        for each in [name] if name else names:
            found.setdefault(each, []).append(float(value))
    return found


def _transform(text: str, names: list[str]) -> dict[str, Any]:
    return {
        each: _number_or_word(value, "log", "power")
        for name, value in _pairs(text)
        for each in ([name] if name else names)
    }


def modelling_of(given: Any, names: list[str]) -> Modelling:
    readers = {"limits": _limits, "na": _na, "transform": _transform}
    readers["nu"] = lambda text, names: _number_or_word(text, "shared")
    settings = {}
    for option, read in readers.items():
        text = getattr(given, option)
        try:
            settings[option] = (
                None if text in (None, "none") else text if text == "auto" else read(text, names)
            )
        except ValueError:
            raise InputError(
                f"--{option} is {text!r}. Write it as in {_EXAMPLES[option]}."
            ) from None
    noise = "auto" if given.noise is None else given.noise
    modelling = Modelling(given.family, noise=noise, weights_are=given.weights_are, **settings)
    return modelling.plain() if given.plain else modelling
