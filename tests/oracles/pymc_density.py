"""Each row's log density under a mixture, in plain PyTensor, which differentiates it itself."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def _in_each_pattern_of_gaps(density, rows, weights, means, covariances):
    found, present = pt.zeros(len(rows)), ~np.isnan(rows)
    for pattern in np.unique(present, axis=0):
        which, kept = np.flatnonzero((present == pattern).all(axis=1)), np.flatnonzero(pattern)
        if len(kept):
            marginal = weights, means[:, kept], covariances[:, kept][:, :, kept]
            found = found[which].set(density(rows[which][:, kept], *marginal))
    return found


def _written_out(rows, weights, means, covariances):
    offsets = rows - means[:, None]
    distances = (offsets @ pt.linalg.inv(covariances) * offsets).sum(axis=2)
    constants = pt.log(weights) - pt.log(pt.linalg.det(2 * np.pi * covariances)) / 2
    return pt.logsumexp(constants[:, None] - distances / 2, axis=0)


def _pymcs_own(rows, weights, means, covariances):
    return pm.logp(pm.Mixture.dist(weights, pm.MvNormal.dist(means, covariances)), rows)


def written_out(*arguments):
    return _in_each_pattern_of_gaps(_written_out, *arguments)


def by_pm_mixture(*arguments):
    return _in_each_pattern_of_gaps(_pymcs_own, *arguments)
