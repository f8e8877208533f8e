"""Dask, on a real cluster of worker processes on loopback."""

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from mixlens.em import EMMixture
from mixlens.em.core.threads import thread_count
from mixlens.em.data.distributed import DistributedObservations
from samples import blobs, cluster, with_gaps


@pytest.fixture(scope="module")
def client():
    with cluster() as workers, Client(workers) as connected:
        yield connected


def test_a_frame_with_weights_and_gaps_gives_the_in_memory_fit(client):
    table = pd.DataFrame(with_gaps(blobs(40_000, 3, gap=5)[0], 0.02), columns=list("abc"))
    row_weights = pd.Series(np.arange(len(table)) % 3)
    frame, lazy_weights = dd.from_pandas(table, 5), dd.from_pandas(row_weights, 5)
    local = EMMixture(3, random_state=0).fit(table, sample_weight=row_weights)
    spread = EMMixture(3, random_state=0).fit(frame, sample_weight=lazy_weights)
    assert abs(spread.log_likelihood_ - local.log_likelihood_) < 1e-6 * len(table)
    np.testing.assert_allclose(
        spread.predict_proba(frame).compute(), local.predict_proba(table), atol=1e-3
    )
    assert spread.bic(frame) == pytest.approx(local.bic(table))


def test_bootstraps_spread_through_joblib(client):
    X = blobs()[0]
    model = EMMixture(3, random_state=0).fit(X)

    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    expected, before = model.uncertainty(X, method="bootstrap", n_resamples=20), tasks_done()
    with joblib.parallel_config(backend="dask"):
        found = model.uncertainty(X, method="bootstrap", n_resamples=20)
    assert tasks_done() > before
    pd.testing.assert_frame_equal(found, expected)


def test_a_fit_inside_a_worker_takes_only_that_workers_thread(client):
    assert client.submit(thread_count, None).result() == 1


def test_closing_a_worker_mid_fit_changes_nothing(client, monkeypatch):
    X = da.from_array(blobs(40_000, gap=4)[0], chunks=(5000, 2)).persist()
    expected, passes, moments = (
        EMMixture(3, random_state=0).fit(X),
        [],
        DistributedObservations.sum_moments,
    )

    def sabotaged(*arguments):
        passes.append(1)
        if len(passes) == 3:
            client.retire_workers(list(client.scheduler_info()["workers"])[:1], close_workers=True)
        return moments(*arguments)

    monkeypatch.setattr(DistributedObservations, "sum_moments", sabotaged)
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
