"""Draws from the whole prior. The floor truncates the scale and the covariances together."""

from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.mixture.parameters import Parameters
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS
from .interface import Unknowns
from .joint import Blocks

_SETTINGS = SETTINGS.prior_draws
_LEAST_BATCH, _BATCH_CELLS = 100, 2**21


class _AboveFloor(NamedTuple):
    pieces: Array
    scales: Array
    n_tried: int


def _cells_per_draw(blocks: Blocks) -> int:
    return blocks.covariances.n_owners * blocks.layout.n_columns**2


def _draw_above_floor(blocks: Blocks, wanted: int, rng: np.random.Generator) -> _AboveFloor:
    """At least this many, by rejection."""
    batch = min(max(2 * wanted, _LEAST_BATCH), _BATCH_CELLS // _cells_per_draw(blocks) + 1)
    kept_pieces, kept_scales, n_kept, n_tried = [], [], 0, 0
    while n_kept < wanted:
        if n_tried >= _SETTINGS.patience * batch and n_kept < _SETTINGS.least_share * n_tried:
            raise InputError(
                "Almost all of the prior lies below the floor that the data's resolution "
                "sets. Give the prior a larger scale, or pass a finer resolution."
            )
        scales = blocks.scale.draw(batch, rng)
        pieces, clear = blocks.covariances.draw_pieces(blocks.scale.roots(scales), rng)
        kept_pieces.append(pieces[clear])
        kept_scales.append(scales[clear])
        n_kept, n_tried = n_kept + int(clear.sum()), n_tried + batch
    return _AboveFloor(np.concatenate(kept_pieces), np.concatenate(kept_scales), n_tried)


def draw_prior(
    blocks: Blocks, spec: Specification, count: int, rng: np.random.Generator
) -> Unknowns:
    found = _draw_above_floor(blocks, count, rng)
    covariances = blocks.covariances.assemble(found.pieces[:count], spec.n_columns)
    means = blocks.means.draw(count, rng)
    weights = blocks.weights.draw(count, rng)
    mixtures = Parameters.of(spec, weights, means, covariances)
    mixtures.tails[...] = 1 / blocks.tails.draw(count, rng)[..., None]
    mixtures.shared[...] = blocks.noise.draw(count, rng)
    return Unknowns(mixtures, found.scales[:count])


def log_mass_above_floor(blocks: Blocks, rng: np.random.Generator) -> tuple[float, float]:
    """The log of the constant that truncation takes from the prior, and its standard error."""
    affordable = 2 * _BATCH_CELLS // _cells_per_draw(blocks) + _LEAST_BATCH
    found = _draw_above_floor(blocks, min(_SETTINGS.for_constant, affordable), rng)
    share = len(found.pieces) / found.n_tried
    return float(np.log(share)), float(np.sqrt((1 - share) / len(found.pieces)))
