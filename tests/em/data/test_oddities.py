"""Telling codes, gross errors and piles from honest columns."""

import numpy as np
import pytest
from mixlens.em.data.oddities import Tally, gross_values, missing_codes, piles
from mixlens.models import Prior

HONEST = {
    "normal": lambda rng, n: rng.normal(size=n),
    "rounded": lambda rng, n: rng.normal(50, 3, n).round(),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n).round(3),
    "exponential": lambda rng, n: rng.exponential(size=n).round(2),
    "counts": lambda rng, n: rng.poisson(2, n).astype(float),
    "geometric": lambda rng, n: rng.geometric(0.3, n) - 1.0,
    "ratings": lambda rng, n: rng.integers(-1, 8, n).astype(float),
    "percentages": lambda rng, n: rng.integers(0, 100, n).astype(float),
    "a small far group": lambda rng, n: np.r_[rng.normal(size=n), rng.normal(100, 1, 4)],
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_are_left_alone(kind):
    rng = np.random.default_rng(0)
    tallies = [Tally.of(HONEST[kind](rng, rng.choice([30, 150, 2000]))) for _ in range(200)]
    touched = [missing_codes(t) or gross_values(t) or piles(t) != (None, None) for t in tallies]
    assert sum(map(bool, touched)) <= 2


@pytest.mark.parametrize("kind", ["normal", "rounded", "exponential"])
@pytest.mark.parametrize("errors", [[5100], [-800], [4e3, 5e4, -7e3]])
def test_gross_errors_are_found_and_do_not_move_the_prior(kind, errors):
    clean = HONEST[kind](np.random.default_rng(0), 150) + 5
    assert sorted(gross_values(Tally.of(np.r_[clean, errors]))) == sorted(errors)
    assert Prior().completed(np.r_[clean, errors]).mean_sd == Prior().completed(clean).mean_sd


@pytest.mark.parametrize(
    ("kind", "codes"),
    [("normal", [-999]), ("rounded", [998, 999]), ("lognormal", [-9]), ("ratings", [99])],
)
def test_codes_are_found(kind, codes):
    column = np.r_[HONEST[kind](np.random.default_rng(0), 150), np.repeat(codes, 3)]
    assert sorted(missing_codes(Tally.of(column))) == codes


@pytest.mark.parametrize("digits", [1, 6])
def test_piles_are_found_at_either_end(digits):
    column = np.random.default_rng(0).normal(size=400).round(digits)
    assert piles(Tally.of(np.clip(column, -0.8, None))) == (-0.8, None)
    assert piles(Tally.of(np.clip(column, -0.8, 0.7))) == (-0.8, 0.7)
