"""The posterior predictive checks' statistics, and what is said of them."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis.checks.shapes import DISTANCE, WHOLE_COLUMN, Shapes, l_shape
from samples import with_gaps
from scipy import stats


def test_l_moments_equal_scipys():
    values = with_gaps(np.random.default_rng(0).gamma(2, size=(50, 2)))
    np.testing.assert_allclose(l_shape(values), stats.lmoment(values, [3, 4], nan_policy="omit"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ((1, "mass", "skewness", 5.0, True), "in component 1, mass is skewed to the right"),
        ((WHOLE_COLUMN, "mass", "skewness", -5.0, True), "overall, mass is skewed to the left"),
        ((0, DISTANCE, "tail weight", 5.0, True), "the distance from the centre has heavier tails"),
        ((0, "mass", "tail weight", -5.0, True), "mass has lighter tails"),
        ((0, "mass", "skewness", 3.0, False), None),
    ],
)
def test_the_finding_describes_the_worst_failed_check(line, words):
    columns = ["component", "feature", "statistic", "z", "flagged"]
    table = pd.DataFrame([(0, "bill", "skewness", 2.0, False), line], columns=columns)
    cause = Shapes(table).cause(2, 0.0)
    assert words in cause.evidence if words else cause is None
