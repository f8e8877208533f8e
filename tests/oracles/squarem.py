"""SQUAREM (Varadhan and Roland 2008), as an ordinary loop."""

from collections import Counter

import numpy as np


def is_mixture(weights, means, covariances):
    return (weights >= 0).all() and (np.linalg.eigvalsh(covariances) > 0).all()


def combination(*terms):
    """The sum of (coefficient, mixture) pairs, part by part."""
    return tuple(sum(a * mixture[part] for a, mixture in terms) for part in range(3))


def length(change, at):
    """With each parameter in units of its standard error, to within a constant."""
    weights, variances = at[0], at[2].diagonal(axis1=1, axis2=2)
    of_weights = change[0] ** 2 / weights
    of_means = (change[1] ** 2 / variances).sum(axis=1)
    of_covariances = np.tril(change[2] ** 2 / variances[:, None] / variances[..., None])
    return np.sqrt(of_weights.sum() + weights @ (of_means + of_covariances.sum(axis=(1, 2))))


def squarem(start, em_step, log_likelihood, tolerance, settings):
    """The end point, the log-likelihood at every point visited, and what became of the leaps."""
    visited, leaps = [], Counter()

    def visit(point):
        visited.append(log_likelihood(point))
        return visited[-1]

    visit(start)
    p0 = em_step(start)
    at_p0, at_last_p1, longest, slowness = visit(p0), -np.inf, 1.0, 0.0
    while True:
        p1 = em_step(p0)
        at_p1, p2 = visit(p1), em_step(p1)
        step, bend = combination((1, p1), (-1, p0)), combination((1, p2), (-2, p1), (1, p0))
        a = length(step, p1) / length(bend, p1)

        slowness = max(min(a, settings.most_slowness), settings.slowness_memory * slowness, 1)
        to_come, cycle_gain, at_last_p1 = slowness * (at_p1 - at_p0), at_p1 - at_last_p1, at_p1
        if (
            max(to_come, cycle_gain) <= tolerance
            or to_come <= settings.negligible_share * tolerance
        ):
            return p1, visited, leaps

        if a >= longest:
            a, longest = longest, settings.growth * longest
        while a > settings.shortest_leap:
            leap = combination((1, p0), (2 * a, step), (a**2, bend))
            if is_mixture(*leap):
                break
            a, leaps["shortened"] = (1 + a) / 2, leaps["shortened"] + 1
        if a > settings.shortest_leap:
            visit(leap)
            p0 = em_step(leap)
            if (at_p0 := visit(p0)) >= at_p1:
                leaps["kept"] += 1
                continue
            leaps["refused"] += 1
            longest = max(settings.shrinkage * longest, 1)
        p0, at_p0 = p2, visit(p2)
