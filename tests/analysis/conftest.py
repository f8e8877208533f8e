"""Costly results, made once for each worker, and the test of a statistical rule."""

import math

import numpy as np
import pandas as pd
import pytest
from mixlens.analysis import compare
from samples import PETALS, SPECIES, blobs, with_gaps
from scipy import stats

FALSE_ALARM = 0.002
AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x_{$", "a/b"]


@pytest.fixture(params=["a few seeds", pytest.param("many seeds", marks=pytest.mark.thorough)])
def assert_rate(request):
    """A binomial test that `holds(seed)` is true at `rate`. It stops once the outcome is sure."""

    def check(rate, holds):
        least = math.ceil(math.log(FALSE_ALARM, 1 - rate))  # with fewer, nothing could fail
        n_seeds = max(5, least) if request.param == "a few seeds" else max(40, 4 * least)
        needed, failed = int(stats.binom.ppf(FALSE_ALARM, n_seeds, rate)), []
        for seed in range(n_seeds):
            if not holds(seed):
                failed.append(seed)
            assert len(failed) <= n_seeds - needed, f"below {rate:.0%}: seeds {failed} fail"
            if seed + 1 - len(failed) == needed:
                return

    return check


@pytest.fixture(scope="session")
def petals():
    return compare(PETALS, 3, SPECIES)


@pytest.fixture(scope="session")
def table():
    """Its names, classes and IDs mean something to browsers, spreadsheets, TeX and NetCDF."""
    X, labels = blobs(150, 4)
    ids = [f"@{i}" for i in range(150)]
    return pd.DataFrame(with_gaps(X, 0.02), columns=AWKWARD).assign(
        kind=np.take(AWKWARD, labels), tag=ids
    )


@pytest.fixture(scope="session")
def result(table):
    return compare(table, 3, "kind", draws=300)


@pytest.fixture(scope="session")
def folder(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("out")
    result.write(path)
    return path
