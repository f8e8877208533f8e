"""The fits against known classes, from tables made by hand."""

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis.checks.known_classes import check_known_classes
from mixlens.analysis.input.dataset import make_dataset

DATASET = make_dataset(np.arange(4.0), truth=list("aabb"), row_weights=[40, 10, 30, 20])
ROWS = pd.DataFrame({"em_component": [0, 1, 1, 1], "posterior_component": [0, 0, 1, 0]})


def checked(matched=0, spurious=False, lower=-12.5):
    optima = pd.DataFrame(
        {"log_likelihood": [-10.0, lower], "matched": [90, matched], "spurious": [False, spurious]}
    )
    return check_known_classes(DATASET, ROWS, optima)


def test_rows_are_counted_with_their_row_weights():
    assert checked().table.to_dict("list") == {
        "known_class": ["a", "b"],
        "em_0": [40, 0],
        "em_1": [10, 50],
        "posterior_0": [50, 20],
        "posterior_1": [0, 30],
    }
    assert checked().finding() == (
        "EM matches 90 of 100 rows to their known class, and the posterior 80."
    )


@pytest.mark.parametrize(
    ("matched", "spurious", "mentioned"), [(93, False, True), (91, False, False), (99, True, False)]
)
def test_a_lower_optimum_is_mentioned_if_proper_and_clearly_closer(matched, spurious, mentioned):
    words = f"2.50 lower in log-likelihood matches {matched}"
    assert (words in checked(matched, spurious).finding()) == mentioned


def test_an_optimum_far_below_the_best_is_not_mentioned():
    assert "lower in log-likelihood" not in checked(99, lower=-230.0).finding()
