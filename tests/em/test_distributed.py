"""Dask, on a real cluster of worker processes on loopback."""

import json
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from mixlens.analysis import load, select
from mixlens.em import EMMixture
from mixlens.em.distributed import DistributedData
from samples import blobs, with_gaps


def cluster(**settings):
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **settings
    )


@pytest.fixture(scope="module")
def client():
    with cluster() as workers, Client(workers) as connected:
        yield connected


def test_a_frame_with_weights_and_gaps_gives_the_in_memory_fit(client):
    table = pd.DataFrame(with_gaps(blobs(40_000, 3, gap=5)[0], 0.02), columns=list("abc"))
    weights = pd.Series(np.arange(len(table)) % 3)
    frame, lazy_weights = dd.from_pandas(table, 5), dd.from_pandas(weights, 5)
    local = EMMixture(3, random_state=0).fit(table, sample_weight=weights)
    spread = EMMixture(3, random_state=0).fit(frame, sample_weight=lazy_weights)
    assert abs(spread.log_likelihood_ - local.log_likelihood_) < 1e-6 * len(table)
    np.testing.assert_allclose(
        spread.predict_proba(frame).compute(), local.predict_proba(table), atol=1e-3
    )
    assert spread.bic(frame) == pytest.approx(local.bic(table))


def test_grids_and_bootstraps_spread_through_joblib(client):
    X = blobs()[0]
    model = EMMixture(3, random_state=0).fit(X)

    def work():
        table = select(X, 3, covariance_types=["full"], bayes=False).table
        return table, model.uncertainty(X, method="bootstrap", n_resamples=20)

    expected, before = (
        work(),
        sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()),
    )
    with joblib.parallel_config(backend="dask"):
        found = work()
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before
    for pair in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(*pair)


def test_the_command_line_takes_a_folder_and_a_scheduler(client, tmp_path):
    table = pd.DataFrame(blobs(30_000)[0], columns=["a", "b"])
    dd.from_pandas(table, 3).to_parquet(tmp_path / "parts")
    command = [
        sys.executable,
        "-m",
        "mixlens.analysis",
        "em",
        tmp_path / "parts",
        "-k",
        "3",
        "--json",
    ]
    command += ["--scheduler", client.scheduler.address, "--out", tmp_path / "out"]
    found, expected = json.loads(subprocess.check_output(command)), EMMixture(3).fit(table)
    assert found["n_rows"] == 30_000
    assert found["em"]["log_likelihood"] == pytest.approx(expected.log_likelihood_)
    np.testing.assert_allclose(load(tmp_path / "out").em.means_, expected.means_, atol=1e-4)


def test_closing_a_worker_mid_fit_changes_nothing(client, monkeypatch):
    X = da.from_array(blobs(40_000, gap=4)[0], chunks=(5000, 2)).persist()
    expected, passes, moments = EMMixture(3, random_state=0).fit(X), [], DistributedData.moments

    def sabotaged(*arguments):
        passes.append(1)
        if len(passes) == 3:
            client.retire_workers(list(client.scheduler_info()["workers"])[:1], close_workers=True)
        return moments(*arguments)

    monkeypatch.setattr(DistributedData, "moments", sabotaged)
    found = EMMixture(3, random_state=0).fit(X)
    assert len(passes) > 3
    assert len(client.scheduler_info()["workers"]) == 1
    np.testing.assert_array_equal(found.means_, expected.means_)


@pytest.mark.slow
def test_data_larger_than_the_workers_memory():
    def block(seed):
        rng = np.random.default_rng(seed)
        return rng.normal(size=(500_000, 4)) + 9 * (rng.random((500_000, 1)) < 0.3)

    X = da.concatenate(
        [da.from_delayed(dask.delayed(block)(i), (500_000, 4), float) for i in range(100)]
    )
    with cluster(memory_limit="700MB") as workers, Client(workers):
        model = EMMixture(2, random_state=0).fit(X)
    assert X.nbytes > 2 * 700e6
    np.testing.assert_allclose(model.weights_, [0.7, 0.3], atol=5 * np.sqrt(0.21 / len(X)))
