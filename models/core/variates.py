"""Random draws in compiled code.

They are routines, so that the generator's own code is compiled once and not into every caller.
"""

import math

from ...em.kernels.compiler import Random, Vector, routine
from .settings import SETTINGS

_LEAST_GAMMA = SETTINGS.gibbs.least_gamma
_FEW_TRIALS = 16.0


@routine
def draw_normal(rng: Random) -> float:
    return rng.standard_normal()


@routine
def draw_normal_above(rng: Random, least: float) -> float:
    """By rejection. In the tail, from the exponential that suits it best (Robert 1995)."""
    rate = 0.5 * (least + math.sqrt(least * least + 4.0))
    while True:
        z = draw_normal(rng) if least < 0.0 else least - math.log(1.0 - rng.random()) / rate
        if not z < least and (least < 0.0 or not math.log(rng.random()) > -0.5 * (z - rate) ** 2):
            return z


@routine
def draw_gamma(rng: Random, shape: float) -> float:
    """With rate 1, by Marsaglia and Tsang (2000): the cube of a shifted normal, with rejection.

    A shape under 1 is raised by 1, and the draw multiplied by uniform ** (1 / shape).
    """
    if shape < 1.0:
        shrinkage, centre = rng.random() ** (1.0 / shape), shape + 2.0 / 3.0
    else:
        shrinkage, centre = 1.0, shape - 1.0 / 3.0
    while True:
        z = draw_normal(rng)
        cube = (1.0 + z / math.sqrt(9.0 * centre)) ** 3
        u = rng.random()
        if cube <= 0.0:
            continue
        surely_accepted = u < 1.0 - 0.0331 * z**4  # a bound that usually saves the logs
        if surely_accepted or math.log(u) < 0.5 * z * z + centre * (1.0 - cube + math.log(cube)):
            return max(centre * cube * shrinkage, _LEAST_GAMMA)


@routine
def draw_log_gamma(rng: Random, shape: float) -> float:
    """The log of a Gamma draw, which under a small shape may be too small for a float."""
    if shape < 1.0:
        return math.log(draw_gamma(rng, shape + 1.0)) + math.log(1.0 - rng.random()) / shape
    return math.log(draw_gamma(rng, shape))


@routine
def draw_binomial(rng: Random, count: float, chance: float) -> float:
    """How many of `count` uniforms lie below `chance`.

    Their median is a Beta draw, which settles half of them at once.
    """
    successes = 0.0
    while count > _FEW_TRIALS:
        rank = math.floor(0.5 * (count + 1.0))
        below = draw_gamma(rng, rank)
        median = below / (below + draw_gamma(rng, count + 1.0 - rank))
        if median < chance:
            successes += rank
            count, chance = count - rank, (chance - median) / (1.0 - median)
        else:
            count, chance = rank - 1.0, chance / median
    for _ in range(int(count)):
        if rng.random() < chance:
            successes += 1.0
    return successes


@routine
def draw_category(rng: Random, chances: Vector) -> int:
    """The chances need not sum to 1."""
    total = 0.0
    for k in range(len(chances)):
        total += chances[k]
    remaining = total * rng.random()
    for k in range(len(chances) - 1):
        remaining -= chances[k]
        if remaining < 0.0:
            return k
    return len(chances) - 1


@routine
def accept(rng: Random, log_ratio: float) -> bool:
    """The Metropolis test. A ratio of NaN is refused."""
    return math.log(rng.random()) < log_ratio
