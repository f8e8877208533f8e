"""A posterior as a saved trace, and back."""

import numpy as np
import pytest
import xarray as xr
from geweke import MODELS
from mixlens.em.core.context import Context
from mixlens.models.estimators.posterior import Posterior, Sampling, sample_posterior
from samples import blobs
from targets import target_for

X = blobs(40, 2, 1)[0] * [1, 30]  # one group, so that the labels switch


@pytest.mark.parametrize("name", MODELS)
def test_a_trace_holds_the_whole_posterior(name, rng, tmp_path):
    (form, make_prior), sampling = MODELS[name], Sampling(draws=30, chains=2)
    target = target_for(X, 3, form, make_prior(X.mean(0), X.std(0)))
    posterior = sample_posterior(target, sampling, Context(rng))
    posterior.tree.to_netcdf(tmp_path / "trace.nc")
    tree, ours = xr.load_datatree(tmp_path / "trace.nc"), posterior.draws
    read = Posterior.from_tree(target, tree, sampling).draws
    np.testing.assert_allclose(read.mixtures.vector, ours.mixtures.vector, atol=1e-10)
    np.testing.assert_allclose(read.unknowns.scales, ours.unknowns.scales)
    np.testing.assert_allclose(read.log_density, ours.log_density, atol=1e-10)
    np.testing.assert_array_equal(read.permutations, ours.permutations)
    np.testing.assert_array_equal(tree["observed_data"]["x"], X)

    raw, order = tree["raw_posterior"]["weights"].values, tree["relabelling"]["permutation"].values
    np.testing.assert_array_equal(np.take_along_axis(raw, order, 2), tree["posterior"]["weights"])
