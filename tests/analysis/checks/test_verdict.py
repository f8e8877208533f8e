"""Which findings a comparison gives, on data that was made to deserve one."""

from functools import cache

import numpy as np
import pytest
from mixlens.analysis import compare
from mixlens.analysis.scripts.findings_check import SITUATIONS

DIAGNOSES = {name.split(":")[0] for name in SITUATIONS}


@cache
def kinds_in(situation, seed):
    X, k = SITUATIONS[situation](np.random.default_rng(seed))
    return {finding.kind for finding in compare(X, k, random_state=seed).findings}


@pytest.mark.parametrize("situation", [name for name in SITUATIONS if name != "rival_optima"])
def test_a_planted_situation_raises_its_own_finding_and_no_other(situation, assert_rate):
    others, own = DIAGNOSES | {"prior_sensitive"}, situation.split(":")[0]
    assert_rate(0.9, lambda seed: kinds_in(situation, seed) & others == {own})


def test_jittered_petals_raise_rival_optima(assert_rate):
    def diagnoses(seed):
        return kinds_in("rival_optima", seed) & DIAGNOSES

    # Real petals are not quite Gaussian, so a misfit is often found as well.
    assert_rate(0.9, lambda seed: diagnoses(seed) - {"misfit"} == {"rival_optima"})
    assert_rate(0.45, lambda seed: diagnoses(seed) == {"rival_optima"})
