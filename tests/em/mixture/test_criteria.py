"""AIC, BIC and ICL from totals."""

import math

import pytest
from mixlens.em.mixture.criteria import Criteria


def all_three(criteria, log_certainty):
    return criteria.aic, criteria.bic, criteria.icl(log_certainty)


def test_the_formulas():
    criteria = Criteria(log_likelihood=-100.0, n_parameters=5, total_weight=50.0, n_rows=50)
    bic = 200 + 5 * math.log(50)
    assert all_three(criteria, -3.0) == pytest.approx((210, bic, bic + 6))


def test_weights_that_average_over_one_count_as_repeated_rows():
    weighted, repeated = (Criteria(-100.0, 5, 150.0, n_rows) for n_rows in (50, 150))
    assert all_three(weighted, -3.0) == pytest.approx(all_three(repeated, -3.0))


@pytest.mark.parametrize("scale", [0.9, 1 / 50, 1e-12])
def test_weights_that_average_under_one_are_scaled_to_average_one(scale):
    scaled, plain = Criteria(-100.0 * scale, 5, 50.0 * scale, 50), Criteria(-100.0, 5, 50.0, 50)
    assert all_three(scaled, -3.0 * scale) == pytest.approx(all_three(plain, -3.0))
