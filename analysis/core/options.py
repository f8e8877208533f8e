"""The user's arguments that a result keeps, so that its estimators can be made again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...em.core.context import Context, Progress

if TYPE_CHECKING:
    from ...models.posterior.prior import Prior


@dataclass(frozen=True)
class Options:
    resolution: Any = "auto"
    prior: Prior | None = None
    n_jobs: int | None = None
    random_state: Any = None
    named: bool = True  # whether the columns came with names, which new data must then have too

    @property
    def seed(self) -> int | None:
        return int(self.random_state) if isinstance(self.random_state, int | np.integer) else None

    def context(self, progress: Progress | None = None) -> Context:
        """Each call starts the seed's stream afresh, as a separate estimator would."""
        return Context.of(self.random_state, self.n_jobs, progress)
