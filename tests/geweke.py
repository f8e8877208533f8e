"""Geweke's joint-distribution test of the compiled sampler.

Draw parameters from the prior and data from them, then move the parameters with the sampler. If
the moves keep the posterior invariant, every function of (parameters, data) has the same mean
before and after. Replicates are independent, so the standard errors are exact.

No continuous model repeats a row. So a row that counts c times is drawn once, and its replicate is
given the importance density(row) ** (c - 1), which supplies the rest of the likelihood.

A new block joins this test, and that of the densities' equality, as one more entry in `MODELS`.

For the long run: python tests/geweke.py 200000
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from mixlens.em.kernels.compiler import kernel
from mixlens.models import Prior
from mixlens.models.blocks.joint import constrain, unconstrain
from mixlens.models.blocks.prior_draws import draw_prior
from mixlens.models.mcmc.chain import SINGULAR, Density, MoveScratch, Plan, run_chain
from mixlens.models.mcmc.collapsed import _move as _move_once
from mixlens.models.mcmc.jumps import Proposal
from mixlens.models.mcmc.partition_jumps import PartitionTerms
from mixlens.models.mcmc.proposal import fit_proposal
from mixlens.models.mcmc.region import Template
from scipy import special
from targets import target_for

LIMIT = 4.5  # a normal deviate passes it once in 150,000 times
FORMS = ("full", "tied", "diag", "spherical")
_FOR_PROPOSAL = 1500
_BATCH = 10_000  # replicates in memory at once
_POOL = 10  # replicates drawn for each that is kept, where they differ in importance


def learned_scale(centre, spread):
    d = len(centre)
    mean, sd = centre + spread * np.resize([0, 1], d), spread * np.resize([1.5, 1], d)
    return Prior(1.5, mean, sd, d + 3, None, 3, spread**2 * np.resize([2, 3], d))


def fixed_scale(centre, spread):
    matrix = (np.diag(np.resize([1.2, 2.2], len(centre))) + 0.8) * np.outer(spread, spread)
    return replace(learned_scale(centre, spread), scale=matrix, dof=len(centre) + 2.5)


class Model(NamedTuple):
    form: str
    prior: Callable  # of the columns' centres and spreads


MODELS = {
    f"{form}-{prior.__name__}": Model(form, prior)
    for form in FORMS
    for prior in (learned_scale, fixed_scale)
}


class Trial(NamedTuple):
    plan: Plan | None  # None for the collapsed move alone
    n_rows: int
    n_components: int = 2
    n_columns: int = 2
    gaps: bool = False
    counts: tuple = ()  # of the last rows
    partition_terms: int = 0


_SWEEPS, _JUMPS, _BOTH = Plan(sweeps=3), Plan(sweeps=0, jumps=20), Plan(1, 4, cycles=2)
TRIALS = {
    "sweeps": Trial(_SWEEPS, 10),
    "sweeps-gaps": Trial(_SWEEPS, 10, gaps=True),
    "sweeps-counts": Trial(_SWEEPS, 4, counts=(2, 3)),
    "jumps": Trial(_JUMPS, 4),
    "jumps-gaps": Trial(_JUMPS, 4, gaps=True),
    "both-3x3": Trial(_BOTH, 4, 3, 3),
    "both-3x1": Trial(_BOTH, 12, 3, 1),
    "both-gaps-counts": Trial(_BOTH, 5, 3, gaps=True, counts=(2, 2)),
}
# For the full form, which alone has this move. Its sweeps of plain rows above include it too.
COLLAPSED_TRIALS = {
    "collapsed": Trial(None, 8),
    "collapsed-3x3": Trial(None, 12, 3, 3),
    "partition-jumps": Trial(None, 4, partition_terms=3),
    "partition-jumps-3x2": Trial(None, 5, 3, partition_terms=2),
}
CASES = {
    f"{model_name}-{trial_name}": (model, trial)
    for model_name, model in MODELS.items()
    for trial_name, trial in (TRIALS | (COLLAPSED_TRIALS if model.form == "full" else {})).items()
}


class Sampler(NamedTuple):
    density: Density
    proposal: Proposal
    scratch: MoveScratch


@kernel
def _collapsed_moves(density, scratch, rng, point):
    blocks, state, wishart = density.blocks, density.state, scratch.gibbs.wishart
    constrain(blocks, point, state)
    jumps = len(scratch.clusters.proposal.terms.memberships) > 0  # alone, or scans would mend them
    for _ in range(20 if jumps else 3):
        _move_once(jumps, density.rows, blocks, state, density.work, wishart, scratch.clusters, rng)
    unconstrain(blocks, state, point)


def _target(model, trial, rng):
    """Its rows are placeholders, to be overwritten by each replicate's."""
    n, d = trial.n_rows, trial.n_columns
    prior, resolution = model.prior(np.zeros(d), np.ones(d)), np.resize([1.0, 0.8], d)
    values = np.arange(n * d).reshape(n, d) % 7 / 2 + rng.random((n, d))
    target = target_for(values, trial.n_components, model.form, prior, resolution)
    counts = np.r_[np.ones(n - len(trial.counts)), trial.counts] if trial.counts else None
    return replace(target, data=replace(target.data, row_weights=counts, incomplete=trial.gaps))


def _draw_tables(mixtures, trial, rng):
    """values[replicate, row, column]. Counted rows have no gaps, as the sampler requires."""
    weights, means, covariances = mixtures
    (count, _, d), n = means.shape, trial.n_rows
    labels = (rng.random((count, n, 1)) > weights.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    own = np.arange(count)[:, None], labels
    noise = np.linalg.cholesky(covariances)[own] @ rng.normal(size=(count, n, d, 1))
    missing = (np.arange(n * d).reshape(n, d) % 5 == 0) & trial.gaps
    missing[n - len(trial.counts) :] = False
    return np.where(missing, np.nan, means[own] + noise[..., 0])


def _log_densities(mixtures, tables):
    """Of each row under its own replicate's mixture."""
    weights, means, covariances = mixtures
    patterns, which = np.unique(~np.isnan(tables[0]), axis=0, return_inverse=True)
    result = np.empty(tables.shape[:2])
    for i, seen in enumerate(patterns):
        marginals = covariances[..., seen, :][..., seen]
        offsets = (tables[:, None, which == i] - means[:, :, None])[..., seen]
        distances = (offsets @ np.linalg.inv(marginals) * offsets).sum(axis=-1)
        heights = np.log(weights) - np.linalg.slogdet(2 * np.pi * marginals)[1] / 2
        result[:, which == i] = special.logsumexp(heights[..., None] - distances / 2, axis=1)
    return result


def _replicates(target, trial, count, rng):
    """Unknowns, a table drawn from each, and their importance."""
    pool = _POOL * count if trial.counts else count
    unknowns = draw_prior(target.blocks, target.spec, pool, rng)
    mixtures = unknowns.mixtures.in_user_units(target.data.scaling)
    tables = _draw_tables(mixtures, trial, rng)
    if not trial.counts:
        return unknowns, tables, np.ones(count)
    importance = np.exp(_log_densities(mixtures, tables) @ (target.data.counts - 1))
    # Priority sampling (Duffield, Lund and Thorup 2007) evens it out, with no bias or correlation.
    priority = importance / rng.random(pool)
    order = np.argsort(-priority)
    kept, threshold = order[:count], priority[order[count]]
    return unknowns.at(kept), tables[kept], np.maximum(importance[kept] / threshold, 1)


def _statistics(target, unknowns, tables):
    """Functions that ignore the labels."""
    scaling = target.data.scaling
    weights, means, covariances = mixtures = unknowns.mixtures.in_user_units(scaling)
    variances = covariances.diagonal(0, 2, 3)
    i, j = np.triu_indices(means.shape[2], 1)
    correlations = covariances[..., i, j] / np.sqrt(variances[..., i] * variances[..., j])
    parts = [
        weights.max(axis=1),
        means.mean(axis=1),
        np.square(scaling.standardise(means)).mean(axis=1),
        np.log(variances).mean(axis=1),
        np.log(variances - scaling.floor**2).min(axis=1),
        correlations.mean(axis=1),
        np.square(correlations).mean(axis=1),
        np.log(unknowns.scales),
        _log_densities(mixtures, tables) @ target.data.counts,
    ]
    return np.column_stack(parts)


def _sampler(target, trial, rng):
    """Its region and proposal are fitted to draws from the prior."""
    unknowns = draw_prior(target.blocks, target.spec, _FOR_PROPOSAL, rng)
    ordered = unknowns.mixtures.take_components(unknowns.mixtures.means[..., 0].argsort(axis=1))
    template, proposal = Template.of(ordered), Proposal.none()
    if trial.plan and trial.plan.jumps:
        proposal = fit_proposal(target, template.points_inside(target, unknowns), rng)
    if trial.partition_terms:  # lopsided ones, so that a wrong density would show
        stacks = [unknowns.at(slice(t, t + 1)) for t in range(trial.partition_terms)]
        memberships = rng.dirichlet(
            np.full(trial.n_components, 2.0), (trial.partition_terms, trial.n_rows)
        )
        terms = PartitionTerms.of(target, stacks)
        terms = terms._replace(memberships=memberships, log_memberships=np.log(memberships))
        proposal = proposal._replace(
            partitions=terms._replace(
                scale_shape=terms.scale_shape / 2, scale_rates=terms.scale_rates / 2
            )
        )
    return Sampler(Density.of(target, template), proposal, MoveScratch.of(target, proposal))


def _move(target, sampler, plan, points, tables, rng):
    """Each point in place, given its own table. One sampler serves all, which is far quicker."""
    (density, proposal, scratch), data = sampler, target.data
    labels, standardised = np.arange(target.spec.n_components), scratch.clusters.values
    kept = np.empty((1, target.size)), np.empty((1, len(labels)), np.int64), np.empty(1)
    for point, table in zip(points, tables, strict=True):
        data.values[:] = table
        if len(standardised):
            standardised[:] = data.scaling.standardise(table)
        if plan is None:
            _collapsed_moves(density, scratch, rng, point)
        else:
            result = run_chain(density, proposal, plan, scratch, rng, point, labels, *kept)
            assert result != SINGULAR


def _changes(target, trial, sampler, count, rng):
    """In each statistic, times the replicate's importance."""
    before, tables, importance = _replicates(target, trial, count, rng)
    points = sampler.density.template.points_inside(target, before)
    _move(target, sampler, trial.plan, points, tables, rng)
    after = target.constrain(points)
    changes = _statistics(target, after, tables) - _statistics(target, before, tables)
    assert changes.std(axis=0).max() > 0.01, "the sampler did not move"
    return changes * importance[:, None]


def largest_z(model, trial, replicates, seed=0, sabotage=lambda sampler: sampler):
    """Over the statistics. `sabotage` may alter the sampler, and leaves the data alone."""
    rng = np.random.default_rng(seed)
    target = _target(model, trial, rng)
    sampler = sabotage(_sampler(target, trial, rng))
    batches = np.array_split(range(replicates), -(-replicates // _BATCH))
    changes = np.vstack([_changes(target, trial, sampler, len(each), rng) for each in batches])
    return np.max(np.abs(changes.mean(axis=0)) / (changes.std(axis=0) + 1e-9) * np.sqrt(replicates))


if __name__ == "__main__":
    scores = []
    for seed, (name, case) in enumerate(CASES.items()):
        scores.append(largest_z(*case, int(sys.argv[1]), seed))
        print(name, f"largest |z| {scores[-1]:.2f}", flush=True)
    sys.exit(not np.max(scores) <= LIMIT)
