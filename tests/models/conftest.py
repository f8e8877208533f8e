"""Tests take their randomness from `seed`, and must pass whatever its value.

Monte Carlo estimates may miss by 4 or 4.5 standard errors, and tests of fit need p > 1e-5. A rule
that can fail more often than that is run on several seeds, with the rate that it must reach.
"""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def seed():
    return 0


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture
def interpreted():
    """PyMC evaluates its graphs without compiling them, which is quicker for a few points."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.fixture
def values_at():
    """A target's trace variables at one point."""

    def values(target, point):
        variables = target.variables(target.constrain(point[None]).at(0))
        return {name: variable.values for name, variable in variables.items()}

    return values
