"""The M step for the 14 covariance forms of Celeux and Govaert (1995).

`counts` are the components' sums of memberships, and `scatters` their own weighted covariances.
"""

import numpy as np
from scipy import linalg, optimize

from .e_step import moments

CLOSED_FORMS = ("EII", "VII", "EEI", "EVI", "VVI", "EEE", "EEV", "EVV", "VVV")
ITERATIVE_FORMS = ("VEI", "VEE", "EVE", "VVE", "VEV")


def discrepancy(covariances, counts, scatters):
    """Minus twice the expected log-likelihood, up to a constant. The M step minimises it."""
    traces = np.linalg.solve(covariances, scatters).trace(axis1=1, axis2=2)
    return counts @ (np.linalg.slogdet(covariances)[1] + traces)


def closed_form(form, counts, scatters):
    d, shares = scatters.shape[-1], counts / counts.sum()
    if form[2] == "I":
        scatters = scatters * np.eye(d)
    if form[1] == "I":
        scatters = scatters.trace(axis1=1, axis2=2)[:, None, None] / d * np.eye(d)
    match form:
        case "VII" | "VVI" | "VVV":
            return scatters
        case "EII" | "EEI" | "EEE":
            return np.broadcast_to(np.tensordot(shares, scatters, 1), scatters.shape)
        case "EVI" | "EVV":
            volumes = np.linalg.det(scatters) ** (1 / d)
            return scatters / volumes[:, None, None] * (shares @ volumes)
        case "EEV":
            values, vectors = np.linalg.eigh(scatters)
            return vectors * (shares @ values) @ vectors.mT
    raise ValueError(f"{form} has no closed form")


def by_optimiser(form, counts, scatters):
    """Any form, by BFGS over the log volumes, the log shapes and the angles of the axes."""
    n_components, d, _ = scatters.shape
    first_axes = {
        "I": np.eye(d),
        "E": np.linalg.eigh(np.tensordot(counts, scatters, 1))[1],
        "V": np.linalg.eigh(scatters)[1],
    }[form[2]]

    def shared_as(letter, part):
        return np.broadcast_to({"I": 0.0, "E": part[0], "V": part}[letter], part.shape)

    def covariances(x):
        parts = np.split(x.reshape(n_components, -1), [1, 1 + d], axis=1)
        log_volumes, log_shapes, angles = map(shared_as, form, parts, strict=True)
        variances = np.exp(log_volumes + log_shapes - log_shapes.mean(axis=1, keepdims=True))
        skew = np.zeros(scatters.shape)
        skew[:, *np.triu_indices(d, 1)] = angles
        axes = first_axes @ linalg.expm(skew - skew.mT)
        return axes * variances[:, None] @ axes.mT

    def loss(x):
        return discrepancy(covariances(x), counts / counts.sum(), scatters)

    start = np.zeros(n_components * (1 + d + d * (d - 1) // 2))
    return covariances(optimize.minimize(loss, start, tol=1e-6).x)


def em_step(values, mixture, form, row_weights=1.0):
    """One plain step, for a form with a closed M step and with no floor."""
    counts, offsets, products = moments(values, *mixture, row_weights)
    shifts = offsets / counts[:, None]
    scatters = products / counts[:, None, None] - shifts[:, :, None] * shifts[:, None]
    return counts / counts.sum(), mixture[1] + shifts, closed_form(form, counts, scatters)


def obeys(form, covariances):
    """Whether the volumes, shapes and orientations are at least as alike as the form demands."""
    d = covariances.shape[-1]
    volumes = np.linalg.det(covariances) ** (1 / d)
    unit = covariances / volumes[:, None, None]
    # Shapes are compared along shared axes if there are any, and otherwise in order of size.
    shapes = np.linalg.eigvalsh(unit) if form[2] == "V" else unit
    return (
        (form[0] == "V" or np.allclose(volumes, volumes[0], atol=0))
        and (form[1] == "V" or np.allclose(shapes, shapes[0]))
        and (form[1] != "I" or np.allclose(unit, np.eye(d)))
        and (form[2] == "V" or np.allclose(unit @ unit[:, None], unit[:, None] @ unit))
        and (form[2] != "I" or np.allclose(unit, unit * np.eye(d)))
    )
