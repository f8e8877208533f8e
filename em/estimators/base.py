"""What both estimators share: scikit-learn's conventions, input checks and prediction."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import Array
from ..core.errors import FitWarning, InputError
from ..core.threads import thread_count
from ..core.validation import (
    as_row_weights,
    check_count,
    check_random_state,
    check_some_weight,
    default_names,
    numeric_table,
)
from ..data.dask_blocks import is_distributed, lazy_blocks, map_blocks, map_rows
from ..data.observations import Observations
from ..data.oddities import cautions
from ..data.recording import Recording
from ..mixture.parameters import Parameters
from ..mixture.predictor import Predictor
from ..mixture.shown import shown
from ..mixture.specification import Parts


class Totals(NamedTuple):
    """Weighted sums over rows. An empty row has log density 0, and counts only in `any_weight`."""

    log_density: float
    log_certainty: float  # 0 unless it was asked for
    any_weight: float
    total_weight: float
    n_rows: float
    squared_weight: float
    n_fractional: float  # of the weights


def _totals(values: Array, given_weights: Any, predictor: Predictor, certainty: bool) -> Totals:
    row_weights = as_row_weights(1.0 if given_weights is None else given_weights, len(values))
    counts = row_weights
    if np.isnan(values.sum()):
        counts = np.where(np.isnan(values).all(axis=1), 0.0, row_weights)
    return Totals(
        log_density=(counts * predictor.log_density(values)).sum(),
        log_certainty=(counts * predictor.log_certainty(values)).sum() if certainty else 0.0,
        any_weight=row_weights.sum(),
        total_weight=counts.sum(),
        n_rows=float(np.count_nonzero(counts)),
        squared_weight=float(counts @ counts),
        n_fractional=float((counts != np.rint(counts)).sum()),
    )


class Mixture(DensityMixin, BaseEstimator):
    """A subclass fits, and then calls `_show`."""

    resolution: Any
    family: str
    nu: Any
    noise: bool
    limits: Any
    weights_are: str
    n_jobs: int | None
    random_state: Any
    weights_: Array
    means_: Array
    covariances_: Array
    resolution_: Array
    n_features_in_: int
    n_empty_rows_: int
    _predictor: Predictor

    @property
    def transform(self) -> Any:
        """The setting. Where it is None it is hidden, or scikit-learn would see a transformer."""
        if (setting := vars(self)["transform"]) is None:
            raise AttributeError("transform")
        return setting

    @transform.setter
    def transform(self, setting: Any) -> None:
        self.__dict__["transform"] = setting

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name.

        Parameters
        ----------
        deep : bool, default True
            Unused, since no setting is an estimator.

        Returns
        -------
        settings : dict

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> EMMixture(3).get_params()["n_components"]
        3
        """
        return {name: getattr(self, name, None) for name in self._get_param_names()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def _show(self, estimate: Parameters, predictor: Predictor, n_empty_rows: int) -> None:
        """Set the fitted attributes that both estimators have."""
        scaling = predictor.scaling
        self.weights_, self.means_, self.covariances_ = shown(estimate, scaling)
        _, self.transformed_means_, self.transformed_covariances_ = estimate.in_user_units(scaling)
        self.nu_, self.noise_weight_ = estimate.nu, float(estimate.noise_weight)
        self.powers_ = (
            np.ones(len(predictor.names)) if scaling.transform is None else scaling.transform.powers
        )
        self.resolution_, self.n_empty_rows_ = predictor.scaling.resolution, n_empty_rows
        self.n_features_in_, self._predictor = len(predictor.names), predictor

    @property
    def _recording(self) -> Recording:
        return Recording(self.resolution, vars(self)["transform"], self.limits, self.weights_are)

    def _parts(self, data: Observations) -> Parts:
        return Parts.of(self.family, self.nu, self.noise, data)

    def _warn_of_oddities(self, data: Observations) -> None:
        """The model is fitted as it was given, even if some cells plainly break it."""
        data = data.held.with_extreme_rows()
        values = data.values if data.recorded is None else data.recorded
        values = np.where(data.scaling.is_censored(data.values), np.nan, values)
        rows = np.arange(data.n_held) if data.origins is None else data.origins
        counts = None if data.sampling_weights else data.row_weights
        robust = self.noise or self.family == "t" or data.recorded is not None
        for caution in cautions(values, counts, rows, data.names, robust):
            warnings.warn(caution, FitWarning, stacklevel=3)

    def _expect_names(self, names: Sequence[str] | None) -> Self:
        """For a fit that did not come through `fit`, so that frames are checked all the same."""
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _values_to_fit(self, X: Any) -> Array:
        return validate_data(
            self, numeric_table(X), dtype=np.float64, ensure_all_finite=False, ensure_min_samples=2
        )

    def _new_values(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(
            self, numeric_table(X), reset=False, dtype=np.float64, ensure_all_finite=False
        )

    def _column_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return [str(name) for name in self.feature_names_in_]
        return default_names(self.n_features_in_)

    def _names_in(self, dask_table: Any) -> list[str]:
        """Columns go by position only if the fit, or the new data, has no names."""
        names = self._column_names()
        if hasattr(self, "feature_names_in_") and hasattr(dask_table, "columns"):
            lacking = [name for name in names if name not in dask_table.columns]
            if lacking:
                raise InputError(
                    f"The Dask data have no column {lacking[0]!r}. Give the columns that were "
                    f"fitted: {', '.join(names)}."
                )
        return names

    def _threaded_predictor(self) -> Predictor:
        return self._predictor.with_threads(thread_count(self.n_jobs))

    def _for_each_row(self, method: Callable[[Predictor, Array], Array], X: Any) -> Any:
        check_is_fitted(self)
        if is_distributed(X):
            return map_rows(partial(method, self._predictor), X, self._names_in(X))
        return method(self._threaded_predictor(), self._new_values(X))

    def _totals(self, X: Any, sample_weight: Any, certainty: bool = False) -> Totals:
        check_is_fitted(self)
        if is_distributed(X):
            blocks = lazy_blocks(X, sample_weight, self._names_in(X))
            totals = Totals(
                *np.sum(map_blocks(_totals, blocks, self._predictor, certainty), axis=0)
            )
        else:
            values = self._new_values(X)
            totals = _totals(values, sample_weight, self._threaded_predictor(), certainty)
        check_some_weight(totals.any_weight)
        return totals

    def predict(self, X: Any) -> Array:
        """Each row's most probable component.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell. A Dask collection gives a lazy result.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            Components are numbered from 0, and noise is -1.

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X = [[1.0], [1.2], [0.9], [1.4], [9.0], [9.3], [8.8], [9.5]]
        >>> EMMixture(2, random_state=0).fit(X).predict([[1.1], [9.1]])
        array([0, 1])
        """
        return self._for_each_row(Predictor.labels, X)

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of belonging to each component.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell. A Dask collection gives a lazy result.

        Returns
        -------
        membership : ndarray of shape (n_rows, n_components)
            A row with no values gets the components' weights. Noise has one more column, the last.

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X = [[1.0], [1.2], [0.9], [1.4], [9.0], [9.3], [8.8], [9.5]]
        >>> EMMixture(2, random_state=0).fit(X).predict_proba([[1.1]]).round(2)
        array([[1., 0.]])
        """
        return self._for_each_row(Predictor.membership, X)

    def score_samples(self, X: Any) -> Array:
        """The log density of each row's observed cells.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell. A Dask collection gives a lazy result.

        Returns
        -------
        log_density : ndarray of shape (n_rows,)

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X = [[-1.0], [1.0], [-1.0], [1.0]]
        >>> EMMixture(1, resolution=0).fit(X).score_samples([[0.0]]).round(3)
        array([-0.919])
        """
        return self._for_each_row(Predictor.log_density, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows.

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
        score : float
            Higher is better.

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X = [[-1.0], [1.0], [-1.0], [1.0]]
        >>> round(EMMixture(1, resolution=0).fit(X).score(X), 3)
        -1.419
        """
        totals = self._totals(X, sample_weight)
        return float(totals.log_density / totals.any_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's most probable component.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            NaN marks a missing cell.
        y : None
            Ignored; scikit-learn passes it.
        sample_weight : array of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        labels : ndarray of shape (n_rows,)

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X = [[1.0], [1.2], [0.9], [1.4], [9.0], [9.3], [8.8], [9.5]]
        >>> EMMixture(2, random_state=0).fit_predict(X)
        array([0, 0, 0, 0, 1, 1, 1, 1])
        """
        return self.fit(X, y, sample_weight=sample_weight).predict(X)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Simulate new rows from the fit.

        Parameters
        ----------
        n_samples : int, default 1
            How many rows.

        Returns
        -------
        X : ndarray of shape (n_samples, n_columns)
        labels : ndarray of shape (n_samples,)
            The component that each row came from.

        Examples
        --------
        >>> from mixlens.em import EMMixture
        >>> X, labels = EMMixture(1, random_state=0).fit([[1.0], [2.5], [4.5]]).sample(5)
        >>> X.shape
        (5, 1)
        """
        check_is_fitted(self)
        n_rows = check_count("n_samples", n_samples)
        return self._predictor.sample(n_rows, check_random_state(self.random_state))
