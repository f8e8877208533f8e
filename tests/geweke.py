"""Geweke's joint-distribution test of the compiled sampler.

Draw parameters from the prior and data from them, then move the parameters with the sampler. If
the moves keep the posterior invariant, every function of (parameters, data) has the same mean
before and after. Replicates are independent, so the standard errors are exact.

For the long run: python tests/geweke.py 200000
"""

import sys
from dataclasses import replace

import numpy as np
from mixlens.em.data import row_results
from mixlens.models import Prior
from mixlens.models.proposal import fit_proposal, into_region, template_of
from mixlens.models.sampler import Chains, Plan
from mixlens.models.target import Target

FORMS = ("full", "tied", "diag", "spherical")
MOVES = {"sweeps": Plan(sweeps=3), "jumps": Plan(sweeps=0, jumps=20)}


def _statistics(target, mixtures, scales):
    """Functions that ignore the labels."""
    d = target.data.d
    weights, means, covariances = (
        mixtures[:, :, d, d],
        mixtures[:, :, d, :d],
        mixtures[:, :, :d, :d],
    )
    variances = covariances.diagonal(0, 2, 3)
    density = next(row_results(target.data.rows, mixtures, False))[1]
    parts = [
        weights.max(axis=1),
        means.mean(axis=1),
        np.square(means).mean(axis=1),
        np.log(variances).mean(axis=1),
        np.log(variances - target.data.floor**2).min(axis=1),
        (covariances[..., 0, 1] ** 2 / variances.prod(axis=2)).mean(axis=1),
        np.log(scales),
        density.sum(axis=1),
    ]
    return np.column_stack(parts)


def largest_z(form, move, gaps, replicates, seed=0, sabotage=lambda *given: given):
    """`sabotage` may alter the target or the proposal that the sampler, but not the data, sees."""
    rng, n = np.random.default_rng(seed), 4 if move == "jumps" else 10
    prior = Prior(1.5, [0, 1], [1.5, 1], 5, None, 3, [2, 3])
    target = Target.of(rng.normal(size=(n, 2)), 2, form, prior, resolution=[1.0, 0.8])
    missing = (np.arange(2 * n).reshape(n, 2) % 5 == 0) & gaps
    mixtures, scales = target.draw_prior(replicates + 3000, rng)
    ordered = mixtures[np.arange(len(mixtures))[:, None], mixtures[:, :, -1, 0].argsort(axis=1)]
    template = template_of(ordered[:3000])
    points = into_region(target, mixtures, scales, template)
    proposal, changes = fit_proposal(target, points[:3000], template, rng), []
    for s in range(3000, len(points)):
        weights, means, covariances = target.data.scaling.unpack(mixtures[s])
        labels = (rng.random(n) < weights[1]).astype(int)
        noise = np.linalg.cholesky(covariances)[labels] @ rng.normal(size=(n, 2, 1))
        values = np.where(missing, np.nan, means[labels] + noise[..., 0])
        own = replace(target, data=replace(target.data, values=values, incomplete=gaps))
        vars(own).update(model=target.model, coordinate_groups=target.coordinate_groups)
        seen, offered = sabotage(own, proposal)
        moved = Chains.at(seen, points[[s]], rng, 1).run(offered, MOVES[move], 1)
        both = np.vstack([mixtures[[s]], moved.mixtures]), np.vstack([scales[[s]], moved.scales])
        changes.append(np.diff(_statistics(own, *both), axis=0)[0])
    spread = np.std(changes, axis=0)
    assert spread.max() > 0.01, "the sampler did not move"
    return np.max(np.abs(np.mean(changes, axis=0)) / (spread + 1e-9) * np.sqrt(replicates))


if __name__ == "__main__":
    scores = []
    for case in ((f, m, g) for f in FORMS for m in MOVES for g in (False, True)):
        scores.append(largest_z(*case, int(sys.argv[1])))
        print(*case, f"largest |z| {scores[-1]:.2f}", flush=True)
    sys.exit(bool(max(scores) > 4.5))
