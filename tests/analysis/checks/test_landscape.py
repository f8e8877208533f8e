"""Which optima count as rivals, and what is said of their mass."""

import numpy as np
import pandas as pd
import pytest
from em_helpers import problem_of
from mixlens.analysis.checks.landscape import Landscape, Mass, is_rival, optima_table
from mixlens.analysis.input.dataset import make_dataset
from mixlens.em.core.context import Context
from mixlens.em.search.fit import Fit
from mixlens.em.search.maximum import find_optima
from samples import blobs

NONE = Mass(0.0, 0.001)


def cause(*others, error=0.01):
    """Each other optimum is its posterior mass, its share reassigned and whether it is spurious."""
    best = (1 - sum(other[0] for other in others), 0.0, False)
    optima = pd.DataFrame(
        [best, *others], columns=["posterior_mass", "share_reassigned", "spurious"]
    )
    optima = optima.assign(log_likelihood=-100.0 - 1.5 * optima.index, posterior_mass_se=error)
    rival = Mass(optima["posterior_mass"][is_rival(optima)].sum(), error)
    masses = NONE, NONE, rival, NONE, NONE
    return Landscape(optima, pd.DataFrame(), 1000, *masses, "", "", 0.0, True).rivals()


@pytest.mark.parametrize(
    "others",
    [[], [(0.09, 0.3, False)], [(0.5, 0.01, False)], [(0.5, 0.3, True)]],
    ids=["alone", "light", "the same clustering", "spurious"],
)
def test_what_is_no_rival(others):
    assert cause(*others) is None


def test_rivals_count_together_and_the_heaviest_is_named():
    found = cause((0.05, 0.1, False), (0.07, 0.25, False), (0.2, 0.4, True))
    assert found.kind == "rival_optima"
    assert "3.00 lower in log-likelihood, holds 7% of the posterior" in found.evidence
    assert "assigns 25% of the rows differently" in found.evidence


def test_a_mass_that_its_error_swamps_is_not_quoted():
    assert "holds an unknown share of" in cause((0.5, 0.3, False), error=0.3).evidence


def test_every_optimum_that_holds_mass_is_classified():
    X = blobs(100, 3, 1)[0]
    fit = Fit.of(find_optima(problem_of(X, 4), Context.of(0, 1)))
    n_optima = len(fit.summary.converged)
    assert n_optima > 40
    table = optima_table(fit, make_dataset(X), posterior_mass=np.full(n_optima, 1 / n_optima))
    assert table["share_reassigned"].notna().all()
