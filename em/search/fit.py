"""A finished maximum-likelihood fit, in the user's units and free of the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..core.arrays import Array
from ..core.settings import SETTINGS
from ..data.scaling import Scaling
from ..mixture.parameters import Components, Parameters
from ..mixture.predictor import Predictor
from ..mixture.shown import shown
from ..mixture.specification import Specification
from .optima import Optima

if TYPE_CHECKING:
    import pandas as pd


class OptimaSummary(NamedTuple):
    """One entry for each optimum. The names are those that users see."""

    log_likelihood: Array
    n_starts: Array
    share_of_starts: Array
    collapsed: Array
    few_rows: Array
    spurious: Array
    converged: Array


@dataclass(frozen=True, eq=False)
class Fit:
    """All that `EMMixture` shows, and that a saved result holds. The best optimum is first."""

    spec: Specification
    scaling: Scaling
    names: list[str]
    summary: OptimaSummary
    optima: Components  # on the modelled scale
    n_iter: int
    n_empty_rows: int
    n_starts: int
    budget_spent: bool | None  # None in a result that was saved without it
    others: Array  # of each optimum: its `Parameters.others`

    @classmethod
    def of(cls, optima: Optima) -> Fit:
        spec, data = optima.problem.spec, optima.problem.data
        summary = OptimaSummary(
            log_likelihood=optima.log_likelihoods,
            n_starts=optima.replications,
            share_of_starts=optima.replications / optima.n_starts,
            collapsed=optima.collapsed.any(axis=1),
            few_rows=optima.few_rows.any(axis=1),
            spurious=optima.spurious,
            converged=optima.runs.converged,
        )
        return cls(
            spec=spec,
            scaling=data.scaling,
            names=data.names,
            summary=summary,
            optima=optima.parameters.in_user_units(data.scaling),
            n_iter=int(optima.runs.n_steps[0]),
            n_empty_rows=data.n_empty,
            n_starts=optima.n_starts,
            budget_spent=optima.budget_spent,
            others=optima.parameters.others.copy(),
        )

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters.from_user_units(self.spec, self.scaling, self.optima, self.others)

    @cached_property
    def shown(self) -> Components:
        """Every optimum, as users see it."""
        is_plain = self.scaling.transform is None and not self.spec.parts.noise
        return self.optima if is_plain else shown(self.parameters, self.scaling)

    @property
    def best(self) -> Components:
        return self.shown.at(0)

    @property
    def log_likelihood(self) -> float:
        return float(self.summary.log_likelihood[0])

    @property
    def n_replications(self) -> int:
        return int(self.summary.n_starts[0])

    def predictor_for(self, mixture: Parameters) -> Predictor:
        """For any one mixture of this model, and rows as the user has them."""
        return Predictor(mixture[None], self.scaling, self.names, recorded=True)

    @cached_property
    def predictor(self) -> Predictor:
        return self.predictor_for(self.parameters[0])

    def with_rivals(self) -> Parameters:
        """The best optimum, then the few that a resample might prefer to it."""
        close = self.summary.log_likelihood > self.log_likelihood - SETTINGS.search.rival_gap
        chosen = close & ~self.summary.spurious
        chosen[0] = True
        return self.parameters[chosen][: SETTINGS.uncertainty.bootstrap_starts]

    def summary_table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.summary._asdict()).rename_axis("optimum")
