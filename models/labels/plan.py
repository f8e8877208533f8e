"""Deciding which variables of a trace follow the components, and how."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ..core.settings import SETTINGS
from .anchors import features_of, first_relabelling
from .candidates import Candidates, is_simplex
from .following import evidence_for, relative_to_commonest
from .groups import groups_to_move, places_among
from .moves import Kind, Move

_SETTINGS = SETTINGS.following
_NAMED, _ASKED, _SHOWN = "it has the components' dimension", "as asked", "the draws show it"


class Overrides(NamedTuple):
    """What the user says of the variables."""

    move: Sequence[str] = ()
    keep: Sequence[str] = ()
    allocations: Sequence[str] = ()
    first_label: int | None = None


class Decision(NamedTuple):
    move: Move
    reason: str
    in_doubt: bool = False  # some other move would suit the draws as well


def _judged(start: Decision, options: list[Move], values: Array, permutations: Array) -> Decision:
    """`start` stands unless the draws favour one of the options."""
    step = max(values.size // _SETTINGS.most_cells, 1)
    values, permutations = values[::step], relative_to_commonest(permutations[::step])
    if (permutations == permutations[0]).all():
        return start._replace(in_doubt=True)
    arranged = cache(lambda move: move.applied(values, permutations))
    evidence = cache(lambda move, rival: evidence_for(arranged(move), arranged(rival)))
    best = start.move
    for option in options:
        if option != best and evidence(option, best) > _SETTINGS.least_evidence:
            best = option
    rivals = [move for move in (start.move, *options) if move != best]
    in_doubt = any(evidence(move, best) > -_SETTINGS.least_evidence for move in rivals)
    return Decision(best, start.reason if in_doubt and best == start.move else _SHOWN, in_doubt)


@dataclass
class GroupPlan:
    """The decisions for one group of the trace."""

    candidates: Candidates
    overrides: Overrides
    expected: dict[str, Decision] = field(default_factory=dict)  # unless the draws say otherwise
    decisions: list[Decision] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.open = self.candidates.units()
        for unit in list(self.open):
            if unit in self.open and (decision := self._without_evidence(unit)):
                self._settle(decision)

    @property
    def moves(self) -> list[Move]:
        return [each.move for each in self.decisions if not each.move.stays]

    def _settle(self, decision: Decision) -> None:
        taken = set(decision.move.variables)
        self.open = [unit for unit in self.open if not taken.intersection(unit.variables)]
        self.decisions.append(decision)

    def _without_evidence(self, unit: Move) -> Decision | None:
        candidates, asked = self.candidates, self.overrides
        if unit.name in asked.allocations:
            self._check_labels(unit)
            return None
        if unit.name in asked.move or (unit.members and unit.name in candidates.dims):
            move = candidates.asked_move(unit)
            return Decision(move, _ASKED if unit.name in asked.move else "they are the components")
        if weights := candidates.weights_broken_by(unit):
            return Decision(Move(unit.name, kind=Kind.STICKS), f"they give {weights}")
        return None

    def _check_labels(self, unit: Move) -> None:
        if not self._label_options(unit):
            k = self.candidates.n_components
            raise InputError(
                f"Allocations {unit.name!r} must be whole numbers from 0 to {k - 1}, or 1 to {k}."
            )

    def _label_options(self, unit: Move) -> list[Move]:
        """If labels could count from 0 or from 1, first the count that matches the weights."""
        first = self.overrides.first_label
        options = [m for m in self.candidates.as_labels(unit) if first in (None, m.first_label)]
        weights = next(filter(is_simplex, self.candidates.weights.values()), None)
        if len(options) < 2 or weights is None:
            return options
        codes = self.candidates.few_values(unit).reshape(len(weights), -1).astype(int)
        return sorted(
            options,
            key=lambda move: -np.take_along_axis(weights, codes - move.first_label, axis=1).mean(),
        )

    def sure_features(self) -> list[Array]:
        """Of the variables that follow the components whatever the draws say."""
        moves = self.moves + [unit for unit in self.open if unit.axes and not unit.members]
        k = self.candidates.n_components
        found = (features_of(move, self.candidates.few_values(move), k) for move in moves)
        return [features for features in found if features is not None]

    def _start_and_options(self, unit: Move) -> tuple[Decision, list[Move]]:
        if unit.name in self.overrides.allocations:
            first, *others = self._label_options(unit)
            return Decision(first, _ASKED), others
        options = [move for move in self.candidates.options(unit) if move.kind != Kind.LABELS]
        if not (unit.members or unit.axes):
            options += self._label_options(unit)
        if (expected := self.expected.get(unit.name)) and expected.move in options:
            return expected, [unit, *options]
        if usual := self.candidates.usual_move(unit):
            return Decision(usual, "it sums to 1"), [unit, *options]
        return Decision(unit, _NAMED if unit.axes else ""), options

    def decide(self, permutations: Callable[[], Array], draws: Any = slice(None)) -> None:
        """The `permutations` are computed only if some variable could go more than one way."""
        while self.open:
            unit = self.open.pop(0)
            decision, options = self._start_and_options(unit)
            if options:
                values = self.candidates.few_values(unit)
                decision = _judged(decision, options, values, permutations()[draws])
            if not unit.members or 0 in decision.move.axes or decision.in_doubt:
                self._add(decision)
        self._move_families_together()

    def _add(self, decision: Decision) -> None:
        if decision.move.members and 0 not in decision.move.axes:
            # Only the doubt is recorded. Each member may still move along its own axes.
            self.decisions.append(decision._replace(move=replace(decision.move, axes=())))
        else:
            self._settle(decision)

    def _move_families_together(self) -> None:
        """PyMC derives chol_0_corr from chol_0, so where the draws are silent it goes along."""

        def stem(move: Move) -> str:
            return re.sub(r"\*.*", "", move.name)

        leaders = {stem(move): move.name for move in self.moves if move.members}
        for i, (move, _, _) in enumerate(self.decisions):
            taken = {name for each in self.moves for name in each.variables}
            if (
                move.members
                and move.stays
                and stem(move) in leaders
                and not taken & {*move.members}
            ):
                reason = f"they go with {leaders[stem(move)]}"
                self.decisions[i] = Decision(replace(move, axes=(0,)), reason, True)
        taken = {name for each in self.moves for name in each.variables}
        self.decisions = [
            d for d in self.decisions if not (d.move.stays and taken & {*d.move.variables})
        ]


def make_plan(
    tree: xr.DataTree,
    dims: Sequence[str],
    n_components: int,
    overrides: Overrides,
    expected: dict[str, Decision],
) -> dict[str, list[Decision]]:
    """The decisions for each group, by its path."""
    groups = groups_to_move(tree)
    posterior = groups.pop("/posterior")
    candidates = Candidates(posterior, n_components, dims, overrides.keep)
    main = GroupPlan(candidates, overrides, expected)
    if not (sure := main.sure_features()):
        raise InputError(
            f"No sampled variable has the dimension {dims[0]!r} and finite draws. Name another."
        )
    open_units = [unit for unit in main.open if candidates.open_axes(unit)]
    found = cache(lambda: first_relabelling(np.concatenate(sure, axis=2), open_units, candidates))
    main.decide(found)
    plan = {"/posterior": main.decisions}
    inherited = {
        each.move.name: each._replace(reason="as in the posterior") for each in main.decisions
    }
    for path, group in groups.items():
        # A log density under a variable's name is no label or weight itself.
        own = Overrides(keep=overrides.keep) if "/log_" in path else overrides
        other = GroupPlan(Candidates(group, n_components, dims, overrides.keep), own, inherited)
        if path.endswith("sample_stats"):  # these describe the sampler, whatever their length
            other.open = [unit for unit in other.open if unit.axes and not unit.members]
        other.decide(found, places_among(group, posterior))
        plan[path] = other.decisions
    return plan
