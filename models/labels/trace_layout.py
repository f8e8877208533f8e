"""Anyone's trace as the relabelling methods need it: components' features, and classified rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.threads import thread_count
from ...em.core.validation import as_values, default_names
from ...em.data.scaling import Scaling
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ..core.assignment import permute
from .anchors import LOCATION_NAME, features_of, find_components, named_components
from .by_rows import Chunk, Classifications
from .candidates import families_in
from .following import all_exchange, relative_to_commonest
from .groups import Moves, as_sampled
from .methods import Relabeller, gaussian_features
from .moves import SAMPLE, Kind, Move, broken_stick, flat, own_dims
from .plan import Decision, Overrides, make_plan
from .roles import Roles, find_roles

_CHUNK_CELLS = 2**22


@dataclass
class TraceLayout:
    """The arguments are those of `relabel`. Any earlier relabelling of the tree is undone."""

    tree: xr.DataTree
    dims: Sequence[str] = ()
    data: Any = None
    overrides: Overrides = field(default_factory=Overrides)
    memberships: str | None = None
    variables: Sequence[str] | None = None
    order_by: str | None = None

    def __post_init__(self) -> None:
        if "posterior" not in self.tree.children or set(SAMPLE) - set(self.tree["posterior"].dims):
            raise InputError(
                "The trace has no posterior group with chain and draw dimensions. Pass the "
                "DataTree that pm.sample or ArviZ returns."
            )
        self.tree = as_sampled(self.tree)
        self.posterior = self.tree["posterior"].to_dataset()
        self.shape = tuple(self.posterior.sizes[name] for name in SAMPLE)
        self.notes: list[str] = []
        self._check_names()
        if not self.dims:
            self.dims = [self._dim_of_roles() or find_components(self.posterior).name]
        self.n_components = named_components(self.posterior, list(self.dims))
        self.plan = make_plan(
            self.tree, self.dims, self.n_components, self.overrides, self._expected_moves()
        )

    def _check_names(self) -> None:
        asked, families = self.overrides, families_in(self.posterior)
        dims = {dim for node in self.tree.subtree for dim in node.dims}
        named = [
            *asked.allocations,
            *asked.move,
            *(name for name in asked.keep if name not in dims),
        ]
        for name in (*named, *(self.variables or ())):
            if name not in families:
                self.variable(name)
        if both := set(asked.keep) & {*asked.move, *asked.allocations, *self.dims}:
            raise InputError(f"{min(both)!r} cannot both move and be kept. Choose one.")
        if asked.first_label not in (None, 0, 1):
            raise InputError(f"The first label is {asked.first_label!r}. Give 0 or 1.")

    def variable(self, name: str) -> xr.DataArray:
        for node in (self.tree["posterior"], *self.tree.subtree):
            if name in node.data_vars:
                return node[name]
        raise InputError(
            f"The trace has no variable {name!r}. It has: {', '.join(map(str, self.posterior))}."
        )

    @cached_property
    def values(self) -> Array | None:
        """The rows. If variables are named and rows are not given, the trace's own."""
        data, fitted = self.data, self.posterior.coords.get("feature")
        if data is None and self.variables is not None:
            observed = self.tree.children.get("observed_data")
            if observed is None or len(observed.data_vars) != 1:
                raise InputError(
                    "The weights, means and scales can only classify rows that are given. Pass the "
                    "data that were fitted (--data, or data= in Python)."
                )
            (data,) = (each.values for each in observed.data_vars.values())
        if data is None:
            return None
        if fitted is not None and set(fitted.values) <= set(getattr(data, "columns", ())):
            data = data[list(fitted.values)]
        values = as_values(data)
        return values.reshape(len(values), -1)

    @cached_property
    def _own_components(self) -> Components | None:
        """If the draws are in the layout that `BayesianMixture` uses."""
        if self.variables is not None or not set(Components._fields) <= set(self.posterior):
            return None
        found = Components(*(flat(self.posterior[name]) for name in Components._fields))
        if found.means.ndim != 3:
            return None
        n, k, d = found.means.shape
        fits = (found.weights.shape, found.covariances.shape) == ((n, k), (n, k, d, d))
        return found if fits and np.isfinite(found.means).all() else None

    @cached_property
    def roles(self) -> Roles | None:
        """Which variables are the weights, means and scales, as the rows show."""
        if self.values is None or self._own_components is not None:
            return None
        if self.variables is None and (self.overrides.allocations or self.memberships):
            return None
        try:
            roles = find_roles(self.posterior, self.values, self.variables)
        except InputError as error:
            if self.variables is not None:
                raise
            self.notes.append(f"The data were not used. {error}")
            return None
        self.notes.append(f"The rows are classified with {roles}.")
        return roles

    def _role_moves(self) -> list[Move]:
        families, moves = families_in(self.posterior), []
        for reading in self.roles or ():
            members = families.get(reading.name, ())
            if reading.axis is not None:
                moves.append(Move(reading.name, members, (reading.axis,)))
            elif reading.meaning.endswith("weight"):
                moves.append(Move(reading.name, kind=Kind.COMPLEMENT))
        return moves

    def _dim_of_roles(self) -> str | None:
        """That of the means."""
        if self.roles is None:
            return None
        means = self.roles.means
        members, axis = families_in(self.posterior).get(means.name), means.axis or 0
        if members and axis == 0:
            return means.name
        return own_dims(self.posterior[members[0] if members else means.name])[axis - bool(members)]

    def _expected_moves(self) -> dict[str, Decision]:
        return {move.name: Decision(move, "the rows show it") for move in self._role_moves()}

    @property
    def moves(self) -> Moves:
        return {
            path: [each.move for each in decisions if not each.move.stays]
            for path, decisions in self.plan.items()
        }

    def _move_of(self, name: str) -> Move:
        every = (move for moves in self.moves.values() for move in moves)
        return next((move for move in every if move.name == name), Move(name))

    @cached_property
    def parameters(self) -> dict[str, Array]:
        """values[draw, component, feature] of each variable or family that has components."""
        found = {
            move.name: features_of(move, move.values_in(self.posterior), self.n_components)
            for move in self.moves["/posterior"]
        }
        return {name: features for name, features in found.items() if features is not None}

    @cached_property
    def _gaussian(self) -> Predictor | None:
        """The draws as mixtures."""
        found = self.roles.components if self.roles else self._own_components
        if found is None or found.weights.shape[1] != self.n_components:
            return None
        variances = found.covariances[0].diagonal(axis1=1, axis2=2).mean(axis=0)
        spread = np.sqrt(np.where(variances > 0, variances, 1.0))  # the draw may be invalid
        scaling, d = Scaling.exact(found.means[0].mean(axis=0), spread), len(spread)
        spec = Specification(self.n_components, Form.named("full"), d)
        stack = Parameters.from_user_units(spec, scaling, found)
        return Predictor(stack, scaling, default_names(d), thread_count(None))

    def _classify(self, predictor: Predictor, values: Array) -> Classifications:
        if values.shape[1] != len(predictor.names):
            raise InputError(
                f"The data have {values.shape[1]} columns and the trace's means have "
                f"{len(predictor.names)}. Pass the columns that were fitted."
            )

        def produce() -> Iterator[Chunk]:
            for span, _, membership in predictor.chunks(values):
                # An invalid draw gives NaN for every row, which is cheaper to see than to foresee.
                if np.isnan(membership[:, 0, 0]).any():
                    self._refuse_invalid(predictor.stack)
                yield Chunk(span, self.n_components, membership)

        return Classifications(produce, len(predictor.stack), self.n_components, len(values))

    def _refuse_invalid(self, stack: Parameters) -> None:
        if not (valid := stack.is_valid()).all():
            chain, draw = np.unravel_index(valid.argmin(), self.shape)
            raise InputError(
                f"Draw {draw} of chain {chain} has a negative weight, or a covariance that is not "
                "positive definite, so it cannot classify rows. Drop it, or leave out the data."
            )

    def _features(self, raw: Array) -> Array:
        """The raw parameters serve where a variance is not positive, since one NaN spoils all."""
        if self._gaussian and (self._gaussian.stack.variances > 0).all():
            return gaussian_features(self._gaussian.stack)
        return raw

    def _classifications(self) -> Classifications | None:
        k, labels, chances = self.n_components, None, None
        values, memberships = self.values, self.memberships
        if allocations := self.overrides.allocations:
            labels, lowest = (
                flat(self.variable(allocations[0])),
                self._move_of(allocations[0]).first_label,
            )
            labels = labels.reshape(len(labels), -1)
        if memberships:
            variable = self.variable(memberships)
            if variable.ndim != 4 or len(axes := self._move_of(memberships).axes) != 1:
                raise InputError(
                    f"{memberships!r} must have dimensions chain, draw, row, component."
                )
            chances = np.moveaxis(flat(variable), 1 + axes[0], 1)
        elif values is not None and labels is None and self._gaussian:
            return self._classify(self._gaussian, values)
        given = labels if chances is None else chances
        if given is None:
            return None
        n_draws, n_rows = len(given), given.shape[-1]
        size = max(_CHUNK_CELLS // (n_draws * k), 1)

        def produce() -> Iterator[Chunk]:
            for first in range(0, n_rows, size):
                span = slice(first, first + size)
                codes = None if labels is None else labels[:, span] - lowest
                yield Chunk(span, k, None if chances is None else chances[..., span], codes)

        return Classifications(produce, n_draws, k, n_rows)

    @cached_property
    def ordering_variable(self) -> str:
        likely = filter(LOCATION_NAME.match, self.parameters)
        name = self.order_by or next(likely, next(iter(self.parameters)))
        if name not in self.parameters:
            raise InputError(f"Cannot order by {name!r}. Use one of {', '.join(self.parameters)}.")
        return name

    @cached_property
    def relabeller(self) -> Relabeller:
        parameters = {name: x for name, x in self.parameters.items() if name != self.memberships}
        if not self.parameters:
            raise InputError(f"No parameter moves along {self.dims[0]!r}. Name another dimension.")
        raw = np.concatenate(list((parameters or self.parameters).values()), axis=2)
        stats: Any = self.tree.children.get("sample_stats", {})
        names = [name for name in ("lp", "logp") if name in stats]
        return Relabeller(
            self._features(raw),
            raw,
            self.parameters[self.ordering_variable][..., 0],
            flat(stats[names[0]]) if names else None,
            self._classifications(),
            self.values,
        )

    def permutations(self, method: str) -> Array:
        """Components are numbered anew only if it is known which variables must go with them."""
        found = self.relabeller.permutations(method)
        in_doubt = any(each.in_doubt for decisions in self.plan.values() for each in decisions)
        if self.order_by is None and in_doubt and not all_exchange(found):
            return relative_to_commonest(found)
        sticks = [move for move in self.moves["/posterior"] if move.kind == Kind.STICKS]
        if self.order_by is None and sticks:  # the longest pieces come first
            pieces = broken_stick(sticks[0].values_in(self.posterior))[:, : self.n_components]
            return found[:, np.argsort(-permute(pieces, found).mean(axis=0))]
        return self.relabeller.in_order(found)

    def decisions(self) -> list[str]:
        """What moves and why, and what stays, in sentences."""
        found = self.plan["/posterior"]
        lines = [
            f"{move.in_words(self.posterior)}: {reason}."
            for move, reason, _ in found
            if not move.stays
        ]
        moved = {name for move in self.moves["/posterior"] for name in move.variables}
        unsure = {name for each in found if each.in_doubt for name in each.move.variables} - moved
        for names, words in (
            (set(self.posterior) - moved - unsure, "Left as they were"),
            (unsure, "Left as they were, since the draws do not show whether they follow"),
        ):
            if names:
                lines.append(f"{words}: {', '.join(n for n in self.posterior if n in names)}.")
        for path, moves in self.moves.items():
            if moves and path != "/posterior":
                lines.append(f"Moved in {path[1:]}: {', '.join(move.name for move in moves)}.")
        return [*self.notes, *lines]
