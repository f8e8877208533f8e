"""Taking no more threads than were granted, and leaving BLAS as it was found."""

import json
import os
import subprocess
import sys

import joblib
import pytest
from joblib.externals.loky import get_reusable_executor
from mixlens.em import InputError
from mixlens.em.core import threads
from mixlens.em.core.threads import in_parallel, thread_count


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_n_jobs_counts_as_in_scikit_learn_but_for_none():
    assert [thread_count(n) for n in (None, 1, 3, 20, -1, -2, -20)] == [8, 1, 3, 20, 8, 7, 1]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_other_values_are_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs is"):
        thread_count(n_jobs)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"n_jobs": 1}, 1),
        ({"n_jobs": 3}, 3),
        ({"n_jobs": -2}, 7),
        ({"n_jobs": 50}, 8),
        ({"backend": "threading", "n_jobs": 2}, 2),
        ({"backend": "threading"}, 8),
    ],
)
def test_the_default_obeys_parallel_config(settings, expected):
    with joblib.parallel_config(**settings):
        assert (thread_count(None), thread_count(5)) == (expected, 5)


@pytest.mark.parametrize(
    ("granted", "expected"), [("1", 1), ("3", 3), ("64", 8), ("", 8), ("0", 8), ("many", 8)]
)
def test_the_default_obeys_omp_num_threads(monkeypatch, granted, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", granted)
    assert (thread_count(None), thread_count(5)) == (expected, 5)


@pytest.mark.parametrize("granted", ["", "4"])
def test_a_job_on_one_of_joblibs_threads_takes_no_more(monkeypatch, granted):
    monkeypatch.setenv("OMP_NUM_THREADS", granted)
    jobs = [joblib.delayed(thread_count)(n_jobs) for n_jobs in (None, 5)]
    assert joblib.Parallel(2, backend="threading")(jobs) == [1, 5]


def test_a_loop_that_is_not_parallel_leaves_its_job_every_core():
    assert joblib.Parallel(1)([joblib.delayed(thread_count)(None)]) == [8]


def test_a_job_in_one_of_joblibs_processes_takes_its_share():
    def on_eight_cores():
        threads._cores = lambda: 8
        return threads.thread_count(None)

    try:
        with joblib.parallel_config("loky", inner_max_num_threads=3):
            assert joblib.Parallel(2)([joblib.delayed(on_eight_cores)()] * 2) == [3, 3]
    finally:
        get_reusable_executor(reuse=True).shutdown()


@pytest.mark.parametrize("n_items", [0, 1, 3, 10])
def test_parallel_results_keep_their_order(n_items):
    assert in_parallel(str, range(n_items), 3) == [str(i) for i in range(n_items)]


OVERLAPPING_FITS = """
import json
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg
from mixlens.em.core.threads import single_threaded_blas
from threadpoolctl import threadpool_info

seen = {}

def look(moment):
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    seen[moment] = max((pool["num_threads"] for pool in pools), default=1)

look("before")
try:
    with single_threaded_blas():
        raise ZeroDivisionError
except ZeroDivisionError:
    look("after an error")

first, second = single_threaded_blas(), single_threaded_blas()
with ThreadPoolExecutor(1) as other_thread:
    first.__enter__()
    other_thread.submit(second.__enter__).result()
    first.__exit__(None, None, None)
    look("while the second runs")
    other_thread.submit(second.__exit__, None, None, None).result()
    look("after both")
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def blas_threads():
    """In a process of its own, since threadpoolctl remembers which thread last set a limit."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}
    command = [sys.executable, "-c", OVERLAPPING_FITS]
    seen = json.loads(subprocess.check_output(command, env=environment))
    if seen["before"] != 2:
        pytest.skip("needs two cores, and a BLAS whose threads can be set")
    return seen


@pytest.mark.parametrize(
    ("moment", "expected"), [("after an error", 2), ("while the second runs", 1), ("after both", 2)]
)
def test_blas_is_restored_by_the_last_fit_to_leave(blas_threads, moment, expected):
    assert blas_threads[moment] == expected
