"""EM: single steps, whole fits, forms, gaps, weights, standard errors and prediction."""

import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from harness import Result, cases, in_r, mixture, timed

STEPS = 20


def fit(X: np.ndarray, k: int, weights: np.ndarray | None = None, **settings: object):
    from mixlens.em import EMMixture

    return EMMixture(k, random_state=0, **settings).fit(X, sample_weight=weights)


def scikit_learn(X: np.ndarray, k: int, **settings: object):
    from sklearn.mixture import GaussianMixture

    return GaussianMixture(k, random_state=0, **settings).fit(X)


def other_steppers(X: np.ndarray, centres: np.ndarray) -> Iterator[tuple[str, Callable]]:
    """Each takes a number of plain steps. gmmx works only in float32, which favours it."""
    (k, d), identity = centres.shape, np.array([np.eye(X.shape[1])] * len(centres))
    with suppress(ImportError):
        from gmmx import EMFitter, GaussianMixtureModelJax

        start = GaussianMixtureModelJax.from_squeezed(centres, identity, np.full(k, 1 / k))
        yield "gmmx in float32", lambda n: int(EMFitter(max_iter=n, tol=0).fit(X, start).n_iter)
    with suppress(ImportError):
        from mlpack import gmm_train

        once = {"tolerance": 1e-300, "kmeans_max_iterations": 1, "seed": 1}
        yield "mlpack", lambda n: gmm_train(k, X, max_iterations=n + 1, **once)
    with suppress(ImportError):
        from pomegranate.distributions import Normal
        from pomegranate.gmm import GeneralMixtureModel

        def pomegranate(n: int) -> None:
            parts = [Normal(centre.copy(), np.eye(d)) for centre in centres]
            GeneralMixtureModel(parts, max_iter=n, tol=-np.inf).double().fit(X)

        yield "pomegranate", pomegranate


@cases(
    "EM step, {:,} x {}, K={}", [(10**6, 2, 3), (250_000, 8, 8), (50_000, 32, 8), (20_000, 128, 4)]
)
def step(n: int, d: int, k: int) -> Result:
    X, centres = mixture(n, d, k, gap=3)
    start = {"weights_init": np.full(k, 1 / k), "means_init": centres, "tol": 0, "max_iter": STEPS}
    start["precisions_init"] = np.array([np.eye(d)] * k)
    result = Result.of(lambda: fit(X, k, accelerate=False, **start), per=STEPS)
    seconds, peer = timed(
        lambda: scikit_learn(X, k, reg_covar=0, init_params="random_from_data", **start)
    )
    assert np.allclose(peer.covariances_, result.value.covariances_, atol=1e-8, rtol=0)
    result.peers["scikit-learn"] = seconds / STEPS
    square = np.ones((3000, 3000))
    peak = 2 * 3000**3 / timed(lambda: square @ square)[0]
    result.notes.append(
        f"{2 * n * k * (d + 1) * (d + 2) / result.warm / peak:.0%} of the matrix-product peak"
    )
    others = {}
    for name, run in other_steppers(X, centres):
        # The difference of two lengths leaves out the peer's start-up and compilation.
        others[name] = (timed(lambda: run(8), 2)[0] - timed(lambda: run(2), 2)[0]) / 6  # noqa: B023
    if others:
        fastest = min(others, key=others.__getitem__)
        result.peers[fastest] = others[fastest]
    return result


WHOLE = [
    (200, 2, 2, 12),
    (500, 3, 4, 6),
    (5000, 10, 5, 8),
    (100_000, 2, 3, 8),
    (100_000, 24, 6, 12),
    (10**6, 4, 5, 8),
]


@cases("default EM fit, {:,} x {}, K={}", WHOLE)
def whole_fit(n: int, d: int, k: int, gap: float) -> Result:
    X = mixture(n, d, k, gap)[0]
    result, leads = Result.of(lambda: fit(X, k)), []
    peers = {"scikit-learn": {}} if n >= 100_000 else {}
    peers |= {"with 10 starts": {"n_init": 10, "tol": 1e-8}} if n <= 100_000 else {}
    for name, settings in peers.items():
        result.peers[name], peer = timed(lambda: scikit_learn(X, k, **settings))  # noqa: B023
        leads.append(result.value.log_likelihood_ - n * peer.score(X))
    result.notes.append(f"log L {round(min(leads), 2) + 0:+.2f}")
    return result


ROBUST_SHAPES = [(20_000, 3, 4), (200_000, 8, 8)]


def _robust_step(X: np.ndarray, centres: np.ndarray, **parts: object) -> Result:
    k, d = centres.shape
    start = {"means_init": centres, "precisions_init": np.array([np.eye(d)] * k), "tol": 0}
    steps = 10 * STEPS
    return Result.of(lambda: fit(X, k, accelerate=False, max_iter=steps, **start, **parts), steps)


@cases("EM step with t components, {:,} x {}, K={}", ROBUST_SHAPES)
def student_step(n: int, d: int, k: int) -> Result:
    """The peer's step is the difference between a long and a short fit, so its start is free."""
    X, centres = mixture(n, d, k, gap=3)
    result = _robust_step(X, centres, family="t")
    with suppress(ImportError):
        from studenttmixture import EMStudentMixture

        def peer(steps: int) -> float:
            settings = {"tol": 1e-300, "max_iter": steps, "fixed_df": False, "init_type": "k++"}
            return timed(lambda: EMStudentMixture(k, **settings).fit(X))[0]

        result.peers["studenttmixture"] = (peer(12) - peer(2)) / 10
    return result


@cases("EM step with noise, {:,} x {}, K={}", ROBUST_SHAPES)
def noise_step(n: int, d: int, k: int) -> Result:
    X, centres = mixture(n, d, k, gap=3)
    X[::20] = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), X[::20].shape)
    result = _robust_step(X, centres, noise=True)
    if found := in_r("noise", X=X, membership=result.value.predict_proba(X) * 0.9 + 0.1 / (k + 1)):
        result.peers["mclust"] = (found["long_seconds"] - found["short_seconds"]).item() / 20
    return result


@cases("default EM fit, {:,} x {}, K={}", [(10**7, 4, 5)])
def memory(n: int, d: int, k: int) -> Result:
    X = mixture(n, d, k)[0]
    result = Result.of(lambda: fit(X, k))
    tracemalloc.start()
    fit(X, k)
    result.notes.append(
        f"extra memory {tracemalloc.get_traced_memory()[1] / X.nbytes:.0%} of the data"
    )
    tracemalloc.stop()
    result.notes.append(
        f"{result.warm / timed(lambda: fit(X[: n // 10], k))[0]:.1f}x the time of a tenth"
    )
    return result


def _job(feature: str, X: np.ndarray) -> Callable:
    from mixlens.em import FORM_NAMES

    rng, model = np.random.default_rng(0), fit(X, 4)
    gaps, counts = np.where(rng.random(X.shape) < 0.1, np.nan, X), rng.integers(1, 5, len(X))
    return {
        "all 14 forms": lambda: [fit(X, 4, covariance_type=form) for form in FORM_NAMES],
        "10% missing": lambda: fit(gaps, 4),
        "weights": lambda: fit(X, 4, counts),
        "information": lambda: model.uncertainty(X),
        "bootstrap": lambda: model.uncertainty(X, method="bootstrap"),
        "predict_proba": lambda: model.predict_proba(X),
    }[feature]


FEATURES = ("all 14 forms", "10% missing", "weights", "information", "bootstrap", "predict_proba")


@cases("EM, {}, 200,000 x 5, K=4", [(name,) for name in FEATURES])
def feature(name: str) -> Result:
    X = mixture(200_000, 5, 4)[0]
    result = Result.of(_job(name, X))
    result.notes.append(
        f"{result.warm / timed(_job(name, X[:20_000]))[0]:.1f}x the time of a tenth"
    )
    if name == "predict_proba":
        peer = scikit_learn(X, 4)
        result.peers["scikit-learn"] = timed(lambda: peer.predict_proba(X))[0]
    return result
