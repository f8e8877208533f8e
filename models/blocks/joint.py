"""All the blocks together. This is the one place that lists them.

A *point* holds every block's unconstrained coordinates, end to end. A *state* holds the same values
as kernels use them. `constrain` and `unconstrain` go between the two.
"""

from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.kernels.compiler import Matrix, Random, Vector, kernel, routine
from ...em.kernels.components import count_of, factorise
from ...em.kernels.layout import Layout, matrices
from ...em.kernels.linalg import copy
from ..distributions.inverse_wishart import WishartScratch, wishart_scratch
from . import covariances, means, noise, scale, tails, weights
from .covariances import Covariances
from .interface import Block
from .means import Means, MeansScratch, means_scratch
from .noise import Noise
from .scale import Scale
from .tails import Tails
from .weights import Weights


class Blocks(NamedTuple):
    """The prior, in standardised units."""

    layout: Layout
    weights: Weights
    means: Means
    covariances: Covariances
    scale: Scale
    tails: Tails
    noise: Noise

    def in_coordinate_order(self) -> list[Block]:
        return [self.weights, self.means, self.covariances, self.scale, self.tails, self.noise]

    def in_generative_order(self) -> dict[str, Block]:
        """By name, each after those on which its prior depends."""
        return {
            "weights": self.weights,
            "means": self.means,
            "scale": self.scale,
            "covariances": self.covariances,
            "tails": self.tails,
            "noise": self.noise,
        }

    @property
    def size(self) -> int:
        return sum(block.size for block in self.in_coordinate_order())

    @property
    def log_constant(self) -> float:
        return sum(block.log_constant for block in self.in_coordinate_order())

    def coordinate_groups(self) -> Array:
        """Numbered apart, so that no group spans two blocks."""
        blocks = self.in_coordinate_order()
        groups = [i + len(blocks) * block.coordinate_groups() for i, block in enumerate(blocks)]
        return np.concatenate(groups)


class State(NamedTuple):
    parameters: Vector
    factors: Vector
    scale: Matrix
    root: Matrix  # scratch memory for a Cholesky factor


def new_state(blocks: Blocks) -> State:
    size, d = blocks.layout.size, blocks.layout.n_columns
    return State(np.zeros(size), np.zeros(size), blocks.scale.fixed.copy(), np.zeros((d, d)))


class GibbsScratch(NamedTuple):
    moments: Vector
    means: MeansScratch
    wishart: WishartScratch


def gibbs_scratch(layout: Layout) -> GibbsScratch:
    d = layout.n_columns
    return GibbsScratch(np.zeros(layout.size), means_scratch(d), wishart_scratch(d))


@routine
def constrain(blocks: Blocks, point: Vector, state: State) -> bool:
    """False if the mixture is too near singular to factorise."""
    components = matrices(state.parameters, blocks.layout)
    weights.constrain(blocks.weights, point, components)
    means.constrain(blocks.means, point, components)
    covariances.constrain(blocks.covariances, point, state.root, components)
    scale.constrain(blocks.scale, point, state.scale)
    tails.constrain(blocks.tails, blocks.layout, point, state.parameters)
    noise.constrain(blocks.noise, point, state.parameters)
    return factorise(state.parameters, blocks.layout, state.factors, state.root)


@routine
def unconstrain(blocks: Blocks, state: State, point: Vector) -> bool:
    """False if a covariance is not above the floor."""
    components = matrices(state.parameters, blocks.layout)
    weights.unconstrain(blocks.weights, components, point)
    means.unconstrain(blocks.means, components, point)
    scale.unconstrain(blocks.scale, state.scale, point)
    tails.unconstrain(blocks.tails, blocks.layout, state.parameters, point)
    noise.unconstrain(blocks.noise, state.parameters, point)
    return covariances.unconstrain(blocks.covariances, components, state.root, point)


@routine
def log_prior(blocks: Blocks, point: Vector, state: State) -> float:
    """The density of the point, less `Blocks.log_constant`. `state` holds the same values."""
    components = matrices(state.parameters, blocks.layout)
    factors = matrices(state.factors, blocks.layout)
    return (
        weights.log_prior(blocks.weights, components)
        + means.log_prior(blocks.means, components)
        + covariances.log_prior(blocks.covariances, point, factors, state.scale)
        + scale.log_prior(blocks.scale, state.scale)
        + tails.log_prior(blocks.tails, point)
        + noise.log_prior(blocks.noise, state.parameters)
    )


@routine
def gibbs_steps(blocks: Blocks, state: State, scratch: GibbsScratch, rng: Random) -> bool:
    """Draw each block in turn, given the moments of the labelled rows in `scratch`."""
    layout, d = blocks.layout, blocks.layout.n_columns
    components, factors = matrices(state.parameters, layout), matrices(state.factors, layout)
    sums, total = matrices(scratch.moments, layout), 0.0
    for k in range(layout.n_components):
        count = count_of(scratch.moments, layout, k)
        weights.gibbs_step(blocks.weights, k, count, components, rng)
        means.gibbs_step(blocks.means, components[k], factors[k], sums[k], scratch.means, rng)
        sums[k, d, d] = count  # under t, the mean needed the sum of the precisions instead
        total += count
    weights.normalise(components)
    noise.gibbs_step(blocks.noise, scratch.moments, total, state.parameters, rng)
    covariances.gibbs_step(blocks.covariances, sums, state.scale, scratch.wishart, components, rng)
    if not factorise(state.parameters, layout, state.factors, state.root):
        return False
    scale.gibbs_step(blocks.scale, factors, state.scale, rng)
    return True


@kernel
def constrain_each(
    blocks: Blocks, points: Array, state: State, parameters: Array, scales: Array
) -> None:
    for s in range(len(points)):
        constrain(blocks, points[s], state)
        copy(state.parameters, parameters[s])
        for j in range(scales.shape[1]):
            scales[s, j] = state.scale[j, j]


@kernel
def unconstrain_each(
    blocks: Blocks, parameters: Array, scales: Array, state: State, points: Array
) -> None:
    """A mixture that is not above the floor gets NaN as its first coordinate."""
    for s in range(len(points)):
        copy(parameters[s], state.parameters)
        for j in range(scales.shape[1]):
            state.scale[j, j] = scales[s, j]
        if not unconstrain(blocks, state, points[s]):
            points[s, 0] = np.nan


@kernel
def log_prior_without_scale(
    blocks: Blocks, parameters: Array, state: State, point: Array, out: Array
) -> None:
    """For each mixture, up to a constant: the prior with any learned scale integrated out.

    That is p(mixture, scale) / p(scale | mixture) at any scale. At the scale's conditional mean,
    the density of its log is the same for every mixture.
    """
    shape = blocks.scale.shape + blocks.scale.determinant_power
    for s in range(len(parameters)):
        copy(parameters[s], state.parameters)
        factorise(state.parameters, blocks.layout, state.factors, state.root)
        for j in range(len(blocks.scale.rate)):
            rate = scale.conditional_rate(blocks.scale, matrices(state.factors, blocks.layout), j)
            state.scale[j, j] = shape / rate
        out[s] = log_prior(blocks, point, state) if unconstrain(blocks, state, point) else -np.inf
