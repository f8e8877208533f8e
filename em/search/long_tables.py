"""Searching a long table through a sample, without losing its rare or tight groups."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.context import Context
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..data.subsample import draw_positions
from ..mixture.likelihood import evaluate_rows, log_densities
from ..mixture.parameters import Parameters
from ..mixture.specification import Specification
from .multistart import Approach, in_doubt, multistart
from .optima import Optima
from .peaks import start_on_peak
from .problem import Problem
from .runs import Runs, run_em
from .split_merge import with_one_fewer, without_strays

_SETTINGS, _SEARCH = SETTINGS.long_tables, SETTINGS.search


def _sample_size(spec: Specification) -> int:
    needed = _SETTINGS.needed_by_diagonal if spec.form.diagonal else spec.n_columns + 1
    return max(_SETTINGS.sample_rows, _SETTINGS.rows_per_needed_row * spec.n_components * needed)


def longest_whole_search(spec: Specification) -> int:
    """A table with more rows than this is searched through a sample."""
    return _SETTINGS.least_ratio * _sample_size(spec)


def _far_rows(data: Observations, sample: Observations, pilot: Parameters, threads: int) -> Array:
    """The positions of the rows that lie far outside the bulk of a pilot fit."""
    sizeable = pilot.weights >= min(_SETTINGS.least_pilot_weight, pilot.weights.max())
    bulk = pilot.take_components(np.flatnonzero(sizeable))
    edge = np.quantile(log_densities(sample.rows, bulk), _SETTINGS.low_density_quantile)
    edge -= np.log(data.n_held / sample.n_held)
    # Log densities spread more widely in more columns.
    edge -= _SETTINGS.far_margin + _SETTINGS.far_margin_per_root_column * np.sqrt(data.n_columns)
    chunks = evaluate_rows(data.rows, bulk[None], memberships=False, threads=threads)
    return np.concatenate(
        [chunk.span.start + np.flatnonzero(chunk.log_density[0] < edge) for chunk in chunks]
    )


def _with_far_rows(
    data: Observations, sample: Observations, pilot: Parameters, context: Context
) -> Observations | None:
    """The sample joined by far rows, or None if there are too few to be a group.

    They get a sampled row's weight, so that a rare group is as plain to see as a common one.
    """
    if data.n_rows > data.n_held:
        return None
    far = _far_rows(data, sample, pilot, context.threads)
    if data.counts[far].sum() < (data.n_columns + 2) * data.unit_weight:
        return None
    n_kept = min(len(far), int(_SETTINGS.far_share * sample.n_held))
    far_rows = data.take(np.sort(far[draw_positions(len(far), n_kept, context.rng)]))
    far_weights = sample.unit_weight * np.clip(far_rows.counts, 1, _SETTINGS.most_far_weight)
    return sample.followed_by(far_rows.reweighted(far_weights))


def _better_than(pilot: Parameters, problem: Problem, context: Context, n_init: int | None) -> Runs:
    screening = replace(problem, tol=max(problem.tol, _SEARCH.screen_tol))
    bar = run_em(screening, pilot[None], threads=context.threads).log_likelihood[0]
    bar += _SEARCH.rival_gap * problem.data.unit_weight
    approach = Approach(n_init, pilot[None], use_views=False, persistent=False)
    leading = multistart(problem, context, approach).runs[: _SETTINGS.rare_finalists]
    return leading[leading.log_likelihood > bar]


def _finalists(problem: Problem, on_sample: Optima, budget: float) -> Array:
    """The optima that the sample cannot rank."""
    noise = _SEARCH.rival_gap + _SETTINGS.ranking_noise * np.sqrt(problem.spec.n_parameters)
    log_likelihood = on_sample.runs.log_likelihood
    close = log_likelihood > log_likelihood[0] - noise * on_sample.problem.data.unit_weight
    if not on_sample.spurious[0]:
        close &= ~on_sample.spurious
    affordable = int(budget / (_SETTINGS.steps_of_a_finalist * problem.cost))
    most = max(min(affordable, _SETTINGS.most_finalists), _SETTINGS.least_finalists)
    return np.flatnonzero(close)[:most]


def _finish_on_all_rows(
    problem: Problem, runs: Runs, replications: Array, n_starts: int, threads: int
) -> Optima:
    """Take a few steps at a time, dropping runs that fall far behind, and finish the rest."""
    data = problem.data
    for n_steps, lead_per_row, most_going_on in _SETTINGS.heats:
        if len(runs) <= 1:
            break
        brief = replace(problem, max_iter=min(problem.max_iter, n_steps))
        runs = run_em(brief, runs.parameters, threads=threads)
        optima = Optima.ranked(brief, runs, replications, n_starts)
        behind = optima.runs.log_likelihood[:1] - optima.runs.log_likelihood
        tolerated = _SEARCH.contender_gaps * _SEARCH.rival_gap * data.unit_weight
        going_on = ~optima.runs.converged & (behind < tolerated + lead_per_row * data.total_weight)
        kept = optima.runs.converged | (going_on & (going_on.cumsum() <= most_going_on))
        runs, replications = optima.runs[kept], optima.replications[kept]
    if len(runs):
        runs = run_em(problem, runs.parameters, threads=threads)
    return Optima.ranked(problem, runs, replications, n_starts)


def _has_spare_component(on_sample: Optima) -> bool:
    """Whether the sample does nearly as well with one component fewer."""
    problem, data = on_sample.problem, on_sample.problem.data
    if problem.spec.n_components == 1:
        return False
    fewer = with_one_fewer(on_sample.best)[:1]
    brief = replace(problem, spec=fewer.spec, max_iter=_SETTINGS.merging_steps)
    loss = on_sample.runs.log_likelihood[0] - run_em(brief, fewer).log_likelihood[0]
    return bool(loss < _SEARCH.contender_gaps * _SEARCH.rival_gap * data.unit_weight)


def _cover_peaks(optima: Optima, context: Context) -> Optima:
    """Try, on all the rows, tight groups that were too small to show in the sample."""
    problem = optima.problem
    for _ in range(problem.spec.n_components):
        start = start_on_peak(problem.data, optima.best, context.rng)
        if start is None:
            break
        before = optima.runs.log_likelihood[0]
        optima = optima.including(run_em(problem, start[None], threads=context.threads))
        if optima.runs.log_likelihood[0] < before + _SEARCH.rival_gap:
            break
    for trimmed in without_strays(optima.best):
        optima = optima.including(run_em(problem, trimmed[None], threads=context.threads))
    return optima


def search_through_sample(problem: Problem, context: Context, approach: Approach) -> Optima:
    """Only the optima that were finished on all the rows are returned."""
    assert context.budget is not None
    data, half, n_init = problem.data, context.with_budget(context.budget / 2), approach.n_init
    sample = data.subsample(_sample_size(problem.spec), context.rng)
    on_sample = multistart(replace(problem, data=sample), half, approach)
    if not len(on_sample):
        return on_sample
    chosen = _finalists(problem, on_sample, context.budget)
    runs, replications = on_sample.runs[chosen], on_sample.replications[chosen]

    if problem.spec.n_components > 1:
        wider = _with_far_rows(data, sample, on_sample.best, context)
        if wider is not None:
            rare = _better_than(on_sample.best, replace(problem, data=wider), half, n_init)
            runs = Runs.join([runs, rare])
            replications = np.append(replications, np.zeros(len(rare)))

    optima = _finish_on_all_rows(problem, runs, replications, on_sample.n_starts, context.threads)
    if n_init is None and len(optima) and (in_doubt(on_sample) or _has_spare_component(on_sample)):
        optima = _cover_peaks(optima, context)
    return replace(optima, budget_spent=on_sample.budget_spent)
