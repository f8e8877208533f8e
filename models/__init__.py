"""Gaussian mixtures by MCMC, and undoing label switching.

The public names are listed in `__init__.pyi`. Each loads on first use, so that only those who need
PyMC wait for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
