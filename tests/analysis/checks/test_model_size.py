"""When a model is called too big, from numbers made by hand."""

import pandas as pd
import pytest
from mixlens.analysis.checks.landscape import Landscape
from mixlens.analysis.checks.memberships import Memberships
from mixlens.analysis.checks.model_size import EnoughData, OneFewer
from mixlens.analysis.checks.parameters import Estimates


def too_few_rows(n_rows, width_ratio=1.0):
    table = pd.DataFrame(
        [("weight", 0, "", 0.5, 9.0), ("mean", 1, "mass", -1.4, width_ratio)],
        columns=["parameter", "component", "feature", "gap_sd", "posterior_sd"],
    )
    estimates = Estimates(table.assign(information_se=1.0))
    return EnoughData(n_rows, 10, estimates, Memberships(pd.DataFrame(), 0.95, 0.8)).finding()


def test_six_rows_for_each_parameter_are_enough():
    assert too_few_rows(60) is None
    assert "59 rows for 10 parameters" in too_few_rows(59)
    assert "the mean of mass in component 1 1.4 sds from EM's value." in too_few_rows(59)
    assert "1.5 times as uncertain" in too_few_rows(59, width_ratio=1.5)


@pytest.mark.parametrize(
    ("saved", "words"), [(4.2, "BIC is 4.2 better with 2"), (-0.1, None), (None, None)]
)
def test_a_component_is_surplus_if_bic_is_better_without_it(saved, words):
    landscape = Landscape(pd.DataFrame({"posterior_mass": [0.4]}), pd.DataFrame(), 1000)
    finding = OneFewer(3, saved, landscape).finding()
    assert words in finding if words else finding is None
