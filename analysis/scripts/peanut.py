"""The peanut: why EM seldom finds the iris species from petal length and width.

Run as `mixlens iris`, or `python -m mixlens.analysis.scripts.peanut`.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from mixlens.analysis import Comparison, Finding, agreement, compare
from mixlens.em import EMMixture, em_paths
from sklearn.datasets import load_iris

from ..core.shares import share_in_words

RECOVERED = 135  # flowers of 150 that must match their species
STARTS, STEPS, EARLY_STEPS = 1000, 400, 31
# With this many, the chance that all happen to start in one labelling is 1 in 7,776.
CHAINS, NUTS_DRAWS = 6, 500
SHOWN_STEPS = (0, 2, 8, 30, STEPS)


def iris() -> tuple[pd.DataFrame, np.ndarray]:
    bunch = load_iris(as_frame=True)
    return bunch.data, bunch.target_names[bunch.target]


def matched(species: np.ndarray, labels: np.ndarray) -> np.ndarray:
    distinct, position = np.unique(labels, axis=0, return_inverse=True)
    return np.array([agreement(species, each).matched for each in distinct])[position]


def path_table(paths: Any, starts: dict[str, int]) -> pd.DataFrame:
    records = []
    for name, s in starts.items():
        for step in SHOWN_STEPS:
            for k in np.argsort(paths.means[s, -1, :, 0]):
                spread = paths.covariances[s, step, k][np.triu_indices(2)]
                where = paths.weights[s, step, k], *paths.means[s, step, k]
                records.append((name, step, paths.log_likelihood[s, step], *where, *spread))
    columns = ["ends_at", "step", "log_likelihood", "weight", "mean_0", "mean_1"]
    return pd.DataFrame(records, columns=[*columns, "var_0", "cov", "var_1"])


def learners_experiment(
    petals: pd.DataFrame, species: np.ndarray, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Equal weights, identity covariances, and means at the data's mean plus normal noise."""
    means = petals.mean().to_numpy() + rng.standard_normal((STARTS, 3, 2))
    paths = em_paths(petals, 1 / 3, means, np.eye(2), STEPS)
    repeated = (paths.labels[:, 1 : EARLY_STEPS + 1] == paths.labels[:, :EARLY_STEPS]).all(axis=2)
    stop = np.where(repeated.any(axis=1), repeated.argmax(axis=1) + 1, EARLY_STEPS)
    final, likelihood = matched(species, paths.labels[:, -1]), paths.log_likelihood[:, -1]
    scores = {
        "one start, stopped when labels repeat": matched(
            species, paths.labels[range(STARTS), stop]
        ),
        "one start, run to convergence": final,
    }
    for size in (3, 10):
        groups = rng.integers(STARTS, size=(STARTS, size))
        scores[f"best of {size} starts"] = final[
            groups[range(STARTS), likelihood[groups].argmax(1)]
        ]
    ends = {"the maximum": int(likelihood.argmax()), "the species": int(final.argmax())}
    return scores, path_table(paths, ends)


def label_switching(result: Comparison) -> str:
    assert result.bayes is not None
    found, tree = result.facts["switching"], result.bayes.idata_
    n_labellings = len({tuple(each) for each in found["chain_permutations"]})
    raw, mended = (
        ", ".join(f"{x:.1f}" for x in tree[group]["means"].values[..., 0].mean(axis=(0, 1)))
        for group in ("raw_posterior", "posterior")
    )
    return (
        "Labels switch. A mixture is the same in whichever order its components are numbered, and "
        f"{CHAINS} chains from independent starts used {n_labellings} of the {math.factorial(3)} "
        f"orders. Averaged as sampled, the components' petal lengths are {raw} cm, and R-hat is "
        f"{found['before']['max_rhat']:.2f}. Relabelled, they are {mended} cm, and R-hat is "
        f"{found['after']['max_rhat']:.3f}. The rival clusterings remain, since they differ in "
        "more than their labels."
    )


def answer(shares: pd.Series, optima: pd.DataFrame) -> str:
    best, species = optima.iloc[0], optima.loc[optima["matched"].idxmax()]
    cause = "the model, not the start" if best["matched"] < RECOVERED else "the start"
    mass = share_in_words(species["posterior_mass"], species["posterior_mass_se"])
    early, converged, _, restarted, tied, all_four = shares[:6]
    return (
        f"The start, or the model? It is {cause}. The maximum of the likelihood matches "
        f"{best['matched']:.0f} flowers to their species; the optimum that matches "
        f"{species['matched']:.0f} lies {best['log_likelihood'] - species['log_likelihood']:.2f} "
        f"below it and holds {mass} of the posterior. Random starts find "
        f"the species {early:.0%} of the time if stopped early and {converged:.0%} at convergence; "
        f"the best of 10 finds them {restarted:.0%} of the time. The best fit "
        f"{'finds' if tied else 'misses'} them with tied covariances, and "
        f"{'finds' if all_four else 'misses'} them with all four measurements."
    )


def study(seed: int = 0, nuts: bool = True, progress: Any = None) -> Comparison:
    say, rng = progress or (lambda stage, done: None), np.random.default_rng(seed)
    flowers, species = iris()
    petals = flowers.iloc[:, 2:]
    result = compare(petals, 3, species, chains=CHAINS, random_state=seed, progress=progress)
    say("repeating the learner's experiment", 0)
    scores, result.tables["paths"] = learners_experiment(petals, species, rng)
    others = {"tied covariances": (petals, "tied"), "all four measurements": (flowers, "full")}
    for name, (table, form) in others.items():
        labels = EMMixture(3, covariance_type=form, random_state=seed).fit_predict(table)
        scores[f"best fit, {name}"] = matched(species, labels[None])
    assert result.bayes is not None
    weights, means, covariances = (
        np.concatenate(result.bayes.idata_["posterior"][name].values)[::4]
        for name in ("weights", "means", "covariances")
    )
    drawn = em_paths(petals, weights, means, covariances, steps=0)
    scores["a posterior draw"] = matched(species, drawn.labels[:, 0])
    result.tables["experiments"] = experiments = pd.DataFrame(
        [(name, (each >= RECOVERED).mean(), np.median(each)) for name, each in scores.items()],
        columns=["experiment", "share_recovered", "typical_matched"],
    )
    headlines = [
        Finding(answer(experiments["share_recovered"], result.optima), "answer", "experiments"),
        Finding(label_switching(result), "label_switching", "traces"),
    ]
    if nuts:
        from .peanut_pymc import add_pymc  # PyMC is slow to import

        settings = {
            "chains": CHAINS,
            "draws": NUTS_DRAWS,
            "random_state": seed,
            "progress": progress,
        }
        headlines.append(add_pymc(result, petals, species, **settings))
    first = int(not result.bayes.converged_)
    result.findings[first:first] = headlines
    result.notes.append(
        f"Finding the species means matching {RECOVERED} or more of the 150 flowers."
    )
    return result


if __name__ == "__main__":
    peanut = study(nuts=False)
    print(peanut, peanut.tables["experiments"].to_string(index=False), sep="\n\n")
