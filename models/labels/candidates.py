"""The moves that the shapes and values of a trace's variables allow."""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .following import thinned
from .moves import SAMPLE, Kind, Move, broken_stick, flat, own_dims
from .roles import families_among

_TOLERANCE = 1e-4  # for sums of single-precision draws, or of those written with six digits


def sampled_variables(group: xr.Dataset) -> list[str]:
    return [
        str(name)
        for name, variable in group.data_vars.items()
        if set(SAMPLE) <= set(variable.dims) and variable.dtype.kind in "fiub" and variable.size
    ]


def families_in(group: xr.Dataset) -> dict[str, tuple[str, ...]]:
    """Numbered variables of one shape and type."""
    return {
        pattern: tuple(members)
        for pattern, members in families_among(sampled_variables(group)).items()
        if len({(group[name].shape, group[name].dtype) for name in members}) == 1
    }


def _is_share(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(((values >= 0) & (values <= 1)).all())


def is_simplex(values: Array) -> bool:
    """Along the last axis."""
    some = values[:: max(len(values) // SETTINGS.following.scored_draws, 1)]
    return _is_share(some) and np.allclose(some.sum(axis=-1), 1, atol=_TOLERANCE)


def possible_first_labels(values: Array, n_components: int) -> list[int]:
    """0, or 1 as in Stan and JAGS. Both, if neither 0 nor K occurs."""
    if values.dtype.kind == "f" and not all((x == np.rint(x)).all() for x in (values[0], values)):
        return []
    low, high = values.min(), values.max()
    return [first for first in (1, 0) if first <= low and high < first + n_components]


@dataclass
class Candidates:
    """For one group of a trace. Variables that have one of the `dims` are sure to follow."""

    group: xr.Dataset
    n_components: int
    dims: Collection[str] = ()
    kept: Collection[str] = ()  # variables, families and dimensions

    @cached_property
    def _sure_dims(self) -> set[str]:
        """With their second copies, as a transition matrix has: `state_bis`, `state_to`."""
        pattern = "|".join(map(re.escape, self.dims)) or "(?!)"
        twin = re.compile(rf"({pattern})(_?(bis|to|from|next|prev|2|T)|_|')?")
        return {str(dim) for dim in self.group.dims if twin.fullmatch(str(dim))}

    def units(self) -> list[Move]:
        """Each family of K and then each variable, moved only along the sure dimensions."""
        families = families_in(self.group)
        kept = {*self.kept, *(name for each in self.kept for name in families.get(each, ()))}
        units = [Move(*each) for each in families.items() if len(each[1]) == self.n_components]
        units += [Move(name) for name in sampled_variables(self.group)]
        return [
            replace(unit, axes=self._axes(unit, sure=True))
            for unit in units
            if not kept.intersection(unit.variables)
        ]

    def _axes(self, unit: Move, sure: bool) -> tuple[int, ...]:
        dims = enumerate(own_dims(self.group[unit.variables[0]]), start=bool(unit.members))
        return tuple(
            axis
            for axis, dim in dims
            if self.group.sizes[dim] == self.n_components
            and dim not in self.kept
            and (dim in self._sure_dims) == sure
        )

    def open_axes(self, unit: Move) -> tuple[int, ...]:
        """Those of the right length, which may or may not run over the components."""
        return (0,) * bool(unit.members) + self._axes(unit, sure=False)

    def along(self, unit: Move, *axes: int) -> Move:
        return replace(unit, axes=tuple(sorted({*unit.axes, *axes})))

    def few_values(self, unit: Move) -> Array:
        parts = [thinned(flat(self.group[name]), self.n_components) for name in unit.variables]
        return np.stack(parts, axis=1) if unit.members else parts[0]

    def as_labels(self, unit: Move) -> list[Move]:
        firsts = possible_first_labels(unit.values_in(self.group), self.n_components)
        return [replace(unit, kind=Kind.LABELS, first_label=first) for first in firsts]

    def _completions(self, unit: Move, values: Array) -> Iterator[Move]:
        k = self.n_components
        if values.dtype.kind != "f" or (k > 2 and values.shape[1:][-1:] != (k - 1,)):
            return
        if _is_share(values) and (k == 2 or _is_share(values.sum(axis=-1))):
            yield replace(unit, kind=Kind.COMPLEMENT)
        elif values.min() < 0 < values.max():
            yield replace(unit, kind=Kind.NEGATION)

    def options(self, unit: Move) -> list[Move]:
        """The other moves that this variable or family could make, the simplest first."""
        axes = self.open_axes(unit)
        subsets = (each for n in range(len(axes)) for each in itertools.combinations(axes, n + 1))
        options = [self.along(unit, *each) for each in subsets]
        if unit.members or unit.axes:
            return options
        values = self.few_values(unit)
        if possible_first_labels(values, self.n_components):
            return options + self.as_labels(unit)
        return options + list(self._completions(unit, values))

    def usual_move(self, unit: Move) -> Move | None:
        """K shares that sum to 1 are weights, and K rows of them a transition matrix."""
        axes = self.open_axes(unit)
        if not axes or not is_simplex(values := self.few_values(unit)):
            return None
        fits = values.shape[1:] in ((self.n_components,), (self.n_components,) * 2)
        return self.along(unit, *axes) if fits else None

    def asked_move(self, unit: Move) -> Move:
        """For a variable that the user says to move."""
        axes, options = self.open_axes(unit), self.options(unit)
        if unit.members:
            return self.along(unit, 0)
        if unit.axes:
            return unit
        if len(axes) > 1:
            raise InputError(
                f"Variable {unit.name!r} has several dimensions of length {self.n_components}. "
                "Name those that run over the components in dim."
            )
        if self.n_components == 2 and not options and self.group[unit.name].dtype.kind == "f":
            return replace(unit, kind=Kind.NEGATION)
        if not options:
            raise InputError(
                f"Variable {unit.name!r} cannot follow {self.n_components} components: it has no "
                "dimension of that length. Leave it out of move."
            )
        return options[0]

    @cached_property
    def weights(self) -> dict[str, Array]:
        """Each (draw, component) whose entries are shares that sum to 1 or less."""
        names = [n for n in sampled_variables(self.group) if self.group[n].ndim == len(SAMPLE) + 1]
        found = {n: flat(self.group[n]) for n in names}
        return {
            name: values
            for name, values in found.items()
            if values.shape[1] == self.n_components
            and _is_share(values)
            and (values.sum(axis=1) < 1 + _TOLERANCE).all()
        }

    def weights_broken_by(self, unit: Move) -> str | None:
        """The weights that stick breaking makes of this variable, if the trace has them."""
        k, variable = self.n_components, self.group[unit.variables[0]]
        if unit.members or [variable.sizes[dim] for dim in own_dims(variable)] not in (
            [k],
            [k - 1],
        ):
            return None
        if k < 3 or not _is_share(shares := flat(variable)):
            return None  # with two components, the first share is the first weight
        pieces = broken_stick(shares)[:, :k]
        for name, weights in self.weights.items():
            scaled = pieces * (weights.sum(axis=1) / (pieces.sum(axis=1) + 1e-300))[:, None]
            if name != unit.name and np.allclose(scaled, weights, atol=_TOLERANCE):
                return name
        return None
