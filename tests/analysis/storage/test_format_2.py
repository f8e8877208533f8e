"""A saved fit with t components, a log, a limit, a code, a gross value and sampling weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import load

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="module")
def loaded():
    return load(SAVED / "format_2.nc")


def test_the_model_and_what_was_done_to_the_cells(loaded):
    model, dataset = loaded.summary()["model"], loaded.dataset
    assert (model["family"], model["nu"]) == ("t", "shared")
    assert (model["transform"], model["limits"]) == ({"titre": "log"}, {"titre": (0.8, None)})
    assert (dataset.codes, dataset.gross) == ({"mass": [-999]}, [(20, 1, 2800)])
    assert dataset.sampling_weights
    assert loaded.em.log_likelihood_ == pytest.approx(-348.985, abs=1e-3)
    assert loaded.bayes.idata_["posterior"]["means"].shape == (2, 300, 2, 2)


def test_predictions(loaded):
    expected = pd.read_csv(SAVED / "format_2_predictions.csv")
    found = loaded.predict(expected[loaded.dataset.names])
    for name in ("em_p0", "posterior_p0", "log_density", "outlier"):
        np.testing.assert_allclose(found[name].astype(float), expected[name], atol=1e-9)
