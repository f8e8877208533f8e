"""The user's arguments that a result keeps, so that its estimators can be made again."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...em.core.context import Context, Progress

if TYPE_CHECKING:
    from ...models.posterior.prior import Prior


def is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"


class Modelling(NamedTuple):
    """What the user says of the model and the cells, beyond K and the form."""

    family: Any = "auto"
    nu: Any = None
    noise: Any = "auto"
    transform: Any = "auto"
    limits: Any = "auto"
    na: Any = "auto"
    weights_are: str = "auto"

    def plain(self) -> Modelling:
        """With nothing added or changed that the user did not ask for."""
        family = "normal" if self.nu is None else "t"
        off: dict[str, Any] = {"family": family, "noise": False}
        off |= dict.fromkeys(["transform", "limits", "na"])
        return self._replace(**{name: off[name] for name in off if is_auto(getattr(self, name))})


@dataclass(frozen=True)
class Options:
    resolution: Any = "auto"
    prior: Prior | None = None
    n_jobs: int | None = None
    random_state: Any = None
    named: bool = True  # whether the columns came with names, which new data must then have too
    modelling: Modelling = field(default_factory=Modelling)

    @property
    def seed(self) -> int | None:
        return int(self.random_state) if isinstance(self.random_state, int | np.integer) else None

    def context(self, progress: Progress | None = None) -> Context:
        """Each call starts the seed's stream afresh, as a separate estimator would."""
        return Context.of(self.random_state, self.n_jobs, progress)
