"""Tables that can have no proper fit."""

import numpy as np
import pandas as pd
import pytest
from em_helpers import fit
from mixlens.em import InputError
from samples import IRIS, blobs


def test_impossible_fits_are_refused_with_cause_and_remedy():
    X = pd.DataFrame(blobs()[0], columns=["x", "y"])
    with pytest.raises(InputError, match="'z' is a linear combination of 'x' and 'y'"):
        fit(X.assign(z=X.x + X.y).round(2), 2)
    with pytest.raises(InputError, match=r"need more rows.*spherical.*diag.*tied"):
        fit(blobs(24, 15)[0], 2)
    with pytest.raises(InputError, match="'c' is constant"):
        fit(X.assign(c=1), 2)
    with pytest.raises(InputError, match="only 2 distinct rows"):
        fit(np.tile(IRIS[:2], (50, 1)), 3)
    with pytest.raises(InputError, match="'y' is infinite in row 4"):
        fit(X.assign(y=X.y.mask(X.index == 3, np.inf)), 2)
    with pytest.raises(InputError, match="'name' holds text"):
        fit(X.assign(name="a"), 2)
    with pytest.raises(InputError, match="limit is 500"):
        fit(np.eye(501), 2)
