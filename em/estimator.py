"""EMMixture, the scikit-learn face of the maximum-likelihood fit."""

import warnings
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from .base import Mixture
from .climb import Problem
from .data import Data, check_weights
from .distributed import as_blocks, is_distributed, prepare_distributed
from .errors import FitWarning, InputError
from .fit import (
    Fit,
    check_count,
    check_feasible,
    generator,
    maximise_likelihood,
    optima_table,
    penalised,
)
from .forms import Form
from .given_start import start_from_labels, start_from_parameters
from .jit import Array
from .predictor import Predictor
from .scaling import Scaling
from .sketch import sketch_size
from .starts import RandomStarts
from .threads import thread_count

if TYPE_CHECKING:
    import pandas as pd


class EMMixture(Mixture):
    """A Gaussian mixture fitted by EM from many starts.

    Parameters
    ----------
    n_components : int
    covariance_type : str
        "full", "tied", "diag", "spherical", or any of mclust's 14 names such as "VEV".
    resolution : "auto", float or one float per column
        The step to which values were recorded; 0 means exact. No component's sd falls below half
        of it.
    n_init : "auto" or int
        "auto" adds starts while rival optima keep turning up, and tries split-and-merge moves.
    tol : float
        A bound on the log-likelihood per row that is still to be gained.
    max_iter : int
    accelerate : bool
    weights_init, means_init, precisions_init, labels_init
        One given start, as parameters or as a label for each row. Its order is kept; otherwise
        components are ordered by their mean in the first column.
    n_jobs : int or None
        Threads; None uses every core. Results do not depend on it.
    random_state : int, Generator or None

    Attributes
    ----------
    weights_, means_, covariances_
        Of shape (K,), (K, d) and (K, d, d), whatever the form.
    log_likelihood_ : float
        The total over all rows.
    optima_ : DataFrame
        Every distinct optimum found, the fitted one first.
    n_parameters_, n_iter_, converged_, resolution_, n_empty_rows_
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        resolution: Any = "auto",
        n_init: int | str = "auto",
        tol: float = Problem.tol,
        max_iter: int = Problem.max_iter,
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

    def _problem(self, data: Data) -> Problem:
        if not (isinstance(self.tol, Real) and float(self.tol) >= 0):
            raise InputError(f"tol is {self.tol!r}. Give a number, 0 or more.")
        form = Form.named(self.covariance_type)
        return Problem(
            data.suited_to(form),
            form,
            check_count("n_components", self.n_components),
            self.tol,
            check_count("max_iter", self.max_iter, 0),
            self.accelerate,
            thread_count(self.n_jobs),
        )

    def _given_start(
        self, problem: Problem, values: Array | None, weights: Any, rng: np.random.Generator
    ) -> Array | None:
        parameters = self.weights_init, self.means_init, self.precisions_init
        some = any(given is not None for given in parameters)
        if self.labels_init is not None:
            if some or values is None:
                raise InputError(
                    "labels_init cannot be combined with another start or with Dask data. "
                    "Give labels for data in memory, or give parameters."
                )
            weights = check_weights(weights, len(values))
            return start_from_labels(problem, values, weights, self.labels_init)
        if not some:
            return None
        drawn = RandomStarts(problem, rng).draw(1)[0][0] if self.means_init is None else None
        return start_from_parameters(problem, *parameters, drawn)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, a data frame or a Dask collection. NaN marks a missing cell."""
        rng, values = generator(self.random_state), None
        if is_distributed(X):
            validate_data(self, X._meta, skip_check_array=True)
            self.n_features_in_ = X.shape[1]
            form, k = (
                Form.named(self.covariance_type),
                check_count("n_components", self.n_components),
            )
            size = 2 * sketch_size(form, k, X.shape[1])
            data = prepare_distributed(X, sample_weight, self._names(), self.resolution, size, rng)
        else:
            values = self._values(X, reset=True)
            data = Data.prepare(values, sample_weight, self._names(), self.resolution)
        problem = self._problem(data)
        n_init = None if self.n_init == "auto" else check_count("n_init", self.n_init)
        check_feasible(problem)
        start = self._given_start(problem, values, sample_weight, rng)
        fit = maximise_likelihood(problem, rng, n_init, start)
        for caution in fit.cautions():
            warnings.warn(caution, FitWarning, stacklevel=2)
        return self._adopt(fit)

    def _adopt(self, fit: Fit) -> Self:
        data, n_iter = fit.problem.data, int(fit.optima.summits.n_steps[0])
        return self._restore(fit.columns(), data.scaling, data.names, n_iter, data.n_empty)

    def _restore(
        self, optima: dict[str, Any], scaling: Scaling, names: list[str], n_iter: int, n_empty: int
    ) -> Self:
        """Set every fitted attribute from the table of optima."""
        form, self._optima = Form.named(self.covariance_type), optima
        self.__dict__.pop("optima_", None)
        best = [optima[name][0] for name in ("weights", "means", "covariances")]
        self.weights_, self.means_, self.covariances_ = best
        self.log_likelihood_ = float(optima["log_likelihood"][0])
        self.converged_ = bool(optima["converged"][0])
        self.n_parameters_ = form.n_parameters(*self.means_.shape)
        self.n_iter_, self.n_empty_rows_, self.resolution_ = n_iter, n_empty, scaling.resolution
        self.n_features_in_ = len(names)
        self._predictor = Predictor(scaling.pack(*best)[None], scaling, form.diagonal, names)
        return self

    @cached_property
    def optima_(self) -> "pd.DataFrame":
        check_is_fitted(self)
        return optima_table(self._optima)

    @property
    def precisions_(self) -> Array:
        return np.linalg.inv(self.covariances_)

    def _criterion(self, X: Any, weights: Any, bayesian: bool, classified: bool = False) -> float:
        values = as_blocks(X, self._names()) if is_distributed(X) else self._values(X)
        terms = self.score_samples(X)
        if classified:
            terms = terms + self._per_row("log_certainty", X)
        counts = ~np.isnan(values).all(axis=1)
        if weights is not None:
            counts = counts * np.asarray(check_weights(weights, len(counts)))
        likelihood, total, n_rows = (float(x.sum()) for x in (counts * terms, counts, counts > 0))
        return penalised(likelihood, self.n_parameters_, total, n_rows, bayesian)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """-2 log L + p log n. Lower is better."""
        return self._criterion(X, sample_weight, bayesian=True)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """-2 log L + 2 p. Lower is better."""
        return self._criterion(X, sample_weight, bayesian=False)

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC plus a penalty for rows whose component is in doubt. Lower is better."""
        return self._criterion(X, sample_weight, bayesian=True, classified=True)

    def uncertainty(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        method: str = "information",
        level: float = 0.95,
        n_resamples: int = 200,
    ) -> "pd.DataFrame":
        """Standard errors and intervals for weights, means, sds and correlations.

        `X` is the data that was fitted. `method` is "information" or "bootstrap".
        """
        from .uncertainty import bootstrap_table, information_table

        if method not in ("information", "bootstrap") or not 0 < level < 1:
            raise InputError('method must be "information" or "bootstrap", and level in (0, 1).')
        data = Data.prepare(self._values(X), sample_weight, self._names(), self.resolution_)
        problem = self._problem(data)
        if method == "information":
            return information_table(problem, self._rivals(problem.data.scaling)[0], level)
        count, rng = check_count("n_resamples", n_resamples, 2), generator(self.random_state)
        return bootstrap_table(problem, self._rivals(problem.data.scaling), level, count, rng)

    def _mixtures(self, scaling: Scaling) -> Array:
        """Every optimum, packed."""
        parts = (np.array(self._optima[name]) for name in ("weights", "means", "covariances"))
        return scaling.pack(*parts)

    def _rivals(self, scaling: Scaling) -> Array:
        """The fitted optimum, then the few that a resample might prefer to it."""
        close = self._optima["log_likelihood"] > self.log_likelihood_ - 10
        chosen = close & ~self._optima["spurious"]
        chosen[0] = True
        return self._mixtures(scaling)[chosen][:4]
