"""Special functions that compiled code needs, accurate far into the tails."""

import math

from .compiler import routine
from .linalg import LOG_2PI

_ERFC_UNDERFLOWS = 30.0
_SERIES_FROM = 12.0  # the gamma function's asymptotic series is exact to rounding from here on


@routine
def log_tail(t: float) -> float:
    """log P(Z > t) for a standard normal Z."""
    if t < _ERFC_UNDERFLOWS:
        return math.log(0.5 * math.erfc(t * math.sqrt(0.5)))
    s = 1.0 / (t * t)
    series = s * (-1.0 + s * (3.0 + s * (-15.0 + s * (105.0 - 945.0 * s))))
    return -0.5 * (t * t + LOG_2PI) - math.log(t) + math.log1p(series)


@routine
def hazard(t: float, log_chance: float) -> float:
    """E(Z | Z > t), given `log_tail(t)`."""
    if t < _ERFC_UNDERFLOWS:
        return math.exp(-0.5 * (t * t + LOG_2PI) - log_chance)
    s = 1.0 / (t * t)
    return t * (1.0 + s * (1.0 + s * (-2.0 + s * (10.0 - 74.0 * s))))


@routine
def digamma(x: float) -> float:
    result = 0.0
    while x < _SERIES_FROM:
        result -= 1.0 / x
        x += 1.0
    s = 1.0 / (x * x)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return result + math.log(x) - 0.5 / x - series


@routine
def trigamma(x: float) -> float:
    result = 0.0
    while x < _SERIES_FROM:
        result += 1.0 / (x * x)
        x += 1.0
    s = 1.0 / (x * x)
    series = s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - 5 * s / 66))))
    return result + (1.0 + 0.5 / x + series) / x
