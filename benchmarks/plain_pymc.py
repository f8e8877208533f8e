"""A three-component mixture as a PyMC user would write it, sampled for 4 x 1,000 draws."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm


def plain_model(X: np.ndarray) -> pm.Model:
    with pm.Model() as model:
        components = []
        for k in range(3):
            root, _, _ = pm.LKJCholeskyCov(
                f"root{k}", n=X.shape[1], eta=2, sd_dist=pm.HalfNormal.dist(1)
            )
            components.append(
                pm.MvNormal.dist(pm.Normal(f"mean{k}", X.mean(0), 2 * X.std(0)), chol=root)
            )
        pm.Mixture("x", pm.Dirichlet("weights", [4, 4, 4]), components, observed=X)
    return model


def sample(X: np.ndarray, seed: int = 0) -> Any:
    settings = {"chains": 4, "nuts_sampler": "nutpie", "progressbar": False}
    return pm.sample(1000, model=plain_model(X), random_seed=seed, **settings)


if __name__ == "__main__":
    sample(pd.read_csv(sys.argv[1]).to_numpy())
