"""Selection and the command line, on a real Dask cluster of worker processes on loopback."""

import json
import subprocess
import sys

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from mixlens.analysis import load, select
from mixlens.em import EMMixture
from samples import blobs, cluster


@pytest.fixture(scope="module")
def client():
    with cluster() as workers, Client(workers) as connected:
        yield connected


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_grid_spreads_through_joblib(client):
    def table():
        return select(blobs()[0], 3, covariance_types=["full"], bayes=False).table

    expected, before = table(), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        found = table()
    assert tasks_done(client) > before
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.slow
def test_the_command_line_takes_a_folder_and_a_scheduler(client, tmp_path):
    table, before = pd.DataFrame(blobs(30_000)[0], columns=["a", "b"]), tasks_done(client)
    dd.from_pandas(table, 3).to_parquet(tmp_path / "parts", compute_kwargs={"scheduler": "sync"})
    command = [sys.executable, "-m", "mixlens.analysis", "em", tmp_path / "parts", "-k", "3"]
    command += ["--json", "--scheduler", client.scheduler.address, "--out", tmp_path / "out"]
    found = json.loads(subprocess.check_output(command))
    expected = EMMixture(3, random_state=0).fit(table)
    assert tasks_done(client) > before
    assert found["n_rows"] == 30_000
    assert found["em"]["log_likelihood"] == pytest.approx(expected.log_likelihood_)
    np.testing.assert_allclose(load(tmp_path / "out").em.means_, expected.means_, atol=1e-4)
