"""An order of the rows and columns that their values alone decide.

Random starts pick rows and directions by position. Searched in this order, a table gives the same
optima however it was sorted, and in whatever units.
"""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..data.observations import Observations, fingerprints

# Keys are compared to this many decimals, so that rounding errors cannot decide between equal ones.
_DECIMALS = 9


def _standardised(data: Observations) -> Array:
    """About the mean and not the median, which would make ties common."""
    values = data.scaling.standardise(data.values)
    observed = np.maximum(data.counts @ ~np.isnan(values), 1e-300)
    values = np.nan_to_num(values - data.counts @ np.nan_to_num(values) / observed)
    return values / np.sqrt(data.counts @ values**2 / observed + 1e-300)


def own_orders(data: Observations) -> tuple[Array, Array]:
    """Columns go by their shape. Rows go by the cells that they lack, and then by their values."""
    values, shares = _standardised(data), data.counts / data.total_weight
    shapes = [shares @ (values * values * values), shares @ np.abs(values)]
    columns = np.lexsort(np.round(shapes, _DECIMALS))
    keys = [data.counts, fingerprints(values[:, columns]).round(_DECIMALS)]
    if data.rows.incomplete:
        keys += list(np.packbits(~data.scaling.is_exact(data.values)[:, columns], axis=1).T)
    return np.lexsort(keys), columns


def with_columns(data: Observations, columns: Array) -> Observations:
    """For the search alone, which needs only the modelled values."""
    scaling, data = data.scaling.take_columns(columns), replace(data, recorded=None)
    values = np.ascontiguousarray(data.values[:, columns])
    return replace(data, values=values, names=[data.names[j] for j in columns], scaling=scaling)
