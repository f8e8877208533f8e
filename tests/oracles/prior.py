"""The prior's densities and conditionals, in the user's units.

`prior` has the fields of a completed prior. `values` maps weights, means, covariances and any
learned scale to one value of each.
"""

import numpy as np
from scipy import special, stats


def scale_matrix(prior, values):
    d = len(prior.mean)
    return np.eye(d) * values["scale"] if prior.scale is None else prior.scale


def pieces(form, matrices, pool=np.mean):
    """The independent square parts of a stack of matrices. `pool` merges those that are shared."""
    variances = matrices.diagonal(0, 1, 2)
    return {
        "full": matrices,
        "tied": pool(matrices, axis=0)[None],
        "diag": variances.reshape(-1, 1, 1),
        "spherical": pool(variances, axis=1).reshape(-1, 1, 1),
    }[form]


def piece_priors(prior, form, values):
    """The pieces' degrees of freedom, and each one's scale. A lone variance keeps its marginal."""
    scale = np.broadcast_to(scale_matrix(prior, values), values["covariances"].shape)
    scales = pieces(form, scale)
    return prior.dof - len(prior.mean) + scales.shape[1], scales


def scale_prior(prior, form):
    """The shape and rates of the Gamma."""
    mean = prior.scale_mean.mean() if form == "spherical" else prior.scale_mean
    return prior.scale_shape, prior.scale_shape / mean


def log_densities(prior, form, values):
    """By block, of its free values, and with no truncation."""
    weights, (dof, scales) = values["weights"], piece_priors(prior, form, values)
    own = zip(pieces(form, values["covariances"]), scales, strict=True)
    found = {
        "weights": stats.dirichlet.logpdf(weights, np.full(len(weights), prior.concentration)),
        "means": stats.norm.logpdf(values["means"], prior.mean, prior.mean_sd).sum(),
        "covariances": sum(stats.invwishart.logpdf(piece, dof, scale) for piece, scale in own),
        "scale": 0.0,
    }
    if prior.scale is None:
        shape, rate = scale_prior(prior, form)
        found["scale"] = stats.gamma.logpdf(values["scale"], shape, scale=1 / rate).sum()
    return found


def free_values(form, values):
    """By block, the numbers that determine it."""
    own = pieces(form, values["covariances"])
    return {
        "weights": values["weights"][:-1],
        "means": values["means"].ravel(),
        "covariances": own[:, *np.tril_indices(own.shape[1])].ravel(),
        "scale": np.ravel(values.get("scale", [])),
    }


def log_jacobians(form, values_at, point, step=1e-5):
    """By block, of the map from its coordinates to its free values, by central differences."""
    ahead, behind = (
        [free_values(form, values_at(point + move)) for move in sign * step * np.eye(len(point))]
        for sign in (1, -1)
    )
    found = {}
    for name in ahead[0]:
        slopes = np.array([a[name] - b[name] for a, b in zip(ahead, behind, strict=True)])
        found[name] = np.linalg.slogdet(slopes[slopes.any(axis=1)] / (2 * step))[1]
    return found


def log_density_without_scale(prior, form, values):
    """With a learned scale integrated out on a grid. Its entries are independent given the rest."""

    def joint(scale):
        return sum(log_densities(prior, form, {**values, "scale": scale}).values())

    if prior.scale is not None:
        return joint(None)
    start, (logs, step) = np.ravel(values["scale"]), np.linspace(-7, 7, 71, retstep=True)
    total = (1 - len(start)) * joint(start)
    for j, only in enumerate(np.eye(len(start))):
        heights = [joint(start * np.exp(x * only)) + x for x in logs]
        total += special.logsumexp(heights) + np.log(step * start[j])
    return total


def mean_conditional(prior, rows, covariance):
    """The mean and covariance of a component's mean, given its rows."""
    precision = np.linalg.inv(covariance)
    spread = np.linalg.inv(len(rows) * precision + np.diag(prior.mean_sd**-2.0))
    return spread @ (precision @ rows.sum(axis=0) + prior.mean / prior.mean_sd**2), spread


def piece_conditionals(prior, form, values, groups):
    """Each piece's degrees of freedom and scale, given the means and each component's rows."""
    offsets = [rows - mean for rows, mean in zip(groups, values["means"], strict=True)]
    scatters = np.array([each.T @ each for each in offsets])
    sizes = np.array([np.full(scatters.shape[1:], len(rows)) for rows in groups])
    dof, scales = piece_priors(prior, form, values)
    return dof + pieces(form, sizes, np.sum)[:, 0, 0], scales + pieces(form, scatters, np.sum)


def scale_conditional(prior, form, values):
    """The Gamma's shape and rates, given the covariances."""
    (shape, rate), dof = scale_prior(prior, form), piece_priors(prior, form, values)[0]
    precisions = np.linalg.inv(pieces(form, values["covariances"])).diagonal(0, 1, 2)
    precisions = precisions.reshape(-1, np.size(rate))
    return shape + len(precisions) * dof / 2, rate + precisions.sum(axis=0) / 2


def above_floor(covariances, floor):
    return np.linalg.eigvalsh(covariances - np.diag(floor**2))[..., 0] > 0
