"""Reasons why no proper mixture can exist for a table, found before any fitting."""

import numpy as np

from .data import Data
from .errors import InputError, in_words
from .forms import FORM_NAMES, Form

MAX_COLUMNS = 500
MAX_COMPONENTS = 200
MAX_MIXTURE_CELLS = 4_000_000  # components x columns squared; a search holds many mixtures


def check_size(data: Data, n_components: int) -> None:
    if data.d > MAX_COLUMNS:
        raise InputError(
            f"There are {data.d} columns, and the limit is {MAX_COLUMNS}. "
            "Choose columns, or reduce them first, for instance to principal components."
        )
    most = min(MAX_COMPONENTS, MAX_MIXTURE_CELLS // data.d**2)
    if n_components > most:
        raise InputError(
            f"{n_components} components are too many: with {data.d} columns the limit is {most}. "
            "Ask for fewer."
        )
    for values in (data.values[: 4 * n_components], data.survey, data.values):
        if (distinct := len(set(map(bytes, np.ascontiguousarray(values) + 0.0)))) >= n_components:
            return
    raise InputError(
        f"{n_components} components were asked for, but the data have only {distinct} distinct "
        f"row{'s' * (distinct != 1)}. Ask for fewer components."
    )


def _too_few_rows(data: Data, form: Form, n_components: int) -> str | None:
    rows, needed = round(data.total / data.unit), form.rows_needed(n_components, data.d)
    if rows >= needed:
        return None
    others = (Form.named(name) for name in FORM_NAMES)
    fitting = [other.name for other in others if other.rows_needed(n_components, data.d) <= rows]
    remedy = f"one of the forms that would fit: {', '.join(fitting)}" if fitting else "a new sample"
    return (
        f"{n_components} {form.name} covariance{'s' * (n_components > 1)} in {data.d} columns "
        f"need more rows: at least {needed}, and there are {rows}. "
        f"Use fewer columns or components, or {remedy}."
    )


def _constant_column(data: Data) -> str | None:
    constant = ~(np.fmax.reduce(data.survey) > np.fmin.reduce(data.survey))
    if not constant.any():
        return None
    return f"Column {data.names[constant.argmax()]!r} is constant. Leave it out."


def _dependent_column(data: Data) -> str | None:
    """The first column that earlier ones determine, to within rounding."""
    values = data.survey
    if data.incomplete:
        values = values[~np.isnan(values).any(axis=1)]
    if len(values) < data.d + 2 or data.d == 1:
        return None
    values = (values - values.mean(axis=0)) / np.sqrt(len(values))
    gram = values.T @ values
    spread = np.sqrt(gram.diagonal())
    if not spread.all() or np.linalg.eigvalsh(gram / np.outer(spread, spread))[0] > 1e-3:
        return None
    triangle = np.linalg.qr(values, mode="r")
    for j in range(1, data.d):
        slopes = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
        # Rounding to a step h leaves a variance of h ** 2 / 12, a third of the floor's.
        noise = (data.floor[j] ** 2 + slopes**2 @ data.floor[:j] ** 2) / 2
        left = triangle[j, j] ** 2 * len(values) / (len(values) - j - 1)
        if len(values) < j + 10:
            noise = 1e-20  # so few rows fit closely by chance
        if left <= min(noise, 2e-3 * spread[j] ** 2):
            parts = np.abs(slopes) * spread[:j]
            sources = [repr(data.names[i]) for i in np.flatnonzero(parts > 0.01 * parts.max())]
            listed = in_words(sources)
            return (
                f"Column {data.names[j]!r} is a linear combination of {listed}, so the covariances "
                f"are singular. Leave out {data.names[j]!r}."
            )
    return None


def dependent_or_constant(data: Data, form: Form) -> str | None:
    return _constant_column(data) or (None if form.diagonal else _dependent_column(data))


def obstacle(data: Data, form: Form, n_components: int) -> str | None:
    """Why every fit of this form would be degenerate, with the remedy."""
    return _too_few_rows(data, form, n_components) or dependent_or_constant(data, form)
