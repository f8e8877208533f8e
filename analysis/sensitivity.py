"""The conclusions under other reasonable priors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..em.fit import Fit
from ..em.jit import Array
from ..em.predictor import Predictor
from ..em.quantities import match_components, quantities, quantity_table
from ..models.draws import Draws
from ..models.prior import Prior
from ..models.sampler import sample, step_costs
from ..models.target import Target
from .landscape import Basins, locate

FITTED = "as fitted"
_LEAST_EFFECTIVE_SHARE = 0.3
_REFIT_BUDGET = 3.0  # nominal seconds for each prior


def other_priors(target: Target, fit: Fit) -> dict[str, Prior]:
    weights, _, covariances = target.data.scaling.unpack(fit.best)
    d, pooled = target.data.d, np.tensordot(weights, covariances, 1)
    return {
        "Richardson and Green": Prior.richardson_green(target.data.values),
        "even weights": replace(target.prior, concentration=target.prior.concentration + 6),
        "similar covariances": Prior(dof=d + 6),
        "scale fixed at the pooled covariance": Prior(scale=pooled),
    }


def _weights_towards(other: Target, target: Target, mixtures: Array) -> Array | None:
    """Importance weights that turn the draws into draws under another prior, if they are even."""
    logs = other.log_prior(mixtures) - target.log_prior(mixtures)
    weights = np.exp(logs - logs.max())
    effective = weights.sum() ** 2 / np.square(weights).sum()
    return weights / weights.sum() if effective > _LEAST_EFFECTIVE_SHARE * len(weights) else None


def prior_sensitivity(
    target: Target,
    fit: Fit,
    draws: Draws,
    basins: Basins,
    rows: Array,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, list[str]]:
    data, diagonal, threads = target.data, target.form.diagonal, fit.problem.threads
    names = quantity_table(data.names, target.n_components, diagonal)
    reference, optima = draws.mixtures.mean(axis=0), fit.optima.summits.mixtures

    def conclusions(draws: Draws, basins: Basins, weights: Array) -> tuple[Array, Array, Array]:
        described = quantities(*data.scaling.unpack(draws.mixtures), diagonal)
        mass = np.bincount(basins.optimum + 1, weights[basins.chosen], len(optima) + 1)
        some = draws.thinned(400)
        chunks = Predictor(draws.mixtures[some], data.scaling, diagonal, data.names).chunks(rows)
        membership = np.hstack([np.tensordot(weights[some], part, 1) for *_, part in chunks])
        return weights @ described, mass[1:] / mass.sum(), membership / weights[some].sum()

    even = np.full(len(draws.density), 1 / len(draws.density))
    found = {FITTED: ("sampled", True, conclusions(draws, basins, even))}
    notes = []
    for name, prior in other_priors(target, fit).items():
        other = target.with_prior(prior)
        if (weights := _weights_towards(other, target, draws.mixtures)) is not None:
            found[name] = "reweighted", True, conclusions(draws, basins, weights)
        elif 6000 * step_costs(target)[0] > 2 * _REFIT_BUDGET:
            notes.append(f"The prior '{name}' was not tried: it needs a long run of its own.")
        else:
            again = sample(other, optima[:8], 4, 500, _REFIT_BUDGET, rng, threads)
            again = again.reordered(match_components(reference, again.mixtures.mean(axis=0)))
            flat = np.full(len(again.density), 1 / len(again.density))
            settled = again.convergence.passed
            found[name] = "sampled", settled, conclusions(again, locate(fit, again), flat)
    spread = quantities(*data.scaling.unpack(draws.mixtures), diagonal).std(axis=0)
    centre, _, memberships = found[FITTED][2]
    records = []
    for name, (method, settled, (means, mass, membership)) in found.items():
        shifts = np.abs(means - centre) / np.where(spread > 0, spread, np.inf)
        kind, component, feature = names.iloc[shifts.argmax()]
        records.append(
            {
                "prior": name,
                "method": method,
                "converged": settled and draws.convergence.passed,
                "mass_of_em_optimum": mass[0],
                "leading_optimum": int(mass.argmax()),
                "largest_shift_sd": shifts.max(),
                "shifted_most": f"{kind} {component} {feature}".strip() * (name != FITTED),
                "share_reassigned": (membership.argmax(0) != memberships.argmax(0)).mean(),
            }
        )
    return pd.DataFrame(records), notes
