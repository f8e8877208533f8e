"""Both samplers agree with posteriors that other programs found."""

import json

import numpy as np
import pytest
from mixlens.models import BayesianMixture, Prior
from mixlens.models.core.convergence import standard_error
from samples import PETALS, features, shared

IRIS_PRIOR = Prior(4, [3.95, 1.3], [5.9, 2.4], 4, np.diag([0.30955027, 0.05771329]))
pytestmark = pytest.mark.parametrize(
    "sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)]
)


def test_agrees_with_jags_on_iris(sampler, seed):
    reference = json.loads(shared("reference/iris_petal_posterior.json").read_text())
    expected = next(value for value in reference.values() if "weight[0]" in str(value))
    model = BayesianMixture(3, prior=IRIS_PRIOR, resolution=0, sampler=sampler, random_state=seed)
    posterior = model.fit(PETALS).idata_["posterior"]
    assert model.converged_
    means, variances = posterior["means"].values, posterior["covariances"].values.diagonal(0, 3, 4)
    found = {"weight": posterior["weights"].values}
    for j, name in enumerate(("length", "width")):
        found |= {f"mean_{name}": means[..., j], f"sd_{name}": np.sqrt(variances[..., j])}
    for name, values in found.items():
        values = np.take_along_axis(values, means[..., 0].argsort(axis=2), axis=2)
        for k, error in enumerate(standard_error(values)):
            jags = expected[f"{name}[{k}]"]
            gap = abs(values[..., k].mean() - jags["mean"])
            assert gap < 4 * np.hypot(error, jags["mcse"]), name


def test_agrees_with_posteriordb(sampler, seed):
    X = features("data/low_dim_gauss_mix.csv")
    model = BayesianMixture(2, sampler=sampler, random_state=seed).fit(X)
    found = [*model.means_[:, 0], *np.sqrt(model.covariances_.ravel()), model.weights_[0]]
    gaps = np.abs(np.subtract(found, [-2.7335, 2.8698, 1.028, 1.024, 0.6215]))
    # Its prior is not ours, so a third of a posterior sd is allowed: over six standard errors.
    assert model.diagnostics_["min_ess_bulk"] > (3 * 6) ** 2
    assert (gaps < np.array([0.042, 0.055, 0.031, 0.040, 0.0155]) / 3).all()
