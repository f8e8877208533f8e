"""When other optima count as rivals, from tables made by hand."""

import pandas as pd
import pytest
from mixlens.analysis.checks.landscape import Landscape


def finding(*others):
    """Each other optimum is its posterior mass, its share reassigned and whether it is spurious."""
    best = (1 - sum(other[0] for other in others), 0.0, False)
    optima = pd.DataFrame(
        [best, *others], columns=["posterior_mass", "share_reassigned", "spurious"]
    )
    optima["log_likelihood"] = -100.0 - 1.5 * optima.index
    return Landscape(optima, pd.DataFrame(), 1000).finding()


@pytest.mark.parametrize(
    "others",
    [[], [(0.09, 0.3, False)], [(0.5, 0.01, False)], [(0.5, 0.3, True)]],
    ids=["alone", "light", "the same clustering", "spurious"],
)
def test_what_is_no_rival(others):
    assert finding(*others) is None


def test_rivals_count_together_and_the_heaviest_is_named():
    found = finding((0.05, 0.1, False), (0.07, 0.25, False), (0.2, 0.4, True))
    assert found.kind == "rival_optima"
    assert "holds 68% of the posterior; another, 3.00 lower" in found
    assert "holds 7% and assigns 25% of the rows differently" in found
