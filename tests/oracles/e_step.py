"""Densities, memberships, missing cells and moments. NaN marks a missing cell."""

import numpy as np
from scipy import special, stats


def factors(weights, covariances):
    """The lower U whose U'U is the precision, and log(weight x density) at the mean."""
    constants = np.log(weights) - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    return np.linalg.inv(np.linalg.cholesky(covariances)), constants


def _patterns(values):
    """Each set of observed columns, and the rows that have it."""
    patterns, which = np.unique(~np.isnan(values), axis=0, return_inverse=True)
    return [(seen, which == i) for i, seen in enumerate(patterns)]


def log_joint(values, weights, means, covariances):
    """log(weight x density of the observed cells), by row and component, from SciPy."""
    result = np.tile(np.log(weights), (len(values), 1))
    for seen, rows in _patterns(values):
        for k in range(len(weights) * seen.any()):
            normal = stats.multivariate_normal(means[k][seen], covariances[k][np.ix_(seen, seen)])
            result[rows, k] += normal.logpdf(values[rows][:, seen])
    return result


def e_step(values, *mixture):
    """Each row's log density, and its memberships."""
    joint = log_joint(values, *mixture)
    return special.logsumexp(joint, axis=1), special.softmax(joint, axis=1)


def log_likelihood(values, *mixture, row_weights=1.0):
    return (row_weights * special.logsumexp(log_joint(values, *mixture), axis=1)).sum()


def conditional(values, mean, covariance):
    """Under one normal, each row's mean and covariance given its observed cells."""
    n, d = values.shape
    completed, uncertainty = values.copy(), np.zeros((n, d, d))
    for seen, rows in _patterns(values):
        lost = ~seen
        across = covariance[np.ix_(seen, lost)]
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], across)
        completed[np.ix_(rows, lost)] = mean[lost] + (values[rows][:, seen] - mean[seen]) @ slopes
        uncertainty[np.ix_(rows, lost, lost)] = covariance[np.ix_(lost, lost)] - across.T @ slopes
    return completed, uncertainty


def imputed(values, mean, covariance, noise):
    """Each row with its missing cells drawn given the observed ones, from standard normal noise."""
    completed, uncertainty = conditional(values, mean, covariance)
    for row, lost in enumerate(np.isnan(values)):
        # Any root of the covariance would serve. This one is upper triangular.
        precision = np.linalg.inv(uncertainty[row][np.ix_(lost, lost)])
        root = np.linalg.inv(np.linalg.cholesky(precision)).T
        completed[row, lost] += root @ noise[row, lost]
    return completed


def moments(values, weights, means, covariances, row_weights=1.0):
    """The expected sums of r, r c and r c c', with r a membership and c a row less the mean."""
    membership = e_step(values, weights, means, covariances)[1].T * row_weights
    offsets, products = [], []
    for r, mean, covariance in zip(membership, means, covariances, strict=True):
        completed, uncertainty = conditional(values, mean, covariance)
        c = completed - mean
        offsets.append(r @ c)
        products.append(c.T * r @ c + np.tensordot(r, uncertainty, 1))
    return membership.sum(axis=1), np.array(offsets), np.array(products)
