"""The likelihood's distance from a bell curve."""

from mixlens.analysis.checks.bell_shape import bell_error
from mixlens.analysis.checks.both_fits import fit_both_ways
from mixlens.analysis.core.options import Options
from mixlens.em.core.context import Context
from mixlens.em.mixture.specification import Specification
from mixlens.models.estimators.posterior import Sampling
from mixlens.models.posterior.counted_rows import prepare_table
from samples import blobs


def error_with(n_rows):
    data = prepare_table(blobs(n_rows, 2, 2, gap=12)[0], None, "auto")
    spec, context = Specification.of(2, "full", 2), Context.of(0, 1)
    return bell_error(fit_both_ways(data, spec, Options(), Sampling(), context), 1)


def test_it_vanishes_with_many_rows():
    assert error_with(20) > 0.5 > 0.2 > error_with(10_000)
