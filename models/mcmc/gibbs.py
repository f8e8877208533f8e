"""One Gibbs sweep: the labels and missing cells given the parameters, then each block given those.

The first half is EM's own pass over the rows, with each row's memberships replaced by a draw.
"""

import math

from ...em.kernels import simd
from ...em.kernels.block import BLOCK, ROW_WEIGHT, UNIFORM, Rows, Workspace, load_block
from ...em.kernels.compiler import Matrix, Random, Vector, routine
from ...em.kernels.e_step import expect
from ...em.kernels.layout import Layout
from ...em.kernels.linalg import clear
from ...em.kernels.moments import add_moments
from ...em.kernels.observe import begin_pass
from ...em.kernels.simd import WIDTH, load, splat, store
from ..core.variates import draw_binomial, draw_normal
from .latent import draw_latent


@routine
def _draw_labels(membership: Matrix, per_row: Matrix, size: int, rng: Random) -> None:
    """Each row goes wholly to the first component whose cumulative membership passes a uniform."""
    for r in range(size):
        per_row[UNIFORM, r] = rng.random()
    last = len(membership) - 1
    for r in range(0, size, WIDTH):
        uniform, row_weight = load(per_row, UNIFORM, r), load(per_row, ROW_WEIGHT, r)
        cumulative = placed = splat(0.0)
        for k in range(last):
            cumulative = cumulative + load(membership, k, r)
            passed = simd.where_less(uniform, cumulative) * row_weight
            store(membership, k, r, passed - placed)
            placed = passed
        store(membership, last, r, row_weight - placed)


@routine
def _share_out_counts(membership: Matrix, per_row: Matrix, size: int, rng: Random) -> None:
    """A multinomial draw of each row's copies, as one binomial after another.

    A sampling weight goes whole to one component. That is near enough to warm a chain up.
    """
    last = len(membership) - 1
    for r in range(size):
        copies_left = membership_left = per_row[ROW_WEIGHT, r]
        is_count = copies_left == math.floor(copies_left)
        for k in range(last):
            own = membership[k, r]
            chance = own / membership_left if membership_left > own else 1.0
            if is_count:
                membership[k, r] = draw_binomial(rng, copies_left, chance)
            else:
                membership[k, r] = copies_left * draw_binomial(rng, 1.0, chance)
            copies_left -= membership[k, r]
            membership_left -= own
        membership[last, r] = copies_left


@routine
def draw_moments(
    rows: Rows, factors: Vector, layout: Layout, work: Workspace, moments: Vector, rng: Random
) -> None:
    """The moments of the data under one draw of the labels and missing cells."""
    begin_pass(rows, factors, layout, work.gaps)
    clear(moments)
    for first in range(0, rows.length, BLOCK):
        size = min(BLOCK, rows.length - first)
        load_block(rows, first, size, work)
        expect(factors, layout, rows, size, work, False)
        if len(rows.row_weights):
            _share_out_counts(work.membership, work.per_row, size, rng)
        else:
            _draw_labels(work.membership, work.per_row, size, rng)
        if rows.incomplete:
            for j in range(layout.n_columns):
                for r in range(size):
                    if math.isnan(work.values[j, r]):
                        work.noise[j, r] = draw_normal(rng)
        if layout.student or len(rows.limits):
            for k in range(layout.n_components):
                draw_latent(rows, factors, layout, k, size, work, rng)
        add_moments(factors, layout, rows, True, size, work, moments)
