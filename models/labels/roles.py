"""Finding the weights, means and covariances of a Gaussian mixture in anyone's trace.

Shapes say which variables could play each role, and how each could be read: as sds, variances,
precisions or Cholesky factors. The rows then decide, since only the true reading gives them a high
likelihood. Names break near ties.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.forms import Form
from ...em.core.validation import default_names
from ...em.data.scaling import Scaling
from ...em.data.subsample import fixed_sample
from ...em.mixture.parameters import Components, Parameters
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Specification
from ..core.settings import SETTINGS

_SETTINGS = SETTINGS.roles
_USUAL_NAMES = {
    "sds": r"^(?!.*(2|sq)).*(sigma|sd|std|scale)",
    "variances": r"var|s(igma)?_?(2|sq)",
    "covariances": r"cov|sigma",
    "precisions": r"tau|prec|lambda|omega",
    "Cholesky factors": r"chol|root|factor|^l(?![a-z])",
}


class Reading(NamedTuple):
    """One variable, or one family of them, taken in one way."""

    name: str
    meaning: str
    values: Array  # (draw, component, ...), as the role needs them
    axis: int | None = 0  # the variable's own axis of components, if it has one

    @property
    def is_usual(self) -> bool:
        return bool(re.search(_USUAL_NAMES.get(self.meaning, ""), self.name, re.IGNORECASE))


class Roles(NamedTuple):
    weights: Reading
    means: Reading
    covariances: Reading

    @property
    def components(self) -> Components:
        return Components(*(reading.values for reading in self))

    def __str__(self) -> str:
        first, second, third = (f"{reading.name!r} as the {reading.meaning}" for reading in self)
        return f"{first}, {second} and {third}"


def families_among(names: Sequence[str]) -> dict[str, list[str]]:
    """Names that differ only in one whole number, such as chol_0 and chol_1, under chol_*."""
    found = defaultdict(list)
    for name in names:
        for number in re.finditer(r"\d+", name):
            pattern = f"{name[: number.start()]}*{name[number.end() :]}"
            found[pattern].append((int(number.group()), name))
    return {key: [name for _, name in sorted(each)] for key, each in found.items() if len(each) > 1}


def _arrays(posterior: Any, chosen: Any) -> dict[str, Array]:
    """(draw, ...) for these draws of each variable, and (draw, member, ...) of each family."""
    found = {}
    for name, variable in posterior.data_vars.items():
        if {"chain", "draw"} <= set(variable.dims) and variable.dtype.kind == "f":
            values = variable.transpose("chain", "draw", ...).values
            found[str(name)] = values.reshape(-1, *values.shape[2:])[chosen].astype(float)
    for pattern, members in families_among(list(found)).items():
        if len({found[name].shape for name in members}) == 1:
            found[pattern] = np.stack([found[name] for name in members], axis=1)
    return found


def _as_weights(name: str, values: Array, n_components: int) -> Iterator[Reading]:
    if not ((values >= 0) & (values <= 1)).all():
        return
    if values.shape[1:] == (n_components,) and np.allclose(values.sum(axis=1), 1, atol=1e-4):
        yield Reading(name, "weights", values / values.sum(axis=1, keepdims=True))
    elif n_components == 2 and values[0].size == 1:
        both = np.column_stack([values, 1 - values])
        yield Reading(name, "first weight", both, None)
        yield Reading(name, "second weight", both[:, ::-1], None)


def _as_means(name: str, values: Array, d: int) -> Iterator[Reading]:
    if values.ndim == 2 and d == 1:
        yield Reading(name, "means", values[..., None])
    if values.ndim == 3 and values.shape[2] == d:
        yield Reading(name, "means", values)
    if values.ndim == 3 and values.shape[1] == d:
        yield Reading(name, "means, by column", values.mT, 1)


def _from_matrices(matrices: Array) -> Iterator[tuple[str, Array]]:
    if (np.triu(matrices, 1) == 0).all():
        yield "Cholesky factors", matrices @ matrices.mT
    if np.allclose(matrices, matrices.mT, rtol=1e-4, atol=0):
        matrices = (matrices + matrices.mT) / 2
        if (np.linalg.eigvalsh(matrices) > 0).all():
            yield "covariances", matrices
            yield "precisions", np.linalg.inv(matrices)


def _from_one_piece(values: Array, d: int) -> Iterator[tuple[str, Array]]:
    """From (draw, component or 1, ...), in every way that the rest of its shape allows."""
    rest = values.shape[2:]
    if rest in ((), (d,), (1,)) or (d == 1 and rest == (1, 1)):
        if (values > 0).all():
            spreads = values.reshape(*values.shape[:2], -1, 1)
            for meaning, power in (("sds", 2), ("variances", 1), ("precisions", -1)):
                yield meaning, spreads**power * np.eye(d)
    elif rest == (d, d):
        yield from _from_matrices(values)
    elif rest == (d * (d + 1) // 2,):
        roots = np.zeros((*values.shape[:2], d, d))
        roots[..., *np.tril_indices(d)] = values
        yield "packed Cholesky factors", roots @ roots.mT


def _as_covariances(name: str, values: Array, n_components: int, d: int) -> Iterator[Reading]:
    shape = (len(values), n_components, d, d)
    if values.shape[1:2] == (n_components,):
        yield from (Reading(name, *each) for each in _from_one_piece(values, d))
    for meaning, shared in _from_one_piece(values[:, None], d):
        yield Reading(name, meaning, np.broadcast_to(shared, shape), None)


def _candidates(arrays: dict[str, Array], d: int, wanted: Sequence[str] | None) -> Iterator[Roles]:
    finite = {name: values for name, values in arrays.items() if np.isfinite(values).all()}
    for_weights, for_means, for_spreads = (
        [(name, x) for name, x in finite.items() if wanted is None or name == wanted[role]]
        for role in range(3)
    )
    for means in (each for item in for_means for each in _as_means(*item, d)):
        k = means.values.shape[1]
        weights = [each for item in for_weights for each in _as_weights(*item, k)]
        if not weights:
            continue
        spreads = [each for item in for_spreads for each in _as_covariances(*item, k, d)]
        for first, third in itertools.product(weights, spreads):
            if len({first.name, means.name, third.name}) == 3:
                yield Roles(first, means, third)


def log_likelihoods(mixtures: Components, rows: Array) -> Array:
    """Of each of a stack of mixtures, in the user's units. NaN for one that is not valid."""
    _, n_components, d = mixtures.means.shape
    spec, scaling = (
        Specification(n_components, Form.named("full"), d),
        Scaling.exact(np.zeros(d), np.ones(d)),
    )
    predictor = Predictor(Parameters.of(spec, *mixtures), scaling, default_names(d))
    return sum(
        (chunk.log_density.sum(axis=1) for chunk in predictor.chunks(rows, False)), np.zeros(1)
    )


def _check_names(wanted: Sequence[str], arrays: dict[str, Array]) -> None:
    if isinstance(wanted, str) or len(wanted) != 3:
        raise InputError("Name three variables: the weights, the means and the scales, in order.")
    for name in wanted:
        if name not in arrays:
            raise InputError(f"The trace has no variable {name!r}. It has: {', '.join(arrays)}.")


def _likeliest(candidates: list[Roles], rows: Array) -> Roles:
    heights = np.array([log_likelihoods(roles.components, rows).mean() for roles in candidates])
    heights[np.isnan(heights)] = -np.inf
    close = [
        candidates[i]
        for i in np.argsort(-heights)
        if heights[i] >= heights.max() - _SETTINGS.margin
    ]
    close = [roles for roles in close if roles.covariances.is_usual] or close
    for other in close[1:]:
        pairs = zip(other.components, close[0].components, strict=True)
        if not all(a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=0) for a, b in pairs):
            raise InputError(
                f"The trace reads two ways: with {close[0]}, or with {other}. Name its variables, "
                "and call the scales sd, variance, covariance or precision, as they are."
            )
    return close[0]


def find_roles(posterior: Any, rows: Array, wanted: Sequence[str] | None = None) -> Roles:
    """`wanted` names the variables, or families, that hold the weights, means and scales."""
    n_draws, d = posterior.sizes["chain"] * posterior.sizes["draw"], rows.shape[1]
    some = _arrays(posterior, np.linspace(0, n_draws - 1, _SETTINGS.draws).astype(int))
    if wanted is not None:
        _check_names(wanted, some)
    if not (candidates := list(_candidates(some, d, wanted))):
        shapes = ", ".join(f"{name} {values.shape[1:]}" for name, values in some.items())
        raise InputError(
            f"The trace holds no weights, means and scales of a mixture in {d} columns. It has: "
            f"{shapes}. Check the columns, or keep all three in the trace as deterministics."
        )
    best = _likeliest(candidates, rows[fixed_sample(len(rows), _SETTINGS.rows)])
    names = [reading.name for reading in best]
    needed = [m for name in names for m in families_among(list(some)).get(name, [name])]
    for roles in _candidates(_arrays(posterior[needed], slice(None)), d, names):
        same_meanings = [reading.meaning for reading in roles] == [each.meaning for each in best]
        if same_meanings and np.array_equal(
            roles.covariances.values[0], best.covariances.values[0]
        ):
            return roles
    raise InputError(f"With {best}, some draws of the trace are missing or not valid. Drop them.")
