"""The test bench: how often the search, the sampler and the findings are right on generated tables.

    python -m mixlens.analysis.scripts.bench [PART] [--count N] [--tuning]

PART is search, modes, causes or additions.
Rules are set on the even seeds (`--tuning`), and reported on the odd ones.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import arviz_stats as azs
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from mixlens.analysis import compare
from mixlens.em import EMMixture
from mixlens.models import BayesianMixture
from sklearn.mixture import GaussianMixture

from ..api.deciding import decide
from ..core.options import Options
from ..input.dataset import make_dataset
from ..input.screening import screened
from ..selection.variants import Variant
from .generated import clean_measurements, generate
from .planted import SITUATIONS, plant, symmetric

SAME_LIKELIHOOD = 0.02
MONTE_CARLO_ERRORS = 4.5
SEEDS_SEEN = 800  # below this, the odd seeds of `clean_measurements` have shaped a rule too
CAUSES = {
    *("start", "prior_sensitive", "too_little_data", "too_many_components", "rival_optima"),
    *("misfit", "ties", "few_rows", "unexplained"),
}


def search_trial(seed: int) -> dict[str, Any]:
    table = generate(seed)
    X, design = table.values, table.design
    model = partial(EMMixture, design.n_components, covariance_type=design.form)
    ours, from_labels = model(random_state=seed).fit(X), model(labels_init=table.labels).fit(X)
    peer = GaussianMixture(
        design.n_components, covariance_type=design.form, n_init=10, random_state=seed
    )
    try:
        peers_best = peer.fit(X).score(X) * len(X)
    except ValueError:  # a covariance that it could not factorise
        peers_best = -np.inf
    least_wanted = from_labels.log_likelihood_ - SAME_LIKELIHOOD
    return {
        "reaches the true labels' optimum, or a better proper one": (
            ours.log_likelihood_ >= least_wanted and not ours.optima_["spurious"][0]
        ),
        "below scikit-learn's best of 10": ours.log_likelihood_ < peers_best - SAME_LIKELIHOOD,
        "scikit-learn's best of 10 is within 1 of that optimum": peers_best >= least_wanted - 1,
    }


def _is_alike_on_every_axis(events: np.ndarray) -> bool:
    """Whether events[chain, draw, axis] are equally frequent, within Monte Carlo error."""
    for excess in np.moveaxis(events - events.mean(axis=-1, keepdims=True), -1, 0):
        error = float(azs.mcse(excess)) if np.ptp(excess) else 0.0
        if abs(excess.mean()) > MONTE_CARLO_ERRORS * np.hypot(error, 1 / excess.size):
            return False
    return True


def modes_trial(seed: int) -> dict[str, Any]:
    """By symmetry, each axis is as likely to lead, and to side with the next, as any other."""
    problem = symmetric(np.random.default_rng([seed, 1]))
    model = BayesianMixture(problem.n_components, covariance_type=problem.form, random_state=seed)
    means = model.fit(problem.values).idata_["posterior"]["means"].values
    gaps = (means[:, :, 0] - means[:, :, 1])[..., : problem.n_axes]
    leads = np.abs(gaps) == np.abs(gaps).max(axis=-1, keepdims=True)
    sides_with_next = gaps * np.roll(gaps, 1, axis=-1) > 0
    is_right = _is_alike_on_every_axis(leads) and _is_alike_on_every_axis(sides_with_next)
    return {
        "converged": model.converged_,
        "converged, with the wrong masses": model.converged_ and not is_right,
    }


def causes_named(situation: str, seed: int) -> list[str]:
    problem = plant(situation, seed)
    result = compare(
        problem.values,
        problem.n_components,
        covariance_type=problem.form,
        prior=problem.prior,
        random_state=seed,
    )
    return [finding.kind for finding in result.findings if finding.kind in CAUSES]


def causes_trial(situation: str, seed: int) -> dict[str, Any]:
    named, planted = causes_named(situation, seed), SITUATIONS[situation][1]
    if planted is None:
        return {f"{situation}: some cause is named": bool(named)}
    return {f"{situation}: {planted} is named first": named[:1] == [planted]}


def additions_trial(seed: int) -> dict[str, Any]:
    table, options = clean_measurements(seed), Options(random_state=seed)
    dataset = screened(make_dataset(table.values, None, None, None), options.modelling)
    given = decide(dataset, options, ["full"], table.design.n_components)
    chosen = decide(dataset, options, None)
    return {
        f"with K {how}, something is added to clean normal groups": (
            bool(dataset.findings) or decided.choice.variant != Variant()
        )
        for how, decided in (("given", given), ("chosen", chosen))
    }


def _quietly(trial: Callable[[int], dict[str, Any]], seed: int) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):
        return trial(seed)


def report(trial: Callable[[int], dict[str, Any]], seeds: Iterable[int]) -> None:
    """How often each outcome held, and the seeds on which it went the rarer way."""
    seeds = list(seeds)
    outcomes = pd.DataFrame(Parallel(-1)(delayed(_quietly)(trial, s) for s in seeds), index=seeds)
    for name, held in outcomes.items():
        rarer = held.index[held != (held.mean() > 0.5)].tolist()
        listed = f"  (seeds {', '.join(map(str, rarer))})" if 0 < len(rarer) <= 12 else ""
        print(f"{held.sum():4} of {len(held):<4} {name}{listed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["search", "modes", "causes", "additions"])
    parser.add_argument("--count", type=int, help="problems of each kind")
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()

    def seeds(usual_count: int) -> range:
        return range(0 if given.tuning else 1, 2 * (given.count or usual_count), 2)

    if given.part in (None, "search"):
        report(search_trial, seeds(400))
    if given.part in (None, "modes"):
        report(modes_trial, seeds(60))
    if given.part in (None, "causes"):
        for situation in SITUATIONS:
            report(partial(causes_trial, situation), seeds(200 if situation == "easy" else 40))
    if given.part in (None, "additions"):
        report(additions_trial, (seed + SEEDS_SEEN for seed in seeds(200)))


if __name__ == "__main__":
    main()
