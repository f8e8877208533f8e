"""The density of a mixture with t components, noise, limits and gaps, by SciPy and quadrature."""

import numpy as np
from scipy import integrate, stats


def _orthant(thresholds, correlations):
    """P(Z > thresholds), by integrating over the first cell."""
    if len(thresholds) == 1 or not np.tril(correlations, -1).any():
        return stats.norm.sf(thresholds).prod()
    slopes = correlations[1:, 0]
    rest = correlations[1:, 1:] - np.outer(slopes, slopes)
    sds = np.sqrt(rest.diagonal())

    def integrand(z):
        return stats.norm.pdf(z) * _orthant(
            (thresholds[1:] - slopes * z) / sds, rest / np.outer(sds, sds)
        )

    return integrate.quad(integrand, thresholds[0], np.inf, epsabs=0, epsrel=1e-10)[0]


def _normal(row, sides, mean, covariance):
    exact, censored = np.flatnonzero((sides == 0) & ~np.isnan(row)), np.flatnonzero(sides)
    own = covariance[np.ix_(exact, exact)]
    density = stats.multivariate_normal(mean[exact], own).pdf(row[exact]) if len(exact) else 1.0
    if not len(censored):
        return density
    slopes = covariance[np.ix_(censored, exact)] @ np.linalg.inv(own)
    centre = mean[censored] + slopes @ (row - mean)[exact]
    rest = covariance[np.ix_(censored, censored)] - slopes @ covariance[np.ix_(exact, censored)]
    per_sd = sides[censored] / np.sqrt(rest.diagonal())
    return density * _orthant((row[censored] - centre) * per_sd, rest * np.outer(per_sd, per_sd))


def _student(row, sides, mean, covariance, nu):
    if not sides.any():
        seen = ~np.isnan(row)
        return stats.multivariate_t(mean[seen], covariance[np.ix_(seen, seen)], nu).pdf(row[seen])

    def integrand(u):
        return stats.gamma.pdf(u, nu / 2, scale=2 / nu) * _normal(row, sides, mean, covariance / u)

    return integrate.quad(integrand, 0, np.inf, epsabs=0, epsrel=1e-9)[0]


def log_density(row, weights, means, covariances, nu, noise_weight=0.0, limits=None, box=None):
    """`weights` and `noise_weight` sum to 1."""
    low, high = np.full((2, len(row)), [[-np.inf], [np.inf]]) if limits is None else limits
    sides, row, total = (row >= high) * 1.0 - (row <= low), np.clip(row, low, high), 0.0
    for weight, *component, own_nu in zip(weights, means, covariances, nu, strict=True):
        arguments = row, sides, *component
        total += weight * (
            _normal(*arguments) if np.isinf(own_nu) else _student(*arguments, own_nu)
        )
    if noise_weight:
        reach = np.where(sides < 0, low - box[0], np.where(sides > 0, box[1] - high, 1.0))
        total += noise_weight * (reach / (box[1] - box[0]))[~np.isnan(row)].prod()
    return np.log(total)
