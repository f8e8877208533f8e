"""`compare`: one table, fitted both ways."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...em.core.context import Context, Progress
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.threads import single_threaded_blas
from ...em.core.wording import counted
from ...em.mixture.specification import Specification
from ...models.estimators.posterior import Sampling
from ...models.posterior.prior import Prior
from ..checks.both_fits import BothFits, fit_beside, fit_both_ways
from ..checks.suite import run_checks
from ..checks.verdict import findings_for
from ..core.options import Modelling, Options
from ..input.dataset import Dataset, make_dataset
from ..input.screening import screened
from ..selection.choice import choose_model
from .assembly import add_findings_on_data, add_selection, assemble
from .comparison import Comparison
from .deciding import decide

if TYPE_CHECKING:
    from ...models.estimators.given import Given


def _compared(fits: BothFits, dataset: Dataset, options: Options, context: Context) -> Comparison:
    checks = run_checks(fits, dataset, options.prior, context)
    result = assemble(dataset, options, fits.fit, fits.posterior, checks.all())
    result.findings = findings_for(fits, checks)
    add_findings_on_data(result, fits.optima)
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
    if options.modelling.plain() != Modelling().plain() or dataset.limits is not None:
        raise InputError(
            "A model or a trace of your own is taken as a plain Gaussian mixture of the values as "
            "they stand, with no t components, noise, transform, limits, codes or sampling weights."
        )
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
    is_chosen = isinstance(n_components, str)
    if is_chosen and n_components != "auto":
        raise InputError(f'n_components is {n_components!r}. Give a whole number, or "auto".')
    k, form = 1 if isinstance(n_components, str) else n_components, covariance_type or "full"
    Specification.of(k, form, len(dataset.names)).for_posterior()  # refused before any long work
    dataset, context = screened(dataset, options.modelling), options.context(progress)
    context.report("trying other models")
    forms = None if is_chosen and covariance_type is None else [form]
    decided, selection = decide(dataset, options, forms, None if is_chosen else k), None
    if is_chosen:
        selection = choose_model(
            decided.data,
            options.context(progress),
            covariance_types=forms,
            prior=options.prior,
            parts=decided.parts,
        )
        k, form = selection.best_shared()
    spec = decided.specification(k, form).for_posterior()
    with single_threaded_blas():
        optima = None if selection is None else selection.finished.get(spec)
        fits = fit_both_ways(decided.data, spec, options, sampling, context, optima)
        result = _compared(fits, dataset, options, context)
    result.findings += decided.findings
    if selection is not None:
        add_selection(result, selection, position=len(result.findings))
    elif decided.choice.bic_saved or result.tables["fit_checks"]["flagged"].any():
        result.findings += decided.better_model(k)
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
    family: str = "auto",
    nu: Any = None,
    noise: bool | str = "auto",
    transform: Any = "auto",
    limits: Any = "auto",
    na: Any = "auto",
    weights_are: str = "auto",
    plain: bool = False,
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
    family, nu, noise, transform, limits : optional
        As in `EMMixture`, but "auto" by default. Gross values, scatter and piles at a limit are
        always dealt with. Heavy tails and transforms are chosen only if K is.
    na : "auto", None, numbers or a mapping by column, default "auto"
        The codes, such as -999, that mark a missing cell.
    weights_are : {"auto", "counts", "sampling"}, default "auto"
        What `sample_weight` means.
    plain : bool, default False
        Turns off all of those that are "auto", for plain Gaussians of the values as given.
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
    modelling = Modelling(family, nu, noise, transform, limits, na, weights_are)
    modelling = modelling.plain() if plain else modelling
    options = Options(resolution, prior, n_jobs, random_state, named, modelling)
    sampling = Sampling(sampler, draws, chains, budget)
    asked = dataset, n_components, covariance_type, options, sampling
    if model is None and trace is None:
        return compare_dataset(*asked, progress)
    from ...models.estimators.given import Given
    from ..storage.traces import read_trace

    trace = read_trace(trace) if isinstance(trace, str | PathLike) else trace
    return compare_given(*asked, Given(model, trace, variables), progress)
