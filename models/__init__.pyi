from .estimators.bayesian_mixture import BayesianMixture as BayesianMixture
from .labels.methods import METHODS as METHODS
from .labels.traces import diagnose_switching as diagnose_switching
from .labels.traces import relabel as relabel
from .posterior.prior import Prior as Prior
from .pymc.model import build_model as build_model
