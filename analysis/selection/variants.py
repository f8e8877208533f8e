"""Choosing what the model has beyond normal components: noise, heavy tails and transforms.

Each is tried by quick fits, and added if it lowers BIC by a clear margin; then the others are tried
on top of it. With K given only noise is added, and only for rows that lie far from every group.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.threads import distribute
from ...em.data.observations import Observations
from ...em.mixture.feasibility import obstacle
from ...em.mixture.outliers import far_from_all
from ...em.mixture.predictor import Predictor
from ...em.mixture.shown import shown
from ...em.mixture.specification import Parts, Specification
from ...em.search.multistart import Approach
from ...em.search.optima import Optima
from ...em.search.powers import fit_from
from ...em.search.spurious import noise_alone
from ..core.options import Modelling, is_auto
from ..core.settings import SETTINGS
from ..input.dataset import Dataset
from .cell import quick_fit

_SETTINGS = SETTINGS.variants


class Variant(NamedTuple):
    """As the estimators take them."""

    family: str = "normal"
    nu: Any = None
    noise: bool = False
    transform: Any = None

    @classmethod
    def fixed_by(cls, modelling: Modelling) -> Variant:
        """Plain wherever the user has left the choice open."""
        plain = modelling.plain()
        return cls(plain.family, plain.nu, plain.noise, plain.transform)

    def applied(self, dataset: Dataset, resolution: Any) -> tuple[Observations, Parts]:
        data = dataset.prepared(resolution, self.transform)
        return data, Parts.of(self.family, self.nu, self.noise, data)


@dataclass(frozen=True)
class Trial:
    variant: Variant
    optima: Optima | None  # of its best K and form

    @property
    def bic(self) -> float:
        return np.inf if self.optima is None else self.optima.criteria.bic

    @cached_property
    def fair_bic(self) -> float:
        return np.inf if self.optima is None else self.bic + _price_of_box(self.optima)


def _fit(data: Observations, spec: Specification, seed: int) -> Optima | None:
    """None unless it is proper."""
    if obstacle(data, spec) or spec.n_components > data.n_held:
        return None
    if spec.parts.n_powers:  # they are sought from logs
        data = data.with_powers(np.zeros(spec.parts.n_powers))
    try:
        optima = quick_fit(data, spec, [seed, spec.n_components], Approach(), _SETTINGS.budget)
        if spec.parts.n_powers:
            optima = fit_from(optima.best, optima.problem, threads=1)
    except InputError:
        return None
    return None if optima.spurious[0] and not spec.is_single else optima


def _holds_only_scatter(optima: Optima) -> bool:
    """Noise can also stand in for a missing group, but that takes many rows, or near ones."""
    data, best = optima.problem.data, optima.best
    is_noise = Predictor(best[None], data.scaling, data.names).labels(data.values) == -1
    if not is_noise.any() or best.noise_weight > _SETTINGS.most_scatter:
        return False
    far = far_from_all(data.values[is_noise], best, data.scaling, data.effective_rows)
    return bool(far.mean() >= _SETTINGS.least_far_share)


def _price_of_box(optima: Optima) -> float:
    """What BIC overlooks in noise that holds near rows: its box was drawn tightly round them.

    Each side is a parameter, and on a grid it falls half a step short.
    """
    data = optima.problem.data
    if data.scaling.box is None or not optima.best.noise_weight or _holds_only_scatter(optima):
        return 0.0
    shortfall = np.log1p(data.scaling.resolution / np.ptp(data.scaling.box, axis=0)).sum()
    n_noise = optima.best.noise_weight * data.effective_rows
    return float(2 * data.n_columns * np.log(data.effective_rows) + 2 * n_noise * shortfall)


def _stands_out_from_noise(optima: Optima) -> bool:
    """Whether the components clearly add to a uniform alone.

    A few rows of normal groups can fill their own box about as evenly as a background does.
    """
    problem = optima.problem
    loss = optima.runs.log_likelihood[0] - noise_alone(problem, optima.parameters[:1])[1][0]
    price = problem.spec.n_parameters * np.log(problem.data.effective_rows) + _price_of_box(optima)
    return bool(2 * loss / problem.data.unit_weight > price + _SETTINGS.margin)


def _gains_unfairly(optima: Optima, floor: Array) -> bool:
    """By a background with no group in it, or by a transform that draws a grid's values apart."""
    data, best = optima.problem.data, optima.best
    if data.scaling.transform is not None:
        variances = shown(best, data.scaling).covariances.diagonal(axis1=1, axis2=2)
        if (variances < (_SETTINGS.least_share_of_floor * floor) ** 2).any():
            return True
    if best.noise_weight > _SETTINGS.most_scatter:
        return not _stands_out_from_noise(optima)
    return False


def _try(scout: Scout, variant: Variant, sizes: range) -> Trial:
    """K grows until it has twice failed to improve."""
    best = Trial(variant, None)
    with suppress(InputError):
        data, parts = variant.applied(scout.dataset, scout.resolution)
        floor = scout.dataset.prepared(scout.resolution).scaling.floor
        for form in scout.forms:
            bic, failures = np.inf, 0
            for k in sizes:
                spec = Specification(k, form, data.n_columns, parts)
                if data.pass_cost(spec.layout) > _SETTINGS.dearest_pass and variant.family == "t":
                    break
                optima = _fit(data, spec, scout.seed)
                trial = Trial(variant, optima)
                if optima is not None and _gains_unfairly(optima, floor):
                    trial = Trial(variant, None)
                bic, failures = (trial.bic, 0) if trial.bic < bic else (bic, failures + 1)
                best = min(best, trial, key=lambda each: each.bic)
                if failures == _SETTINGS.patience:
                    break
    return best


@dataclass(frozen=True)
class Scout:
    dataset: Dataset
    resolution: Any
    forms: list[Form]
    seed: int
    threads: int = 1

    @classmethod
    def of(cls, dataset: Dataset, resolution: Any, forms: list[Form], context: Context) -> Scout:
        if len(dataset.names) == 1:
            forms = list(dict.fromkeys(form.in_one_column() for form in forms))
        return cls(dataset, resolution, forms, int(context.rng.integers(2**62)), context.threads)

    def trials(self, variants: list[Variant], sizes: range) -> list[Trial]:
        return distribute(_try, [(self, each, sizes) for each in variants], self.threads)

    def additions(self, base: Variant, modelling: Modelling) -> Iterator[Variant]:
        if is_auto(modelling.family) and base.family == "normal":
            yield base._replace(family="t", nu="shared")
        if is_auto(modelling.noise) and not base.noise:
            yield base._replace(noise=True)
        if is_auto(modelling.transform) and base.transform is None:
            positive = self.dataset.positive_columns()
            for kind in ("log", "power") if positive else ():
                yield base._replace(transform=dict.fromkeys(positive, kind))


class Choice(NamedTuple):
    variant: Variant
    bic_saved: float = 0.0  # by what was added to the user's own settings
    start: Optima | None = None


def _clear_winner(base: Trial, rivals: list[Trial]) -> Trial | None:
    best = min(rivals, key=lambda trial: trial.fair_bic, default=base)
    is_clear = best.fair_bic < base.fair_bic - _SETTINGS.margin and best.bic < base.bic
    return best if np.isfinite(base.bic) and is_clear else None


def choose_variant(scout: Scout, modelling: Modelling, largest: int) -> Choice:
    """Together with K."""
    base = Variant.fixed_by(modelling)
    if not list(scout.additions(base, modelling)):
        return Choice(base)
    scout = replace(scout, dataset=scout.dataset.thinned(_SETTINGS.most_rows))
    (first,) = (best,) = scout.trials([base], range(1, largest + 1))
    while best.optima is not None:
        sizes = range(1, min(best.optima.problem.spec.n_components + 1, largest) + 1)
        winner = _clear_winner(
            best, scout.trials(list(scout.additions(best.variant, modelling)), sizes)
        )
        if winner is None:
            break
        best = winner
    return Choice(best.variant, 0.0 if best is first else first.bic - best.bic, best.optima)


def choose_noise(scout: Scout, modelling: Modelling, n_components: int) -> Choice:
    """For a given K. Noise is not added where it would stand in for a missed group, or for skew."""
    base = Variant.fixed_by(modelling)
    if not is_auto(modelling.noise):
        return Choice(base)
    noisy, own = base._replace(noise=True), range(n_components, n_components + 1)
    scout = replace(scout, dataset=scout.dataset.thinned(_SETTINGS.most_rows, keep_extremes=True))
    (trial,) = scout.trials([noisy], own)
    if trial.optima is None or not _holds_only_scatter(trial.optima):
        return Choice(base)
    (plain,) = scout.trials([base], own)
    larger, larger_noisy = scout.trials([base, noisy], range(n_components + 1, n_components + 2))
    helps = trial.bic < plain.bic - _SETTINGS.margin
    if not (helps and min(trial.bic, larger_noisy.bic + _SETTINGS.margin) < larger.bic):
        return Choice(base)
    if base.transform is None and (positive := scout.dataset.positive_columns()):
        logs = base._replace(transform=dict.fromkeys(positive, "log"))
        skewed, skewed_noisy = scout.trials([logs, logs._replace(noise=True)], own)
        if skewed.bic < min(trial.bic, skewed_noisy.bic + _SETTINGS.margin):
            return Choice(base)
    return Choice(noisy, plain.bic - trial.bic, trial.optima)


def better_variant(
    scout: Scout, fitted: Variant, modelling: Modelling, n_components: int
) -> Choice | None:
    """Heavy tails or a transform that would fit clearly better at this K, in place of any noise."""
    scout = replace(scout, dataset=scout.dataset.thinned(_SETTINGS.most_rows))
    rivals = scout.additions(Variant.fixed_by(modelling), modelling._replace(noise=False))
    own, *others = scout.trials([fitted, *rivals], range(n_components, n_components + 1))
    winner = _clear_winner(own, others)
    return None if winner is None else Choice(winner.variant, own.bic - winner.bic)
