"""BayesianMixture, the scikit-learn face of the posterior."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils.validation import check_is_fitted

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import FitWarning, InputError
from ...em.core.threads import single_threaded_blas
from ...em.core.validation import check_random_state
from ...em.data.observations import Observations
from ...em.estimators.base import Mixture
from ...em.mixture.specification import Specification, arguments_for
from ..core.settings import SETTINGS
from ..labels.partitions import best_partition, co_clustering
from ..mcmc.evidence import log_evidence
from ..posterior.prior import Prior
from ..posterior.target import Target
from .posterior import Posterior, Sampling, sample_posterior

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_BUILT_ON_DEMAND = ("idata_", "model_")


class BayesianMixture(Mixture):
    """The posterior of a Gaussian mixture, with label switching undone.

    Parameters
    ----------
    n_components : int, default 1
        The number of components, K.
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
        Whether the covariances are free, shared, diagonal, or multiples of the identity.
    resolution : "auto", float or array of shape (n_columns,), default "auto"
        The step to which values were recorded; 0 means exact. No component's sd falls below half
        of it.
    family : {"normal", "t"}, default "normal"
        Student t components have heavy tails.
    nu : None, "shared" or float, optional
        Their degrees of freedom: one for each component, one for all, or fixed.
    noise : bool, default False
        Whether to add a uniform component over the columns' ranges, for scatter.
    transform : None, "log", "power", float or mapping, optional
        For all columns, or by column. "power" estimates a Box-Cox power, and a number fixes one.
    limits : mapping, optional
        `{column: (low, high)}`, with None for an open side. A value at or beyond a limit is
        censored there.
    weights_are : {"auto", "counts", "sampling"}, default "auto"
        What `sample_weight` means. "auto" takes whole numbers for counts.
    prior : Prior, optional
        By default a weak prior that is set from the columns' ranges.
    sampler : {"auto", "nuts"}, default "auto"
        "auto" alternates Gibbs sweeps with jumps between modes, and thins more and more until R-hat
        is at most 1.01 and the bulk and tail ESS are at least 400. "nuts" does the same
        with PyMC's NUTS on `model_` in place of the sweeps, as `sample_mixture` does. It is slower.
    draws : int, default 1000
        How many draws are kept from each chain.
    chains : int, default 4
        How many chains.
    budget : float, default 60
        The work after which the sampler gives up, in nominal seconds of one core. It is counted,
        not timed, so results repeat.
    n_jobs : int, optional
        Threads, as in `EMMixture`. Results do not depend on it.
    random_state : int or numpy.random.Generator, optional
        The same seed gives the same draws.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
        Posterior means. Components are ordered by their mean in the first column.
    means_ : ndarray of shape (K, n_columns)
    covariances_ : ndarray of shape (K, n_columns, n_columns)
    idata_ : xarray.DataTree
        For ArviZ. `posterior` is relabelled; `raw_posterior` has the chains' own labels.
    model_ : pymc.Model
        Built when it is first asked for.
    prior_ : Prior
        Complete, in the data's units. None where `compare` was given a model or a trace.
    nu_ : ndarray of shape (K,)
        Infinite for normal components. With t components, `covariances_` are scale matrices.
    noise_weight_ : float
        With `weights_`, it sums to 1.
    powers_ : ndarray of shape (n_columns,)
        1 where a column is as it was, and 0 for logs. In a transformed column, `means_` are
        medians, and `covariances_` describe the spread near them, both in the data's units.
    transformed_means_, transformed_covariances_ : ndarray
        The parameters on the transformed scale.
    converged_ : bool
    diagnostics_ : dict
        The largest R-hat, the smallest ESS, and how the sampler was tuned.
    caution_ : str
        Why the draws should not be trusted yet; empty if they converged.

    See Also
    --------
    mixlens.em.EMMixture : The maximum-likelihood fit of the same model.
    mixlens.analysis.compare : Both fits, and why they differ.

    References
    ----------
    .. [1] Diebolt and Robert (1994). Estimation of finite mixture distributions through Bayesian
       sampling. Journal of the Royal Statistical Society B 56, 363-375.
    .. [2] Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). Rank-normalization, folding, and
       localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16,
       667-718.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.models import BayesianMixture
    >>> model = BayesianMixture(2, random_state=0).fit(load_iris().data[:, 2:])
    >>> model.converged_
    True
    >>> model.idata_["posterior"]["means"].shape
    (4, 1000, 2, 2)
    """

    prior_: Prior | None
    converged_: bool
    diagnostics_: dict[str, Any]

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        resolution: Any = "auto",
        family: str = "normal",
        nu: Any = None,
        noise: bool = False,
        transform: Any = None,
        limits: Any = None,
        weights_are: str = "auto",
        prior: Prior | None = None,
        sampler: str = SETTINGS.defaults.sampler,
        draws: int = SETTINGS.defaults.draws,
        chains: int = SETTINGS.defaults.chains,
        budget: float = SETTINGS.defaults.budget,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.resolution = resolution
        self.family = family
        self.nu = nu
        self.noise = noise
        self.transform = transform
        self.limits = limits
        self.weights_are = weights_are
        self.prior = prior
        self.sampler = sampler
        self.draws = draws
        self.chains = chains
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample the posterior. Warns if the chains do not converge.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell.
        y : None
            Ignored; scikit-learn passes it.
        sample_weight : array of shape (n_rows,), optional
            How many times each row counts, in whole numbers.

        Returns
        -------
        self : BayesianMixture

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import BayesianMixture
        >>> BayesianMixture(2, random_state=0).fit(load_iris().data).weights_.round(1)
        array([0.3, 0.7])
        """
        values = self._values_to_fit(X).copy()  # kept, so later edits must not reach it
        spec = Specification.of(self.n_components, self.covariance_type, self.n_features_in_)
        data = Observations.prepare(values, sample_weight, self._column_names(), *self._recording)
        spec, context = (
            replace(spec, parts=self._parts(data)),
            Context.of(self.random_state, self.n_jobs),
        )
        self._warn_of_oddities(data)
        target = Target.at_best_powers(data, spec, self.prior, context)
        sampling = Sampling(self.sampler, self.draws, self.chains, self.budget)
        sampling.check(target)
        self._adopt(sample_posterior(target, sampling, context))
        if not self.converged_:
            warnings.warn(self.caution_, FitWarning, stacklevel=2)
        return self

    def _adopt(self, posterior: Posterior) -> Self:
        for name in _BUILT_ON_DEMAND:
            self.__dict__.pop(name, None)
        self._posterior = posterior
        self.prior_ = None if posterior.is_given else posterior.target.prior
        self._show(
            posterior.draws.mixtures.mean(), posterior.predictor, posterior.target.data.n_empty
        )
        self.converged_, self.diagnostics_ = posterior.converged, posterior.diagnostics
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in _BUILT_ON_DEMAND}

    def __dir__(self) -> list[str]:
        # A notebook shows an estimator by reading every attribute that this lists.
        listed = (name for name in object.__dir__(self) if name not in _BUILT_ON_DEMAND)
        built = [name for name in _BUILT_ON_DEMAND if name in vars(self)]
        return [name for name in listed if hasattr(self, name)] + built

    @property
    def caution_(self) -> str:
        """Why the draws should not be trusted yet, or an empty string."""
        check_is_fitted(self)
        return self._posterior.caution

    @cached_property
    def idata_(self) -> xr.DataTree:
        """The draws, as ArviZ takes them."""
        check_is_fitted(self)
        return self._posterior.tree

    @cached_property
    def model_(self) -> pm.Model:
        """The PyMC model whose posterior was sampled."""
        check_is_fitted(self)
        from ..pymc.model import model_of

        if not self._posterior.is_given:
            return model_of(self._posterior.target)
        if self._posterior.model is None:
            raise AttributeError("These draws are from a model of your own, which is not kept.")
        return self._posterior.model

    def log_evidence(self) -> tuple[float, float]:
        """The log marginal likelihood, by bridge sampling.

        Returns
        -------
        estimate : float
            Higher is better. It compares models of the same data, and depends on the prior.
        standard_error : float

        References
        ----------
        .. [1] Meng and Wong (1996). Simulating ratios of normalizing constants via a simple
           identity: a theoretical exploration. Statistica Sinica 6, 831-860.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import BayesianMixture
        >>> petals = load_iris().data[:, 2:]
        >>> one, two = (BayesianMixture(k, random_state=0).fit(petals) for k in (1, 2))
        >>> two.log_evidence()[0] > one.log_evidence()[0]
        True
        """
        if self._posterior.is_given:
            raise InputError("The evidence needs mixlens's own prior. Use arviz.loo on idata_.")
        if caution := self.caution_:
            warnings.warn(caution, FitWarning, stacklevel=2)
        posterior, rng = self._posterior, check_random_state(self.random_state)
        with single_threaded_blas():
            return log_evidence(posterior.target, posterior.draws, rng)

    def predict_proba_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """The posterior interval of each membership probability.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell.
        level : float, default 0.95
            The probability inside each interval.

        Returns
        -------
        lower, upper : ndarray of shape (n_rows, K)

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import BayesianMixture
        >>> petals = load_iris().data[:, 2:]
        >>> model = BayesianMixture(2, random_state=0).fit(petals)
        >>> lower, upper = model.predict_proba_interval(petals)
        >>> lower.shape
        (150, 2)
        """
        if not 0 < level < 1:
            raise InputError(f"level is {level!r}. Give a number between 0 and 1, such as 0.95.")
        values = self._new_values(X)
        interval = self._threaded_predictor().membership_interval(values, level)
        return interval.lower, interval.upper

    def co_clustering(self, X: Any) -> Array:
        """For each pair of rows, the probability that they share a component. Needs no labels.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            At most 10,000 rows.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_rows)

        References
        ----------
        .. [1] Binder (1978). Bayesian cluster analysis. Biometrika 65, 31-38.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import BayesianMixture
        >>> petals = load_iris().data[:, 2:]
        >>> model = BayesianMixture(2, random_state=0).fit(petals)
        >>> model.co_clustering(petals[[0, 1, 149]])[0].round(1)
        array([1., 1., 0.], dtype=float32)
        """
        values = self._new_values(X)
        return co_clustering(self._predictor, values)

    def best_partition(self, X: Any, loss: str = "vi") -> Array:
        """The partition of the rows with the least posterior expected loss. Needs no labels.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell.
        loss : {"vi", "binder"}, default "vi"
            The variation of information, or Binder's count of wrongly joined and parted pairs.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            There may be more or fewer clusters than components.

        References
        ----------
        .. [1] Wade and Ghahramani (2018). Bayesian cluster analysis: point estimation and credible
           balls. Bayesian Analysis 13, 559-626.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.models import BayesianMixture
        >>> petals = load_iris().data[:, 2:]
        >>> np.bincount(BayesianMixture(2, random_state=0).fit(petals).best_partition(petals))
        array([ 50, 100])
        """
        values, rng = self._new_values(X), check_random_state(self.random_state)
        return best_partition(self._predictor, values, loss, rng)


def bayesian_mixture_of(
    posterior: Posterior, feature_names: Sequence[str] | None, **settings: Any
) -> BayesianMixture:
    """The estimator for a posterior that was sampled elsewhere, or saved."""
    spec, settings = posterior.target.spec, {**asdict(posterior.sampling), **settings}
    settings |= arguments_for(spec, posterior.target.data.scaling, posterior.target.data.names)
    model = BayesianMixture(spec.n_components, covariance_type=spec.form.name, **settings)
    return model._adopt(posterior)._expect_names(feature_names)
