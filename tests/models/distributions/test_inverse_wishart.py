"""Draws above the floor, against SciPy's draws with the rest thrown away."""

import numpy as np
import pytest
from mixlens.em.kernels.compiler import kernel
from mixlens.models.distributions import inverse_wishart
from oracles.prior import above_floor
from scipy import stats

DOF, FLOOR = 7.5, np.array([0.55, 0.4, 0.5])
SCALE = np.array([[3.0, 1.0, -0.5], [1.0, 2.0, 0.3], [-0.5, 0.3, 2.5]])
pytestmark = pytest.mark.parametrize(("first", "side"), [(0, 3), (2, 1)])


@kernel
def _move_each(piece, scratch, afresh, rng, matrices):
    for s in range(len(matrices)):
        if afresh:
            inverse_wishart.try_draw(piece, DOF, scratch, matrices[s], rng)
        else:
            for _ in range(3):
                inverse_wishart.metropolis_steps(piece, DOF, scratch, matrices[s], rng)


def moved(pieces, first, afresh, rng):
    side = pieces.shape[1]
    own, scratch = slice(first, first + side), inverse_wishart.wishart_scratch(3)
    scratch.scale[:side, :side] = SCALE[own, own]
    matrices = np.zeros((len(pieces), 3, 3))
    matrices[:, own, own] = pieces
    _move_each(inverse_wishart.Piece(first, side, FLOOR), scratch, afresh, rng, matrices)
    return matrices[:, own, own]


def by_rejection(first, side, count, rng):
    own = slice(first, first + side)
    draws = stats.invwishart.rvs(DOF, SCALE[own, own], count, rng).reshape(count, side, side)
    return draws[above_floor(draws, FLOOR[own])]


def statistics(pieces, first):
    """Of the excess over the floor, whose Cholesky factor exists only if the draws are above it."""
    side = pieces.shape[1]
    roots = np.linalg.cholesky(pieces - np.diag(FLOOR[first : first + side] ** 2))
    return np.hstack([np.log(roots.diagonal(0, 1, 2)), roots[:, *np.tril_indices(side, -1)]])


def test_direct_draws_are_truncated_at_the_floor(first, side, rng):
    count = 40_000
    theirs = by_rejection(first, side, count, rng)
    ours = moved(np.zeros((count, side, side)), first, True, rng)
    ours, share = ours[ours.any(axis=(1, 2))], len(theirs) / count
    assert len(ours) / count == pytest.approx(
        share, abs=4.5 * np.sqrt(2 * share * (1 - share) / count)
    )
    test = stats.ks_2samp(statistics(ours, first), statistics(theirs, first), method="asymp")
    assert test.pvalue.min() > 1e-5


def test_metropolis_steps_keep_the_truncated_distribution(first, side, rng):
    before = by_rejection(first, side, 60_000, rng)
    changes = statistics(moved(before, first, False, rng), first) - statistics(before, first)
    assert changes.std(axis=0).min() > 0.1
    assert (np.abs(changes.mean(axis=0)) < 4.5 * stats.sem(changes)).all()
