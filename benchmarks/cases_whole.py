"""Selection, reading, and whole commands."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases_bayes import bayesm, problem
from harness import Result, cases, in_r, mixture, timed

MIXLENS = [str(Path(sys.executable).with_name("mixlens"))]
PYMC = [sys.executable, str(Path(__file__).with_name("plain_pymc.py")), "table.csv"]
SCIKIT_LEARN = (
    "import pandas; from sklearn.mixture import GaussianMixture;"
    "GaussianMixture(3).fit(pandas.read_csv('table.csv'))"
)


class Desk:
    """A scratch folder that holds table.csv."""

    def __init__(self, X: np.ndarray) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.table = Path(self.folder.name) / "table.csv"
        header = ",".join(f"c{j}" for j in range(X.shape[1]))
        np.savetxt(self.table, X, "%.7g", ",", header=header, comments="")

    def job(self, command: list[str], cold: bool = False):
        def run() -> None:
            cache = tempfile.mkdtemp(dir=self.folder.name)
            empty = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
            environment = {**os.environ, **(empty if cold else {})}
            subprocess.run(
                command, cwd=self.folder.name, env=environment, check=True, capture_output=True
            )

        return run


@cases("BIC table, 14 forms x K=1..9, 10,000 x 4, {}", [("one start", 1), ("default", "auto")])
def bic_table(name: str, n_init: object) -> Result:
    from mixlens.analysis import select
    from mixlens.em import FORM_NAMES

    X = mixture(10_000, 4, 4)[0]
    result = Result.of(lambda: select(X, 9, n_init=n_init, bayes=False).table)
    if found := in_r("bic", X=X):
        ours = result.value.pivot(index="n_components", columns="form", values="bic")
        worse = (ours[list(FORM_NAMES)].to_numpy() > found["bic"] + 0.02).sum()
        result.peers["mclust"] = found["mclust_seconds"].item()
        result.notes.append(f"{worse} of 126 cells worse")
    return result


@cases("read_table, {:,} x 8", [(10**6,)])
def reading(n: int) -> Result:
    import pandas as pd
    from mixlens.analysis import read_table

    desk, small = Desk(mixture(n, 8, 3)[0]), Desk(mixture(n // 10, 8, 3)[0])
    result = Result.of(lambda: read_table(desk.table))
    result.peers["pandas"] = timed(lambda: pd.read_csv(desk.table))[0]
    result.notes.append(
        f"{result.warm / timed(lambda: read_table(small.table))[0]:.1f}x the time of a tenth"
    )
    return result


COMMANDS = {
    "--help": ("importing NumPy", [sys.executable, "-c", "import numpy"]),
    "em table.csv -k 3": ("a scikit-learn script", [sys.executable, "-c", SCIKIT_LEARN]),
    "compare table.csv -k 3": ("a PyMC script", PYMC),
    "select table.csv": None,
    "predict mixlens-table table.csv": None,
    "report mixlens-table": None,
}


@cases(
    "mixlens {}, iris petals{}",
    [*((name, "") for name in COMMANDS), ("compare table.csv -k 3", ", nothing compiled yet")],
)
def command(arguments: str, cold: str) -> Result:
    desk = Desk(problem("iris petals")[0])
    if "mixlens-table" in arguments:
        desk.job([*MIXLENS, "compare", "table.csv", "-k", "3"])()
    result = Result.of(desk.job(MIXLENS + arguments.split(), bool(cold)))
    if peer := COMMANDS[arguments]:
        job = desk.job(peer[1], bool(cold))
        first = timed(job, 1)[0]
        result.peers[peer[0]] = first if cold else timed(job, 5)[0]
    return result


@cases("mixlens compare, {:,} x {}, K={}", [(10_000, 8, 5), (100_000, 8, 5), (10**6, 2, 3)])
def large_comparison(n: int, d: int, k: int) -> Result:
    from mixlens.analysis import load
    from mixlens.models import Prior

    desk = Desk(X := mixture(n, d, k)[0])
    result = Result.of(desk.job([*MIXLENS, "compare", "table.csv", "-k", str(k)]))
    saved = desk.table.with_name("mixlens-table")
    result.notes.append("converged" if load(saved).bayes.converged_ else "not converged")
    result.notes.append(f"report {(saved / 'report.html').stat().st_size / 1e6:.1f} MB")
    if n == 100_000 and (found := bayesm(X, k, Prior(scale=X.var(axis=0)).completed(X), 400)):
        result.peers["4,000 bayesm sweeps, from timing 400"] = 10 * found["bayesm_seconds"].item()
    return result
