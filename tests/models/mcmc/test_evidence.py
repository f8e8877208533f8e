"""The marginal likelihood, against exact sums and published values."""

import numpy as np
import pytest
from mixlens.em import InputError
from mixlens.models import BayesianMixture, Prior
from oracles.enumeration import in_one_column
from samples import IRIS, features
from scipy import special


@pytest.mark.parametrize("resolution", [0, 1.6])
def test_evidence_equals_enumeration(resolution, seed):
    x, prior = np.array([-2.1, -1.7, -1.2, 0.3, 1.9, 2.2, 2.4]), Prior(1.5, 0, 3, 4, 1.5)
    model = BayesianMixture(2, prior=prior, resolution=resolution, random_state=seed)
    estimate, error = model.fit(x[:, None]).log_evidence()
    expected = special.logsumexp(in_one_column(x, prior, resolution / 2)[1])
    assert error < 0.1
    assert estimate == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("galaxies", [-235.37, -226.85, -226.11, -225.83, -225.75]),
        ("enzyme", [-76.5, -74.2, -74.3]),
    ],
)
def test_evidence_agrees_with_published_values(name, expected, seed):
    X = features(f"data/{name}.csv")
    settings = {"prior": Prior.richardson_green(X), "random_state": seed}
    models = (BayesianMixture(k, **settings).fit(X) for k in range(2, 2 + len(expected)))
    found, errors = np.transpose([model.log_evidence() for model in models])
    # The published values come with no errors. Ours must be small beside the tolerance.
    assert 4 * errors.max() < 0.5
    np.testing.assert_allclose(found, expected, atol=0.5)


@pytest.mark.filterwarnings("ignore::mixlens.em.FitWarning")
def test_too_few_draws_are_refused(seed):
    model = BayesianMixture(2, draws=20, chains=2, random_state=seed).fit(IRIS)
    with pytest.raises(InputError, match="Raise `draws`"):
        model.log_evidence()
