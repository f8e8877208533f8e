"""A sampler's target, straight from a table."""

from mixlens.em.mixture.specification import Specification
from mixlens.models.posterior.counted_rows import prepare_table
from mixlens.models.posterior.target import Target


def target_for(
    X, n_components, covariance_type="full", prior=None, resolution="auto", sample_weight=None
):
    data = prepare_table(X, sample_weight, resolution)
    return Target.of(data, Specification.of(n_components, covariance_type, data.n_columns), prior)
