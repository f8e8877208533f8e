"""`InverseWishart` against SciPy's."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from em_helpers import random_covariances
from mixlens.em import InputError
from mixlens.models import InverseWishart
from scipy import stats

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("d", [1, 2, 5])
def test_the_density_is_scipys(d, rng):
    scale, *values = random_covariances(4, d, rng)
    found = pm.logp(InverseWishart.dist(d + 1.5, scale, np.zeros(d)), np.array(values)).eval()
    np.testing.assert_allclose(found, [stats.invwishart(d + 1.5, scale).logpdf(x) for x in values])


def test_the_gradient_in_a_models_coordinates_is_the_densitys_slope(rng):
    with pm.Model() as model:
        scale = pm.Gamma("scale", 2, 1, shape=3)
        InverseWishart("covariances", 6, scale, [0.1, 0.2, 0], [1, 3, 0.5], shape=(2, 3, 3))
    density = model.logp_dlogp_function(ravel_inputs=True)
    density.set_extra_values({})
    point = rng.normal(size=15) / 3
    changes = [density([point + s])[0] - density([point - s])[0] for s in 1e-6 * np.eye(15)]
    np.testing.assert_allclose(density([point])[1], np.divide(changes, 2e-6), atol=1e-5)


def test_draws_are_scipys_and_respect_the_floor(rng):
    free = pm.draw(InverseWishart.dist(6, [2, 3], [0, 0], size=2000), random_seed=rng)
    assert stats.kstest(free[:, 1, 1], stats.invgamma(2.5, scale=1.5).cdf).pvalue > 1e-5
    floored = pm.draw(InverseWishart.dist(6, [2, 3], [0.7, 0.9], size=200), random_seed=rng)
    assert np.linalg.eigvalsh(floored - np.diag([0.49, 0.81])).min() > 0


@pytest.mark.parametrize(
    ("nu", "scale", "message"), [(0.5, [1, 1], "above 1"), (4, pt.eye(3).eval(), "2 x 2")]
)
def test_wrong_arguments_are_named(nu, scale, message):
    with pytest.raises(InputError, match=message):
        InverseWishart.dist(nu, scale, [0, 0])
