"""What both estimators share: scikit-learn's conventions, input checks and prediction."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .data import check_weights
from .distributed import is_distributed, map_rows
from .errors import InputError
from .fit import check_count, generator
from .jit import Array
from .predictor import Predictor
from .threads import thread_count


def refuse_text(table: Any) -> None:
    for name, kind in getattr(getattr(table, "dtypes", None), "items", list)():
        if kind.kind in "biuf":
            continue
        try:
            if kind.kind in "mM":
                raise TypeError(kind)
            table[name].astype(float)
        except (TypeError, ValueError):
            raise InputError(
                f"Column {name!r} holds text or dates, not numbers. Leave it out, or convert it."
            ) from None


class Mixture(DensityMixin, BaseEstimator):
    n_jobs: int | None
    random_state: Any
    _predictor: Predictor

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def _values(self, X: Any, *, reset: bool = False) -> Array:
        if not reset:
            check_is_fitted(self)
        refuse_text(X)
        return validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite=False,
            ensure_min_samples=1 + reset,
        )  # fmt: skip

    def _set_names(self, names: list[str]) -> None:
        """For a fit that did not come through `fit`, so that frames are checked all the same."""
        self.feature_names_in_ = np.array(names, dtype=object)

    def _names(self) -> list[str]:
        unnamed = [f"x{j}" for j in range(self.n_features_in_)]
        return [str(name) for name in getattr(self, "feature_names_in_", unnamed)]

    def _per_row(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        if is_distributed(X):
            return map_rows(getattr(replace(self._predictor, threads=1), method), X, self._names())
        predictor = replace(self._predictor, threads=thread_count(self.n_jobs))
        return getattr(predictor, method)(self._values(X))

    def predict(self, X: Any) -> Array:
        """Each row's most probable component."""
        return self._per_row("labels", X)

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of belonging to each component."""
        return self._per_row("membership", X)

    def score_samples(self, X: Any) -> Array:
        """The log density of each row's observed cells."""
        return self._per_row("log_density", X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        density = self.score_samples(X)
        if sample_weight is None:
            return float(density.mean())
        return float(np.average(density, weights=check_weights(sample_weight, len(density))))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight=sample_weight).predict(X)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """New rows, and the component that each came from."""
        check_is_fitted(self)
        count = check_count("n_samples", n_samples)
        return self._predictor.sample(count, generator(self.random_state))
