"""How far the likelihood is from the bell curve that EM's standard errors assume.

A bell curve's log falls as the square of the distance from its peak. So a short step towards a draw
says how far it would have fallen at the draw itself.
"""

from dataclasses import replace

import numpy as np

from ...em.core.arrays import Array
from ...em.mixture.matching import matched_to
from ...em.mixture.parameters import Parameters
from ...em.search.runs import run_em
from ..core.settings import SETTINGS
from .both_fits import BothFits

_SHORT_STEP = 0.05  # of the way to a draw


def bell_error(fits: BothFits, threads: int) -> float:
    """In log-likelihood, at a typical posterior draw."""
    best, draws = fits.optima.best, fits.posterior.draws
    some = draws.thinned(SETTINGS.findings.bell_draws)
    offsets = (
        Parameters.join([matched_to(best, draws.mixtures[s]) for s in some]).vector - best.vector
    )
    as_they_are = replace(fits.optima.problem, max_iter=0)

    def fall_at(share: float) -> Array:
        runs = run_em(as_they_are, best.with_vector(best.vector + share * offsets), threads=threads)
        return fits.optima.runs.log_likelihood[0] - runs.log_likelihood

    return float(np.median(np.abs(fall_at(_SHORT_STEP) / _SHORT_STEP**2 - fall_at(1.0))))
