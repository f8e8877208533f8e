"""`select`: how many components, and of what form?"""

from collections.abc import Iterable, Sequence
from typing import Any

from ...em.core.context import Progress
from ...em.mixture.specification import arguments_for
from ...models.posterior.prior import Prior
from ..core.finding import Finding
from ..core.options import Modelling, Options, is_auto
from ..input.dataset import Dataset, make_dataset
from ..input.screening import screened
from ..selection.choice import Selection, choose_model, sizes_to_try
from .deciding import Decided, decide


def select(
    X: Any,
    n_components: int | Iterable[int] | None = None,
    *,
    covariance_types: Sequence[str] | None = None,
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
    n_init: int | str = "auto",
    bayes: bool | str = "auto",
    ratio_tests: int = 0,
    prior: Prior | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Selection:
    """Choose the number of components and the covariance form: the lowest BIC among proper fits.

    Parameters
    ----------
    X : array, or pandas or polars frame, of shape (n_rows, n_columns)
        Of a frame, every column that looks like a measurement is used. NaN marks a missing cell.
    n_components : int or iterable of int, optional
        The largest K to try, or each K. By default 1 to 9, widened while the best is near the edge.
    covariance_types : list of str, optional
        The forms to try. By default all 14.
    columns : list of str, optional
        The columns to fit.
    sample_weight : str or array of shape (n_rows,), optional
        How many times each row counts, or the name of that column.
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
    n_init : "auto" or int, default "auto"
        The starts for each model, as in `EMMixture`.
    bayes : bool or "auto", default "auto"
        Whether to add the evidence, the posterior of K and PSIS-LOO. "auto" does if it is quick.
    ratio_tests : int, default 0
        The number of resamples for bootstrap likelihood-ratio tests; 0 for no tests.
    prior : Prior, optional
        For the evidence and PSIS-LOO. By default a weak prior set from the columns' ranges.
    n_jobs : int, optional
        Threads; by default every core. Results do not depend on it.
    random_state : int or numpy.random.Generator, default 0
        The same seed gives the same result.

    Returns
    -------
    selection : Selection
        It has `table`, `n_components`, `covariance_type`, `bayes`, `tests` and `votes()`, and
        unpacks as `table, n_components`.

    References
    ----------
    .. [1] Fraley and Raftery (2002). Model-based clustering, discriminant analysis, and density
       estimation. Journal of the American Statistical Association 97, 611-631.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mixlens.analysis import select
    >>> chosen = select(load_iris().data, 3, covariance_types=["full"], bayes=False)
    >>> chosen.n_components, chosen.votes()
    (2, {'BIC': 2, 'ICL': 2})
    """
    modelling = Modelling(family, nu, noise, transform, limits, na, weights_are)
    modelling = modelling.plain() if plain else modelling
    options = Options(resolution, prior, n_jobs, random_state, modelling=modelling)
    dataset = screened(make_dataset(X, columns, None, sample_weight), modelling)
    care = n_init, bayes, ratio_tests
    chosen, decided = select_for(dataset, options, n_components, covariance_types, *care)
    if decided.parts.noise and is_auto(modelling.noise):
        text = "A uniform component was added, for rows that belong to no group."
        chosen.findings.append(Finding(text, "noise", "fit"))
    return chosen


def select_for(
    dataset: Dataset,
    options: Options,
    n_components: int | Iterable[int] | None,
    forms: Sequence[str] | None,
    n_init: int | str,
    bayes: bool | str,
    ratio_tests: int,
    progress: Progress | None = None,
) -> tuple[Selection, Decided]:
    """For a screened dataset."""
    sizes = sizes_to_try(n_components)
    forms = [forms] if isinstance(forms, str) else None if forms is None else list(forms)
    decided = decide(dataset, options, forms, largest=sizes[-1] if sizes else None)
    care = n_init, bayes, ratio_tests, options.prior
    chosen = choose_model(
        decided.data, options.context(progress), sizes, forms, *care, decided.parts
    )
    spec = decided.specification(chosen.n_components, chosen.covariance_type)
    chosen.model = arguments_for(spec, decided.data.scaling, dataset.names)
    chosen.findings = [*dataset.findings, *decided.findings]
    return chosen, decided
