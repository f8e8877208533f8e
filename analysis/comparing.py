"""Fitting one table both ways, and everything that is computed from the pair."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ..em.climb import Problem, climb
from ..em.errors import InputError
from ..em.estimator import EMMixture
from ..em.fit import Fit, check_count, check_feasible, generator, maximise_likelihood, optima_table
from ..em.quantities import match_components
from ..em.starts import RandomStarts
from ..em.threads import single_threaded_blas, thread_count
from ..models.estimator import BayesianMixture
from ..models.prior import Prior
from ..models.sampler import Progress
from ..models.target import bayesian_form
from . import findings, landscape
from .classes import agreement
from .dataset import Dataset, make_dataset
from .fit_checks import check_fit
from .holdout import held_out
from .result import Comparison
from .selection import score_cell, select_for
from .sensitivity import prior_sensitivity
from .side_by_side import add_posterior, em_parameters, for_many_rows, row_table
from .subsets import scope, some_rows

_CHECK_ROWS = 2000
_SWITCHING_ROWS = 400
_DESCRIBED_OPTIMA = 12
_LIBRARIES = ("mixlens", "numpy", "scipy", "numba", "scikit-learn", "pymc", "arviz", "nutpie")


def _describe_optima(em: EMMixture, dataset: Dataset, mass: pd.DataFrame) -> pd.DataFrame:
    """The table of optima, with how the leading ones classify the rows."""
    table = optima_table(em._optima).drop(columns=["weights", "means", "covariances"])
    table = pd.concat([table, mass], axis=1).rename_axis("optimum").reset_index()
    heaviest = table.get("posterior_mass", table["n_starts"]).nlargest(_DESCRIBED_OPTIMA).index
    mixtures, used = em._mixtures(em._predictor.scaling), dataset.used
    weights, best = None if dataset.weights is None else dataset.weights[used], None
    for index in sorted({*heaviest, *table.index[:_DESCRIBED_OPTIMA]}):
        labels = replace(em._predictor, mixtures=mixtures[[index]]).labels(dataset.values)[used]
        best = labels if best is None else best
        same = agreement(best, labels, weights)
        table.loc[index, "share_reassigned"] = 1 - same.matched / same.total
        if dataset.truth is not None:
            found = agreement(dataset.truth[used], labels, weights)
            table.loc[index, ["matched", "adjusted_rand"]] = found.matched, found.adjusted_rand
    return table


def _class_counts(dataset: Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    counts = pd.Series(dataset.used * (1.0 if dataset.weights is None else dataset.weights))
    parts = []
    for fit in ("em", "posterior"):
        if f"{fit}_component" in rows:
            keys = [dataset.truth.rename("known_class"), rows[f"{fit}_component"]]  # type: ignore[union-attr]
            part = counts.groupby(keys).sum().unstack(fill_value=0.0)
            parts.append(part.rename(columns=f"{fit}_{{}}".format))
    return pd.concat(parts, axis=1).rename_axis(columns=None).reset_index()


def _restart_orders(fit: Fit, rng: np.random.Generator) -> pd.DataFrame:
    """EM's own label switching: the order in which fresh starts return the components."""
    problem = replace(fit.problem, tol=1e-6, max_iter=200)
    if problem.data.n > _CHECK_ROWS:
        problem = replace(problem, data=problem.data.sketch(_CHECK_ROWS, rng))
    data, records = problem.data, []
    for run in range(40 if problem.cost < 1e-3 else 8):
        resampled = run % 2 == 1
        counts = data.counts * rng.exponential(size=data.n) if resampled else data.weights
        own = replace(problem, data=replace(data, weights=counts))
        found = climb(own, *RandomStarts(own, rng).draw(1))
        if np.isfinite(found.likelihood[0]):
            place = np.argsort(match_components(fit.best, found.mixtures[0]))
            means = data.scaling.unpack(found.mixtures[0])[1]
            kind = "bootstrap" if resampled else "restart"
            records += [(kind, run // 2, k, place[k], means[k, 0]) for k in range(len(place))]
    return pd.DataFrame(records, columns=["kind", "run", "returned_as", "component", "first_mean"])


def _result(
    dataset: Dataset, em: EMMixture, bayes: BayesianMixture | None, mass: pd.DataFrame, seed: Any
) -> Comparison:
    """What every result has, with or without a posterior."""
    threads = thread_count(em.n_jobs)
    posterior = bayes and replace(bayes._predictor, threads=threads)
    rows = row_table(dataset, replace(em._predictor, threads=threads), posterior)
    tables = {"optima": _describe_optima(em, dataset, mass), "rows": rows}
    facts = {
        **dataset.summary(),
        "seed": int(seed) if isinstance(seed, int | np.integer) else None,
        "versions": {name: version(name) for name in _LIBRARIES},
    }
    if dataset.truth is not None:
        tables["classes"] = _class_counts(dataset, rows)
        facts["n_classified"] = float(tables["classes"].filter(like="em_").sum(axis=None))
    return Comparison(dataset, em, bayes, tables, facts, notes=list(dataset.notes))


def em_only(fit: Fit, dataset: Dataset, seed: Any) -> Comparison:
    """An EM fit as a result that can be saved, reported and predicted from."""
    problem = fit.problem
    em = EMMixture(problem.n_components, covariance_type=problem.form.name, random_state=seed)
    em._set_names(dataset.names)
    result = _result(dataset, em._adopt(fit), None, pd.DataFrame(), seed)
    result.tables["parameters"], notes = em_parameters(fit, None, generator(seed))
    result.notes += notes
    result.findings = [findings.Finding(text, "em_caution", "fit") for text in fit.cautions()]
    result.findings += findings.known_classes(result.tables["optima"], result.facts)
    return result


def _add_checks(
    result: Comparison, fit: Fit, basins: landscape.Basins, rng: np.random.Generator, say: Progress
) -> None:
    from ..models.traces import diagnose_switching

    assert result.bayes is not None
    bayes, tables, facts, problem = result.bayes, result.tables, result.facts, fit.problem
    target, draws, dataset = bayes._target, bayes._draws, result.dataset
    say("standard errors", 0)
    table, notes = em_parameters(fit, result.em._rivals(problem.data.scaling), rng)
    tables["parameters"] = add_posterior(table, fit, draws)
    tables["basins"] = landscape.within_basins(fit, draws, basins)
    say("checking the model", 0)
    rows = some_rows(target, _CHECK_ROWS, rng)
    tables["fit_checks"] = check_fit(bayes._predictor, rows, rng)
    notes += scope(
        "The predictive checks, the reassigned shares and EM's restarts", len(rows), target
    )
    say("trying other priors", 0)
    tables["priors"], more = prior_sensitivity(target, fit, draws, basins, rows, rng)
    say("predicting held-out rows", 0)
    tables["held_out"], further = held_out(target, rng, problem.threads)
    say("diagnosing label switching", 0)
    few = some_rows(target, _SWITCHING_ROWS, rng)
    notes += more + further + scope("The comparison of relabelling methods", len(few), target)
    switching = diagnose_switching(bayes.idata_, method="parameters", data=few)
    facts["switching"] = {
        **asdict(switching),
        "ambiguity": float(switching.ambiguity.mean()),
        "verdict": switching.verdict,
        "text": str(switching),
    }
    tables["em_orders"] = _restart_orders(fit, rng)
    used, weights = dataset.used, None if dataset.weights is None else dataset.weights[dataset.used]
    for name in ("em", "posterior"):
        chances = tables["rows"][f"{name}_probability"][used]
        facts[f"{name}_certainty"] = float(np.average(chances, weights=weights))
    if dataset.truth is not None:
        labels = tables["rows"]["posterior_component"][used]
        facts["posterior_matched"] = agreement(dataset.truth[used], labels, weights).matched
    facts["n_effective"], facts["bic_saved_by_one_fewer"] = problem.data.total, None
    if problem.n_components > 1:
        fewer = score_cell(problem.data, problem.form, problem.n_components - 1, rng)
        facts["bic_saved_by_one_fewer"] = float(fit.bic - fewer["bic"]) if fewer["proper"] else None
    if (count := len(for_many_rows(bayes._predictor, len(used)).mixtures)) < 500:
        notes.append(f"Each row's posterior membership comes from {count} of the draws.")
    result.notes += notes
    result.tables = {name: table for name, table in tables.items() if len(table)}


def compare_dataset(
    dataset: Dataset,
    n_components: int | str,
    covariance_type: str | None,
    bayes: BayesianMixture,
    progress: Progress | None = None,
    with_names: bool = True,
) -> Comparison:
    """`bayes` is unfitted, and carries the settings."""
    say = progress or (lambda stage, done: None)
    shared = {name: getattr(bayes, name) for name in ("resolution", "n_jobs", "random_state")}
    data, rng, selection = dataset.prepared(bayes.resolution), generator(bayes.random_state), None
    if covariance_type is not None:
        bayesian_form(covariance_type, data.d)
    if n_components == "auto":
        forms = None if covariance_type is None else [covariance_type]
        selection = select_for(dataset, None, forms, progress=progress, **shared)
        n_components, covariance_type = selection.best_shared()
    elif isinstance(n_components, str):
        raise InputError(f'n_components is {n_components!r}. Give a whole number, or "auto".')
    form = bayesian_form(covariance_type or "full", data.d)
    k = check_count("n_components", n_components)
    problem = Problem(data.suited_to(form), form, k, threads=thread_count(bayes.n_jobs))
    check_feasible(problem)
    bayes.set_params(n_components=k, covariance_type=form.name)
    target = bayes._checked_target(dataset.values, dataset.weights, dataset.names)
    with single_threaded_blas():
        say("fitting by EM", 0)
        fit = maximise_likelihood(problem, rng)
        draws = bayes._sample(target, fit.optima.summits.mixtures, progress)._draws
        say("following draws uphill", 0)
        fit, basins = landscape.explore_basins(fit, draws)
        draws = draws.reordered(match_components(fit.best, draws.mixtures.mean(axis=0)))
        em = EMMixture(k, covariance_type=form.name, **shared)._adopt(fit)
        mass, error = landscape.masses(basins, draws, len(fit.optima.starts))
        masses = pd.DataFrame({"posterior_mass": mass, "posterior_mass_se": error})
        bayes._adopt(target, draws)
        if with_names:
            em._set_names(dataset.names)
            bayes._set_names(dataset.names)
        result = _result(dataset, em, bayes, masses, bayes.random_state)
        result.facts["basin_draws"] = len(basins.chosen)
        _add_checks(result, fit, basins, rng, say)
    result.findings = findings.find(result, fit.cautions())
    if selection is not None:
        result.tables |= selection.tables()
        result.notes += selection.notes
        result.findings.append(findings.choice_of_k(selection.votes(), k, form.name))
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
    sampler: str = "auto",
    draws: int = 1000,
    chains: int = 4,
    budget: float = 60.0,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Fit a mixture by EM and by MCMC, and explain where they differ.

    Parameters
    ----------
    X : an array, or a pandas or polars frame
        Of a frame, every column that looks like a measurement is used, unless `columns` is given.
    n_components : int or "auto"
    truth, sample_weight : a column's name, or one value for each row
        Known classes are only ever used to score the fits.
    covariance_type : "full", "tied", "diag" or "spherical"
        By default "full", or chosen along with K.
    progress : called with the name of each stage and the share of it that is done

    The other arguments are those of `BayesianMixture`.
    """
    bayes = BayesianMixture(
        resolution=resolution, prior=prior, sampler=sampler, draws=draws, chains=chains,
        budget=budget, n_jobs=n_jobs, random_state=random_state,
    )  # fmt: skip
    dataset = make_dataset(X, columns, truth, sample_weight)
    with_names = all(isinstance(name, str) for name in getattr(X, "columns", [0]))
    return compare_dataset(dataset, n_components, covariance_type, bayes, progress, with_names)
