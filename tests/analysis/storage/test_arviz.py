"""A saved result works at once with ArviZ's own checks."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from mixlens.analysis import compare
from mixlens.models import BayesianMixture
from samples import PETALS, blobs, log_likelihood


def reopened(result, path):
    result.save(path)
    return az.from_netcdf(path)


@pytest.fixture(scope="module")
def tree(petals, tmp_path_factory):
    return reopened(petals, tmp_path_factory.mktemp("saved") / "result.nc")


def test_the_pointwise_log_likelihood_is_that_of_its_draw(tree):
    found = tree["log_likelihood"]["x"][-1, -1]
    draw = tree["posterior"].sel(chain=found["chain"], draw=found["draw"])
    mixture = (draw[name].values for name in ("weights", "means", "covariances"))
    assert found.sum() == pytest.approx(log_likelihood(PETALS, *mixture), rel=1e-6)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_compare_and_predictive_plots(tree, tmp_path):
    one = reopened(compare(PETALS, 1), tmp_path / "one.nc")
    assert az.compare({"one": one, "three": tree}).index[0] == "three"
    assert 5 < az.loo(tree).p < 25  # it has 17 parameters
    assert az.plot_ppc_dist(tree, cols=["feature"]).viz["figure"].item().axes
    plt.close("all")


def test_what_is_kept_for_arviz_does_not_grow_with_the_rows():
    tree = BayesianMixture(2, random_state=0).fit(blobs(30_000, 2, 2)[0]).idata_
    assert tree["log_likelihood"]["x"].nbytes <= 32e6
    assert tree["posterior_predictive"]["x"].nbytes <= 8e6
    assert np.isfinite(tree["log_likelihood"]["x"]).all()
