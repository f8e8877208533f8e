"""How many components the data support."""

import numpy as np
import pytest
from em_helpers import fit, problem_of
from mixlens.analysis.checks.model_size import bic_saved_by_one_more, check_model_size
from mixlens.em.core.context import Context
from mixlens.em.search.maximum import find_optima
from samples import blobs

X = blobs(400, 2, 3, gap=12)[0]


def optima_with(k):
    return find_optima(problem_of(X, k), Context.of(0, 1))


@pytest.mark.parametrize("k", [3, 4, 5])
def test_it_steps_down_to_the_true_number(k):
    optima = optima_with(k)
    size = check_model_size(optima, np.random.default_rng(0))
    assert (size.supported, size.has_fewer) == (3, k > 3)
    assert size.bic_saved == pytest.approx(optima.criteria.bic - fit(X, 3).bic(X), abs=0.02)
    assert size.certainty > 0.999


def test_a_missing_component_saves_what_bic_says():
    saved = bic_saved_by_one_more(optima_with(2), np.random.default_rng(0))
    assert saved == pytest.approx(fit(X, 2).bic(X) - fit(X, 3).bic(X), abs=0.02)
