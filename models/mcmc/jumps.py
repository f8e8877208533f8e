"""Independent Metropolis jumps, which cross between modes.

A candidate y is drawn from a fixed mixture q of Student t densities, and replaces the point x with
chance  min(1, p(y) q(x) / (p(x) q(y))).  In n coordinates, a term with centre m and root L is

    share * constant / det(L) * (1 + |inverse(L) (y - m)|^2 / dof)^(-(dof + n) / 2)
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from ...em.core.arrays import Array
from ...em.kernels.compiler import Matrix, Random, Stack, Vector, kernel, routine
from ..core.variates import draw_category, draw_gamma, draw_normal
from .partition_jumps import PartitionTerms

_NEGLIGIBLE = -36.0  # a log ratio that adds nothing to 1


class Proposal(NamedTuple):
    dof: float
    shares: Vector
    centres: Matrix
    roots: Stack
    whitening: Matrix  # the transposed inverse roots side by side, then a line of offsets
    log_constants: Vector
    partitions: PartitionTerms = PartitionTerms.none()  # for the collapsed move's jumps

    @classmethod
    def of(cls, dof: float, shares: Array, centres: Array, scatters: Array) -> Proposal:
        size, shares, roots = centres.shape[1], shares / shares.sum(), np.linalg.cholesky(scatters)
        inverses = np.array([solve_triangular(root, np.eye(size), lower=True) for root in roots])
        whitening = np.concatenate([inverses, -inverses @ centres[..., None]], axis=2)
        whitening = np.ascontiguousarray(whitening.reshape(-1, size + 1).T)
        constant = gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * np.log(dof * np.pi)
        log_determinants = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        log_constants = constant + np.log(shares) - log_determinants
        return cls(dof, shares, centres, roots, whitening, log_constants)

    @classmethod
    def none(cls) -> Proposal:
        """For a chain that makes no jumps."""
        vector, matrix = np.zeros(0), np.zeros((0, 0))
        return cls(1.0, vector, matrix, np.zeros((0, 0, 0)), matrix, vector)

    @property
    def n_terms(self) -> int:
        return len(self.shares)


class JumpScratch(NamedTuple):
    candidate: Vector
    noise: Vector
    whitened: Vector  # a point's offset from every term


def jump_scratch(proposal: Proposal, size: int) -> JumpScratch:
    return JumpScratch(np.zeros(size), np.zeros(size), np.zeros(proposal.n_terms * size))


@routine
def log_proposal(proposal: Proposal, point: Vector, whitened: Vector) -> float:
    size, whitening, dof = len(point), proposal.whitening, proposal.dof
    for i in range(np.uint64(len(whitened))):
        whitened[i] = whitening[size, i]
    for j in range(size):
        value = point[j]
        for i in range(np.uint64(len(whitened))):
            whitened[i] += whitening[j, i] * value
    # The sum of the terms is kept relative to the largest so far.
    largest, total = -np.inf, 0.0
    for t in range(len(proposal.shares)):
        distance = 0.0
        for i in range(np.uint64(t * size), np.uint64((t + 1) * size)):
            distance += whitened[i] ** 2
        term = proposal.log_constants[t] - 0.5 * (dof + size) * math.log(1 + distance / dof)
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + 1.0
        elif term - largest > _NEGLIGIBLE:
            total += math.exp(term - largest)
    return largest + math.log(total)


@routine
def propose(proposal: Proposal, noise: Vector, point: Vector, rng: Random) -> None:
    t = draw_category(rng, proposal.shares)
    stretch = math.sqrt(0.5 * proposal.dof / draw_gamma(rng, 0.5 * proposal.dof))
    for i in range(len(point)):
        noise[i] = stretch * draw_normal(rng)
        value = proposal.centres[t, i]
        for j in range(np.uint64(i + 1)):
            value += proposal.roots[t, i, j] * noise[j]
        point[i] = value


@kernel
def log_proposals_at(
    proposal: Proposal, scratch: JumpScratch, rng: Random, n_given: int, points: Array, out: Array
) -> None:
    """For chains that run in Python. All but the first `n_given` points are drawn afresh."""
    for s in range(len(points)):
        if s >= n_given:
            propose(proposal, scratch.noise, points[s], rng)
        out[s] = log_proposal(proposal, points[s], scratch.whitened)
