"""The conclusions under other reasonable priors, and under the default if the user gave one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...em.core.arrays import Array
from ...em.core.context import Context
from ...em.core.wording import counted
from ...em.mixture.matching import matched_to
from ...em.mixture.parameters import Parameters
from ...em.mixture.quantities import comparable_quantities, quantity_table
from ...models.estimators.posterior import Sampling, sample_posterior
from ...models.mcmc.costs import sweep_cost
from ...models.mcmc.draws import Draws
from ...models.posterior.prior import Prior
from ...models.posterior.target import Target
from ..core.settings import SETTINGS
from ..core.shares import share_in_words
from .basins import UNKNOWN, Basins, locate
from .both_fits import BothFits
from .check import Cause, Check
from .landscape import Landscape, is_alike
from .parameters import quantity_in_words

_SETTINGS, _FINDINGS = SETTINGS.priors, SETTINGS.findings
DEFAULT = "the default"


class Pull(NamedTuple):
    """What the user's prior does, against the default."""

    draws: Draws  # under the default
    shift: float  # the largest, in sds under the user's prior
    shifted: str
    narrowing: float  # the largest ratio of the default's sd to the user's
    narrowed: str
    gap: float  # the widest that remains between EM and the default's posterior, in its own sds
    # Two runs that have not converged differ anyway. Then the prior counts only if it is the one
    # that makes most of the gap.
    is_trusted: bool


@dataclass(frozen=True)
class PriorSensitivity(Check):
    table: pd.DataFrame  # the fitted prior first
    pull: Pull | None = None
    # Of a user's trace: the default prior's mass at optima that its draws hardly lead to.
    unvisited: float = 0.0

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"priors": self.table}

    def missed_modes(self) -> Cause | None:
        if self.unvisited < _FINDINGS.unvisited_mass:
            return None
        evidence = (
            "Under the default prior, much of the posterior lies at optima that your draws hardly "
            "ever reach. Unless your prior rules them out, your chains missed them."
        )
        advice = (
            "Do not report these draws yet. Write the model with MvNormalMixture and pass it as "
            "model=, so that it is sampled across its modes."
        )
        return Cause("missed_modes", "the start", evidence, advice, "landscape")

    def own_prior(self) -> Cause | None:
        """If the user's prior moves or narrows the posterior."""
        if (pull := self.pull) is None or not pull.is_trusted:
            return None
        if pull.shift > _FINDINGS.large_gap:
            evidence = f"Your prior moves {pull.shifted} by {pull.shift:,.1f} posterior sds"
        elif pull.narrowing > _FINDINGS.narrowing:
            evidence = f"Your prior makes {pull.narrowed} {pull.narrowing:,.1f} times as precise"
        else:
            return None
        evidence += f"; under the default prior, the widest gap to EM is {pull.gap:,.1f} sds."
        advice = (
            "Report this posterior only if you can defend that prior against these data, and show "
            "the default prior's result beside it. Otherwise weaken the prior."
        )
        return Cause("prior_sensitive", "the prior", evidence, advice, "priors")

    def among_priors(self) -> Cause | None:
        """If reasonable priors lead to different conclusions."""
        table = self.table
        if table["converged"][0]:  # otherwise nothing has converged, and all is provisional
            table = table[table["converged"]]
        mass, error = table["mass_of_em_clustering"], table["mass_se"]
        low, high = mass.idxmin(), mass.idxmax()
        beyond_error = _FINDINGS.clear_of_error * np.hypot(error[low], error[high])
        worst = table.loc[table["largest_shift_sd"].idxmax()]
        moves_an_estimate = worst["largest_shift_sd"] > _FINDINGS.large_gap
        if mass[high] - mass[low] > max(_FINDINGS.prior_mass_range, beyond_error):
            ends = [share_in_words(mass[line], error[line]) for line in (low, high)]
            effect = f"the posterior mass of EM's clustering runs from {ends[0]} to {ends[1]}"
        elif moves_an_estimate and worst["share_reassigned"] > _FINDINGS.prior_reassigned:
            effect = (
                f"{worst['shifted_most']} moves by {worst['largest_shift_sd']:.1f} posterior sds, "
                f"and {worst['share_reassigned']:.0%} of the rows change component"
            )
        else:
            return None
        evidence = f"Across the fitted prior and {counted(len(table) - 1, 'other')}, {effect}."
        advice = "State the prior, and report the range over priors."
        return Cause("prior_sensitive", "the prior", evidence, advice, "priors")


class _Conclusions(NamedTuple):
    method: str
    converged: bool
    means: Array  # of each quantity
    masses: Array  # of each optimum
    alike: float  # the mass of EM's clustering
    alike_error: float
    labels: Array  # of each checked row


def other_priors(fits: BothFits) -> dict[str, Prior]:
    """One standard prior, and three that each change one part of the fitted prior."""
    target, draws = fits.posterior.target, fits.posterior.draws
    some = draws.mixtures[draws.thinned(_SETTINGS.membership_draws)].in_user_units(fits.fit.scaling)
    # Over the draws, since EM's own covariances would favour its optimum over any rival.
    prior, pooled = target.prior, np.tensordot(some.weights, some.covariances) / len(some.weights)
    concentration = prior.concentration + _SETTINGS.extra_concentration
    dof = prior.dof + _SETTINGS.extra_dof
    # A scale that is fixed grows with the degrees of freedom, so that its centre stays.
    scale = None if prior.scale is None else prior.scale * dof / prior.dof
    centred = pooled * max(prior.dof - target.spec.n_columns - 1, 1)
    return {
        "Richardson and Green": Prior.richardson_green(target.data.values),
        "even weights": replace(prior, concentration=concentration),
        "similar covariances": replace(prior, dof=dof, scale=scale),
        "scale fixed at the pooled covariance": replace(prior, scale=centred),
    }


def _effective_share(importance: Array) -> float:
    return 1 / (len(importance) * np.square(importance).sum())


def importance_towards(other: Target, target: Target, mixtures: Parameters) -> Array | None:
    """Pareto-smoothed shares that turn draws from `target` into draws from `other`, if reliable."""
    from arviz_stats.base import array_stats

    logs = other.log_prior(mixtures) - target.log_prior(mixtures)
    if np.ptp(logs) < _SETTINGS.least_log_ratio:  # there is no tail to smooth
        return np.full(len(logs), 1 / len(logs))
    try:
        smoothed, pareto_k = array_stats.psislw(-logs, r_eff=1.0)
    except ValueError:  # too few draws for a tail
        return None
    importance = np.exp(smoothed)
    reliable = pareto_k <= SETTINGS.second_opinions.high_pareto_k
    reliable &= _effective_share(importance) > _SETTINGS.least_effective_share
    return importance if reliable else None


@dataclass(frozen=True)
class _Trials:
    """Draws conclusions under one prior after another, always in the same terms."""

    fits: BothFits
    alike: Array  # the optima that cluster the rows as EM's does
    rows: Array  # whose labels are compared
    context: Context

    def _conclude(self, draws: Draws, basins: Basins, importance: Array | None) -> _Conclusions:
        fits = self.fits
        method, converged = "reweighted", fits.posterior.converged
        if importance is None:
            method, converged = "sampled", converged and draws.converged
            importance = np.full(len(draws), 1 / len(draws))
        means = importance @ comparable_quantities(draws.mixtures, fits.fit.scaling)
        followed, known = importance[basins.followed], basins.optimum != UNKNOWN
        masses = np.bincount(basins.optimum[known], followed[known], len(fits.optima))
        masses = masses / followed.sum()
        error = (
            basins.masses(draws, self.alike[:, None])[1][0] / _effective_share(importance) ** 0.5
        )
        some = draws.thinned(_SETTINGS.membership_draws)
        chunks = fits.posterior.target.predictor(draws.mixtures[some]).chunks(self.rows)
        membership = [np.tensordot(importance[some], chunk.membership, 1) for chunk in chunks]
        labels = np.hstack(membership).argmax(axis=0)
        return _Conclusions(
            method, converged, means, masses, masses[self.alike].sum(), error, labels
        )

    def of_fitted_draws(self, importance: Array | None = None) -> _Conclusions:
        return self._conclude(self.fits.posterior.draws, self.fits.basins, importance)

    def of_fresh_draws(self, draws: Draws) -> _Conclusions:
        return self._conclude(draws, locate(self.fits.optima, draws, self.context.threads), None)

    def importance_under(self, prior: Prior) -> Array | None:
        target = self.fits.posterior.target
        if self.fits.posterior.is_given:
            return None
        return importance_towards(
            target.with_prior(prior), target, self.fits.posterior.draws.mixtures
        )

    def sample_under(self, prior: Prior) -> Draws:
        fits, quiet = self.fits, self.context.quiet()
        sampling = Sampling(draws=_SETTINGS.draws, chains=_SETTINGS.chains, budget=_SETTINGS.budget)
        other = fits.posterior.target.with_prior(prior)
        draws = sample_posterior(other, sampling, quiet, fits.optima, thorough=False).draws
        return draws.matched_to(fits.posterior.draws.mixtures.mean())

    def under(self, prior: Prior) -> _Conclusions | None:
        """None if that would take a long run."""
        if (importance := self.importance_under(prior)) is not None:
            return self.of_fitted_draws(importance)
        if _SETTINGS.typical_sweeps * sweep_cost(self.fits.posterior.target) > _SETTINGS.affordable:
            return None
        return self.of_fresh_draws(self.sample_under(prior))


def _pull_away_from(default: Draws, fits: BothFits) -> Pull:
    scaling, best = fits.fit.scaling, fits.optima.best
    stacks = fits.posterior.draws.mixtures, default.mixtures
    own, usual = (comparable_quantities(stack, scaling) for stack in stacks)
    own_sds, sds = (
        np.where(np.ptp(each, axis=0) > 0, each.std(axis=0), np.inf) for each in (own, usual)
    )
    shifts = np.abs(own.mean(axis=0) - usual.mean(axis=0)) / own_sds
    narrowing = usual.std(axis=0) / own_sds
    own_gap = np.abs((comparable_quantities(best, scaling) - own.mean(axis=0)) / own_sds).max()
    em = comparable_quantities(matched_to(default.mixtures.mean(), best), scaling)
    gap = np.abs((em - usual.mean(axis=0)) / sds).max()
    names = quantity_table(fits.fit.spec, fits.fit.names)
    return Pull(
        draws=default,
        shift=shifts.max(),
        shifted=quantity_in_words(names.iloc[shifts.argmax()]),
        narrowing=narrowing.max(),
        narrowed=quantity_in_words(names.iloc[narrowing.argmax()]),
        gap=gap,
        is_trusted=(fits.posterior.converged and default.converged) or gap < own_gap / 2,
    )


def _under_the_default(trials: _Trials) -> tuple[_Conclusions, Pull | None]:
    importance = trials.importance_under(Prior())
    if importance is not None and _effective_share(importance) > _SETTINGS.harmless_share:
        return trials.of_fitted_draws(importance), None
    draws = trials.sample_under(Prior())
    return trials.of_fresh_draws(draws), _pull_away_from(draws, trials.fits)


def check_priors(
    fits: BothFits, landscape: Landscape, prior_was_given: bool, rows: Array, context: Context
) -> PriorSensitivity:
    trials, notes = _Trials(fits, is_alike(landscape.optima), rows, context), []
    names = quantity_table(fits.fit.spec, fits.fit.names)
    sds = comparable_quantities(fits.posterior.draws.mixtures, fits.fit.scaling).std(axis=0)
    fitted = trials.of_fitted_draws()

    def line(name: str, found: _Conclusions) -> dict[str, Any]:
        shifts = np.abs(found.means - fitted.means) / np.where(sds > 0, sds, np.inf)
        shifted = "" if found is fitted else quantity_in_words(names.iloc[shifts.argmax()])
        return {
            "prior": name,
            "method": found.method,
            "converged": found.converged,
            "mass_of_em_optimum": found.masses[0],
            "mass_of_em_clustering": found.alike,
            "mass_se": found.alike_error,
            "leading_optimum": int(found.masses.argmax()),
            "largest_shift_sd": shifts.max(),
            "shifted_most": shifted,
            "share_reassigned": (found.labels != fitted.labels).mean(),
        }

    lines, pull, unvisited = [line("as fitted", fitted)], None, 0.0
    if prior_was_given:
        by_default, pull = _under_the_default(trials)
        lines.append(line(DEFAULT, by_default))
        if "unweighed_modes" not in fits.posterior.draws.tuning:  # so not our chains
            is_shunned = fitted.masses < _FINDINGS.token_visits * by_default.masses
            unvisited = by_default.masses[is_shunned].sum()
    if fits.posterior.is_given:
        notes.append(
            "The check of other priors was skipped, since mixlens cannot vary yours. Your "
            "posterior is compared only with the default prior's."
        )
    for name, prior in ({} if fits.posterior.is_given else other_priors(fits)).items():
        if (found := trials.under(prior)) is None:
            notes.append(f"The prior '{name}' was not tried: it needs a long run of its own.")
        else:
            lines.append(line(name, found))
    return PriorSensitivity(pd.DataFrame(lines), pull, unvisited, notes=notes)
