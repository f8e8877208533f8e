"""McLachlan's (1987) bootstrap likelihood-ratio test of K against K + 1."""

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.forms import Form
from ...em.core.threads import distribute
from ...em.data.observations import Observations
from ...em.mixture.feasibility import obstacle
from ...em.mixture.predictor import Predictor
from ...em.mixture.specification import Parts, Specification
from ...em.search.multistart import Approach
from ...models.posterior.counted_rows import write_out
from ..core.settings import SETTINGS
from .cell import quick_fit

_SETTINGS = SETTINGS.second_opinions


def _statistic(data: Observations, null: Specification, seed: int) -> float:
    approach = Approach(n_init=_SETTINGS.test_starts)
    fewer = quick_fit(data, null, seed, approach, 1.0)
    more = quick_fit(data, null.with_components(null.n_components + 1), seed, approach, 1.0)
    if more.spurious[0]:
        return 0.0
    return max(2 * (more.log_likelihoods[0] - fewer.log_likelihoods[0]), 0) / data.unit_weight


def _simulated_statistic(null: Predictor, data: Observations, missing: Array, seed: int) -> float:
    """On data simulated under the null, rounded and gapped as the real data are."""
    values, scaling = null.sample(len(missing), np.random.default_rng(seed))[0], null.scaling
    rounded, censored, exact = scaling.resolution > 0, scaling.is_censored(values), values.copy()
    centre, step = scaling.centre[rounded], scaling.resolution[rounded]
    values[:, rounded] = centre + np.rint((values[:, rounded] - centre) / step) * step
    values[censored], values[missing] = exact[censored], np.nan
    return _statistic(data.with_rows(values), null.stack.spec, seed)


def ratio_test_table(
    data: Observations, form: Form, parts: Parts, largest: int, n_resamples: int, context: Context
) -> pd.DataFrame:
    """From K = 1 until one is not rejected."""
    missing, lines = write_out(np.isnan(data.values), np.ceil(data.counts / data.unit_weight)), []
    for k in range(1, largest):
        spec = Specification(k, form, data.n_columns, parts)
        if obstacle(data, spec.with_components(k + 1)):
            break
        seed, *seeds = context.rng.integers(2**62, size=n_resamples + 1)
        optima = quick_fit(data, spec, seed, Approach(), 1.0)
        null = Predictor(optima.parameters[:1], optima.problem.data.scaling, data.names)
        observed, jobs = (
            _statistic(data, spec, seed),
            [(null, optima.problem.data, missing, each) for each in seeds],
        )
        simulated = distribute(_simulated_statistic, jobs, context.threads)
        p_value = (1 + sum(value >= observed for value in simulated)) / (1 + n_resamples)
        lines.append(
            {"n_components": k, "against": k + 1, "statistic": observed, "p_value": p_value}
        )
        if p_value > _SETTINGS.test_level:
            break
    return pd.DataFrame(lines)
