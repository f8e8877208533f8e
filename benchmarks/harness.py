"""Timing, data and access to R, for the benchmark cases."""

import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def timed(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least time of a few runs, or of one if it is long, and the result."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 6:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


@dataclass
class Result:
    first: float
    warm: float
    memory: float
    value: Any = None
    peers: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, job: Callable[[], Any], per: int = 1) -> Result:
        """The first call includes loading compiled code. Memory is the whole process's."""
        first, value = timed(job, 1)
        warm, value = timed(job, 5) if first < 20 else (first, value)
        usage = (
            resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        return cls(first, warm / per, max(each.ru_maxrss for each in usage) / 1e6, value)

    def cells(self) -> list[str]:
        peers = (f"{name} {duration(t)} ({t / self.warm:.3g}x)" for name, t in self.peers.items())
        own = duration(self.first), duration(self.warm), f"{self.memory:.2f} GB"
        return [*own, "; ".join(peers), "; ".join(self.notes)]


CASES: dict[str, Callable[[], Result]] = {}


def cases(title: str, settings: Iterable[tuple]) -> Callable:
    def register(function: Callable[..., Result]) -> Callable[..., Result]:
        CASES.update({title.format(*each): partial(function, *each) for each in settings})
        return function

    return register


def mixture(n: int, d: int, k: int, gap: float = 6.0) -> tuple[np.ndarray, np.ndarray]:
    """Rows from groups of random weight and shape whose centres lie about `gap` sds apart."""
    rng = np.random.default_rng([n, d, k])
    centres, X = rng.normal(size=(k, d)) * gap / np.sqrt(2 * d), np.empty((n, d))
    weights = rng.dirichlet(np.full(k, 5))
    roots = np.eye(d) + rng.normal(size=(k, d, d)) * 0.3 / np.sqrt(d)
    for block in np.array_split(X, n // 100_000 + 1):
        labels = rng.choice(k, len(block), p=weights)
        for j in range(k):
            block[labels == j] = rng.normal(size=((labels == j).sum(), d)) @ roots[j] + centres[j]
    return X, centres


def in_r(task: str, *arguments: Any, **arrays: np.ndarray) -> dict[str, np.ndarray]:
    """Run a task of peers.R on some arrays, and return those it makes; nothing without R."""
    if not shutil.which("Rscript"):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.r_[array.ndim, array.shape, array.ravel("F")].astype(float).tofile(
                f"{folder}/{name}.in"
            )
        script = Path(__file__).with_name("peers.R")
        command = ["Rscript", str(script), task, *map(str, arguments)]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        found = {path.stem: np.fromfile(path) for path in Path(folder).glob("*.out")}
    return {
        name: raw[1 + int(raw[0]) :].reshape(raw[1 : 1 + int(raw[0])].astype(int), order="F")
        for name, raw in found.items()
    }
