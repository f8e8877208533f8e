"""Our PyMC distribution and `sample_mixture`, beside plain PyMC."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from cases_bayes import ess_of, least_ess, problem
from cases_whole import Desk
from harness import Result, cases, mixture, timed
from threadpoolctl import threadpool_limits

CALLS = 300


def repeated_gradient(likelihood: Any, X: np.ndarray, k: int) -> Any:
    """Of the likelihood alone, in the weights, the means and the covariances."""
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    rng = np.random.default_rng(0)
    point = np.full(k, 1 / k), X[rng.choice(len(X), k)], np.tile(np.cov(X.T), (k, 1, 1))
    inputs = [pt.tensor(shape=each.shape) for each in point]
    total = pm.logp(likelihood(*inputs), X).sum()
    function = pm.compile(inputs, [total, *pytensor.grad(total, inputs)], trust_input=True)
    return lambda: [function(*point) for _ in range(CALLS)][-1]


@cases("PyMC gradient, {}", [("iris petals",), ("10,000 x 4",)])
def gradient(name: str) -> Result:
    import pymc as pm
    from mixlens.models import MvNormalMixture

    def of_normals(weights: Any, means: Any, covariances: Any) -> Any:
        components = [pm.MvNormal.dist(means[k], covariances[k]) for k in range(3)]
        return pm.Mixture.dist(weights, components)

    X = problem(name)[0] if name == "iris petals" else mixture(10_000, 4, 3)[0]
    ours, plain = (repeated_gradient(each, X, 3) for each in (MvNormalMixture.dist, of_normals))
    plain()  # which loads its BLAS
    with threadpool_limits(1):  # more threads slow the peer down
        result = Result.of(ours, per=CALLS)
        seconds, theirs = timed(plain, 5)
    np.testing.assert_allclose(result.value[0], theirs[0])
    result.peers["pm.Mixture"] = seconds / CALLS
    return result


COMPILE = """
import sys, time
import nutpie, pandas
sys.path.append({folder!r})
from mixlens.models import build_model
from mixlens.em import EMMixture
from plain_pymc import plain_model
X = pandas.read_csv("table.csv").to_numpy()
{before}
start = time.perf_counter()
nutpie.compile_pymc_model({model})
open("seconds", "w").write(str(time.perf_counter() - start))
"""


@cases("PyMC model of iris petals, compiled from cold", [()])
def compiling() -> Result:
    desk = Desk(problem("iris petals")[0])

    def seconds(model: str, before: str = "") -> float:
        script = COMPILE.format(folder=str(Path(__file__).parent), model=model, before=before)
        desk.job([sys.executable, "-c", script], cold=True)()
        return float(desk.table.with_name("seconds").read_text())

    # sample_mixture and compare begin with EM, which compiles the kernel that both fits share.
    ours = (seconds("build_model(X, 3)", before) for before in ("", "EMMixture(3).fit(X)"))
    return Result(*ours, np.nan, peers={"pm.Mixture": seconds("plain_model(X)")})


def ess_of_plain(trace: Any) -> float:
    posterior = trace["posterior"]
    means, sds, correlations = (
        np.stack([posterior[name.format(k)].values for k in range(3)], axis=2)
        for name in ("mean{}", "root{}_stds", "root{}_corr")
    )
    covariances = correlations * sds[..., None] * sds[..., None, :]
    return least_ess(posterior["weights"].values, means, covariances)


@cases('PyMC: 1,000 effective draws by sampler="nuts", iris petals', [()])
def nuts() -> Result:
    """Both sides have compiled before, and are pooled over the same number of seeds."""
    import plain_pymc
    from mixlens.models import BayesianMixture

    X, seeds = problem("iris petals")[0], range(5)

    def fit(seed: int) -> Any:
        return BayesianMixture(3, sampler="nuts", random_state=seed).fit(X)

    fit(0), plain_pymc.sample(X)
    result = Result.of(lambda: [fit(seed) for seed in seeds])
    result.warm *= 1000 / sum(ess_of(each.idata_) for each in result.value)
    seconds, traces = timed(lambda: [plain_pymc.sample(X, seed) for seed in seeds], 1)
    sizes = [ess_of_plain(trace) for trace in traces]
    result.peers["plain PyMC"] = 1000 * seconds / sum(sizes)
    result.notes.append(f"its ESS: {', '.join(f'{size:.0f}' for size in sizes)}")
    return result
