"""Costs of relabelling, as costs[draw, new label, old label], and losses of partitions."""

import itertools

import numpy as np
from scipy import special, stats

from .e_step import log_joint


def cheapest_orders(costs):
    """For each draw, the old labels in their new order, by trying every permutation."""
    labels = range(costs.shape[1])
    orders = np.array(list(itertools.permutations(labels)))
    return orders[costs[:, labels, orders].sum(axis=2).argmin(axis=1)]


def region_costs(weights, means, covariances, centres, sds):
    logs = np.log(covariances.diagonal(0, 2, 3)), np.log(weights)
    features = np.dstack([means, *logs])
    return np.square((features[:, None] - centres[:, None]) / sds[:, None]).sum(axis=3)


def student_costs(values, centres, variances, dof):
    """Minus the log density, counted from its peak."""
    scores = (values[:, None] - centres[:, None]) / np.sqrt(variances[:, None])
    return (stats.t.logpdf(0, dof) - stats.t.logpdf(scores, dof)).sum(axis=3)


def relabelled(membership, permutations):
    """From membership[draw, component, row]."""
    return np.array([each[order] for each, order in zip(membership, permutations, strict=True)])


def divergences(membership, reference):
    """Kullback and Leibler's, of each draw's memberships from reference[component, row]."""
    return special.rel_entr(membership[:, None], reference[:, None]).sum(axis=3)


def matches(labels, reference, n_components):
    """How many rows the reference calls new, and each of labels[draw, row] calls old."""
    one_hot = np.eye(n_components)
    return one_hot[reference].T @ one_hot[labels]


def log_joints(values, posterior):
    """By draw, row and component, from a trace's posterior group."""
    draws = (np.concatenate(posterior[name].values) for name in ("weights", "means", "covariances"))
    return np.array([log_joint(values, *mixture) for mixture in zip(*draws, strict=True)])


def expected_loss(labels, draws, loss):
    """Binder's, or the variation of information, averaged over draws[row, draw]."""
    theirs, ours = draws[:, None] == draws, (labels[:, None] == labels)[..., None]
    if loss == "binder":
        return (theirs != ours).mean()
    return np.log(theirs.sum(1) * ours.sum(1) / (theirs & ours).sum(1) ** 2).mean()
