"""The observed information, in coordinates that respect any of the 14 covariance forms.

Near the fit, covariance k is D R diag(exp(v)) R' D', with D its fitted axes and R a small rotation
I + A + A A / 2. Every form is then a linear constraint on v and A.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .climb import Problem
from .forms import EQUAL, IDENTITY, VARIABLE
from .jit import Array
from .passes import factors_of

_STEP = 1e-4


def _sharing(part: int, n_components: int, basis: Array) -> sparse.sparray:
    """Repeat a basis for no, all or each of the components."""
    copies = (np.zeros((n_components, 0)), np.ones((n_components, 1)), np.eye(n_components))[part]
    return sparse.kron(sparse.coo_array(copies), sparse.coo_array(basis))


@dataclass
class Chart:
    """Local coordinates about a fit, scaled so that a unit step matters about equally in each."""

    problem: Problem
    mixture: Array

    def __post_init__(self) -> None:
        form, (n_components, d) = self.problem.form, self.mixture[:, -1, :-1].shape
        covariances = self.mixture[:, :d, :d]
        if form.orientation == IDENTITY:
            self.axes = np.broadcast_to(np.eye(d), covariances.shape)
        elif form.orientation == EQUAL:
            blend = np.tensordot(np.sqrt(np.arange(2, n_components + 2)), covariances, 1)
            self.axes = np.broadcast_to(np.linalg.eigh(blend)[1], covariances.shape)
        else:
            self.axes = np.linalg.eigh(covariances)[1]
        self.variances = np.einsum("kij,kil,klj->kj", self.axes, covariances, self.axes)
        self.pairs = i, j = np.triu_indices(d, 1)
        ratio = np.sqrt(self.variances[:, i] / self.variances[:, j])
        turn = 1 / np.maximum(np.abs(ratio - 1 / ratio), 0.01)
        if form.orientation != VARIABLE:
            turn = np.broadcast_to(turn.min(axis=0), turn.shape)
        sizes = _sharing(form.volume, n_components, np.ones((d, 1)))
        shapes = _sharing(form.shape, n_components, np.diff(np.eye(d)))
        turns = _sharing(form.orientation, n_components, np.eye(len(i)))
        self.basis = sparse.block_diag(
            [
                sparse.coo_array(np.eye(n_components)[:, 1:]),
                sparse.eye_array(n_components * d),
                sparse.hstack([sizes, shapes]),
                turns.multiply(turn.reshape(-1, 1)),
            ],
            format="csr",
        )
        self.transposed = self.basis.T.tocsr()
        self.roots = self.axes * np.sqrt(self.variances)[:, None]

    def visit(self, coordinates: Array) -> tuple[Array, Array]:
        """The mixture at these coordinates, and the log-likelihood's gradient there."""
        n_components, d = self.variances.shape
        edges = n_components * (1 + d * np.arange(3))
        logits, shifts, stretches, angles = (
            part.reshape(n_components, -1) if part.size else np.zeros((n_components, 0))
            for part in np.split(self.basis @ coordinates, edges)
        )
        skew = np.zeros((n_components, d, d))
        skew[:, *self.pairs] = angles
        skew -= skew.mT.copy()
        axes = self.axes @ (np.eye(d) + skew + skew @ skew / 2)
        variances = self.variances * np.exp(stretches)
        weights = self.mixture[:, d, d] * np.exp(logits[:, 0])
        moved = self.mixture.copy()
        moved[:, d, d] = weights = weights / weights.sum()
        moved[:, d, :d] += (self.roots @ shifts[..., None])[..., 0]
        moved[:, :d, :d] = covariances = axes * variances[:, None] @ axes.mT

        diagonal = self.problem.form.diagonal
        factors = factors_of(moved[None], diagonal)[0]
        moments = self.problem.data.moments(factors, diagonal, self.problem.threads)[1]
        counts, lower = moments[:, d, d], moments[:, :d, :d]
        scatter = np.tril(lower) + np.tril(lower, -1).mT
        precisions = factors[:, :d, :d].mT @ factors[:, :d, :d]
        by_covariance = (
            precisions @ (scatter - counts[:, None, None] * covariances) @ precisions / 2
        )
        by_rotation = 2 * self.axes.mT @ by_covariance @ axes * variances[:, None]
        by_skew = by_rotation - (by_rotation @ skew + skew @ by_rotation) / 2
        gradient = (
            counts - counts.sum() * weights,
            moments[:, d:, :d] @ precisions @ self.roots,
            (axes * (by_covariance @ axes)).sum(axis=1) * variances,
            (by_skew - by_skew.mT)[:, *self.pairs],
        )
        return moved, self.transposed @ np.concatenate([part.ravel() for part in gradient])


def probe(problem: Problem, mixture: Array) -> tuple[Array, Array]:
    """The observed information, and the derivative of the mixture along each coordinate."""
    chart = Chart(problem, mixture)
    size = chart.basis.shape[1]
    information, tangents = np.empty((size, size)), np.empty((size, *mixture.shape))
    for i, step in enumerate(_STEP * np.eye(size)):
        (ahead, rise), (behind, fall) = chart.visit(step), chart.visit(-step)
        information[i], tangents[i] = (fall - rise) / (2 * _STEP), (ahead - behind) / (2 * _STEP)
    return (information + information.T) / 2, tangents
