"""The ways in which a variable of a trace can follow the components when they are relabelled."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ..core.assignment import permute

SAMPLE = ("chain", "draw")


class Kind(StrEnum):
    AXES = "axes"
    COMPLEMENT = "complement"  # the last component's value is left out, since all sum to 1
    NEGATION = "negation"  # the same where they sum to 0: log odds, or a difference
    LABELS = "labels"  # the values are labels themselves
    STICKS = "sticks"  # each value is a share of what the components before it left


def flat(variable: xr.DataArray) -> Array:
    """Values with chains end to end along the first axis."""
    values = variable.variable.transpose(*SAMPLE, ...).values
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def own_dims(variable: xr.DataArray) -> list[str]:
    return [str(dim) for dim in variable.dims if dim not in SAMPLE]


def broken_stick(shares: Array) -> Array:
    """The length of each piece and, last, of what is left."""
    ones = np.ones((len(shares), 1))
    left = np.hstack([ones, np.cumprod(1 - shares.astype(float), axis=1)])
    return np.hstack([shares, ones]) * left


def _reshared(shares: Array, permutations: Array) -> Array:
    pieces, n_components = broken_stick(shares), permutations.shape[1]
    pieces[:, :n_components] = permute(pieces[:, :n_components], permutations)
    left = np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1]
    return (pieces / np.where(left > 0, left, 1))[:, :-1]


def _along(values: Array, axis: int, permutations: Array) -> Array:
    # With draws and components end to end, one `take` moves them all.
    sources = permutations + permutations.shape[1] * np.arange(len(permutations))[:, None]
    moved = np.moveaxis(values, axis, 1)
    moved = moved.reshape(permutations.size, *moved.shape[2:]).take(sources, axis=0)
    return np.moveaxis(moved, 1, axis)


@dataclass(frozen=True)
class Move:
    """`axes` count after the draws. A family's members are stacked along axis 0."""

    name: str  # of a variable, or of a family: chol_*
    members: tuple[str, ...] = ()  # of a family
    axes: tuple[int, ...] = ()
    kind: Kind = Kind.AXES
    first_label: int = 0

    @property
    def variables(self) -> tuple[str, ...]:
        return self.members or (self.name,)

    @property
    def stays(self) -> bool:
        return self.kind == Kind.AXES and not self.axes

    def values_in(self, group: xr.Dataset) -> Array:
        if not self.members:
            return flat(group[self.name])
        return np.stack([flat(group[name]) for name in self.members], axis=1)

    def _completed(self, values: Array, n_components: int) -> Array:
        """With a last axis that has every component."""
        values = values[..., None] if n_components == 2 else values
        total = 1 if self.kind == Kind.COMPLEMENT else 0
        return np.concatenate([values, total - values.sum(axis=-1, keepdims=True)], axis=-1)

    def applied(self, values: Array, permutations: Array) -> Array:
        """permutations[draw, new label] is the old label."""
        shape, dtype = values.shape, values.dtype
        for axis in self.axes:
            values = _along(values, 1 + axis, permutations)
        if self.kind == Kind.STICKS:
            values = _reshared(values, permutations)
        elif self.kind == Kind.LABELS:
            new_label = (np.argsort(permutations, axis=1) + self.first_label).astype(dtype)
            old = values.reshape(len(values), -1).astype(np.int16) - self.first_label
            values = np.take_along_axis(new_label, old, axis=1)
        elif self.kind != Kind.AXES:
            values = _along(self._completed(values, permutations.shape[1]), -1, permutations)
            values = values[..., :-1]
        return values.reshape(shape).astype(dtype, copy=False)

    def applied_in(self, group: xr.Dataset, permutations: Array) -> dict[str, xr.Variable]:
        values, moved = self.applied(self.values_in(group), permutations), {}
        each_member = values.swapaxes(0, 1) if self.members else [values]
        for name, each in zip(self.variables, each_member, strict=True):
            ordered = group[name].variable.transpose(*SAMPLE, ...)
            moved[name] = ordered.copy(data=each.reshape(ordered.shape)).transpose(
                *group[name].dims
            )
        return moved

    def features(self, values: Array, n_components: int) -> Array | None:
        """values[draw, component, feature], if the variable describes each component."""
        if self.kind in (Kind.COMPLEMENT, Kind.NEGATION):
            values = np.moveaxis(self._completed(values, n_components), -1, 1)
        elif self.kind == Kind.AXES and self.axes:
            first = range(1, len(self.axes) + 1)
            values = np.moveaxis(values, [1 + axis for axis in self.axes], first)
            values = np.einsum(f"s{'k' * len(self.axes)}...->sk...", values)
        else:
            return None
        return values.reshape(len(values), n_components, -1)

    def in_words(self, group: xr.Dataset) -> str:
        dims = own_dims(group[self.variables[0]])
        offset = bool(self.members)
        along = " and ".join(dims[axis - offset] for axis in self.axes if axis >= offset)
        if self.members:
            also = f", and move along {along}" if along else ""
            return f"{', '.join(self.members)} change places{also}"
        action = {
            Kind.AXES: f"moves along {along}",
            Kind.COMPLEMENT: "moves with its complement to 1",
            Kind.NEGATION: "moves with its negative",
            Kind.LABELS: f"is recoded, as labels that count from {self.first_label}",
            Kind.STICKS: "is computed again, as the stick-breaking shares of the moved weights",
        }
        return f"{self.name} {action[self.kind]}"
