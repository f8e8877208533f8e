"""What a computation may use, as one value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .threads import thread_count
from .validation import check_random_state

type Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Context:
    """The generator, threads, budget and progress display of one computation.

    A budget is in *nominal seconds*: work counted from the size of the problem, about a second of
    one core each. No clock is read, so results repeat. None lets a step take its usual budget.
    """

    rng: np.random.Generator
    threads: int = 1
    budget: float | None = None
    progress: Progress | None = None

    @classmethod
    def of(cls, random_state: Any, n_jobs: int | None, progress: Progress | None = None) -> Context:
        """From the user's arguments."""
        return cls(check_random_state(random_state), thread_count(n_jobs), None, progress)

    def with_budget(self, nominal_seconds: float) -> Context:
        return replace(self, budget=nominal_seconds)

    def quiet(self) -> Context:
        """For an inner step, whose stages would only confuse the display."""
        return replace(self, progress=None)

    def report(self, stage: str, share_done: float = 0.0) -> None:
        if self.progress is not None:
            self.progress(stage, share_done)
