"""When is MCMC worth its cost? The error of both estimates, and the coverage of 95% intervals.

python -m mixlens.analysis.scripts.calibration [data sets for each cell] [Dask scheduler's address]
"""

import sys
import warnings
from contextlib import ExitStack

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from mixlens.em import EMMixture, FitWarning
from mixlens.models import BayesianMixture


def trial(n: int, gap: float, seed: int) -> dict[str, float]:
    """Two unit normals in two columns, with weights 0.4 and 0.6; the means are estimated."""
    rng, centres = np.random.default_rng([n, seed]), np.array([[0, 0], [gap, 0]])
    X = centres[(rng.random(n) < 0.6).astype(int)] + rng.normal(size=(n, 2))
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        em = EMMixture(2, n_jobs=1, random_state=seed).fit(X)
        bayes = BayesianMixture(2, budget=2, n_jobs=1, random_state=seed).fit(X)
        tables = {
            method: em.uncertainty(X, method=method) for method in ("information", "bootstrap")
        }
    limits = {
        method: table[table["parameter"] == "mean"][["lower", "upper"]].to_numpy().T
        for method, table in tables.items()
    }
    draws = bayes.idata_["posterior"]["means"].values.reshape(-1, 4)
    limits["posterior"] = np.quantile(draws, [0.025, 0.975], axis=0)
    truth = centres.ravel()
    return {
        "gap": gap,
        "rows": n,
        "EM error": np.square(em.means_ - centres).mean(),
        "posterior error": np.square(bayes.means_ - centres).mean(),
        **{name: ((low < truth) & (truth < high)).mean() for name, (low, high) in limits.items()},
    }


def main(count: int, scheduler: str | None) -> None:
    cells = [(n, gap, seed) for gap in (2, 3, 6) for n in (40, 200, 1000) for seed in range(count)]
    with ExitStack() as stack:
        if scheduler:
            from distributed import Client

            stack.enter_context(Client(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        trials = Parallel(n_jobs=-1)(delayed(trial)(*cell) for cell in cells)
    table = pd.DataFrame(trials).groupby(["gap", "rows"]).mean()
    table[["EM error", "posterior error"]] **= 0.5
    print(table.round(2).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50, sys.argv[2] if sys.argv[2:] else None)
