"""Threads for kernels that release the interpreter lock, and limits on other people's threads.

A plain thread pool is used because numba's own parallel layer is unsafe when PyMC forks.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any

from .errors import InputError

#: Nominal seconds of compiled work between chances to notice Ctrl-C.
TIME_SLICE = 0.15


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def _share_of_cores() -> int:
    """Every core, unless joblib or the environment has granted fewer."""
    from joblib.parallel import get_active_backend

    backend, configured_jobs = get_active_backend(prefer=None)
    # joblib and Dask set this in each worker process, to that worker's share of the machine.
    granted = os.environ.get("OMP_NUM_THREADS", "")
    limit = min(int(granted), _cores()) if granted.isdecimal() and int(granted) else _cores()
    if backend.nesting_level:
        # Inside a job of a parallel loop, whose other jobs are using the other cores.
        in_own_process = threading.current_thread() is threading.main_thread()
        return limit if granted and in_own_process else 1
    return limit if configured_jobs is None else min(limit, thread_count(configured_jobs))


def thread_count(n_jobs: int | None) -> int:
    """-1 means every core, -2 all but one, and so on. None means every core that is ours."""
    if n_jobs is None:
        return _share_of_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for every core.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="mixlens")


def in_parallel[T, R](job: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`job` of each item, in order. Jobs must be short, and must not call this in turn."""
    if threads == 1 or len(items) <= 1:
        return [job(item) for item in items]
    pool = _pool(threads, os.getpid())
    if len(items) > threads:
        return list(pool.map(job, items))
    others = [pool.submit(job, item) for item in items[1:]]
    return [job(items[0]), *(future.result() for future in others)]


def distribute[R](job: Callable[..., R], arguments: Sequence[tuple], threads: int) -> list[R]:
    """Independent fits: on threads, or wherever `joblib.parallel_config` sends them."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, configured_jobs = get_active_backend(prefer="threads")
    n_jobs = threads if getattr(backend, "uses_threads", False) else configured_jobs or -1
    return Parallel(n_jobs, prefer="threads")(delayed(job)(*each) for each in arguments)


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which must be seen too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _BlasLimit:
    """BLAS has one setting for the whole process, so the last fit to leave restores it.

    threadpoolctl heeds only the thread that set a limit, so one thread of ours sets and lifts it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.limit = ExitStack()

    def _set(self) -> None:
        self.limit.enter_context(_blas_controller().limit(limits=1, user_api="blas"))

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if self.n_holders == 0:
                _pool(1, os.getpid()).submit(self._set).result()
            self.n_holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.n_holders -= 1
                if self.n_holders == 0:
                    _pool(1, os.getpid()).submit(self.limit.close).result()


#: A context in which matrix products round alike on any number of cores.
single_threaded_blas = _BlasLimit().held
