"""Reasons why a table can have no proper fit of a model, found before any fitting."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.forms import FORM_NAMES, Form
from ..core.settings import SETTINGS
from ..core.wording import counted, in_words
from ..data.observations import Observations
from .specification import Specification


def check_distinct_rows(data: Observations, n_components: int) -> None:
    # The first few rows nearly always settle it.
    for values in (data.values[: 4 * n_components], data.glimpse, data.values):
        without_negative_zero = np.ascontiguousarray(values) + 0.0
        n_distinct = len(set(map(bytes, without_negative_zero)))
        if n_distinct >= n_components:
            return
    raise InputError(
        f"{n_components} components were asked for, but the data have only "
        f"{counted(n_distinct, 'distinct row')}. Ask for fewer components."
    )


def _too_few_rows(data: Observations, spec: Specification) -> str | None:
    n_rows = round(data.effective_rows)
    if n_rows >= spec.rows_needed:
        return None
    others = (replace(spec, form=Form.named(name)) for name in FORM_NAMES)
    fitting = [other.form.name for other in others if other.rows_needed <= n_rows]
    remedy = f"one of the forms that would fit: {', '.join(fitting)}" if fitting else "a new sample"
    return (
        f"{counted(spec.n_components, f'{spec.form.name} covariance')} in {spec.n_columns} columns "
        f"need more rows: at least {spec.rows_needed}, and there are {n_rows}. "
        f"Use fewer columns or components, or {remedy}."
    )


def _constant_column(data: Observations) -> str | None:
    varies = np.fmax.reduce(data.glimpse) > np.fmin.reduce(data.glimpse)
    if varies.all():
        return None
    return f"Column {data.names[varies.argmin()]!r} is constant. Leave it out."


def _dependent_column(data: Observations) -> str | None:
    """The first column that earlier ones determine, to within rounding."""
    settings, values = SETTINGS.dependence, data.glimpse
    if data.incomplete:
        values = values[~np.isnan(values).any(axis=1)]
    n, d = values.shape
    if n < d + 2 or d == 1:
        return None
    values = (values - values.mean(axis=0)) / np.sqrt(n)
    covariance = values.T @ values
    sds = np.sqrt(covariance.diagonal())
    if not sds.all():
        return None
    if np.linalg.eigvalsh(covariance / np.outer(sds, sds))[0] > settings.least_eigenvalue:
        return None
    triangle = np.linalg.qr(values, mode="r")
    for j in range(1, d):
        slopes = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
        residual = triangle[j, j] ** 2 * n / (n - j - 1)
        if n < j + settings.spare_rows:
            rounding = 1e-20
        else:
            # Rounding to a step h leaves a variance of h ** 2 / 12, a third of the floor's.
            rounding = (data.floor[j] ** 2 + slopes**2 @ data.floor[:j] ** 2) / 2
        if residual <= min(rounding, settings.residual_share * sds[j] ** 2):
            contributions = np.abs(slopes) * sds[:j]
            sources = np.flatnonzero(contributions > settings.named_share * contributions.max())
            listed = in_words([repr(data.names[i]) for i in sources])
            return (
                f"Column {data.names[j]!r} is a linear combination of {listed}, so the covariances "
                f"are singular. Leave out {data.names[j]!r}."
            )
    return None


def redundant_column(data: Observations, form: Form) -> str | None:
    """A message that names a constant column, or one that this form would find dependent."""
    if reason := _constant_column(data):
        return reason
    return None if form.diagonal else _dependent_column(data)


def obstacle(data: Observations, spec: Specification) -> str | None:
    """Why every fit of this model would be degenerate, with the remedy."""
    return _too_few_rows(data, spec) or redundant_column(data, spec.form)
