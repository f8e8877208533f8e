"""EMMixture, the scikit-learn face of the maximum-likelihood fit."""

from __future__ import annotations  # so that inspect.signature needs no lazy import

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import Array
from ..core.context import Context
from ..core.errors import FitWarning, InputError
from ..core.settings import SETTINGS
from ..core.validation import check_count
from ..data.dask_blocks import is_distributed
from ..data.distributed import prepare_distributed
from ..data.observations import Observations
from ..mixture.criteria import Criteria
from ..mixture.parameters import Parameters
from ..mixture.specification import Specification, arguments_for
from ..mixture.undetermined import undetermined
from ..search.fit import Fit
from ..search.given_start import start_from_labels, start_from_parameters
from ..search.long_tables import longest_whole_search
from ..search.multistart import Approach
from ..search.optima import Optima
from ..search.powers import fit_from, fit_model
from ..search.problem import Problem
from .base import Mixture, Totals

if TYPE_CHECKING:
    import pandas as pd


def _flat_caution(optima: Optima) -> str | None:
    data = optima.problem.data
    for k, j in np.argwhere(undetermined(data, optima.best)):
        return (
            f"Component {k} has no exact value of {data.names[j]!r}, so its mean and covariances "
            "there are arbitrary."
        )
    return None


class EMMixture(Mixture):
    """A Gaussian mixture fitted by EM from many starts.

    Parameters
    ----------
    n_components : int, default 1
        The number of components, K.
    covariance_type : str, default "full"
        "full", "tied", "diag", "spherical", or any of mclust's 14 names, such as "VEV".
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
    n_init : "auto" or int, default "auto"
        How many random starts. "auto" adds starts of many kinds while the best optimum is in doubt,
        and also splits and merges its components.
    tol : float, default 1e-11
        A run stops when less log-likelihood than this, for each row, is still to be gained.
    max_iter : int, default 5000
        The most steps of one run. With 0, the fit is its start.
    accelerate : bool, default True
        Whether to leap ahead along the plain steps (SQUAREM).
    weights_init : array of shape (K,), optional
        With `means_init` and `precisions_init`, one given start. Any of the three may be left out.
    means_init : array of shape (K, n_columns), optional
        The start's means.
    precisions_init : array of shape (K, n_columns, n_columns), optional
        The start's inverse covariances. scikit-learn's shorter shapes are taken too.
    labels_init : array of shape (n_rows,), optional
        One given start, as a label for each row. With noise, -1 marks its rows.
    n_jobs : int, optional
        Threads. By default every core, or this job's share of them inside a joblib or Dask worker.
        Results do not depend on it.
    random_state : int or numpy.random.Generator, optional
        The same seed gives the same fit.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
        Components keep the order of a given start. Otherwise they are ordered by their mean in the
        first column.
    means_ : ndarray of shape (K, n_columns)
    covariances_, precisions_ : ndarray of shape (K, n_columns, n_columns)
        Whole matrices, whatever the form.
    nu_ : ndarray of shape (K,)
        Infinite for normal components. With t components, `covariances_` are scale matrices.
    noise_weight_ : float
        With `weights_`, it sums to 1.
    powers_ : ndarray of shape (n_columns,)
        1 where a column is as it was, and 0 for logs. In a transformed column, `means_` are
        medians, and `covariances_` describe the spread near them, both in the data's units.
    transformed_means_, transformed_covariances_ : ndarray
        The parameters on the transformed scale.
    log_likelihood_ : float
        The total over all rows.
    optima_ : pandas.DataFrame
        Every distinct optimum found, the fitted one first.
    n_parameters_, n_iter_ : int
        The free parameters, and the steps that the fitted optimum took.
    converged_ : bool
    n_starts_, n_replications_ : int
        How many independent starts were tried, and how many of them ended at the fitted optimum.
        With 0, it was reached only by rearranging other optima. Under 3, a better one may exist.
    budget_spent_ : bool
        Whether the search stopped on its budget, while it was still in doubt.
    resolution_ : ndarray of shape (n_columns,)
        The recording steps that were used; in a transformed column, on the transformed scale.
    n_empty_rows_ : int
        Rows that had no values, and were left out.

    See Also
    --------
    mixlens.models.BayesianMixture : The posterior of the same model.
    mixlens.analysis.compare : Both fits, and why they differ.

    References
    ----------
    .. [1] Dempster, Laird and Rubin (1977). Maximum likelihood from incomplete data via the EM
       algorithm. Journal of the Royal Statistical Society B 39, 1-38.
    .. [2] Celeux and Govaert (1995). Gaussian parsimonious clustering models. Pattern Recognition
       28, 781-793.
    .. [3] Varadhan and Roland (2008). Simple and globally convergent methods for accelerating the
       convergence of any EM algorithm. Scandinavian Journal of Statistics 35, 335-353.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.em import EMMixture
    >>> petals = load_iris().data[:, 2:]
    >>> model = EMMixture(3, random_state=0).fit(petals)
    >>> round(model.log_likelihood_, 3)
    -134.136
    >>> model.means_.shape
    (3, 2)
    """

    log_likelihood_: float
    converged_: bool
    n_parameters_: int
    n_iter_: int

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
        n_init: int | str = "auto",
        tol: float = SETTINGS.squarem.tol,
        max_iter: int = SETTINGS.squarem.max_iter,
        accelerate: bool = True,
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        labels_init: Any = None,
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
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.accelerate = accelerate
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.labels_init = labels_init
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the maximum of the likelihood.

        Parameters
        ----------
        X : array, data frame or Dask collection of shape (n_rows, n_columns)
            NaN marks a missing cell.
        y : None
            Ignored; scikit-learn passes it.
        sample_weight : array of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        self : EMMixture

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> EMMixture(1).fit([[1.0], [2.0], [6.0]], sample_weight=[2, 1, 1]).means_
        array([[2.5]])
        """
        context = Context.of(self.random_state, self.n_jobs)
        if is_distributed(X):
            validate_data(self, X._meta, skip_check_array=True)
            self.n_features_in_, n_rows_in_memory = X.shape[1], None
            spec, names = self._specification(), self._column_names()
            most_held = longest_whole_search(spec)
            data = prepare_distributed(
                X, sample_weight, names, self._recording, most_held, context.rng
            )
        else:
            values = self._values_to_fit(X)
            spec, n_rows_in_memory = self._specification(), len(values)
            data = Observations.prepare(
                values, sample_weight, self._column_names(), *self._recording
            )
        spec = replace(spec, parts=self._parts(data))
        n_init = None if self.n_init == "auto" else check_count("n_init", self.n_init)
        problem = Problem.checked(data, spec, **self._care())
        start = self._given_start(problem, n_rows_in_memory, context.rng)
        if start is None:
            self._warn_of_oddities(data)
            optima = fit_model(problem, context, Approach(n_init))
        else:
            optima = fit_from(start, problem, context.threads)
        for caution in filter(
            None, [*optima.cautions(), optima.set_aside(), _flat_caution(optima)]
        ):
            warnings.warn(caution, FitWarning, stacklevel=2)
        return self._adopt(Fit.of(optima))

    def _specification(self) -> Specification:
        return Specification.of(self.n_components, self.covariance_type, self.n_features_in_)

    def _care(self) -> dict[str, Any]:
        if not (isinstance(self.tol, Real) and float(self.tol) >= 0):
            raise InputError(f"tol is {self.tol!r}. Give a number, 0 or more.")
        max_iter = check_count("max_iter", self.max_iter, 0)
        return {"tol": self.tol, "max_iter": max_iter, "accelerate": self.accelerate}

    def _given_start(
        self, problem: Problem, n_rows_in_memory: int | None, rng: np.random.Generator
    ) -> Parameters | None:
        parameters = self.weights_init, self.means_init, self.precisions_init
        has_parameters = any(given is not None for given in parameters)
        if self.labels_init is None:
            return start_from_parameters(problem, *parameters, rng) if has_parameters else None
        if has_parameters or n_rows_in_memory is None:
            raise InputError(
                "labels_init cannot be combined with another start or with Dask data. "
                "Give labels for data in memory, or give parameters."
            )
        return start_from_labels(problem, self.labels_init, n_rows_in_memory)

    def _adopt(self, fit: Fit) -> Self:
        self.__dict__.pop("optima_", None)
        self._fit = fit
        self._show(fit.parameters[0], fit.predictor, fit.n_empty_rows)
        self.log_likelihood_, self.converged_ = fit.log_likelihood, bool(fit.summary.converged[0])
        self.n_parameters_, self.n_iter_ = fit.spec.n_parameters, fit.n_iter
        self.n_starts_, self.n_replications_ = fit.n_starts, fit.n_replications
        self.budget_spent_ = fit.budget_spent
        return self

    @cached_property
    def optima_(self) -> pd.DataFrame:
        """Every distinct optimum found, with its likelihood, flaws and parameters."""
        check_is_fitted(self)
        parameters = {name: list(values) for name, values in self._fit.shown._asdict().items()}
        return self._fit.summary_table().assign(**parameters)

    @property
    def precisions_(self) -> Array:
        """The inverse of each covariance."""
        return np.linalg.inv(self.covariances_)

    def _criteria(self, totals: Totals) -> Criteria:
        are_sampling = self.weights_are == "sampling" or (
            self.weights_are == "auto" and totals.n_fractional
        )
        sums = totals.total_weight, totals.n_rows, totals.squared_weight if are_sampling else None
        return Criteria(totals.log_density, self.n_parameters_, *sums)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion, -2 log L + p log n.

        Parameters
        ----------
        X : array, data frame or Dask collection of shape (n_rows, n_columns)
            Usually the data that were fitted.
        sample_weight : array of shape (n_rows,), optional
            Sampling weights are scaled to sum to their effective number of rows.

        Returns
        -------
        bic : float
            Lower is better. mclust reports the opposite sign.

        References
        ----------
        .. [1] Schwarz (1978). Estimating the dimension of a model. Annals of Statistics 6, 461-464.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.em import EMMixture
        >>> petals = load_iris().data[:, 2:]
        >>> round(EMMixture(3, random_state=0).fit(petals).bic(petals), 1)
        353.5
        """
        return self._criteria(self._totals(X, sample_weight)).bic

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion, -2 log L + 2 p.

        Parameters
        ----------
        X : array, data frame or Dask collection of shape (n_rows, n_columns)
            Usually the data that were fitted.
        sample_weight : array of shape (n_rows,), optional
            As for `bic`.

        Returns
        -------
        aic : float
            Lower is better.

        References
        ----------
        .. [1] Akaike (1974). A new look at the statistical model identification. IEEE Transactions
           on Automatic Control 19, 716-723.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.em import EMMixture
        >>> petals = load_iris().data[:, 2:]
        >>> round(EMMixture(3, random_state=0).fit(petals).aic(petals), 1)
        302.3
        """
        return self._criteria(self._totals(X, sample_weight)).aic

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """The integrated completed likelihood: BIC, plus a penalty for rows that are in doubt.

        The penalty is -2 times the sum of the log of each row's largest membership.

        Parameters
        ----------
        X : array, data frame or Dask collection of shape (n_rows, n_columns)
            Usually the data that were fitted.
        sample_weight : array of shape (n_rows,), optional
            As for `bic`.

        Returns
        -------
        icl : float
            Lower is better.

        References
        ----------
        .. [1] Biernacki, Celeux and Govaert (2000). Assessing a mixture model for clustering with
           the integrated completed likelihood. IEEE Transactions on Pattern Analysis and Machine
           Intelligence 22, 719-725.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.em import EMMixture
        >>> petals = load_iris().data[:, 2:]
        >>> model = EMMixture(3, random_state=0).fit(petals)
        >>> model.icl(petals) > model.bic(petals)
        True
        """
        totals = self._totals(X, sample_weight, certainty=True)
        return self._criteria(totals).icl(totals.log_certainty)

    def uncertainty(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        method: str = "information",
        level: float = 0.95,
        n_resamples: int = 200,
    ) -> pd.DataFrame:
        """Standard errors and intervals for the weights, means, sds and correlations.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The data that were fitted.
        sample_weight : array of shape (n_rows,), optional
            The weights that were fitted.
        method : {"information", "bootstrap"}, default "information"
            The observed information is quick, but too optimistic where groups overlap and rows are
            few. The bootstrap refits resamples of the rows.
        level : float, default 0.95
            The coverage of the intervals.
        n_resamples : int, default 200
            For the bootstrap.

        Returns
        -------
        table : pandas.DataFrame
            One line for each quantity, with the columns `parameter`, `component`, `feature`,
            `estimate`, `se`, `lower` and `upper`. If some resamples collapse, a warning says how
            many, as does `table.attrs["n_collapsed"]`.

        References
        ----------
        .. [1] McLachlan and Peel (2000). Finite Mixture Models. Wiley.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.em import EMMixture
        >>> petals = load_iris().data[:, 2:]
        >>> table = EMMixture(2, random_state=0).fit(petals).uncertainty(petals)
        >>> table[["parameter", "component", "estimate", "se"]].head(2).round(2)
          parameter  component  estimate    se
        0    weight          0      0.33  0.04
        1    weight          1      0.67  0.04
        """
        from ..uncertainty.bootstrap import bootstrap_table, collapse_caution
        from ..uncertainty.intervals import information_table

        if method not in ("information", "bootstrap") or not 0 < level < 1:
            raise InputError('method must be "information" or "bootstrap", and level in (0, 1).')
        values, context = self._new_values(X), Context.of(self.random_state, self.n_jobs)
        names, scaling = self._column_names(), self._fit.scaling
        data = Observations.as_fitted(values, sample_weight, names, scaling, self.weights_are)
        problem = Problem(data, self._fit.spec, **self._care())
        optima = self._fit.with_rivals()
        if method == "information":
            return information_table(problem.data, optima[0], level, context.threads)
        n_resamples = check_count("n_resamples", n_resamples, 2)
        table = bootstrap_table(problem, optima, level, n_resamples, context)
        if caution := collapse_caution(table, n_resamples):
            warnings.warn(caution, FitWarning, stacklevel=2)
        return table


def em_mixture_of(fit: Fit, feature_names: Sequence[str] | None, **settings: Any) -> EMMixture:
    """The estimator for a fit that was made elsewhere, or saved."""
    model = EMMixture(
        fit.spec.n_components,
        covariance_type=fit.spec.form.name,
        **arguments_for(fit.spec, fit.scaling, fit.names) | settings,
    )
    return model._adopt(fit)._expect_names(feature_names)
