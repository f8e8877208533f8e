"""A sampled posterior, and the way to one."""

from __future__ import annotations  # so that inspect.signature needs no lazy import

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
from ...em.mixture.shown import shown
from ...em.search.optima import Optima
from ..blocks.interface import Unknowns
from ..core.settings import SETTINGS
from ..labels.methods import gaussian_features
from ..labels.switching import cause_of_disagreement
from ..mcmc.draws import Draws
from ..mcmc.modes import Modes, find_modes
from ..mcmc.schedule import sample
from ..posterior.target import Target

if TYPE_CHECKING:
    import xarray as xr


GIVEN = ("model", "trace")  # the names of the "sampler" where the user brings the posterior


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
        if target.data.sampling_weights and target.size > limits.proposal_coordinates:
            raise InputError(
                f"Under sampling weights the posterior is limited to {limits.proposal_coordinates} "
                f"parameters, and this model has {target.size}. Use fewer columns, or EM alone."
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
    saved_tree: xr.DataTree | None = None  # where the draws were read from a file
    # Where the draws are from a user's own model: its variables, and the model if that is at hand.
    given: xr.Dataset | None = None
    model: Any = None

    @classmethod
    def from_tree(cls, target: Target, tree: xr.DataTree, sampling: Sampling) -> Posterior:
        from .inference_data import from_tree

        return cls(target, from_tree(target, tree), sampling, tree)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "tree"}
        return state | {"model": None}

    @property
    def is_given(self) -> bool:
        """Whether the prior is one that only the user knows."""
        return self.sampling.sampler in GIVEN

    def matched_to(self, reference: Parameters) -> Posterior:
        return replace(self, draws=self.draws.matched_to(reference))

    @property
    def converged(self) -> bool:
        return self.draws.converged

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {**self.draws.convergence.summary(), **self.draws.tuning}

    @cached_property
    def mean(self) -> Components:
        """As users see it."""
        return shown(self.draws.mixtures.mean(), self.target.data.scaling)

    @cached_property
    def predictor(self) -> Predictor:
        scaling = self.target.data.scaling
        stack = self.draws.mixtures[self.draws.thinned(SETTINGS.summaries.prediction_draws)]
        if self.saved_tree is None:
            # By way of the user's units, as a saved file holds them, so that both predict alike.
            stack = Parameters.from_user_units(
                stack.spec, scaling, stack.in_user_units(scaling), stack.others
            )
        return self.target.predictor(stack).for_recorded_rows()

    @cached_property
    def tree(self) -> xr.DataTree:
        from .inference_data import to_tree

        if self.saved_tree is not None:
            return self.saved_tree
        return to_tree(self.target, self.draws, self.caution, self.given)

    @cached_property
    def caution(self) -> str:
        """Why the draws should not be trusted yet, or an empty string."""
        return caution_for(self.draws, self.sampling)


def _remedy(draws: Draws, sampling: Sampling) -> str:
    if sampling.sampler == "trace":
        return "Sample for longer, or use sample_mixture, which crosses between modes."
    if draws.tuning.get("budget_spent"):
        return "The budget is spent: raise the budget, or try fewer components."
    return "Keep more draws." if not draws.convergence.passed else "Try fewer components."


def caution_for(draws: Draws, sampling: Sampling) -> str:
    """Why the draws should not be trusted yet, or an empty string."""
    if draws.converged:
        return ""
    found, wanted, remedy = draws.convergence, SETTINGS.convergence, _remedy(draws, sampling)
    sentences = ["The sampler has not converged, so posterior numbers are provisional."]
    if not found.passed:
        sentences += [
            f"R-hat is {found.max_rhat:.4f} (wanted at most {wanted.max_rhat}) and the effective "
            f"sample size {found.min_ess:.0f} (wanted at least {wanted.min_ess}).",
            cause_of_disagreement(draws.by_chain(gaussian_features(draws.mixtures))),
            remedy,
        ]
    elif draws.n_unweighed_modes:
        sentences.append(
            "The chains agree, but other modes could hold much of the posterior, and they have not "
            f"been weighed. {remedy}"
        )
    elif draws.tuning.get("unconverged_values"):
        sentences.append(
            f"The mixture has converged, but the model's other values have not. {remedy}"
        )
    if draws.n_divergences:
        sentences.append(
            f"NUTS diverged in {draws.n_divergences:,} of {len(draws):,} draws, so it may have "
            "missed part of the posterior. Priors that keep scales away from zero, or writing "
            "a hierarchy another way, usually mend that."
        )
    return " ".join(sentences)


def _sample_with_nuts(modes: Modes, n_chains: int, n_draws: int) -> Draws:
    from ..pymc.compiled import CompiledModel
    from ..pymc.model import model_of
    from ..pymc.schedule import sample_model

    modes.context.report("compiling the PyMC model")
    compiled, target = CompiledModel(model_of(modes.target)), modes.target
    found = sample_model(compiled, modes, n_chains, n_draws)
    variables = compiled.values_at(found.relabelled_points)[1]
    scales = target.blocks.scale.from_variables(variables, len(found.draws), target.data.scaling)
    target.read_others(variables, found.draws.mixtures)
    return replace(found.draws, unknowns=Unknowns(found.draws.mixtures, scales), others=None)


def sample_posterior(
    target: Target,
    sampling: Sampling,
    context: Context,
    optima: Optima | None = None,
    thorough: bool = True,
) -> Posterior:
    """EM's `optima` save a search. Unless `thorough`, no modes are sought beyond theirs."""
    run = _sample_with_nuts if sampling.sampler == "nuts" else sample
    context = context.with_budget(sampling.budget)
    with single_threaded_blas():
        modes = find_modes(target, int(sampling.chains), context, optima, thorough)
        draws = run(modes, int(sampling.chains), int(sampling.draws))
    return Posterior(target, draws, sampling)
