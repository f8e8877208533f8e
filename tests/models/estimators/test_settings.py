"""Settings that are refused."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.models import BayesianMixture, Prior
from samples import PETALS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": Prior(dof=0.5)}, "dof is 0.5"),
        ({"prior": Prior(mean=[1, 2, 3])}, "one for each column"),
        ({"prior": Prior(scale=[[1, 2], [2, 1]])}, "positive definite"),
        ({"prior": print}, "Give a Prior"),
        ({"covariance_type": "VEV"}, "no VEV form"),
        ({"sampler": "gibbs"}, "sampler is 'gibbs'"),
        ({"draws": 10**8}, "over the limit"),
        ({"draws": 19}, "draws is 19"),
        ({"chains": 0}, "chains is 0"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        BayesianMixture(3, **settings).fit(PETALS)


def test_fractional_counts_are_refused():
    with pytest.raises(InputError, match="counts to be whole"):
        BayesianMixture(3, weights_are="counts").fit(PETALS, sample_weight=np.full(150, 0.5))
