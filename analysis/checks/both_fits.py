"""One model fitted both ways, with the components in one order. Every check starts from this."""

from dataclasses import dataclass

from ...em.core.context import Context
from ...em.data.observations import Observations
from ...em.mixture.specification import Specification
from ...em.search.fit import Fit
from ...em.search.maximum import find_optima
from ...em.search.optima import Optima
from ...em.search.powers import fit_model
from ...em.search.problem import Problem
from ...models.estimators.posterior import Posterior, Sampling, sample_posterior
from ...models.posterior.target import Target
from ..core.options import Options
from .basins import Basins, explore_basins, optimum_of


@dataclass(frozen=True)
class BothFits:
    optima: Optima  # EM's, in standardised units and with their problem
    fit: Fit  # the same, as the user sees them
    posterior: Posterior
    basins: Basins
    gain_from_draws: float  # in log-likelihood, if they led to a better optimum than the search's


def fit_both_ways(
    data: Observations,
    spec: Specification,
    options: Options,
    sampling: Sampling,
    context: Context,
    optima: Optima | None = None,
) -> BothFits:
    # Every refusal comes before any long work.
    problem = Problem.checked(data, spec)
    sampling.check(Target.of(data, spec, options.prior))

    context.report("fitting by EM")
    if optima is None:
        optima = fit_model(problem, context)
    target = Target.of(optima.problem.data, spec, options.prior)  # at EM's powers
    posterior = sample_posterior(target, sampling, options.context(context.progress), optima)
    return _bridged(optima, posterior, context)


def fit_beside(posterior: Posterior, context: Context) -> BothFits:
    """EM, for the model of a posterior that the user brought."""
    context.report("fitting by EM")
    problem = Problem.checked(posterior.target.data, posterior.target.spec)
    return _bridged(find_optima(problem, context), posterior, context)


def _bridged(optima: Optima, posterior: Posterior, context: Context) -> BothFits:
    context.report("following draws uphill")
    searched = optima.runs[:1]
    optima, basins = explore_basins(optima, posterior.draws, context.threads)
    gain = float(optima.runs.log_likelihood[0] - searched.log_likelihood[0])
    if gain < 0 or optimum_of(optima, searched)[0] == 0:
        gain = 0.0
    return BothFits(optima, Fit.of(optima), posterior.matched_to(optima.best), basins, gain)
