"""Label switching on iris petals method by method, and each method's error where truth is known.

python -m mixlens.analysis.scripts.label_switching [simulated data sets]
"""

import sys
import warnings
from itertools import permutations

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr
from mixlens.em import FitWarning
from mixlens.models import METHODS, BayesianMixture, relabel
from sklearn.datasets import load_iris


def versions(X: np.ndarray, seed: int, draws: int = 1000) -> dict[str, xr.DataTree]:
    """The chains as they ran, and after each method. No label is permuted on purpose."""
    fit = BayesianMixture(3, draws=draws, budget=2, random_state=seed).fit(X).idata_
    groups = {"posterior": fit["raw_posterior"], "sample_stats": fit["sample_stats"]}
    raw = xr.DataTree.from_dict({name: node.to_dataset() for name, node in groups.items()})
    return {"none": raw, **{method: relabel(raw, method=method, data=X) for method in METHODS}}


def on_iris() -> pd.DataFrame:
    records = {}
    for method, tree in versions(load_iris().data[:, 2:], 0, 20_000).items():
        table = azs.summary(tree, var_names=["means"], round_to="none")
        lengths = {f"petal length {k}": mean for k, mean in enumerate(table["mean"].iloc[::2])}
        records[method] = {**lengths, "R-hat": table["r_hat"].max(), "ESS": table["ess_bulk"].min()}
    return pd.DataFrame(records).T


def errors(seed: int) -> dict[str, float]:
    """The error of the posterior means, for three groups of 40 at the corners of a triangle."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(3) / 3
    centres = rng.uniform(1.7, 2.3) * np.column_stack([np.cos(angles), np.sin(angles)])
    X = np.repeat(centres, 40, axis=0) + rng.normal(size=(120, 2))
    found = {}
    for method, tree in versions(X, seed).items():
        means = tree["posterior"]["means"].values.mean(axis=(0, 1))
        found[method] = min(
            np.square(means[list(p)] - centres).mean() for p in permutations(range(3))
        )
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", FitWarning)
    squares = pd.DataFrame(
        [errors(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 100)]
    )
    excess = squares.sub(squares["parameters"], axis=0)
    table = on_iris().assign(simulated_mse=squares.mean(), excess=excess.mean(), se=excess.sem())
    print(table.round(3).to_string())
