"""BayesianMixture, the scikit-learn face of the posterior."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..em.base import Mixture
from ..em.climb import Problem
from ..em.errors import FitWarning, InputError
from ..em.feasibility import dependent_or_constant
from ..em.fit import check_count, generator, maximise_likelihood
from ..em.jit import Array
from ..em.predictor import Predictor
from ..em.threads import single_threaded_blas, thread_count
from .convergence import MAX_RHAT, MIN_ESS
from .draws import Draws
from .evidence import log_evidence
from .prior import Prior
from .relabelling import gaussian_features
from .sampler import Progress, sample
from .switching import cause_of_disagreement
from .target import Target

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

MAX_DRAW_CELLS = 100_000_000
_PREDICTION_DRAWS = 1000
_SCOUTS = 8


def starting_optima(target: Target, rng: np.random.Generator, threads: int) -> Array:
    """EM optima worth a look by the sampler: the best proper ones, then others."""
    problem = Problem(target.data, target.form, target.n_components, 1e-7, 300, threads=threads)
    optima = maximise_likelihood(problem, rng, effort=0.1).optima
    likelihood = optima.summits.likelihood
    return optima.summits.mixtures[likelihood > likelihood[0] - 25 - target.size / 2][:_SCOUTS]


class BayesianMixture(Mixture):
    """The posterior of a Gaussian mixture, with label switching undone.

    Parameters
    ----------
    n_components, resolution, n_jobs, random_state
        As in `EMMixture`.
    covariance_type : "full", "tied", "diag" or "spherical"
    prior : Prior or None
    sampler : "auto" or "nuts"
        "auto" alternates Gibbs sweeps with jumps between modes, and thins more and more until R-hat
        is at most 1.01 and the bulk and tail ESS are at least 400. "nuts" runs nutpie on `model_`.
    draws, chains : int
        How many draws are kept from each chain, and how many chains.
    budget : float
        The work after which "auto" gives up, in nominal seconds of one core. It is counted, not
        timed, so results repeat.

    Attributes
    ----------
    idata_ : DataTree
        `posterior` is relabelled; `raw_posterior` has the labels that the chains produced.
    model_ : pymc.Model
    prior_ : Prior
        Complete, in the data's units.
    weights_, means_, covariances_
        Posterior means, ordered by the mean in the first column.
    converged_ : bool
    diagnostics_ : dict
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        resolution: Any = "auto",
        prior: Prior | None = None,
        sampler: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        budget: float = 60.0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.resolution = resolution
        self.prior = prior
        self.sampler = sampler
        self.draws = draws
        self.chains = chains
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample the posterior. Weights are counts of rows; NaN marks a missing cell."""
        values = self._values(X, reset=True).copy()  # kept, so later edits must not reach it
        self._sample(self._checked_target(values, sample_weight, self._names()))
        if not self.converged_:
            warnings.warn(self.caution_, FitWarning, stacklevel=2)
        return self

    def _checked_target(self, values: Array, counts: Any, names: list[str]) -> Target:
        if self.sampler not in ("auto", "nuts"):
            raise InputError(f'sampler is {self.sampler!r}. Use "auto" or "nuts".')
        target = Target.of(
            values, self.n_components, self.covariance_type, self.prior, self.resolution, counts,
            names,
        )  # fmt: skip
        total = check_count("draws", self.draws, 20) * check_count("chains", self.chains)
        if (cells := target.n_components * (target.data.d + 1) ** 2) * total > MAX_DRAW_CELLS:
            raise InputError(
                f"{total} draws of {cells} numbers each are over the limit of {MAX_DRAW_CELLS:,}. "
                "Use fewer columns, components or draws, or use EM alone."
            )
        if target.n_components > 1 and (reason := dependent_or_constant(target.data, target.form)):
            raise InputError(reason)
        return target

    def _sample(
        self, target: Target, optima: Array | None = None, progress: Progress | None = None
    ) -> Self:
        rng, threads = generator(self.random_state), thread_count(self.n_jobs)
        with single_threaded_blas():
            if optima is None:
                optima = starting_optima(target, rng, threads)
            settings = optima[:_SCOUTS], int(self.chains), int(self.draws)
            if self.sampler == "nuts":
                from .nuts import sample_nuts

                draws = sample_nuts(target, *settings, rng, threads, progress)
            else:
                draws = sample(target, *settings, self.budget, rng, threads, progress)
        return self._adopt(target, draws)

    def _adopt(self, target: Target, draws: Draws, loaded: bool = False) -> Self:
        for name in ("idata_", "model_"):
            self.__dict__.pop(name, None)
        self._target, self._draws, data = target, draws, target.data
        self.weights_, self.means_, self.covariances_ = data.scaling.unpack(draws.mixtures.mean(0))
        self.prior_, self.resolution_ = target.prior, data.scaling.resolution
        self.n_features_in_, self.n_empty_rows_ = data.d, data.n_empty
        self.converged_ = draws.convergence.passed
        self.diagnostics_ = {**draws.convergence.summary(), **draws.settings}
        mixtures = draws.mixtures[draws.thinned(_PREDICTION_DRAWS)]
        if not loaded:
            # By way of the user's units, as a saved file holds them, so that both predict alike.
            mixtures = data.scaling.pack(*data.scaling.unpack(mixtures))
        self._predictor = Predictor(mixtures, data.scaling, target.form.diagonal, data.names)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("idata_", "model_")}

    @property
    def caution_(self) -> str:
        """Why the draws should not be trusted yet, or an empty string."""
        check_is_fitted(self)
        if self.converged_:
            return ""
        draws, found = self._draws, self._draws.convergence
        if self.sampler == "nuts":
            remedy = 'Use sampler="auto", which crosses between modes, or keep more draws.'
        elif draws.settings.get("budget_spent"):
            remedy = "The budget is spent: raise the budget, or try fewer components."
        else:
            remedy = "Keep more draws."
        return (
            f"The sampler has not converged, so posterior numbers are provisional: R-hat is "
            f"{found.max_rhat:.4f} (wanted at most {MAX_RHAT}) and the effective sample size "
            f"{found.min_ess:.0f} (wanted at least {MIN_ESS}). "
            f"{cause_of_disagreement(draws.by_chain(gaussian_features(draws.mixtures)))} {remedy}"
        )

    @cached_property
    def idata_(self) -> "xr.DataTree":
        from .inference_data import to_tree

        check_is_fitted(self)
        return to_tree(self._target, self._draws, self.caution_)

    @cached_property
    def model_(self) -> "pm.Model":
        from .pymc_model import model_of

        check_is_fitted(self)
        return model_of(self._target)

    def log_evidence(self) -> tuple[float, float]:
        """The log marginal likelihood and its standard error."""
        check_is_fitted(self)
        if not self.converged_:
            warnings.warn(self.caution_, FitWarning, stacklevel=2)
        with single_threaded_blas():
            return log_evidence(self._target, self._draws, generator(self.random_state))

    def predict_proba_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper ends of each membership probability's posterior interval."""
        if not 0 < level < 1:
            raise InputError(f"level is {level!r}. Give a number between 0 and 1, such as 0.95.")
        values = self._values(X)
        predictor = replace(self._predictor, threads=thread_count(self.n_jobs))
        _, lower, upper = predictor.membership_summary(values, level)
        return lower, upper

    def co_clustering(self, X: Any) -> Array:
        """For each pair of rows, the probability that they share a component. Needs no labels."""
        from .partitions import co_clustering

        return co_clustering(self._predictor, self._values(X))

    def best_partition(self, X: Any, loss: str = "vi") -> Array:
        """The partition with least expected "binder" or "vi" (variation of information) loss."""
        from .partitions import best_partition

        return best_partition(self._predictor, self._values(X), loss, generator(self.random_state))
