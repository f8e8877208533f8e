"""Finding the variables that show a trace's labels, by which all the others are then judged."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.settings import SETTINGS as EM_SETTINGS
from ..core.assignment import permute
from ..core.settings import SETTINGS
from .by_parameters import by_clustering
from .candidates import Candidates, families_in, is_simplex, sampled_variables
from .following import switching_score, worst_loosening
from .moves import SAMPLE, Move, own_dims

LOCATION_NAME = re.compile(r"(b_)?(mean|mu|loc|rate|lam)", re.IGNORECASE)
_COMPONENT_NAME = re.compile(r"(?i)(comp(onent)?|cluster|state|regime|class|mixture)s?|k")
_SETTINGS = SETTINGS.following


class Axis(NamedTuple):
    """A dimension or a family that may be the components."""

    name: str
    length: int


def features_of(move: Move, values: Array, n_components: int) -> Array | None:
    """A bounded number of the variable's features, without any that is ever infinite."""
    features = move.features(values, n_components)
    if features is None:
        return None
    step = (features.shape[2] - 1) // SETTINGS.relabelling.most_features + 1
    features = features[..., ::step].astype(float)
    finite = np.isfinite(features).all(axis=(0, 1))
    if finite.all():
        return features
    return features[..., finite] if finite.any() else None


def _score(move: Move, candidates: Candidates) -> float:
    """Whole numbers get none, since their sorted values can be tight by being few."""
    features = features_of(move, candidates.few_values(move), candidates.n_components)
    return 0.0 if features is None or not (features % 1).any() else switching_score(features)


def _axes_of(posterior: xr.Dataset) -> list[tuple[Axis, Move]]:
    axes = [
        (Axis(dim, posterior.sizes[dim]), Move(name, axes=(i,)))
        for name in sampled_variables(posterior)
        for i, dim in enumerate(own_dims(posterior[name]))
    ]
    axes += [
        (Axis(pattern, len(members)), Move(pattern, members, (0,)))
        for pattern, members in families_in(posterior).items()
    ]
    return [each for each in axes if 1 < each[0].length <= EM_SETTINGS.limits.components]


def find_components(posterior: xr.Dataset) -> Axis:
    """The axis along which labels are seen to switch or, failing that, the one plausible axis."""
    if "component" in posterior.dims:
        return Axis("component", posterior.sizes["component"])
    axes = _axes_of(posterior)
    scores = {move: _score(move, Candidates(posterior, axis.length)) for axis, move in axes}
    switching = [(axis, move) for axis, move in axes if scores[move] > _SETTINGS.least_switching]
    # Values for each row, or for each pair of components, switch too, so length counts against.
    support: defaultdict[int, float] = defaultdict(float)
    for axis, move in switching:
        support[axis.length] += scores[move] / math.sqrt(axis.length)
    ranks = {}
    for axis, move in switching or axes:
        values = Candidates(posterior, axis.length).few_values(move)
        rival_axes = values.shape[1:].count(axis.length) > 1  # these may have to move together
        ranks[axis, move] = (
            support[axis.length],
            bool(_COMPONENT_NAME.fullmatch(axis.name)),
            scores[move] / (1 + rival_axes) if switching else 0,
            values.ndim == 2 and is_simplex(values),
            move.axes == (0,) and bool(LOCATION_NAME.match(move.name)),
        )
    top = max(ranks.values(), default=None)
    best = [axis for (axis, _), rank in ranks.items() if rank == top]
    if len({axis.length for axis in best}) != 1:
        listed = ", ".join(dict.fromkeys(f"{axis.name} ({axis.length})" for axis, _ in axes))
        raise InputError(
            "No dimension of the posterior is plainly the components. Name it with --dim (dim= in "
            f"Python). It has: {listed or 'none'}."
        )
    return best[0]


def named_components(posterior: xr.Dataset, names: list[str]) -> int:
    """The one length of these dimensions and families."""
    sizes = {str(dim): n for dim, n in posterior.sizes.items() if dim not in SAMPLE}
    sizes |= {pattern: len(members) for pattern, members in families_in(posterior).items()}
    if unknown := [name for name in names if name not in sizes]:
        listed = ", ".join(f"{name} ({size})" for name, size in sizes.items()) or "none"
        raise InputError(f"The posterior has no dimension {unknown[0]!r}. It has: {listed}.")
    if len({sizes[name] for name in names}) != 1:
        raise InputError(f"The dimensions {names} differ in length. Name only components.")
    return sizes[names[0]]


def first_relabelling(sure: Array, open_units: list[Move], candidates: Candidates) -> Array:
    """From the `sure` features, helped by any variable that is seen to switch in step with them.

    Components that are alike in the sure features may differ in such a variable. One that belongs
    to another mixture cannot share a relabelling with them without loosening one or the other.
    """
    permutations, k = by_clustering(sure), candidates.n_components
    single = [unit for unit in open_units if len(candidates.open_axes(unit)) == 1 or unit.members]
    moves = [candidates.along(unit, candidates.open_axes(unit)[0]) for unit in single if unit.stays]
    scores = {move: _score(move, candidates) for move in moves}
    for move in sorted(moves, key=lambda move: -scores[move])[: _SETTINGS.most_helpers]:
        if scores[move] <= _SETTINGS.least_switching:
            break
        extra = features_of(move, candidates.few_values(move), k)
        assert extra is not None
        joined = np.concatenate([sure, extra], axis=2)
        together = by_clustering(joined)
        apart = (sure, permutations), (extra, by_clustering(extra))
        if all(_is_as_tight(x, own, together) for x, own in apart):
            sure, permutations = joined, together
    return permutations


def _is_as_tight(features: Array, own: Array, other: Array) -> bool:
    def by_size(values: Array) -> Array:  # the two relabellings may number the components apart
        return np.take_along_axis(values, np.median(values, axis=0).argsort(axis=0)[None], axis=1)

    loosening = worst_loosening(by_size(permute(features, own)), by_size(permute(features, other)))
    return loosening < _SETTINGS.most_loosening
