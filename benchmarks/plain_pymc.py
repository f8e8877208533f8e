"""A three-component mixture as a PyMC user would write it, sampled for 4 x 1,000 draws."""

import sys

import pandas as pd
import pymc as pm

X = pd.read_csv(sys.argv[1]).to_numpy()
with pm.Model():
    components = []
    for k in range(3):
        root, _, _ = pm.LKJCholeskyCov(
            f"root{k}", n=X.shape[1], eta=2, sd_dist=pm.HalfNormal.dist(1)
        )
        components.append(
            pm.MvNormal.dist(pm.Normal(f"mean{k}", X.mean(0), 2 * X.std(0)), chol=root)
        )
    pm.Mixture("x", pm.Dirichlet("weights", [4, 4, 4]), components, observed=X)
    pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=0, progressbar=False)
