"""How a model's coordinates move when its components change labels.

Nothing is taken from names or lengths alone. They only suggest rules, and a set of rules is kept if
it permutes the mixture's weights, means and covariances exactly. If it also leaves the log density
as it was, the prior is *exchangeable*: it does not tell the labels apart.
"""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ..core.settings import SETTINGS
from .compiled import CompiledModel


class _Rule(NamedTuple):
    """For one variable, or for a family of them such as `chol_0`, `chol_1`, stacked."""

    coordinates: Array  # their places in a point, in the variable's shape
    axes: tuple[int, ...]  # that run over the components
    # The last of K values that sum to zero is left out, as in weights. That axis comes last.
    is_centred: bool = False

    def move(self, points: Array, order: Array) -> Array:
        values = points[:, self.coordinates]
        if self.is_centred:
            values = np.concatenate([values, -values.sum(axis=-1, keepdims=True)], axis=-1)
        for axis in self.axes:
            values = values.take(order, axis=axis + 1)
        return values[..., :-1] if self.is_centred else values


@dataclass(frozen=True)
class Symmetry:
    rules: tuple[_Rule, ...]
    is_exchangeable: bool = False

    def permuted(self, points: Array, order: Array) -> Array:
        """Component k becomes what order[k] was. This is linear in each of the points."""
        moved = points.copy()
        for rule in self.rules:
            moved[:, rule.coordinates] = rule.move(points, order)
        return moved

    def each_permuted(self, points: Array, orders: Array) -> Array:
        moved = np.empty_like(points)
        for order in np.unique(orders, axis=0):
            chosen = (orders == order).all(axis=1)
            moved[chosen] = self.permuted(points[chosen], order)
        return moved


def _rules_for_one(coordinates: Array, n_components: int) -> list[_Rule]:
    fitting = [axis for axis, length in enumerate(coordinates.shape) if length == n_components]
    sets_of_axes = [*itertools.combinations(fitting, 1), *itertools.combinations(fitting, 2)]
    rules = [_Rule(coordinates, axes) for axes in sets_of_axes]
    vectors = np.atleast_1d(coordinates)  # the logit of one of two weights is centred too
    if vectors.shape[-1] == n_components - 1:
        rules.append(_Rule(vectors, (vectors.ndim - 1,), is_centred=True))
    return rules


def _families(compiled: CompiledModel, n_components: int) -> list[list[int]]:
    """Sets of K variables that are alike in shape, and in their names or their distribution."""
    by_stem, by_distribution = defaultdict(list), defaultdict(list)
    for i, value in enumerate(compiled.model.value_vars):
        variable, shape = compiled.model.values_to_rvs[value], compiled.shapes[i]
        by_stem[re.sub(r"\d+", "", variable.name), shape].append(i)
        by_distribution[type(variable.owner.op), shape].append(i)
    families: list[list[int]] = []
    for members in (*by_stem.values(), *by_distribution.values()):
        if len(members) == n_components and not any(set(members) & set(f) for f in families):
            families.append(members)
    return families


def _alternatives(compiled: CompiledModel, n_components: int) -> list[list[_Rule | None]]:
    """For each variable or family, the rules that it might follow. None leaves it alone."""
    places = [
        np.flatnonzero(compiled.variable_of_coordinate == i).reshape(shape)
        for i, shape in enumerate(compiled.shapes)
    ]
    found: list[list[_Rule | None]] = []
    alone = set(range(len(places)))
    for members in _families(compiled, n_components):
        stacked = np.array([places[i] for i in members])
        found.append([None, *_rules_for_one(stacked, n_components)])
        alone -= set(members)
    return found + [[None, *_rules_for_one(places[i], n_components)] for i in sorted(alone)]


def find_symmetry(compiled: CompiledModel, points: Array) -> Symmetry | None:
    """From a few points in general position. None if no rules permute the mixture."""
    mixtures = [compiled.mixture_at(point) for point in points]
    mixtures = [type(mixture)(*map(np.array, mixture)) for mixture in mixtures]
    heights = np.array([compiled.log_density(point) for point in points])
    labels = np.arange(len(mixtures[0].weights))
    # A shift and one swap generate every permutation.
    orders = np.roll(labels, 1), np.r_[labels[:2][::-1], labels[2:]]

    def permutes_the_mixture(symmetry: Symmetry) -> bool:
        return all(
            np.abs(found - wanted).max() <= 1e-9 * np.abs(wanted).max()
            for order in orders
            for point, mixture in zip(symmetry.permuted(points, order), mixtures, strict=True)
            for found, wanted in zip(compiled.mixture_at(point), mixture.at(order), strict=True)
        )

    def change_in_height(symmetry: Symmetry) -> float:
        moved = [[compiled.log_density(p) for p in symmetry.permuted(points, o)] for o in orders]
        return float(np.nan_to_num(np.abs(moved - heights).max(), nan=np.inf, posinf=np.inf))

    best, least_change = None, np.inf
    choices = itertools.product(*_alternatives(compiled, len(labels)))
    for choice in itertools.islice(choices, SETTINGS.model_starts.most_rules):
        symmetry = Symmetry(tuple(rule for rule in choice if rule is not None))
        if not permutes_the_mixture(symmetry):
            continue
        change = change_in_height(symmetry)
        if change <= 1e-10 * (1 + np.abs(heights).max()):
            return Symmetry(symmetry.rules, is_exchangeable=True)
        if change < least_change:
            best, least_change = symmetry, change
    return best
