"""The conclusions under other reasonable priors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.mixture.parameters import Parameters
from ...em.mixture.quantities import quantities, quantity_table
from ...models.estimators.posterior import Sampling, sample_posterior
from ...models.mcmc.costs import sweep_cost
from ...models.mcmc.draws import Draws
from ...models.posterior.prior import Prior
from ...models.posterior.target import Target
from ..core.finding import Finding
from ..core.settings import SETTINGS
from .basins import UNKNOWN, Basins, locate
from .both_fits import BothFits
from .check import Check

_SETTINGS = SETTINGS.priors


@dataclass(frozen=True)
class PriorSensitivity(Check):
    table: pd.DataFrame  # the fitted prior first

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"priors": self.table}

    def finding(self) -> Finding | None:
        table, settings = self.table, SETTINGS.findings
        if table["converged"][0]:  # otherwise nothing has converged, and all is provisional
            table = table[table["converged"]]
        mass, worst = table["mass_of_em_optimum"], table.loc[table["largest_shift_sd"].idxmax()]
        moves_an_estimate = worst["largest_shift_sd"] > settings.large_gap
        if np.ptp(mass) > settings.prior_mass_range:
            effect = (
                f"the posterior mass of EM's optimum runs from {mass.min():.0%} to {mass.max():.0%}"
            )
        elif moves_an_estimate and worst["share_reassigned"] > settings.prior_reassigned:
            effect = (
                f"{worst['shifted_most']} moves by {worst['largest_shift_sd']:.1f} posterior sds, "
                f"and {worst['share_reassigned']:.0%} of the rows change component"
            )
        else:
            return None
        text = f"The prior matters here: across {len(table)} reasonable priors, {effect}."
        return Finding(text, "prior_sensitive", "priors")


class _Conclusions(NamedTuple):
    method: str
    converged: bool
    means: Array  # of each quantity
    masses: Array  # of each optimum
    labels: Array  # of each checked row


def other_priors(fits: BothFits) -> dict[str, Prior]:
    target, best = fits.posterior.target, fits.fit.best
    concentration = target.prior.concentration + _SETTINGS.extra_concentration
    pooled = np.tensordot(best.weights, best.covariances, 1)
    return {
        "Richardson and Green": Prior.richardson_green(target.data.values),
        "even weights": replace(target.prior, concentration=concentration),
        "similar covariances": Prior(dof=target.spec.n_columns + _SETTINGS.extra_dof),
        "scale fixed at the pooled covariance": Prior(scale=pooled),
    }


def importance_towards(other: Target, target: Target, mixtures: Parameters) -> Array | None:
    """Shares that turn draws from `target` into draws from `other`, if they are even enough."""
    logs = other.log_prior(mixtures) - target.log_prior(mixtures)
    importance = np.exp(logs - logs.max())
    importance /= importance.sum()
    effective_share = 1 / (len(importance) * np.square(importance).sum())
    return importance if effective_share > _SETTINGS.least_effective_share else None


def _conclude(
    fits: BothFits, draws: Draws, basins: Basins, rows: Array, importance: Array | None = None
) -> _Conclusions:
    method, converged = "reweighted", fits.posterior.converged
    if importance is None:
        method, converged = "sampled", converged and draws.convergence.passed
        importance = np.full(len(draws), 1 / len(draws))
    means = importance @ quantities(draws.mixtures, fits.fit.scaling)
    followed, known = importance[basins.followed], basins.optimum != UNKNOWN
    masses = np.bincount(basins.optimum[known], followed[known], len(fits.optima)) / followed.sum()
    some = draws.thinned(_SETTINGS.membership_draws)
    chunks = fits.posterior.target.predictor(draws.mixtures[some]).chunks(rows)
    membership = np.hstack(
        [np.tensordot(importance[some], chunk.membership, 1) for chunk in chunks]
    )
    return _Conclusions(method, converged, means, masses, membership.argmax(axis=0))


def _under(prior: Prior, fits: BothFits, rows: Array, context: Context) -> _Conclusions | None:
    """None if that would take a long run."""
    target, draws = fits.posterior.target, fits.posterior.draws
    other = target.with_prior(prior)
    if (importance := importance_towards(other, target, draws.mixtures)) is not None:
        return _conclude(fits, draws, fits.basins, rows, importance)
    if _SETTINGS.typical_sweeps * sweep_cost(target) > _SETTINGS.affordable:
        return None
    sampling = Sampling(draws=_SETTINGS.draws, chains=_SETTINGS.chains, budget=_SETTINGS.budget)
    afresh = sample_posterior(other, sampling, context.quiet(), fits.optima.parameters).draws
    afresh = afresh.matched_to(draws.mixtures.mean())
    return _conclude(fits, afresh, locate(fits.optima, afresh, context.threads), rows)


def check_priors(fits: BothFits, rows: Array, context: Context) -> PriorSensitivity:
    draws, notes = fits.posterior.draws, []
    names = quantity_table(fits.fit.spec, fits.fit.names)
    sds = quantities(draws.mixtures, fits.fit.scaling).std(axis=0)
    fitted = _conclude(fits, draws, fits.basins, rows)

    def line(name: str, found: _Conclusions) -> dict[str, Any]:
        shifts = np.abs(found.means - fitted.means) / np.where(sds > 0, sds, np.inf)
        kind, component, feature = names.iloc[shifts.argmax()]
        return {
            "prior": name,
            "method": found.method,
            "converged": found.converged,
            "mass_of_em_optimum": found.masses[0],
            "leading_optimum": int(found.masses.argmax()),
            "largest_shift_sd": shifts.max(),
            "shifted_most": "" if found is fitted else f"{kind} {component} {feature}".strip(),
            "share_reassigned": (found.labels != fitted.labels).mean(),
        }

    lines = [line("as fitted", fitted)]
    for name, prior in other_priors(fits).items():
        if (found := _under(prior, fits, rows, context)) is None:
            notes.append(f"The prior '{name}' was not tried: it needs a long run of its own.")
        else:
            lines.append(line(name, found))
    return PriorSensitivity(pd.DataFrame(lines), notes=notes)
