"""Random-walk proposals, for what Gibbs sweeps move slowly or not at all.

Given each row's precision, nu hardly moves. Given the imputed cells, nor does a component that is
mostly censored. Both move freely when those are integrated out, as they are in the likelihood.
Under sampling weights there is no exact sweep, so all the coordinates walk.
"""

import math

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import Indices, Random, Vector, routine
from ...em.kernels.linalg import copy
from ..core.settings import SETTINGS
from ..core.variates import draw_category, draw_normal
from ..posterior.target import Target
from .jumps import Proposal

_SETTINGS = SETTINGS.walks


def slow_coordinates(target: Target) -> Array:
    blocks, data = target.blocks, target.data
    found = [blocks.tails.first_coordinate + np.arange(blocks.tails.size)]
    if data.n_censored:
        shares = data.counts @ data.scaling.is_censored(data.values) / data.total_weight
        is_slow = np.tile(shares > _SETTINGS.censored_share, target.spec.n_components)
        found.append(blocks.means.first_coordinate + np.flatnonzero(is_slow))
        if is_slow.any():
            found.append(blocks.covariances.first_coordinate + np.arange(blocks.covariances.size))
    return np.concatenate(found).astype(np.int64)


def n_walks(target: Target) -> int:
    """In each cycle."""
    if target.data.sampling_weights:
        return _SETTINGS.most
    return min(len(slow_coordinates(target)), _SETTINGS.most)


@routine
def walk(
    slow: Indices, proposal: Proposal, whole: bool, point: Vector, candidate: Vector, rng: Random
) -> None:
    """A symmetric step: in one slow coordinate or, if `whole`, in all along a proposal's term."""
    copy(point, candidate)
    if whole and len(proposal.shares):
        t, length = draw_category(rng, proposal.shares), 2.38 / math.sqrt(len(point))
        for j in range(len(point)):
            noise = length * draw_normal(rng)
            for i in range(j, len(point)):
                candidate[i] += proposal.roots[t, i, j] * noise
    elif len(slow):
        # No one length suits both a coordinate that the rows pin down and one that they do not.
        length = _SETTINGS.longest * math.exp(-_SETTINGS.log_range * rng.random())
        candidate[slow[int(rng.random() * len(slow))]] += length * draw_normal(rng)
