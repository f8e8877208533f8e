"""The observed information, in coordinates that respect any of the 14 covariance forms.

Near the fit, covariance k is D R diag(exp(v)) R' D', with D its fitted axes and R the small
rotation I + A + A A / 2 for a skew matrix A. Every form is then a linear constraint on v and A. The
information is the central difference of the exact score.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from ..core.arrays import Array
from ..core.forms import EQUAL, IDENTITY, VARIABLE
from ..core.settings import SETTINGS
from ..data.observations import Observations
from ..mixture.likelihood import evaluate_rows, score
from ..mixture.parameters import Parameters


def _fitted_axes(mixture: Parameters) -> Array:
    covariances, orientation = mixture.covariances, mixture.spec.form.orientation
    if orientation == IDENTITY:
        return np.broadcast_to(np.eye(mixture.spec.n_columns), covariances.shape)
    if orientation == EQUAL:
        # An uneven blend has the common axes, and is unlikely to have two equal eigenvalues.
        blend = np.tensordot(np.sqrt(np.arange(2, len(covariances) + 2)), covariances, 1)
        return np.broadcast_to(np.linalg.eigh(blend)[1], covariances.shape)
    return np.linalg.eigh(covariances)[1]


def _shared_as(part: int, n_components: int, basis: Array) -> sparse.sparray:
    """Repeat a basis for none, all or each of the components."""
    copies = {
        IDENTITY: np.zeros((n_components, 0)),
        EQUAL: np.ones((n_components, 1)),
        VARIABLE: np.eye(n_components),
    }
    return sparse.kron(sparse.coo_array(copies[part]), sparse.coo_array(basis))


def _basis_of_others(mixture: Parameters) -> Array:
    """A nu or a noise weight that rests on its bound is held there."""
    spec, bounds = mixture.spec, SETTINGS.student
    is_free = (mixture.nu > 1.001 * bounds.least_nu) & (mixture.nu < 0.999 * bounds.most_nu)
    nus = np.eye(spec.n_components)[:, is_free]
    if spec.n_nus < spec.n_components:
        nus = np.ones((spec.n_components, spec.n_nus * is_free[0]))
    return linalg.block_diag(
        nus, np.ones((1, int(mixture.noise_weight > SETTINGS.noise.negligible)))
    )


class _LocalCoordinates:
    """About a fit, and sized so that a unit step matters about equally in each.

    `basis` takes the free coordinates to each component's logit of weight, shift of mean, log
    stretches v and angles A, and then to each log nu and the noise's log odds.
    """

    def __init__(self, mixture: Parameters) -> None:
        spec = mixture.spec
        form, n_components, d = spec.form, spec.n_components, spec.n_columns
        self.origin, self.axes = mixture, _fitted_axes(mixture)
        self.variances = np.einsum("kij,kil,klj->kj", self.axes, mixture.covariances, self.axes)
        self.roots = self.axes * np.sqrt(self.variances)[:, None]
        self.planes = i, j = np.triu_indices(d, 1)
        # Turning a nearly round ellipse changes little, so it is turned further.
        ratio = np.sqrt(self.variances[:, i] / self.variances[:, j])
        turn = 1 / np.maximum(np.abs(ratio - 1 / ratio), SETTINGS.uncertainty.least_eccentricity)
        if form.orientation != VARIABLE:
            turn = np.broadcast_to(turn.min(axis=0), turn.shape)
        volumes = _shared_as(form.volume, n_components, np.ones((d, 1)))
        shapes = _shared_as(form.shape, n_components, np.diff(np.eye(d)))
        angles = _shared_as(form.orientation, n_components, np.eye(len(i)))
        blocks = [
            sparse.coo_array(np.eye(n_components)[:, 1:]),
            sparse.eye_array(n_components * d),
            sparse.hstack([volumes, shapes]),
            angles.multiply(turn.reshape(-1, 1)),
        ]
        blocks.append(sparse.coo_array(_basis_of_others(mixture)))
        self.basis = sparse.block_diag(blocks, format="csr")
        self.transposed_basis = self.basis.T.tocsr()

    def mixture_and_gradient(
        self, coordinates: Array, data: Observations, threads: int
    ) -> tuple[Parameters, Array]:
        n_components, d = self.variances.shape
        changes, log_nus, log_odds = np.split(self.basis @ coordinates, [-n_components - 1, -1])
        edges = n_components * (1 + d * np.arange(3))
        logits, shifts, stretches, angles = (
            part.reshape(n_components, part.size // n_components)
            for part in np.split(changes, edges)
        )
        skew = np.zeros((n_components, d, d))
        skew[:, *self.planes] = angles
        skew -= skew.mT.copy()
        axes = self.axes @ (np.eye(d) + skew + skew @ skew / 2)
        variances = self.variances * np.exp(stretches)
        weights = self.origin.weights * np.exp(logits[:, 0])
        weights /= weights.sum()
        means = self.origin.means + (self.roots @ shifts[..., None])[..., 0]
        moved = Parameters.of(self.origin.spec, weights, means, axes * variances[:, None] @ axes.mT)
        moved.tails[...] = self.origin.tails * np.exp(-log_nus)[:, None]
        moved.shared[...] = special.expit(special.logit(self.origin.shared) + log_odds)

        # The chain rule, from the score back through each of those steps.
        found = score(data, moved, threads)
        by_log_weight, by_mean, by_covariance = found.components
        by_rotation = 2 * self.axes.mT @ by_covariance @ axes * variances[:, None]
        by_skew = by_rotation - (by_rotation @ skew + skew @ by_rotation) / 2
        gradient = (
            by_log_weight - by_log_weight.sum() * weights,
            by_mean[:, None] @ self.roots,
            (axes * (by_covariance @ axes)).sum(axis=1) * variances,
            (by_skew - by_skew.mT)[:, *self.planes],
            (found.tails / moved.tails).sum(axis=1),
            found.noise_weight,
        )
        return moved, self.transposed_basis @ np.concatenate([part.ravel() for part in gradient])


class Information(NamedTuple):
    matrix: Array
    tangents: Array  # the derivative of the parameters' vector along each coordinate


def observed_information(data: Observations, mixture: Parameters, threads: int = 1) -> Information:
    local, step = _LocalCoordinates(mixture), SETTINGS.uncertainty.score_step
    size = local.basis.shape[1]
    matrix, tangents = np.empty((size, size)), np.empty((size, len(mixture.vector)))
    for i, offset in enumerate(step * np.eye(size)):
        ahead, gradient_ahead = local.mixture_and_gradient(offset, data, threads)
        behind, gradient_behind = local.mixture_and_gradient(-offset, data, threads)
        matrix[i] = (gradient_behind - gradient_ahead) / (2 * step)
        tangents[i] = (ahead.vector - behind.vector) / (2 * step)
    return Information((matrix + matrix.T) / 2, tangents)


def variance_of_score(
    data: Observations, mixture: Parameters, tangents: Array, threads: int
) -> Array:
    """The sum over rows of the outer product of each one's weighted score: a sandwich's filling."""
    step = SETTINGS.uncertainty.score_step
    moved = mixture.with_vector(mixture.vector + step * np.vstack([tangents, -tangents]))
    total = np.zeros((len(tangents),) * 2)
    for chunk in evaluate_rows(data.rows, moved, memberships=False, threads=threads):
        ahead, behind = np.split(chunk.log_density, 2)
        scores = (ahead - behind) / (2 * step) * data.counts[chunk.span]
        total += scores @ scores.T
    return total
