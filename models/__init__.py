"""Gaussian mixtures by MCMC, and undoing label switching."""

from ..em.exports import lazy_exports

_MODULES = {
    "BayesianMixture": "estimator",
    "Prior": "prior",
    "build_model": "pymc_model",
    "relabel": "traces",
    "diagnose_switching": "traces",
    "METHODS": "relabelling",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
