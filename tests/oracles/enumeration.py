"""Exact posteriors of two groups, by summing over every labelling of a few rows."""

import itertools

import numpy as np
from scipy import special, stats


def _labellings(n, concentration):
    """All of them, and their log prior chances."""
    labels, a = np.array(list(itertools.product([False, True], repeat=n))), concentration
    return labels, special.betaln(a + labels.sum(1), a + (~labels).sum(1)) - special.betaln(a, a)


def in_one_column(x, prior, floor):
    """Every labelling, and the log of its joint density with the values."""
    log_variance, step = np.linspace(np.log(max(floor**2, 1e-5)), 12, 4001, retstep=True)
    variance = np.exp(log_variance)
    mass = stats.invgamma(prior.dof / 2, scale=prior.scale / 2).pdf(variance) * variance * step
    mass[[0, -1]] /= 2
    log_mass = np.log(mass / mass.sum() + 1e-300)

    def marginal(own):
        n, total = len(own), variance + len(own) * prior.mean_sd**2
        offsets = own - prior.mean
        distance = (offsets @ offsets - prior.mean_sd**2 * offsets.sum() ** 2 / total) / variance
        logs = log_mass - (distance + (n - 1) * log_variance + np.log(total)) / 2
        return logs.max() + np.log(np.exp(logs - logs.max()).sum()) - n * np.log(2 * np.pi) / 2

    labels, log_prior = _labellings(len(x), prior.concentration)
    marginals = np.array([marginal(x[z]) for z in labels])
    return labels, log_prior + marginals + marginals[::-1]  # reversed, they are the complements


def cluster_summary(rows, scale):
    """Size, mean, and the inverse and half log determinant of the scale plus the scatter."""
    offsets = rows - rows.mean(axis=0)
    total = scale + offsets.T @ offsets
    return len(rows), rows.mean(axis=0), np.linalg.inv(total), np.linalg.slogdet(total)[1] / 2


def under_flat_means(values, concentration, dof, scale):
    """The labellings that leave no group empty, and their chances, with a flat prior on means."""
    d = values.shape[1]

    def marginal(rows):
        n, _, _, half_log_determinant = cluster_summary(rows, scale)
        total = dof + n - 1
        return special.multigammaln(total / 2, d) - total * half_log_determinant - d / 2 * np.log(n)

    labels, log_prior = (part[1:-1] for part in _labellings(len(values), concentration))
    marginals = [marginal(values[z]) + marginal(values[~z]) for z in labels]
    return labels, special.softmax(log_prior + marginals)
