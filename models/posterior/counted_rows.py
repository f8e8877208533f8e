"""A table as a posterior takes it: row weights are counts of identical rows."""

from typing import Any

import numpy as np

from ...em.core.arrays import Array
from ...em.core.errors import InputError
from ...em.core.validation import as_values, default_names
from ...em.data.observations import Observations
from ..core.settings import SETTINGS


def prepare_table(X: Any, sample_weight: Any, *recording: Any) -> Observations:
    """From an array or a frame that has come straight from the user."""
    values = as_values(X)
    if values.ndim != 2:
        raise InputError("The data must be a table. For one column, use X.reshape(-1, 1).")
    names = list(map(str, X.columns)) if hasattr(X, "columns") else default_names(values.shape[1])
    return Observations.prepare(values, sample_weight, names, *recording)


def write_out(values: Array, counts: Array) -> Array:
    """Each row as many times as it is counted."""
    limit = SETTINGS.limits.written_out_rows
    if counts.sum() > limit:
        raise InputError(
            f"This step writes each counted row out, and {counts.sum():.0f} rows are over its "
            f"limit of {limit}. Use the default sampler on complete rows, or EM."
        )
    return np.repeat(values, counts.astype(int), axis=0)


def as_counted_rows(data: Observations) -> Observations:
    """Sampling weights are scaled to sum to their effective number of rows.

    Counted rows with hidden cells are written out, as each copy has its own cells to fill.
    """
    if data.row_weights is None:
        return data
    if data.sampling_weights:
        return data.reweighted(data.row_weights / data.unit_weight, 1.0)
    fractional = np.flatnonzero(data.row_weights != np.rint(data.row_weights))
    if len(fractional):
        bad = data.take(fractional).in_input_order()
        assert bad.origins is not None
        raise InputError(
            f"The weight of row {bad.origins[0] + 1} is {bad.counts[0]:g}, but a posterior needs "
            "counts to be whole. Give whole numbers, or say that they are sampling weights."
        )
    if not data.rows.incomplete:
        return data
    copies = np.where(~data.scaling.is_exact(data.values).all(axis=1), data.row_weights, 1)
    written = data.take(write_out(np.arange(data.n_held), copies))
    return written.reweighted(write_out(data.row_weights / copies, copies))
