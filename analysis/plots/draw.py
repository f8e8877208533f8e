"""From a figure's name to the figure."""

from typing import Any

from ...em.core.errors import InputError
from ..results.result import Result
from . import checks, data_space, study
from .catalogue import available
from .style import house_style


def draw(result: Result, name: str) -> Any:
    if name not in available(result):
        raise InputError(f"There is no figure {name!r}. Use one of {', '.join(available(result))}.")
    figures = data_space.FIGURES | checks.FIGURES | study.FIGURES
    if name not in figures:
        from . import posterior  # ArviZ is slow to import, and a report of EM alone never needs it

        figures = posterior.FIGURES
    with house_style():
        return figures[name](result)
