"""Sampling, relabelling and the evidence."""

from typing import Any

import numpy as np
from harness import Result, cases, in_r, mixture, timed


def problem(name: str) -> tuple[np.ndarray, int, Any]:
    """Data, K, and the default prior with its scale fixed, since bayesm cannot learn one."""
    from mixlens.models import BayesianMixture, Prior
    from sklearn import datasets

    if name == "iris petals":
        prior = Prior(4, [3.95, 1.3], [5.9, 2.4], 4, np.diag([0.30955027, 0.05771329]))
        return datasets.load_iris().data[:, 2:], 3, prior
    X, k = {
        "wine, 13 columns": lambda: (datasets.load_wine().data, 3),
        "breast cancer, 6 columns": lambda: (
            datasets.load_breast_cancer().data[:, [0, 1, 4, 5, 8, 9]],
            2,
        ),
        "10,000 x 4, K=5": lambda: (mixture(10_000, 4, 5)[0], 5),
    }[name]()
    learned = BayesianMixture(k, draws=100, budget=0, random_state=0).fit(X).idata_["posterior"]
    scale = learned["scale"].values.mean(axis=(0, 1))
    return X, k, Prior(scale=scale).completed(X)


def least_ess(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> float:
    """By ArviZ, after our relabelling, for every sampler alike."""
    import arviz_stats as azs
    import xarray as xr
    from mixlens.models import relabel

    dims = ("chain", "draw", "component", "feature", "feature_bis")
    found = {"weights": weights, "means": means, "covariances": covariances}
    posterior = xr.Dataset({name: (dims[: x.ndim], x) for name, x in found.items()})
    ess = azs.ess(relabel(xr.DataTree.from_dict({"posterior": posterior})), method="bulk")
    return min(float(ess[name].min()) for name in found)


def ess_of(tree: Any) -> float:
    return least_ess(
        *(tree["posterior"][name].values for name in ("weights", "means", "covariances"))
    )


def bayesm(X: np.ndarray, k: int, prior: Any, sweeps: int) -> dict[str, np.ndarray]:
    parts = {
        name: np.atleast_1d(getattr(prior, name))
        for name in ("mean", "dof", "scale", "concentration")
    }
    return in_r("gibbs", k, sweeps, X=X, **parts)


PROBLEMS = [
    ("iris petals", 200_000),
    ("breast cancer, 6 columns", 30_000),
    ("wine, 13 columns", 40_000),
    ("10,000 x 4, K=5", 4000),
]


@cases("1,000 effective draws on one core, {}", PROBLEMS)
def sampling(name: str, sweeps: int) -> Result:
    import nutpie
    from mixlens.models import BayesianMixture

    X, k, prior = problem(name)

    def fits() -> list:
        settings = {"prior": prior, "resolution": 0, "n_jobs": 1}
        return [BayesianMixture(k, random_state=seed, **settings).fit(X) for seed in range(3)]

    result = Result.of(fits)
    result.warm *= 1000 / sum(ess_of(fit.idata_) for fit in result.value)
    result.notes.append(f"{sum(fit.converged_ for fit in result.value)} of 3 seeds converged")
    if found := bayesm(X, k, prior, sweeps):
        d, kept = X.shape[1], slice(len(found["weights"]) // 10, None)
        roots = found["roots"].T.reshape(-1, k, d, d)
        draws = found["weights"], found["means"].T, np.linalg.inv(roots.mT @ roots)
        ess = least_ess(*(part[None, kept] for part in draws))
        result.peers["bayesm"] = 1000 * found["bayesm_seconds"].item() / ess
    compiled = nutpie.compile_pymc_model(result.value[0].model_)
    # Two chains, so that one stuck in a single mode does not pass for mixing well.
    settings = {"draws": 500, "chains": 2, "cores": 1, "seed": 1, "progress_bar": False}
    seconds, tree = timed(lambda: nutpie.sample(compiled, **settings), 1)
    result.peers["nutpie"] = 1000 * seconds / ess_of(tree)
    return result


@cases(
    "posterior {}, 20,000 x 5, K=4",
    [("fit",), ("log_evidence",), ("predict_proba_interval",), ("best_partition",)],
)
def feature(name: str) -> Result:
    from mixlens.models import BayesianMixture

    def job(X: np.ndarray) -> Any:
        model = BayesianMixture(4, random_state=0).fit(X)
        return model.log_evidence if name == "log_evidence" else lambda: getattr(model, name)(X)

    X = mixture(20_000, 5, 4)[0]
    result = Result.of(job(X))
    result.notes.append(f"{result.warm / timed(job(X[:2000]))[0]:.1f}x the time of a tenth")
    return result


def scrambled(fitted: np.ndarray, k: int) -> Any:
    """4,000 draws whose labels are permuted at random, on purpose."""
    import xarray as xr
    from mixlens.models import BayesianMixture

    tree = BayesianMixture(k, budget=2, random_state=0).fit(fitted).idata_
    order = np.random.default_rng(0).random((4, 1000, k)).argsort(axis=2)
    posterior = (
        tree["posterior"].to_dataset()[["weights", "means", "covariances"]].drop_vars("component")
    )
    posterior = posterior.isel(component=xr.DataArray(order, dims=("chain", "draw", "component")))
    return xr.DataTree.from_dict(
        {"posterior": posterior, "sample_stats": tree["sample_stats"].to_dataset()}
    )


METHODS = (
    "parameters",
    "stephens",
    "ecr",
    "ecr-iterative-1",
    "ecr-iterative-2",
    "pivot",
    "data-based",
    "ordering",
)


@cases("relabel {}, 4,000 draws x 150 rows, K=3", [(method,) for method in METHODS])
def relabelling(method: str) -> Result:
    """Both sides get the same memberships and labels, and return permutations."""
    from mixlens.models import relabel
    from mixlens.models.labels.by_rows import Chunk, Classifications
    from mixlens.models.labels.methods import Relabeller, agreement
    from mixlens.models.labels.trace_layout import TraceLayout

    X, k, _ = problem("iris petals")
    tree = scrambled(X, k)
    known = TraceLayout(tree, ["component"], X).relabeller
    (chunk,) = known.rows.chunks()
    membership, labels = chunk.membership, chunk.labels

    def run() -> np.ndarray:
        rows = Classifications(lambda: [Chunk(chunk.span, k, membership, labels)], 4000, k, len(X))
        parts = known.features, known.parameters, known.ordered, known.log_density
        return Relabeller(*parts, rows, X).permutations(method)

    result = Result.of(run)
    whole = timed(lambda: relabel(tree, method=method, data=X), 5)[0]
    result.notes.append(f"{whole * 1e3:.0f} ms from tree to tree")
    if method in ("stephens", "ecr", "pivot"):
        arrays = {"chances": membership.mT, "labels": labels + 1, "parameters": known.parameters}
        if found := in_r("relabel", known.log_density.argmax() + 1, **arrays):
            result.peers["label.switching"] = found[f"{method}_seconds"].item()
            result.notes.append(
                f"{agreement(result.value, found[method].astype(int) - 1):.2%} of draws alike"
            )
    return result


@cases("relabel {}, 4,000 draws x 100,000 rows, K=10", [("stephens",), ("ecr",)])
def relabelling_many_rows(method: str) -> Result:
    from mixlens.models import relabel

    X = mixture(100_000, 2, 10, gap=20)[0]
    tree = scrambled(X[:3000], 10)
    return Result.of(lambda: relabel(tree, method=method, data=X))
