"""A small thread pool for kernels that release the interpreter lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import Any

from .errors import InputError


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is None:
        return _cores()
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
    if len(items) > threads:
        return list(_pool(threads, os.getpid()).map(job, items))
    others = [_pool(threads, os.getpid()).submit(job, item) for item in items[1:]]
    return [job(items[0]), *(future.result() for future in others)]


def spread[R](job: Callable[..., R], arguments: Sequence[tuple], threads: int) -> list[R]:
    """Independent fits: on threads, or wherever `joblib.parallel_config` sends them."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, jobs = get_active_backend(prefer="threads")
    parallel = Parallel(
        threads if getattr(backend, "uses_threads", False) else jobs or -1, prefer="threads"
    )
    return parallel(delayed(job)(*each) for each in arguments)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which must be seen too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """A context in which matrix products round alike on any number of cores."""
    return _blas().limit(limits=1, user_api="blas")
