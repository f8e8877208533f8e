"""A sampled posterior, and the way to one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.core.threads import single_threaded_blas
from ...em.core.validation import check_count
from ...em.mixture.feasibility import redundant_column
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.predictor import Predictor
from ...em.search.optima import Optima
from ..core.settings import SETTINGS
from ..labels.methods import gaussian_features
from ..labels.switching import cause_of_disagreement
from ..mcmc.draws import Draws
from ..mcmc.modes import find_modes
from ..mcmc.schedule import sample
from ..posterior.target import Target

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Sampling:
    """How the user asked for a posterior to be sampled."""

    sampler: str = SETTINGS.defaults.sampler
    draws: int = SETTINGS.defaults.draws
    chains: int = SETTINGS.defaults.chains
    budget: float = SETTINGS.defaults.budget

    def check(self, target: Target) -> None:
        """Refuse now, before any long work, what could not be sampled."""
        if self.sampler not in ("auto", "nuts"):
            raise InputError(f'sampler is {self.sampler!r}. Use "auto" or "nuts".')
        limits, cells = SETTINGS.limits, target.spec.layout.size
        total = check_count("draws", self.draws, limits.least_draws)
        total *= check_count("chains", self.chains)
        if cells * total > limits.draw_cells:
            raise InputError(
                f"{total} draws of {cells} numbers each are over the limit of "
                f"{limits.draw_cells:,}. Use fewer columns, components or draws, or use EM alone."
            )
        reason = redundant_column(target.data, target.spec.form)
        if reason and target.spec.n_components > 1:
            raise InputError(reason)


@dataclass(frozen=True, eq=False)
class Posterior:
    """All that `BayesianMixture` shows, and that a saved result holds of it."""

    target: Target
    draws: Draws
    sampling: Sampling
    saved_tree: "xr.DataTree | None" = None  # where the draws were read from a file

    @classmethod
    def from_tree(cls, target: Target, tree: "xr.DataTree", sampling: Sampling) -> "Posterior":
        from .inference_data import from_tree

        return cls(target, from_tree(target, tree), sampling, tree)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tree"}

    def matched_to(self, reference: Parameters) -> "Posterior":
        return replace(self, draws=self.draws.matched_to(reference))

    @property
    def converged(self) -> bool:
        return self.draws.converged

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {**self.draws.convergence.summary(), **self.draws.tuning}

    @cached_property
    def mean(self) -> Components:
        """In the user's units."""
        return self.draws.mixtures.mean().in_user_units(self.target.data.scaling)

    @cached_property
    def predictor(self) -> Predictor:
        scaling = self.target.data.scaling
        stack = self.draws.mixtures[self.draws.thinned(SETTINGS.summaries.prediction_draws)]
        if self.saved_tree is None:
            # By way of the user's units, as a saved file holds them, so that both predict alike.
            stack = Parameters.from_user_units(stack.spec, scaling, stack.in_user_units(scaling))
        return self.target.predictor(stack)

    @cached_property
    def tree(self) -> "xr.DataTree":
        from .inference_data import to_tree

        if self.saved_tree is not None:
            return self.saved_tree
        return to_tree(self.target, self.draws, self.caution)

    @cached_property
    def caution(self) -> str:
        """Why the draws should not be trusted yet, or an empty string."""
        if self.converged:
            return ""
        draws, found, wanted = self.draws, self.draws.convergence, SETTINGS.convergence
        if self.sampling.sampler == "nuts":
            remedy = 'Use sampler="auto", which crosses between modes, or keep more draws.'
        elif draws.tuning.get("budget_spent"):
            remedy = "The budget is spent: raise the budget, or try fewer components."
        else:
            remedy = "Keep more draws."
        if found.passed:
            return (
                "The sampler has not converged, so posterior numbers are provisional. The chains "
                "agree, but other modes could hold much of the posterior, and they have not been "
                f"weighed. {remedy}"
            )
        return (
            "The sampler has not converged, so posterior numbers are provisional: R-hat is "
            f"{found.max_rhat:.4f} (wanted at most {wanted.max_rhat}) and the effective sample "
            f"size {found.min_ess:.0f} (wanted at least {wanted.min_ess}). "
            f"{cause_of_disagreement(draws.by_chain(gaussian_features(draws.mixtures)))} {remedy}"
        )


def sample_posterior(
    target: Target,
    sampling: Sampling,
    context: Context,
    optima: Optima | None = None,
    thorough: bool = True,
) -> Posterior:
    """EM's `optima` save a search. Unless `thorough`, no modes are sought beyond theirs."""
    run = sample
    if sampling.sampler == "nuts":
        from ..pymc.nuts import sample_nuts

        run = sample_nuts
    context = context.with_budget(sampling.budget)
    with single_threaded_blas():
        modes = find_modes(target, int(sampling.chains), context, optima, thorough)
        draws = run(modes, int(sampling.chains), int(sampling.draws))
    return Posterior(target, draws, sampling)
