"""From a figure's name to the figure."""

import arviz as az
import matplotlib as mpl
import pytest
from mixlens.em import InputError


def test_plots_are_calls_that_leave_settings_alone(result):
    before = dict(mpl.rcParams)
    assert isinstance(result.plot("fit"), mpl.figure.Figure)
    assert isinstance(result.plot("forest"), az.PlotCollection)
    assert dict(mpl.rcParams) == before
    with pytest.raises(InputError, match="no figure 'pie'"):
        result.plot("pie")
