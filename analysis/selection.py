"""How many components? BIC and ICL over K and the forms, with Bayesian second opinions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..em.climb import Problem
from ..em.data import Data
from ..em.errors import InputError
from ..em.feasibility import check_size, dependent_or_constant, obstacle
from ..em.fit import Fit, check_count, generator, maximise_likelihood
from ..em.forms import ALIASES, FORM_NAMES, Form
from ..em.jit import Array
from ..em.predictor import Predictor
from ..em.starts import grown
from ..em.threads import single_threaded_blas, spread, thread_count
from ..models.sampler import Progress
from .dataset import Dataset, make_dataset

SHARED_FORMS = tuple(ALIASES.values())
_FAMILIAR = {code: rank for rank, code in enumerate(SHARED_FORMS)}
_FIRST_RANGE, _WIDEST_RANGE = 9, 30
_SHORTLIST = 10.0  # cells this close to the best BIC are searched as hard as a single fit is


@dataclass
class Selection:
    """Unpacks as `table, n_components`.

    Attributes
    ----------
    table : every K and form, best first
    n_components, covariance_type : the lowest BIC among proper fits
    bayes : evidence, the posterior of K and PSIS-LOO, for one form
    tests : bootstrap likelihood-ratio tests, if they were asked for
    """

    table: pd.DataFrame
    n_components: int
    covariance_type: str
    bayes: pd.DataFrame = field(default_factory=pd.DataFrame)
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)

    def __iter__(self) -> Any:
        return iter((self.table, self.n_components))

    def best_shared(self) -> tuple[int, str]:
        """The best K and form among those that both fits have."""
        shared = self.table[self.table["form"].isin(SHARED_FORMS) & self.table["proper"]]
        if shared.empty:
            return self.n_components, "full"
        return int(shared["n_components"].iloc[0]), Form.named(shared["form"].iloc[0]).name

    def votes(self) -> dict[str, int]:
        """The K that each criterion prefers."""
        proper = self.table[self.table["proper"] >= self.table["proper"].iloc[0]]
        votes = {"BIC": self.n_components, "ICL": proper["n_components"][proper["icl"].idxmin()]}
        if len(bayes := self.bayes):
            votes["the evidence"] = bayes["n_components"][bayes["log_evidence"].idxmax()]
            close = bayes["loo_difference"] >= -2 * bayes["loo_difference_se"]
            votes["PSIS-LOO"] = bayes["n_components"][close].min()
        if len(tests := self.tests):
            last = tests.iloc[-1]
            votes["the likelihood-ratio test"] = last["n_components"] + (last["p_value"] <= 0.05)
        return {name: int(k) for name, k in votes.items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {"selection": self.table, "evidence": self.bayes, "ratio_tests": self.tests}
        return {name: table for name, table in found.items() if len(table)}


def fit_cell(
    data: Data,
    form: Form,
    k: int,
    seed: Any,
    n_init: int | None,
    effort: float,
    smaller: Array | None = None,
) -> Fit:
    """`smaller` is the fit with one component fewer, from which more starts are grown."""
    # BIC is wanted to a small fraction of a unit, far coarser than a final fit.
    tol = min(2e-3 * data.unit / data.total, 1e-6)
    problem = Problem(data.suited_to(form), form, k, tol=tol, max_iter=1000)
    hints = None if smaller is None or n_init else grown(smaller)
    return maximise_likelihood(problem, np.random.default_rng(seed), n_init, None, effort, hints)


def score_cell(
    data: Data,
    form: Form,
    k: int,
    seed: Any,
    n_init: int | None = None,
    effort: float = 0.25,
    smaller: Array | None = None,
) -> dict[str, Any]:
    record = {"n_components": k, "form": form.code, "n_parameters": form.n_parameters(k, data.d)}
    try:
        check_size(data, k)
        if reason := obstacle(data, form, k):
            raise InputError(reason)
        fit = fit_cell(data, form, k, seed, n_init, effort, smaller)
    except InputError as error:
        blank = dict.fromkeys(("log_likelihood", "bic", "icl"), np.nan)
        return {**record, **blank, "proper": False, "note": str(error), "mixture": None}
    likelihood = float(fit.log_likelihoods[0])
    bic = fit.bic
    predictor = Predictor(fit.best[None], fit.problem.data.scaling, form.diagonal, data.names)
    icl = bic - 2 * data.counts @ predictor.log_certainty(data.values) / data.unit
    proper = k == 1 or not fit.optima.spurious[0]
    record |= {"log_likelihood": likelihood, "bic": bic, "icl": icl, "proper": proper}
    return {**record, "note": "" if proper else fit.flaw(), "mixture": fit.best}


def _ranked(records: Iterable[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(records)).drop(columns="mixture")
    # Forms that coincide, as they do at K = 1, are listed with the familiar ones first.
    keys = table.assign(bic=table["bic"].round(2), rare=table["form"].map(_FAMILIAR))
    order = keys.sort_values(["proper", "bic", "rare"], ascending=[False, True, True]).index
    table = table.loc[order].reset_index(drop=True)
    table.insert(5, "bic_difference", table["bic"] - table["bic"].iloc[0])
    return table


def _bic_table(
    data: Data,
    counts: list[int] | None,
    forms: list[Form],
    n_init: int | None,
    seed: int,
    threads: int,
    progress: Progress | None,
) -> pd.DataFrame:
    records: dict[tuple[int, str], dict[str, Any]] = {}

    def run(cells: list[tuple[int, Form]], effort: float) -> None:
        jobs = [
            (
                data,
                form,
                k,
                [seed, k, *form],
                n_init,
                effort,
                records.get((k - 1, form.code), {}).get("mixture"),
            )
            for k, form in cells
        ]
        for record in spread(score_cell, jobs, threads):
            known = records.setdefault((record["n_components"], record["form"]), record)
            if (record["proper"], -record["bic"]) > (known["proper"], -known["bic"]):
                known.update(record)

    pending = list(counts or range(1, _FIRST_RANGE + 1))
    for done, k in enumerate(pending, 1):
        run([(k, form) for form in forms], min(3.5 / len(forms), 1.0))
        if progress:
            progress("choosing the number of components", done / len(pending))
        if counts is None and done == len(pending) and k < _WIDEST_RANGE:
            near_edge = _ranked(records.values())["n_components"][0] >= k - 1
            pending += [k + 1] if near_edge else []
    table = _ranked(records.values())
    if n_init is None:
        close = table[table["proper"] & (table["bic_difference"] < _SHORTLIST)][:8]
        run([(row.n_components, Form.named(row.form)) for row in close.itertuples()], 1.0)
    return _ranked(records.values())


def select_for(
    dataset: Dataset,
    n_components: int | Iterable[int] | None = None,
    covariance_types: Sequence[str] | None = None,
    resolution: Any = "auto",
    n_init: int | str = "auto",
    bayes: bool | str = "auto",
    ratio_tests: int = 0,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: Progress | None = None,
) -> Selection:
    from .second_opinions import bayesian_criteria, ratio_test_table

    data, rng, threads = dataset.prepared(resolution), generator(random_state), thread_count(n_jobs)
    check_size(data, 1)
    if n_components is not None and not isinstance(n_components, Iterable):
        n_components = range(1, check_count("n_components", n_components) + 1)
    counts = n_components and sorted({check_count("n_components", k) for k in n_components})
    names = [covariance_types] if isinstance(covariance_types, str) else covariance_types
    forms = [Form.named(name) for name in names or FORM_NAMES]
    if data.d == 1:
        forms = [Form.named("tied" if form.volume == 1 else "full") for form in forms]
    forms = list(dict.fromkeys(forms))
    starts = None if n_init == "auto" else check_count("n_init", n_init)
    # A dependent column would hand the choice to forms that cannot see the dependence.
    if reason := dependent_or_constant(data, max(forms, key=lambda form: form.orientation)):
        raise InputError(reason)
    with single_threaded_blas():
        seed = int(rng.integers(2**62))
        table = _bic_table(data, counts or None, forms, starts, seed, threads, progress)  # type: ignore[arg-type]
        if np.isnan(table["bic"][0]):
            raise InputError(table["note"][0])
        form = Form.named(table["form"][0])
        chosen = Selection(table, int(table["n_components"][0]), form.name)
        if counts and chosen.n_components == counts[-1]:  # type: ignore[index]
            chosen.notes.append("The best K is the largest that was asked for. Try a wider range.")
        if bayes:
            found, notes = bayesian_criteria(
                dataset, resolution, chosen, counts or None, bayes is True, rng, threads, progress
            )
            chosen = replace(chosen, bayes=found, notes=chosen.notes + notes)
        if ratio_tests:
            resamples = check_count("ratio_tests", ratio_tests, 19)
            largest = int(table["n_components"].max())
            chosen.tests = ratio_test_table(data, form, largest, resamples, rng, threads)
    return chosen


def select(
    X: Any,
    n_components: int | Iterable[int] | None = None,
    *,
    covariance_types: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    resolution: Any = "auto",
    n_init: int | str = "auto",
    bayes: bool | str = "auto",
    ratio_tests: int = 0,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Selection:
    """Choose the number of components: the lowest BIC among proper fits.

    Parameters
    ----------
    n_components : the largest K, or the values of K
        By default 1 to 9, widened while the best is within one of the edge.
    covariance_types : by default all 14 forms
    bayes : whether to add the evidence, the posterior of K and PSIS-LOO; "auto" does if it is quick
    ratio_tests : the number of resamples for bootstrap likelihood-ratio tests; 0 for none
    """
    dataset = make_dataset(X, columns, None, sample_weight)
    settings = resolution, n_init, bayes, ratio_tests, n_jobs, random_state
    return select_for(dataset, n_components, covariance_types, *settings)
