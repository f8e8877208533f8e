import numpy as np
import pytest
import xarray as xr


@pytest.fixture(scope="session")
def tree_of():
    """A trace from name=(dims, values), where the dims leave out chain and draw."""

    def tree(**variables):
        arrays = {name: (("chain", "draw", *dims), x) for name, (dims, x) in variables.items()}
        return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays)})

    return tree


@pytest.fixture(scope="session")
def scramble():
    """Reorders values[chain, draw, component, ...]."""

    def scrambled(values, order):
        return np.take_along_axis(values, order.reshape(order.shape + (1,) * (values.ndim - 3)), 2)

    return scrambled
