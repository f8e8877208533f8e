"""`compare`: one table, fitted both ways."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...em.core.context import Context, Progress
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.threads import single_threaded_blas
from ...em.core.wording import counted
from ...em.data.observations import Observations
from ...em.mixture.specification import Specification
from ...models.estimators.posterior import Sampling
from ...models.posterior.prior import Prior
from ..checks.both_fits import BothFits, fit_beside, fit_both_ways
from ..checks.suite import run_checks
from ..checks.verdict import findings_for
from ..core.options import Options
from ..input.dataset import Dataset, make_dataset
from ..selection.choice import Selection, choose_model
from .assembly import add_selection, assemble
from .comparison import Comparison

if TYPE_CHECKING:
    from ...models.estimators.given import Given


def _decide_model(
    data: Observations,
    n_components: int | str,
    covariance_type: str | None,
    options: Options,
    progress: Progress | None,
) -> tuple[Specification, Selection | None]:
    def specify(n_components: int, form: str | None) -> Specification:
        return Specification.of(n_components, form or "full", data.n_columns).for_posterior()

    if not isinstance(n_components, str):
        return specify(n_components, covariance_type), None
    if n_components != "auto":
        raise InputError(f'n_components is {n_components!r}. Give a whole number, or "auto".')
    specify(1, covariance_type)  # a form that the posterior lacks is refused before the search
    forms = None if covariance_type is None else [covariance_type]
    selection = choose_model(
        data, options.context(progress), covariance_types=forms, prior=options.prior
    )
    return specify(*selection.best_shared()), selection


def _compared(fits: BothFits, dataset: Dataset, options: Options, context: Context) -> Comparison:
    checks = run_checks(fits, dataset, options.prior, context)
    result = assemble(dataset, options, fits.fit, fits.posterior, checks.all())
    result.findings = findings_for(fits, checks)
    return result


def compare_given(
    dataset: Dataset,
    n_components: int | str,
    covariance_type: str | None,
    options: Options,
    sampling: Sampling,
    given: Given,
    progress: Progress | None = None,
) -> Comparison:
    """The user's own model, or its draws, decide K and the form."""
    from ...models.estimators.given import posterior_from

    if options.prior is not None:
        raise InputError("A model or a trace has its own prior. Leave out prior=.")
    data, context = dataset.prepared(options.resolution), options.context(progress)
    with single_threaded_blas():
        posterior, notes = posterior_from(given, data, sampling, options.context(progress))
        spec = posterior.target.spec
        same_form = covariance_type is None or data.n_columns == 1
        same_form = same_form or Form.named(str(covariance_type)) == spec.form
        if n_components not in ("auto", spec.n_components) or not same_form:
            raise InputError(
                f"Your {posterior.sampling.sampler} has {counted(spec.n_components, 'component')} "
                f"with {spec.form.name} covariances. Do not give K or the form as well."
            )
        result = _compared(fit_beside(posterior, context), dataset, options, context)
    result.notes[:0] = notes
    return result


def compare_dataset(
    dataset: Dataset,
    n_components: int | str,
    covariance_type: str | None,
    options: Options,
    sampling: Sampling,
    progress: Progress | None = None,
) -> Comparison:
    data, context = dataset.prepared(options.resolution), options.context(progress)
    spec, selection = _decide_model(data, n_components, covariance_type, options, progress)
    with single_threaded_blas():
        optima = None if selection is None else selection.finished.get(spec)
        fits = fit_both_ways(data, spec, options, sampling, context, optima)
        result = _compared(fits, dataset, options, context)
    if selection is not None:
        add_selection(result, selection, position=len(result.findings))
    return result


def compare(
    X: Any,
    n_components: int | str = "auto",
    truth: Any = None,
    *,
    covariance_type: str | None = None,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    resolution: Any = "auto",
    prior: Prior | None = None,
    model: Any = None,
    trace: Any = None,
    variables: Sequence[str] | None = None,
    sampler: str = Sampling.sampler,
    draws: int = Sampling.draws,
    chains: int = Sampling.chains,
    budget: float = Sampling.budget,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Fit a mixture by EM and by MCMC, and explain where they differ.

    Parameters
    ----------
    X : array, or pandas or polars frame, of shape (n_rows, n_columns)
        Of a frame, every column that looks like a measurement is used. NaN marks a missing cell.
    n_components : int or "auto", default "auto"
        The number of components. "auto" chooses it as `select` does.
    truth : str or array of shape (n_rows,), optional
        Known classes, or the name of their column. They are only ever used to score the fits.
    covariance_type : {"full", "tied", "diag", "spherical"}, optional
        By default "full", or chosen along with the number of components.
    columns : list of str, optional
        The columns to fit.
    sample_weight : str or array of shape (n_rows,), optional
        How many times each row counts, or the name of that column. Whole numbers.
    resolution : "auto", float or array of shape (n_columns,), default "auto"
        The step to which values were recorded; 0 means exact.
    prior : Prior, optional
        By default a weak prior that is set from the columns' ranges.
    model : pymc.Model, optional
        A model of your own for the same rows, which holds an `MvNormalMixture`. It is sampled by
        `sample_mixture`, unless you give its trace too. It decides K and the form.
    trace : xarray.DataTree or path, optional
        Draws of a Gaussian mixture for the same rows, from any sampler, or their NetCDF file.
    variables : three strings, optional
        The trace's weights, means and scales, if they are not recognised. "chol_*" stands for
        chol_0, chol_1 and so on.
    sampler : {"auto", "nuts"}, default "auto"
        As in `BayesianMixture`.
    draws : int, default 1000
        How many draws are kept from each chain.
    chains : int, default 4
        How many chains.
    budget : float, default 60
        The work after which the sampler gives up, in nominal seconds of one core.
    n_jobs : int, optional
        Threads; by default every core. Results do not depend on it.
    random_state : int or numpy.random.Generator, default 0
        The same seed gives the same result.
    progress : callable, optional
        It is called with the name of each stage, and the share of that stage that is done.

    Returns
    -------
    result : Comparison

    See Also
    --------
    select : The choice of the number of components, alone.
    load : Read a saved result.

    References
    ----------
    .. [1] Fruehwirth-Schnatter (2006). Finite Mixture and Markov Switching Models. Springer.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.analysis import compare
    >>> iris = load_iris()
    >>> result = compare(iris.data[:, 2:], 3, truth=iris.target)
    >>> result.findings[0].kind
    'rival_optima'
    >>> result.optima["matched"][:3].tolist()
    [121.0, 133.0, 147.0]
    """
    dataset = make_dataset(X, columns, truth, sample_weight)
    named = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
    options = Options(resolution, prior, n_jobs, random_state, named)
    sampling = Sampling(sampler, draws, chains, budget)
    asked = dataset, n_components, covariance_type, options, sampling
    if model is None and trace is None:
        return compare_dataset(*asked, progress)
    from ...models.estimators.given import Given
    from ..storage.traces import read_trace

    trace = read_trace(trace) if isinstance(trace, str | PathLike) else trace
    return compare_given(*asked, Given(model, trace, variables), progress)
