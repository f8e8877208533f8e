"""The vector functions, lane by lane."""

import numpy as np
from mixlens.em.kernels import simd
from mixlens.em.kernels.compiler import kernel
from oracles.algebra import bounded_exp

EXP, LOG, MAXIMUM, LESS = range(4)


@kernel
def _apply_each(operands, results):
    for r in range(0, operands.shape[1], simd.WIDTH):
        a, b = simd.load(operands, 0, r), simd.load(operands, 1, r)
        simd.store(results, EXP, r, simd.exp(a))
        simd.store(results, LOG, r, simd.log(a))
        simd.store(results, MAXIMUM, r, simd.maximum(a, b))
        simd.store(results, LESS, r, simd.where_less(a, b))


def apply(function, a, b=0.0):
    operands = np.ones((2, -(-len(a) // simd.WIDTH) * simd.WIDTH))
    operands[0, : len(a)], operands[1, : len(a)] = a, b
    results = np.empty((4, operands.shape[1]))
    _apply_each(operands, results)
    return results[function, : len(a)]


def test_exp_is_accurate_over_its_whole_range():
    # The series is at its worst half way between two powers of 2.
    x = -np.r_[np.linspace(0, 300, 20_001), np.logspace(-300, 0), np.arange(0.5, 432) * np.log(2)]
    error = np.abs(apply(EXP, x) / bounded_exp(x) - 1)
    assert (error < 4e-16 * (2 - x)).all()  # x's own last digit is worth x units in exp's


def test_exp_stops_short_of_underflow():
    x = np.array([-300.0, -300.1, -745.0, -1e300, -np.inf])
    np.testing.assert_allclose(apply(EXP, x), bounded_exp(x), rtol=1e-13)


def test_log_is_accurate_over_its_whole_range():
    near_one, at_the_seams = 1 + np.linspace(-1e-9, 1e-9, 101), 2 ** np.arange(-60, 60, 0.5)
    x = np.r_[np.logspace(-307, 308, 20_001), np.linspace(0.5, 200, 5001), near_one, at_the_seams]
    np.testing.assert_allclose(apply(LOG, x), np.log(x), rtol=1e-15)


def test_exp_of_zero_and_log_of_one_are_exact():
    assert apply(EXP, [0.0]) == 1
    assert apply(LOG, [1.0]) == 0


def every_pair():
    special = [np.nan, -np.inf, -1.5, 0.0, 2.0, np.inf]
    # Repeated at a stride that brings each pair to several lanes.
    return [np.tile(each.ravel(), 8) for each in np.meshgrid(special, special)]


def test_maximum_keeps_nan_from_either_side():
    a, b = every_pair()
    np.testing.assert_array_equal(apply(MAXIMUM, a, b), np.maximum(a, b))


def test_where_less_is_the_comparison():
    a, b = every_pair()
    np.testing.assert_array_equal(apply(LESS, a, b), a < b)
