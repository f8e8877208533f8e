"""Gaussian mixtures by maximum likelihood."""

from .errors import FitWarning, InputError
from .exports import lazy_exports
from .forms import FORM_NAMES

__all__ = ["FORM_NAMES", "EMMixture", "FitWarning", "InputError", "em_paths"]
__getattr__ = lazy_exports(__name__, {"EMMixture": "estimator", "em_paths": "paths"})
