"""Reading tables, comparing the two fits, choosing K, and reporting.

The public names are listed in `__init__.pyi`. Each loads on first use, so that `--help` never
waits for NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
