"""Comparison: a result, and the ways to look at it. Drawing and saving load only when used."""

import warnings
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.errors import FitWarning
from ..checks.memberships import row_table
from ..core.settings import SETTINGS
from ..input.dataset import new_rows
from ..plots.catalogue import available
from ..results.as_text import as_text
from ..results.result import Result
from ..results.summary import summarise
from ..storage.output_folder import write_result

if TYPE_CHECKING:
    from ...em.estimators.em_mixture import EMMixture
    from ...models.estimators.bayesian_mixture import BayesianMixture


class Comparison(Result):
    """One mixture fitted both ways, with what was found. `compare` and `load` return one.

    Attributes
    ----------
    findings : list of Finding
        Plain sentences, the most important first.
    notes : list of str
        Where a step was skipped, or saw only part of the data.
    em : EMMixture
    bayes : BayesianMixture or None
        Its components are in the order of `em`'s. It is None in a result that was saved by
        `mixlens em` or `mixlens select`.
    table : pandas.DataFrame
        One line for each parameter, under both fits.
    optima : pandas.DataFrame
        One line for each optimum of the likelihood, with its share of the posterior.
    rows : pandas.DataFrame
        One line for each input row, in order.
    tables : dict of pandas.DataFrame
        Every table, under the name of its CSV file.
    figures : list of str
        The names that `plot` accepts.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.analysis import compare
    >>> result = compare(load_iris().data[:, 2:], 3)
    >>> result.optima["log_likelihood"][:3].round(3).tolist()
    [-134.136, -134.377, -135.311]
    """

    def _shared_settings(self) -> dict[str, Any]:
        options = self.options
        return {
            "feature_names": self.fit.names if options.named else None,
            "resolution": options.resolution,
            "weights_are": "sampling" if self.dataset.sampling_weights else "auto",
            "n_jobs": options.n_jobs,
            "random_state": options.random_state,
        }

    @cached_property
    def em(self) -> EMMixture:
        """The maximum-likelihood fit, as an estimator."""
        from ...em.estimators.em_mixture import em_mixture_of

        return em_mixture_of(self.fit, **self._shared_settings())

    @cached_property
    def bayes(self) -> BayesianMixture | None:
        """The posterior, as an estimator."""
        from ...models.estimators.bayesian_mixture import bayesian_mixture_of

        if self.posterior is None:
            return None
        return bayesian_mixture_of(
            self.posterior, prior=self.options.prior, **self._shared_settings()
        )

    @property
    def figures(self) -> list[str]:
        """The names that `plot` accepts for this result."""
        return available(self)

    def plot(self, name: str = "fit") -> Any:
        """Draw one figure of the report.

        Parameters
        ----------
        name : str, default "fit"
            One of `figures`.

        Returns
        -------
        figure : matplotlib.figure.Figure or arviz.PlotCollection
            Either has a `savefig` method.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> compare(load_iris().data[:, 2:], 2).plot("landscape").savefig("landscape.png")
        """
        from ..plots.draw import draw

        return draw(self, name)

    def predict(self, X: Any) -> pd.DataFrame:
        """Both fits' memberships for new rows.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            A frame's columns are matched by name, and its IDs are kept.

        Returns
        -------
        rows : pandas.DataFrame
            One line for each row, with the columns of `rows`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> result = compare(load_iris().data[:, 2:], 2)
        >>> result.predict([[1.4, 0.2], [5.0, 1.8]])["em_component"].tolist()
        [0, 1]
        """
        dataset = new_rows(X, self.dataset)
        self._warn_of_other_units(dataset.values)
        posterior = None if self.posterior is None else self.posterior.predictor
        return row_table(dataset, self.fit.predictor, posterior, self.dataset.n_effective)

    def _warn_of_other_units(self, values: Array) -> None:
        low, high = np.fmin.reduce(self.dataset.values), np.fmax.reduce(self.dataset.values)
        nearest = np.fmin.reduce(np.fmax(low - values, values - high), initial=np.inf)
        for name, gap in zip(self.dataset.names, nearest / (high - low + 1e-300), strict=True):
            if SETTINGS.columns.other_units_gap < gap < np.inf:
                message = f"Every new {name!r} lies far outside the fitted values. Check its units."
                warnings.warn(message, FitWarning, stacklevel=3)

    def summary(self) -> dict[str, Any]:
        """The headline numbers, as `--json` prints them.

        Returns
        -------
        summary : dict

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> compare(load_iris().data[:, 2:], 2).summary()["bayes"]["converged"]
        True
        """
        return summarise(self)

    def save(self, path: str | PathLike) -> None:
        """Write the whole result, data included, as one NetCDF file that `load` and ArviZ open.

        Parameters
        ----------
        path : str or path
            An existing file is replaced only if it is a mixlens result.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> compare(load_iris().data[:, 2:], 2).save("result.nc")
        """
        from ..storage.netcdf import save

        save(self, path)

    def to_html(self, path: str | PathLike | None = None) -> str:
        """The report, as one self-contained page.

        Parameters
        ----------
        path : str or path, optional
            Where to write it. An existing file is replaced only if it is a mixlens report.

        Returns
        -------
        html : str

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> html = compare(load_iris().data[:, 2:], 2).to_html("report.html")
        """
        from ..report.outline import page_for, write_page

        html = page_for(self).html()
        if path is not None:
            write_page(html, path)
        return html

    def write(self, folder: str | PathLike) -> None:
        """Write what `--out` does: the report, the saved result, the tables and the figures.

        Parameters
        ----------
        folder : str or path
            It is created if need be. Files that mixlens did not write are never replaced.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mixlens.analysis import compare
        >>> compare(load_iris().data[:, 2:], 2).write("petals")
        """
        write_result(self, folder)

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        from ..report.outline import compact_view

        return compact_view(self)


def load(path: str | PathLike) -> Comparison:
    """Read a saved result. Nothing is refitted.

    Parameters
    ----------
    path : str or path
        A file that `Comparison.save` wrote, or an output folder that holds a result.nc.

    Returns
    -------
    result : Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.analysis import compare, load
    >>> compare(load_iris().data[:, 2:], 2).save("result.nc")
    >>> load("result.nc").em.means_.shape
    (2, 2)
    """
    from ..storage.netcdf import read_result

    return Comparison(**vars(read_result(path)))
